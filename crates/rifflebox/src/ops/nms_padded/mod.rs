//! NMS of a batch into results of a fixed size: the contract and its checks.

mod cpu;
pub(super) mod def;
#[cfg(test)]
mod tests;

use crate::boxes::{Batch, BoxOptions, Inputs, Problem};
use crate::ops::forms::forms;
use crate::tensor::{Output, Shaped, new_results};
use crate::{DType, Device, NmsOptions, Result, Tensor, TensorSpec, View, ViewMut};

const AXES: &[&str] = &["B", "N"];

forms! {
    "nms_padded" (boxes: &View<'_>, scores: Option<&View<'_>>, options: &NmsOptions<'_>) {
        let inputs = Inputs { boxes, scores, groups: options.groups.as_ref() };
        let unchecked = BoxOptions { check: false, ..options.boxes };
        let stacked = Problem::checked(AXES, &inputs, &unchecked, options.max_output)?;
        let batch = Batch { stacked, width: options.max_output.unwrap_or(stacked.count) };
        let specs = specs(boxes, batch.width);
    }

    /// [`nms`](crate::nms) of each image of a batch. Returns `i64` indices `[B, max_output]`,
    /// padded with -1, and `i64` counts `[B]`.
    ///
    /// `boxes` is `[B, N, columns]`, and `scores` and the options' groups are `[B, N]`. Without
    /// `max_output` there is room for all `N`. Bad boxes and NaN scores are dropped, whatever
    /// `check` says, so a NaN can pad an image that has fewer boxes. An image with none has a count
    /// of zero.
    ///
    /// On a GPU the call never waits, and can be captured in a CUDA graph.
    ///
    /// ```
    /// use rifflebox::{NmsOptions, View, nms_padded};
    ///
    /// let images = [[0, 0, 10, 10, 1, 0, 11, 10], [0, 0, 10, 10, 50, 50, 60, 60]];
    /// let boxes = View::new(images.as_flattened(), &[2, 2, 4])?;
    /// let (indices, counts) = nms_padded(&boxes, None, &NmsOptions::new(0.5).max_output(3))?;
    /// assert_eq!(indices.as_slice::<i64>()?, [0, -1, -1, 0, 1, -1]);
    /// assert_eq!(counts.as_slice::<i64>()?, [1, 2]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn nms_padded(..) -> Result<(Tensor, Tensor)> {
        // SAFETY: `solve` writes every element.
        let (pair, ()) = unsafe { new_results(&specs, boxes.device(), |out| solve(&batch, out)) }?;
        Ok(pair.into())
    }

    /// [`nms_padded`] into `out`, which must be as [`nms_padded_spec`] says.
    pub fn nms_padded_into(.., out: (&mut ViewMut<'_>, &mut ViewMut<'_>)) -> Result<()> {
        solve(&batch, Output::pair(out, &specs, stacked.inputs())?)
    }

    /// The types and shapes of the results of [`nms_padded`].
    pub fn nms_padded_spec(..) -> Result<(TensorSpec, TensorSpec)> {
        Ok(specs.into())
    }
}

fn specs<A: Shaped>(boxes: &A, width: A::Length) -> [TensorSpec<A::Length>; 2] {
    let images = boxes.shape()[0];
    [TensorSpec::new(DType::I64, &[images, width]), TensorSpec::new(DType::I64, &[images])]
}

fn solve(batch: &Batch<'_>, mut out: [Output<'_>; 2]) -> Result<()> {
    if batch.images() == 0 {
        return Ok(());
    }
    let ([indices, counts], width) = (&mut out, batch.width);
    batch.stacked.in_rows(|&stacked| match stacked.boxes.device() {
        Device::Cpu => cpu::solve(&Batch { stacked, width }, indices, counts),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => {
            let (batch, null) = (Batch { stacked, width }, Default::default());
            crate::boxes::cuda::batch::solve(&batch, stacked.count, null, stream, indices, counts)
        }
    })
}

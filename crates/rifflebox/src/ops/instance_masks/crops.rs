//! The contract of `instance_crops`.

#[cfg(feature = "cuda")]
use super::cuda;
use super::problem::{Inputs, Problem};
use super::{MaskOptions, cpu};
use crate::ops::forms::{forms, results};
use crate::tensor::{Output, new_results};
use crate::{Device, Result, TensorSpec, View, ViewMut};

results! {
    /// The result of [`instance_crops`]. It also holds the specs and the outputs of the other forms.
    pub struct Crops {
        /// A vector of `bool`: the windows one after the other, each row by row.
        pub pixels,
        /// `[N, 4]` of `i64`: the pixels that each box holds, as xyxy with the ends left out. A box
        /// that holds none has zeros.
        pub windows,
        /// `[N + 1]` of `i64`. Object `i` has the pixels from `offsets[i]` up to `offsets[i + 1]`.
        pub offsets,
    }
}

forms! {
    "instance_crops" (
        prototypes: &View<'_>,
        weights: &View<'_>,
        boxes: &View<'_>,
        size: [usize; 2],
        options: &MaskOptions,
    ) {
        let problem = Problem::checked(Inputs { prototypes, weights, boxes }, size, options)?;
    }

    /// The pixels of [`instance_masks`](crate::instance_masks) that lie in the boxes, without the
    /// empty frames around them. Time and memory follow the area of the boxes.
    ///
    /// On a GPU the call waits for its stream once, to learn the number of pixels.
    ///
    /// ```
    /// use rifflebox::{MaskOptions, View, instance_crops};
    ///
    /// let prototypes = View::new(&[1.0f32, -1.0], &[1, 1, 2])?;
    /// let weights = View::new(&[1.0f32], &[1, 1])?;
    /// let boxes = View::new(&[0.5, 0.0, 9.0, 1.0], &[1, 4])?;
    /// let crops = instance_crops(&prototypes, &weights, &boxes, [1, 4], &MaskOptions::new())?;
    /// assert_eq!(crops.windows.as_slice::<i64>()?, [1, 0, 4, 1]);
    /// assert_eq!(crops.pixels.as_slice::<bool>()?, [true, false, false]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn instance_crops(..) -> Result<Crops> {
        let specs = measured_specs(&problem)?;
        // SAFETY: the windows fill exactly this many pixels, so `solve` writes every element.
        let crops = unsafe { new_results(&specs, problem.device(), |out| solve(&problem, out)) }?;
        Ok(Crops::of(crops.0))
    }

    /// [`instance_crops`] into `out`, which must be as [`instance_crops_spec`] says, but for the
    /// length of `pixels`. It never waits for a GPU, so a graph can capture it.
    ///
    /// The last offset is the length that `pixels` needs. If it is shorter, the objects that do not
    /// fit as a whole are not painted. Pixels that are not painted stay as they were.
    pub fn instance_crops_into(.., out: &mut Crops<ViewMut<'_>>) -> Result<()> {
        let specs = problem.inputs.crops_specs(out.pixels.layout().len())?;
        solve(&problem, Output::all(out.named(), &specs, problem.inputs.named())?)
    }

    /// The types and shapes of the result of [`instance_crops`]. It reads the boxes, and so waits
    /// for a GPU's stream.
    pub fn instance_crops_spec(..) -> Result<Crops<TensorSpec>> {
        measured_specs(&problem).map(Crops::of)
    }
}

pub(super) fn measured_specs(problem: &Problem<'_>) -> Result<[TensorSpec; 3]> {
    let area = match problem.device() {
        Device::Cpu => cpu::total_area(problem),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => cuda::total_area(problem, stream)?,
    };
    // An area beyond `usize` cannot be allocated either.
    problem.inputs.crops_specs(usize::try_from(area).unwrap_or(usize::MAX))
}

fn solve(problem: &Problem<'_>, mut out: [Output<'_>; 3]) -> Result<()> {
    let out = Crops::of(out.each_mut().map(|out| out.reborrow()));
    match problem.device() {
        Device::Cpu => cpu::crops(problem, out),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => cuda::crops(problem, stream, out),
    }
}

//! Joining the pieces of objects that tiles have cut: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
#[cfg(test)]
mod tests;

use crate::boxes::{
    BoxOptions, Inputs, Problem, expect_share, geometry_setters, selection_setters,
};
use crate::error::in_operator;
use crate::tensor::{Length, Output, Shaped, new_results};
use crate::{DType, Device, Error, Overlap, Result, Tensor, TensorSpec, View, ViewMut};

/// The options of [`merge_boxes`]. The default has a threshold of 0.5. Intersections are divided by
/// the smaller box's area, which lets a whole object take in a piece of itself.
#[derive(Clone, Debug)]
#[must_use]
pub struct MergeOptions<'a> {
    boxes: BoxOptions,
    groups: Option<View<'a>>,
}

impl<'a> MergeOptions<'a> {
    /// Joins a box to a kept one if their overlap is strictly above `threshold`, which must be in
    /// [0, 1] and is rounded to the working type.
    pub fn new(threshold: f64) -> Self {
        let boxes = BoxOptions { threshold, overlap: Overlap::Ios, ..BoxOptions::default() };
        Self { boxes, groups: None }
    }

    geometry_setters!();
    selection_setters!();
}

impl Default for MergeOptions<'_> {
    fn default() -> Self {
        Self::new(0.5)
    }
}

/// The results of [`merge_boxes`], which made `K` boxes of `N`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merged<T = Tensor> {
    /// `[K, 4]` in the working type and the input's format: the hull of each kept box's members.
    pub boxes: T,
    /// `[K]` of `i64`: the rows that [`nms`](crate::nms) keeps, best first.
    pub indices: T,
    /// `[N]` of `i64`: the position in `indices` of each box, or of the best kept box that drops it.
    /// A box that the options leave out has -1.
    pub owners: T,
}

impl<T> Merged<T> {
    /// Gathers the outputs for [`merge_boxes_into`], in the order of the fields.
    pub fn new(boxes: T, indices: T, owners: T) -> Self {
        Self { boxes, indices, owners }
    }
}

/// Joins the upright pieces of one object that come from overlapping tiles.
///
/// It runs [`nms`](crate::nms), with its rules and errors, and then grows each kept box to the hull
/// of the boxes that it owns. Along an axis on which it does not grow, it keeps its own numbers.
///
/// On a GPU the call waits for its stream once, to learn the length of the result.
///
/// ```
/// use rifflebox::{MergeOptions, View, merge_boxes};
///
/// let pieces = View::new(&[0.0f32, 0.0, 10.0, 10.0, 7.0, 0.0, 12.0, 10.0], &[2, 4])?;
/// let merged = merge_boxes(&pieces, None, &MergeOptions::new(0.5))?;
/// assert_eq!(merged.boxes.as_slice::<f32>()?, [0.0, 0.0, 12.0, 10.0]);
/// assert_eq!(merged.owners.as_slice::<i64>()?, [0, 0]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn merge_boxes(
    boxes: &View<'_>,
    scores: Option<&View<'_>>,
    options: &MergeOptions<'_>,
) -> Result<Merged> {
    in_operator("merge_boxes", || {
        let (problem, specs) = checked(boxes, scores, options)?;
        // SAFETY: the tensors are cut to the elements that `solve` writes.
        let ([hulls, indices, owners], count) =
            unsafe { new_results(&specs, boxes.device(), |out| solve(&problem, out)) }?;
        Ok(Merged { boxes: hulls.truncated(count)?, indices: indices.truncated(count)?, owners })
    })
}

/// [`merge_boxes`] into `out`, which must be as [`merge_boxes_spec`] says. Returns how many rows of
/// `boxes` and `indices` it wrote; the rest stay as they were. After an error about a bad box, `out`
/// is unspecified.
pub fn merge_boxes_into(
    boxes: &View<'_>,
    scores: Option<&View<'_>>,
    options: &MergeOptions<'_>,
    out: &mut Merged<ViewMut<'_>>,
) -> Result<usize> {
    in_operator("merge_boxes", || {
        let (problem, specs) = checked(boxes, scores, options)?;
        let outs = [
            ("out.boxes", &mut out.boxes),
            ("out.indices", &mut out.indices),
            ("out.owners", &mut out.owners),
        ];
        solve(&problem, Output::all(outs, &specs, problem.inputs())?)
    })
}

/// The outputs that [`merge_boxes_into`] needs, with room for every box. Checks everything but the
/// values in the arrays.
pub fn merge_boxes_spec(
    boxes: &View<'_>,
    scores: Option<&View<'_>>,
    options: &MergeOptions<'_>,
) -> Result<Merged<TensorSpec>> {
    let (_, [boxes, indices, owners]) =
        in_operator("merge_boxes", || checked(boxes, scores, options))?;
    Ok(Merged { boxes, indices, owners })
}

fn checked<'a>(
    boxes: &'a View<'a>,
    scores: Option<&'a View<'a>>,
    options: &'a MergeOptions<'a>,
) -> Result<(Problem<'a>, [TensorSpec; 3])> {
    let inputs = Inputs { boxes, scores, groups: options.groups.as_ref() };
    let specs = specs(&inputs, &options.boxes)?;
    Ok((Problem::checked(&["N"], &inputs, &options.boxes, None)?, specs))
}

fn specs<A: Shaped>(
    inputs: &Inputs<'_, A>,
    options: &BoxOptions,
) -> Result<[TensorSpec<A::Length>; 3]> {
    if let Some(format) = options.box_format.filter(|format| format.columns() != 4) {
        return Err(Error::value(format!(
            "box_format is \"{format}\", but only upright boxes can be merged"
        )));
    }
    let shape = inputs.boxes.shape();
    if !matches!(shape, [_, columns] if columns.fixed() == Some(4)) {
        return Err(Error::value(format!(
            "boxes has shape {shape:?}, but must be [N, 4]: only upright boxes can be merged"
        )));
    }
    expect_share("threshold", options.threshold)?;
    let (geometry, _) = inputs.check(&["N"], options)?;
    let rows = TensorSpec::new(DType::I64, &shape[..1]);
    Ok([TensorSpec::new(geometry.working_type, &[shape[0], 4.into()]), rows.clone(), rows])
}

fn solve(problem: &Problem<'_>, mut out: [Output<'_>; 3]) -> Result<usize> {
    let [boxes, indices, owners] = out.each_mut().map(|out| &mut **out);
    let out = Merged { boxes, indices, owners };
    if problem.count == 0 {
        return Ok(0);
    }
    match problem.boxes.device() {
        Device::Cpu => cpu::solve(problem, out),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => cuda::solve(problem, stream, out),
    }
}

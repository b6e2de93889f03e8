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
use crate::choice::names;
use crate::ops::forms::{forms, results};
use crate::tensor::{Output, Shaped, new_results};
use crate::{BoxFormat, DType, Device, Error, Overlap, Result, TensorSpec, View, ViewMut};

/// How [`merge_boxes`] makes one box of several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MergeMethod {
    /// `"hull"`: the smallest rectangle around them that is turned like the kept box, or for a quad
    /// like its longest side.
    #[default]
    Hull,
    /// `"mean"`: the mean of their numbers, weighted by their scores, which must be finite and not
    /// negative. Each box's angle or corners are first brought in line with the kept box's.
    Mean,
}

names! { MergeMethod, "method", r#""hull" or "mean""#, Hull "hull", Mean "mean" }

/// The options of [`merge_boxes`]. The default has a threshold of 0.5. Intersections are divided by
/// the smaller box's area, which lets a whole object take in a piece of itself.
#[derive(Clone, Debug)]
#[must_use]
pub struct MergeOptions<'a> {
    boxes: BoxOptions,
    groups: Option<View<'a>>,
    method: MergeMethod,
}

impl<'a> MergeOptions<'a> {
    /// Joins a box to a kept one if their overlap is strictly above `threshold`, which must be in
    /// [0, 1] and is rounded to the working type.
    pub fn new(threshold: f64) -> Self {
        let boxes = BoxOptions { threshold, overlap: Overlap::Ios, ..BoxOptions::default() };
        Self { boxes, groups: None, method: MergeMethod::Hull }
    }

    geometry_setters!();
    selection_setters!();

    /// How the members of a kept box become one.
    pub fn method(mut self, method: MergeMethod) -> Self {
        self.method = method;
        self
    }
}

impl Default for MergeOptions<'_> {
    fn default() -> Self {
        Self::new(0.5)
    }
}

results! {
    /// The results of [`merge_boxes`], which made `K` boxes of `N`.
    pub struct Merged {
        /// `K` boxes in the working type and the input's format, each made of a kept box's members.
        pub boxes,
        /// `[K]` of `i64`: the rows that [`nms`](crate::nms) keeps, best first.
        pub indices,
        /// `[N]` of `i64`: the position in `indices` of each box, or of the best kept box that drops it.
        /// A box that the options leave out has -1.
        pub owners,
    }
}

forms! {
    "merge_boxes" (boxes: &View<'_>, scores: Option<&View<'_>>, options: &MergeOptions<'_>) {
        let inputs = Inputs { boxes, scores, groups: options.groups.as_ref() };
        let specs = specs(&inputs, &options.boxes)?;
        let problem = Problem::checked(&["N"], &inputs, &options.boxes, None)?;
    }

    /// Joins the pieces of one object that come from overlapping tiles.
    ///
    /// It runs [`nms`](crate::nms), with its rules and errors, and then makes one box of each kept
    /// box and those that it owns, by the [`MergeMethod`]. A box that owns only itself keeps its
    /// numbers, as does an upright hull along an axis on which it does not grow. 3-D boxes are
    /// refused.
    ///
    /// On a GPU the call waits for its stream once, to learn the length of the result. A mean with
    /// scores and `check` waits a second time.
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
    pub fn merge_boxes(..) -> Result<Merged> {
        // SAFETY: the tensors are cut to the elements that `solve` writes.
        let ([hulls, indices, owners], count) =
            unsafe { new_results(&specs, boxes.device(), |out| solve(&problem, options, out)) }?;
        Ok(Merged { boxes: hulls.truncated(count)?, indices: indices.truncated(count)?, owners })
    }

    /// [`merge_boxes`] into `out`, which must be as [`merge_boxes_spec`] says. Returns how many
    /// rows of `boxes` and `indices` it wrote; the rest stay as they were. After an error about a
    /// bad box, `out` is unspecified.
    pub fn merge_boxes_into(.., out: &mut Merged<ViewMut<'_>>) -> Result<usize> {
        solve(&problem, options, Output::all(out.named(), &specs, problem.inputs())?)
    }

    /// The outputs that [`merge_boxes_into`] needs, with room for every box. Checks everything but
    /// the values in the arrays.
    pub fn merge_boxes_spec(..) -> Result<Merged<TensorSpec>> {
        Ok(Merged::of(specs))
    }
}

fn specs<A: Shaped>(
    inputs: &Inputs<'_, A>,
    options: &BoxOptions,
) -> Result<[TensorSpec<A::Length>; 3]> {
    expect_share("threshold", options.threshold)?;
    if matches!(options.overlap, Overlap::Iof | Overlap::ProbIou) {
        return Err(Error::value(format!(
            r#"overlap is "{}", but must be "iou" or "ios""#,
            options.overlap
        )));
    }
    let ((geometry, _), shape) = (inputs.check(&["N"], options)?, inputs.boxes.shape());
    if geometry.format == BoxFormat::Cuboid {
        return Err(Error::value(format!(
            "boxes has shape {shape:?}, but 3-D boxes cannot be merged"
        )));
    }
    let rows = TensorSpec::new(DType::I64, &shape[..1]);
    Ok([TensorSpec::new(geometry.working_type, shape), rows.clone(), rows])
}

type Out<'o, 'a> = Merged<&'o mut ViewMut<'a>>;

fn solve(
    problem: &Problem<'_>,
    options: &MergeOptions<'_>,
    mut out: [Output<'_>; 3],
) -> Result<usize> {
    if problem.count == 0 {
        return Ok(0);
    }
    let (method, out) = (options.method, Merged::of(out.each_mut().map(|out| &mut **out)));
    problem.in_rows(|problem| match problem.boxes.device() {
        Device::Cpu => cpu::solve(problem, method, out),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => cuda::solve(problem, method, stream, out),
    })
}

fn bad_weight(row: usize) -> Error {
    Error::value(format!(
        "scores[{row}] is negative or infinite, but method \"mean\" takes scores as weights"
    ))
    .at(row)
}

//! The checks on boxes with scores and groups, and a call that has passed them.

use super::geometry::{Geometry, with_corners_in_a_row};
use super::{BoxOptions, expect_share, rounded_score_threshold};
use crate::tensor::{Expect, Length, Shaped, can_match};
use crate::{DType, Error, Result, TensorSpec, View};

/// The arrays of an operator that chooses among boxes.
pub(crate) struct Inputs<'a, A> {
    pub(crate) boxes: &'a A,
    pub(crate) scores: Option<&'a A>,
    pub(crate) groups: Option<&'a A>,
}

impl<A: Shaped> Inputs<'_, A> {
    /// The shape rule, for boxes that have `axes` before their columns. The last of those counts
    /// the boxes. Returns the geometry, and the rounded score threshold.
    pub(crate) fn check(
        &self,
        axes: &[&str],
        options: &BoxOptions,
    ) -> Result<(Geometry, Option<f64>)> {
        let geometry = Geometry::of(axes, "boxes", self.boxes, options)?;
        geometry.expect_symmetric()?;
        expect_share("iou_threshold", options.threshold)?;
        self.scores.map(|scores| scores.expect_numbers("scores")).transpose()?;
        self.groups.map(|groups| groups.expect_ordered("groups")).transpose()?;
        let needed = &self.boxes.shape()[..axes.len()];
        for (name, values) in [("scores", self.scores), ("groups", self.groups)] {
            values.map(|values| expect_one_each(name, values, needed)).transpose()?;
        }
        let rounded = |threshold| match self.scores {
            Some(scores) => rounded_score_threshold(threshold, scores.dtype()),
            None => Err(Error::value("score_threshold is given, but there are no scores")),
        };
        Ok((geometry, options.score_threshold.map(rounded).transpose()?))
    }

    /// Room for the rows that are kept of checked `[N, columns]` boxes.
    pub(crate) fn room_for_rows(&self, max_output: Option<A::Length>) -> TensorSpec<A::Length> {
        let count = self.boxes.shape()[0];
        let limit = max_output.and_then(Length::known).zip(count.known());
        TensorSpec::new(
            DType::I64,
            &[limit.map_or(count, |(limit, count)| limit.min(count).into())],
        )
    }
}

pub(crate) fn expect_one_each<A: Shaped>(
    name: &str,
    values: &A,
    boxes: &[A::Length],
) -> Result<()> {
    let shape = values.shape();
    if can_match(shape, boxes) {
        return Ok(());
    }
    Err(Error::value(format!(
        "{name} has shape {shape:?}, but must be {boxes:?}: one for each box"
    )))
}

/// A call whose shapes, types, devices and options are known to be right.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub(crate) boxes: &'a View<'a>,
    pub(crate) scores: Option<&'a View<'a>>,
    pub(crate) groups: Option<&'a View<'a>>,
    pub(crate) geometry: Geometry,
    /// Rounded to the working type.
    pub(crate) threshold: f64,
    /// Rounded to the scores' type.
    pub(crate) score_threshold: Option<f64>,
    pub(crate) count: usize,
    /// At most `count`.
    pub(crate) max_output: usize,
    pub(crate) greedy: bool,
    /// Whether a [`Fault`] is an error. If not, its row is left out.
    pub(crate) check: bool,
    pub(crate) takes_census: bool,
    /// What errors call the boxes and the groups.
    pub(crate) names: [&'static str; 2],
}

impl<'a> Problem<'a> {
    /// `axes` are as for [`Inputs::check`].
    pub(crate) fn checked(
        axes: &[&str],
        inputs: &Inputs<'a, View<'a>>,
        options: &BoxOptions,
        max_output: Option<usize>,
    ) -> Result<Self> {
        let (geometry, score_threshold) = inputs.check(axes, options)?;
        let Inputs { boxes, scores, groups } = *inputs;
        let count = boxes.shape()[axes.len() - 1];
        let problem = Self {
            boxes,
            scores,
            groups,
            geometry: geometry.for_overlaps_above(options.threshold),
            threshold: geometry.round(options.threshold),
            score_threshold,
            count,
            max_output: max_output.map_or(count, |limit| limit.min(count)),
            greedy: options.greedy,
            check: options.check,
            takes_census: options.check && options.check_format && geometry.has_sizes(),
            names: ["boxes", "groups"],
        };
        for (name, input) in problem.inputs().skip(1) {
            input.device().expect_same(name, "boxes", boxes.device())?;
        }
        Ok(problem)
    }

    /// For checked boxes without scores, which all take part, and are taken as they are.
    pub(crate) fn of_all(
        names: [&'static str; 2],
        boxes: &'a View<'a>,
        groups: Option<&'a View<'a>>,
        geometry: Geometry,
        threshold: f64,
    ) -> Self {
        let count = boxes.shape()[0];
        Self {
            boxes,
            scores: None,
            groups,
            geometry,
            threshold,
            score_threshold: None,
            count,
            max_output: count,
            greedy: false,
            check: true,
            takes_census: false,
            names,
        }
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = (&'static str, &'a View<'a>)> + Clone {
        let inputs =
            [("boxes", Some(self.boxes)), ("scores", self.scores), ("groups", self.groups)];
        inputs.into_iter().filter_map(|(name, view)| Some((name, view?)))
    }

    /// Hands `work` this problem with each box in one row, which is how kernels read them.
    pub(crate) fn in_rows<T>(&self, work: impl FnOnce(&Problem<'_>) -> Result<T>) -> Result<T> {
        with_corners_in_a_row(self.boxes, &self.geometry, |boxes| work(&Problem { boxes, ..*self }))
    }

    /// Whether scores need 64 bits to be told apart.
    pub(crate) fn has_wide_scores(&self) -> bool {
        self.scores.is_some_and(|scores| !scores.dtype().is_narrow_float())
    }

    pub(crate) fn error(&self, row: usize, fault: Fault) -> Error {
        match fault {
            Fault::Box => self.geometry.bad_box(self.names[0], row),
            Fault::Score => Error::value(format!("scores[{row}] is NaN")).at(row),
            Fault::Group => Error::value(format!(
                "{}[{row}] is not a whole number that fits int64, so it names no group",
                self.names[1]
            ))
            .at(row),
        }
    }
}

/// What is wrong with a row. One with several faults is reported for the first of this list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    Box,
    Score,
    Group,
}

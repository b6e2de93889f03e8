//! One call of `nms`, as data.

use std::fmt;

use crate::ops::nms::reference;
use crate::testing::scenes::{Dice, FLIPPED, Scene};
use crate::testing::{Array, Boxes, Report, Style, Verdict};
use crate::{DType, Device, NmsOptions, Result, View, nms};

#[derive(Clone)]
pub(in crate::ops::nms) struct Case {
    pub(super) name: String,
    pub(in crate::ops::nms) boxes: Boxes,
    pub(in crate::ops::nms) scores: Option<Array>,
    pub(in crate::ops::nms) groups: Option<Array>,
    pub(in crate::ops::nms) threshold: f64,
    pub(in crate::ops::nms) score_threshold: Option<f64>,
    pub(in crate::ops::nms) max_output: Option<usize>,
    pub(in crate::ops::nms) greedy: bool,
    pub(super) check: bool,
}

impl Case {
    /// Boxes that count as sorted, at a threshold of 0.5.
    pub(super) fn sorted(name: impl Into<String>, boxes: Boxes) -> Self {
        Self {
            name: name.into(),
            boxes,
            scores: None,
            groups: None,
            threshold: 0.5,
            score_threshold: None,
            max_output: None,
            greedy: true,
            check: true,
        }
    }

    /// A scene with random scores of the working type, at a threshold of 0.5.
    pub(super) fn new(scene: Scene, count: usize, style: Style) -> Self {
        let check = scene.name != FLIPPED.name;
        Self { check, ..Self::sorted(scene.name, scene.boxes(count, style)) }
            .scored(style.working_type(), |dice| dice.between(0.0, 1.0))
    }

    pub(super) fn noted(self, note: impl fmt::Display) -> Self {
        Self { name: format!("{}, {note}", self.name), ..self }
    }

    pub(super) fn at(&self, threshold: f64) -> Self {
        Self { threshold, ..self.clone() }
    }

    pub(super) fn limited(&self, max_output: usize) -> Self {
        Self { max_output: Some(max_output), ..self.clone() }
    }

    pub(super) fn scored(&self, dtype: DType, score: impl FnMut(&mut Dice) -> f64) -> Self {
        let scores = Array::cast(dtype, &self.one_per_box(1, score), &[self.boxes.count()]);
        Self { scores: Some(scores), ..self.clone() }
    }

    pub(super) fn grouped(&self, groups: Array) -> Self {
        Self { groups: Some(groups), ..self.clone() }
    }

    /// Puts each box in one of `count` groups.
    pub(super) fn in_groups(&self, count: usize) -> Self {
        let groups = self.one_per_box(2, |dice| dice.below(count) as i64);
        self.grouped(Array::vector(&groups)).noted(format_args!("{count} groups"))
    }

    pub(super) fn one_per_box<T>(
        &self,
        seed: usize,
        mut make: impl FnMut(&mut Dice) -> T,
    ) -> Vec<T> {
        let mut dice = Dice::new(!seed, self.boxes.style);
        (0..self.boxes.count()).map(|_| make(&mut dice)).collect()
    }

    /// Applies `change` to the boxes, the scores and the groups.
    pub(super) fn map_arrays(&self, change: impl Fn(&Array) -> Array) -> Self {
        Self {
            boxes: Boxes { array: change(&self.boxes.array), style: self.boxes.style },
            scores: self.scores.as_ref().map(&change),
            groups: self.groups.as_ref().map(&change),
            ..self.clone()
        }
    }

    /// Hands the arguments, as they are on `device`, to a form of `nms`.
    pub(super) fn call<R>(
        &self,
        device: &Device,
        form: impl FnOnce(&View<'_>, Option<&View<'_>>, &NmsOptions<'_>) -> R,
    ) -> R {
        let Self { boxes, scores, groups, .. } = self.map_arrays(|array| array.to(device));
        let mut options = boxes
            .style
            .nms_options(NmsOptions::new(self.threshold))
            .check(self.check)
            .greedy(self.greedy);
        if let Some(groups) = &groups {
            options = options.groups(&groups.view());
        }
        if let Some(score_threshold) = self.score_threshold {
            options = options.score_threshold(score_threshold);
        }
        if let Some(max_output) = self.max_output {
            options = options.max_output(max_output);
        }
        form(&boxes.array.view(), scores.as_ref().map(Array::view).as_ref(), &options)
    }

    pub(super) fn run(&self, device: &Device) -> Result<Vec<usize>> {
        let kept = self.call(device, nms)?;
        assert_eq!((kept.device(), kept.shape().len()), (device, 1));
        Ok(kept.to_vec::<i64>()?.into_iter().map(|row| row as usize).collect())
    }

    pub(super) fn check(&self, report: &mut Report) {
        self.expect(&reference::nms(self), report);
    }

    pub(super) fn expect(&self, expected: &[usize], report: &mut Report) {
        report.check(self, |device| self.same_rows(&self.run(device)?, expected));
    }

    /// Names the first difference, and says whether it is one of order or of selection.
    fn same_rows(&self, found: &[usize], expected: &[usize]) -> Verdict {
        let mut positions = 0..found.len().max(expected.len());
        let Some(position) = positions.find(|&i| found.get(i) != expected.get(i)) else {
            return Ok(());
        };
        let (rows, scores) = (self.boxes.rows(), self.scores.as_ref().map(Array::values));
        let describe = |list: &[usize], other: &[usize]| match list.get(position) {
            None => "the end".into(),
            Some(&row) if row >= rows.len() => format!("row {}, out of range", row as i64),
            Some(&row) => format!(
                "row {row} (in the other list at {:?}), score {:?}, box {:?}",
                other.iter().position(|&other| other == row),
                scores.as_ref().map(|scores| scores[row]),
                &rows[row][..self.boxes.style.columns()],
            ),
        };
        Err(format!(
            "kept {}, expected {}; at position {position}:\n      found {}\n      expected {}",
            found.len(),
            expected.len(),
            describe(found, expected),
            describe(expected, found),
        ))
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, boxes, threshold, .. } = self;
        write!(
            formatter,
            "{name}: {} boxes, {}, threshold {threshold:?}",
            boxes.count(),
            boxes.style
        )?;
        let options = [
            self.scores.as_ref().map(|scores| format!("{} scores", scores.dtype())),
            self.groups.as_ref().map(|groups| format!("{} groups", groups.dtype())),
            self.score_threshold.map(|floor| format!("score_threshold {floor:?}")),
            self.max_output.map(|limit| format!("max_output {limit}")),
            (!self.check).then(|| "unchecked".into()),
        ];
        options.iter().flatten().try_for_each(|option| write!(formatter, ", {option}"))
    }
}

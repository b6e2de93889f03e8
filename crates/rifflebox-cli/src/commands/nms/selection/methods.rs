//! The three ways to choose among overlapping boxes: drop them, merge them or lower their scores.

use rifflebox::{Device, MergeOptions, NmsOptions, SoftNmsOptions, Tensor, View};

use super::SelectionArguments;
use super::arrays::{Arrays, on_device};
use crate::detections::Detections;
use crate::flags::with_given;
use crate::progress::Progress;

const DEFAULT_THRESHOLD: f64 = 0.5;

impl SelectionArguments {
    pub(crate) fn choose(
        &self,
        detections: &Detections,
        device: &Device,
    ) -> rifflebox::Result<Picks> {
        let _progress = Progress::spinner("selecting");
        // `merge_boxes` and `soft_nms` lack these options of `nms`.
        let needs_screening = self.changes_numbers() && self.drop_bad_boxes
            || self.merge && self.score_threshold.is_some();
        let mut picks;
        if needs_screening {
            let eligible = self.eligible_rows(detections, device)?;
            picks = self.pick(&detections.subset(&eligible), device)?;
            picks.rows.iter_mut().for_each(|row| *row = eligible[*row]);
        } else {
            picks = self.pick(detections, device)?;
        }
        Ok(picks)
    }

    /// The rows that `nms` would consider, found by giving each a group of its own.
    fn eligible_rows(&self, all: &Detections, device: &Device) -> rifflebox::Result<Vec<usize>> {
        let own_groups: Vec<_> = (0..all.count() as u32).collect();
        let mut rows = on_device(all, Some(&own_groups), device, |arrays| {
            rows_of(&rifflebox::nms(
                &arrays.boxes,
                arrays.scores.as_ref(),
                &self.nms_options(arrays),
            )?)
        })?;
        rows.sort_unstable();
        Ok(rows)
    }

    fn pick(&self, detections: &Detections, device: &Device) -> rifflebox::Result<Picks> {
        on_device(detections, detections.groups.as_deref(), device, |arrays| match &arrays.scores {
            Some(scores) if self.soft => self.soften(arrays, scores),
            _ if self.merge => self.merge(arrays),
            _ => self.suppress(arrays),
        })
    }

    fn nms_options<'a>(&self, arrays: &'a Arrays) -> NmsOptions<'a> {
        let options = NmsOptions::new(self.iou.unwrap_or(DEFAULT_THRESHOLD))
            .box_format(arrays.box_format)
            .legacy_plus_one(self.legacy_plus_one)
            .check(!self.drop_bad_boxes);
        with_given!(
            options,
            groups: &arrays.groups,
            angle: self.angle,
            overlap: self.overlap,
            score_threshold: self.score_threshold,
        )
    }

    fn suppress(&self, arrays: &Arrays) -> rifflebox::Result<Picks> {
        let options = with_given!(self.nms_options(arrays), max_output: self.max_output);
        let rows = rifflebox::nms(&arrays.boxes, arrays.scores.as_ref(), &options)?;
        Ok(Picks { rows: rows_of(&rows)?, ..Picks::default() })
    }

    fn merge(&self, arrays: &Arrays) -> rifflebox::Result<Picks> {
        let options = with_given!(
            MergeOptions::new(self.iou.unwrap_or(DEFAULT_THRESHOLD)).box_format(arrays.box_format),
            groups: &arrays.groups,
            overlap: self.overlap,
        );
        let merged = rifflebox::merge_boxes(&arrays.boxes, arrays.scores.as_ref(), &options)?;
        let mut rows = rows_of(&merged.indices)?;
        rows.truncate(self.max_output.unwrap_or(usize::MAX));
        let mut boxes = merged.boxes.to_vec()?;
        boxes.truncate(rows.len() * arrays.box_format.columns());
        Ok(Picks { rows, boxes, ..Picks::default() })
    }

    fn soften(&self, arrays: &Arrays, scores: &View) -> rifflebox::Result<Picks> {
        let options = with_given!(
            SoftNmsOptions::new().box_format(arrays.box_format),
            groups: &arrays.groups,
            angle: self.angle,
            method: self.soft_method,
            sigma: self.soft_sigma,
            iou_threshold: self.iou,
            score_threshold: self.score_threshold,
            max_output: self.max_output,
        );
        let (rows, lowered) = rifflebox::soft_nms(&arrays.boxes, scores, &options)?;
        Ok(Picks { rows: rows_of(&rows)?, scores: lowered.to_vec()?, ..Picks::default() })
    }
}

/// The kept rows, best first, with their new boxes or scores if the method makes any.
#[derive(Default, PartialEq)]
pub(crate) struct Picks {
    rows: Vec<usize>,
    boxes: Vec<f64>,
    scores: Vec<f64>,
}

impl Picks {
    /// Says for each detection whether it is kept, and gives those their merged box or lowered score.
    pub(crate) fn apply(self, detections: &mut Detections) -> Vec<bool> {
        let width = detections.box_format.columns();
        for (&row, merged) in self.rows.iter().zip(self.boxes.chunks(width)) {
            detections.boxes[row * width..][..width].copy_from_slice(merged);
        }
        if let Some(scores) = &mut detections.scores {
            self.rows.iter().zip(self.scores).for_each(|(&row, lowered)| scores[row] = lowered);
        }
        let mut kept = vec![false; detections.count()];
        self.rows.iter().for_each(|&row| kept[row] = true);
        kept
    }
}

fn rows_of(indices: &Tensor) -> rifflebox::Result<Vec<usize>> {
    Ok(indices.to_vec::<i64>()?.into_iter().map(|row| row as usize).collect())
}

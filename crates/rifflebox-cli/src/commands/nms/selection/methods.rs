//! The three ways to choose among overlapping boxes: drop them, merge them or lower their scores.

use std::iter;

use foldhash::HashMap;
use rifflebox::{BoxFormat, Device, MergeOptions, NmsOptions, SoftNmsOptions, Tensor, View};

use super::SelectionArguments;
use super::arrays::{Arrays, on_device};
use crate::detections::Detections;
use crate::flags::with_given;
use crate::progress::Progress;

const DEFAULT_THRESHOLD: f64 = 0.5;
/// No box with smaller numbers has an area that overflows.
const SAFE_SIZE: f64 = 1e150;

/// Sets the options that the three methods have in common, though no trait says so.
macro_rules! with_shared_flags {
    ($options:expr, $flags:expr, $arrays:expr) => {
        with_given!(
            $options
                .box_format($arrays.box_format)
                .legacy_plus_one($flags.legacy_plus_one)
                .check(!$flags.drop_bad_boxes),
            angle: $flags.angle,
            groups: &$arrays.groups,
            overlap: $flags.overlap,
            score_threshold: $flags.score_threshold,
        )
    };
}

impl SelectionArguments {
    pub(crate) fn choose(
        &self,
        detections: &Detections,
        device: &Device,
    ) -> rifflebox::Result<Picks> {
        let _progress = Progress::spinner("selecting");
        let mut picks = on_device(detections, device, |arrays| match &arrays.scores {
            Some(scores) if self.soft => self.soften(arrays, scores),
            _ if self.merge => self.merge(arrays),
            _ => self.suppress(arrays),
        })?;
        let mut room_in_image = HashMap::default();
        let mut room = self.max_output.unwrap_or(usize::MAX);
        picks.retain(|row| {
            let images = detections.images.as_ref().zip(self.max_per_image);
            let fits = images.is_none_or(|(images, most)| {
                take_one(room_in_image.entry(images[row]).or_insert(most))
            });
            fits && take_one(&mut room)
        });
        Ok(picks)
    }

    /// The library may stop at this many picks, unless some may be over their image's limit.
    fn picks_needed(&self) -> Option<usize> {
        self.max_output.filter(|_| self.max_per_image.is_none())
    }

    /// Without its check the library drops bad rows, but also accepts sizes that are mostly
    /// negative. So it checks the rows that cannot be bad, in a call of their own.
    pub(crate) fn expect_plausible_boxes(&self, all: &Detections) -> rifflebox::Result<()> {
        if !self.drop_bad_boxes || all.box_format == BoxFormat::Quad {
            return Ok(());
        }
        let is_sound = |&row: &usize| all.coordinates(row).iter().all(|it| it.abs() < SAFE_SIZE);
        let sound_rows: Vec<_> = (0..all.count()).filter(is_sound).collect();
        on_device(&all.subset(&sound_rows), &Device::Cpu, |arrays| {
            let options = NmsOptions::default()
                .box_format(arrays.box_format)
                .legacy_plus_one(self.legacy_plus_one)
                .max_output(1);
            rifflebox::nms(&arrays.boxes, None, &with_given!(options, angle: self.angle)).map(drop)
        })
    }

    fn suppress(&self, arrays: &Arrays) -> rifflebox::Result<Picks> {
        let options = NmsOptions::new(self.iou.unwrap_or(DEFAULT_THRESHOLD)).greedy(!self.fast_nms);
        let options = with_given!(
            with_shared_flags!(options, self, arrays),
            max_output: self.picks_needed(),
        );
        let rows = rifflebox::nms(&arrays.boxes, arrays.scores.as_ref(), &options)?;
        Ok(Picks { rows: rows_of(&rows)?, ..Picks::default() })
    }

    fn merge(&self, arrays: &Arrays) -> rifflebox::Result<Picks> {
        let options = MergeOptions::new(self.iou.unwrap_or(DEFAULT_THRESHOLD));
        let options =
            with_given!(with_shared_flags!(options, self, arrays), method: self.merge_method);
        let merged = rifflebox::merge_boxes(&arrays.boxes, arrays.scores.as_ref(), &options)?;
        let (rows, boxes) = (rows_of(&merged.indices)?, merged.boxes.to_vec()?);
        Ok(Picks { rows, boxes, ..Picks::default() })
    }

    fn soften(&self, arrays: &Arrays, scores: &View) -> rifflebox::Result<Picks> {
        let options = with_given!(
            with_shared_flags!(SoftNmsOptions::new(), self, arrays),
            method: self.soft_method,
            sigma: self.soft_sigma,
            iou_threshold: self.iou,
            max_output: self.picks_needed(),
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
    /// Asks about each row, best first.
    fn retain(&mut self, stays: impl FnMut(usize) -> bool) {
        let stays: Vec<_> = self.rows.iter().copied().map(stays).collect();
        retain_rows(&mut self.rows, &stays);
        retain_rows(&mut self.boxes, &stays);
        retain_rows(&mut self.scores, &stays);
    }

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

/// `items` has equally many for each row, or none.
fn retain_rows<T>(items: &mut Vec<T>, stays: &[bool]) {
    let width = items.len().checked_div(stays.len()).unwrap_or(0);
    let mut stays = stays.iter().flat_map(|&stays| iter::repeat_n(stays, width));
    items.retain(|_| stays.next() == Some(true));
}

fn take_one(room: &mut usize) -> bool {
    room.checked_sub(1).map(|left| *room = left).is_some()
}

fn rows_of(indices: &Tensor) -> rifflebox::Result<Vec<usize>> {
    Ok(indices.to_vec::<i64>()?.into_iter().map(|row| row as usize).collect())
}

//! The flags that say which of a head's boxes are kept, and the calls that find them.

use anyhow::{Result, ensure};
use clap::{ArgAction, Args};
use rifflebox::{DetectOptions, Overlap};

use super::decoding::DecodingArguments;
use super::found::Found;
use super::head::HeadViews;
use crate::flags::{FAST_NMS, parse_fraction, parse_number, parse_overlap, with_given};
use crate::progress::Progress;

#[derive(Args)]
#[command(next_help_heading = "Selection")]
pub(super) struct SelectionArguments {
    /// Leave out boxes whose score is not above this: one for all classes, or one for each
    #[arg(long, value_name = "SCORE,...", default_value = "0.25", value_parser = parse_number)]
    #[arg(action = ArgAction::Set, value_delimiter = ',', allow_hyphen_values = true)]
    score_threshold: Vec<f64>,

    /// Keep only these classes, counted from 0, such as 0,2
    #[arg(long, value_name = "CLASS,...", value_delimiter = ',')]
    classes: Option<Vec<usize>>,

    /// Drop a box whose overlap with a better kept one is above this, from 0 to 1
    #[arg(long, value_name = "THRESHOLD", default_value_t = 0.45)]
    #[arg(value_parser = parse_fraction, allow_hyphen_values = true)]
    iou: f64,

    /// Divide intersections by the union (iou) or by the smaller box (ios), or compare rotated boxes
    /// as Gaussians (probiou)
    #[arg(long, value_name = "MEASURE", value_parser = parse_overlap, default_value = "iou")]
    overlap: Overlap,

    #[arg(long, help = FAST_NMS)]
    fast_nms: bool,

    /// Consider every class of an anchor, not only its best
    #[arg(long)]
    multi_label: bool,

    /// Let boxes of different classes drop each other
    #[arg(long)]
    class_agnostic: bool,

    /// Consider only this many of the best boxes of each image
    #[arg(long, value_name = "COUNT", default_value_t = 30_000)]
    max_candidates: usize,

    /// Keep only this many of the best boxes of each image
    #[arg(long, value_name = "COUNT", default_value_t = 300)]
    max_output: usize,
}

impl SelectionArguments {
    /// `0,25` would otherwise be two thresholds, and suit a head of two classes.
    pub(super) fn expect_no_decimal_comma(&self) -> Result<()> {
        let thresholds = &self.score_threshold;
        ensure!(
            thresholds.len() == 1 || thresholds.iter().all(|&threshold| threshold <= 1.0),
            "--score-threshold lists {thresholds:?}, but no probability is above 1: commas \
             separate classes, and a fraction takes a point"
        );
        Ok(())
    }
}

pub(super) struct Search<'a> {
    pub(super) head: &'a HeadViews<'a>,
    pub(super) decoding: &'a DecodingArguments,
    pub(super) selection: &'a SelectionArguments,
}

impl Search<'_> {
    /// The result, and what the summary says of the limits that cut it. Asking for one box more
    /// than a limit shows whether it cuts.
    pub(super) fn kept(&self) -> rifflebox::Result<(Found, String)> {
        let &SelectionArguments { iou, overlap, fast_nms, max_candidates, max_output, .. } =
            self.selection;
        let options = self.options().iou_threshold(iou).overlap(overlap).greedy(!fast_nms);
        let mut kept = self.detect(options, max_candidates, max_output.saturating_add(1))?;
        let mut cuts = vec![("--max-output", max_output, kept.cut_to(max_output))];
        if self.possible_candidates() > max_candidates {
            let mut candidates = self.best_candidates(max_candidates + 1)?;
            cuts.push(("--max-candidates", max_candidates, candidates.cut_to(max_candidates)));
        }
        let describe = |(flag, limit, count)| {
            let images = self.head.images();
            (count > 0).then(|| format!("; {flag} {limit} cut {count} of {images} images short"))
        };
        Ok((kept, cuts.into_iter().filter_map(describe).collect()))
    }

    /// The boxes that NMS chooses from.
    pub(super) fn candidates(&self) -> rifflebox::Result<Found> {
        self.best_candidates(self.selection.max_candidates)
    }

    /// No overlap is above 1, so nothing is dropped.
    fn best_candidates(&self, limit: usize) -> rifflebox::Result<Found> {
        self.detect(self.options().iou_threshold(1.0), limit, limit)
    }

    fn possible_candidates(&self) -> usize {
        let for_each_anchor = if self.selection.multi_label { self.head.channels() } else { 1 };
        self.head.anchors().saturating_mul(for_each_anchor)
    }

    /// All but the rule of NMS and the limits.
    fn options(&self) -> DetectOptions {
        let SelectionArguments { score_threshold, classes, multi_label, class_agnostic, .. } =
            self.selection;
        let options = self.decoding.options();
        let options = match score_threshold[..] {
            [for_all] => options.score_threshold(for_all),
            _ => options.class_thresholds(score_threshold),
        };
        let options = options.multi_label(*multi_label).class_agnostic(*class_agnostic);
        with_given!(options, classes: classes)
    }

    fn detect(
        &self,
        options: DetectOptions,
        max_candidates: usize,
        max_output: usize,
    ) -> rifflebox::Result<Found> {
        let _progress = Progress::spinner("detecting");
        // Results are padded to `max_output`, so a generous limit must not become their size.
        let max_candidates = max_candidates.min(self.possible_candidates());
        let options =
            options.max_candidates(max_candidates).max_output(max_output.min(max_candidates));
        let padded = rifflebox::detect(self.head.for_library(), &options)?;
        Found::without_padding(&padded, self.decoding.box_format())
    }
}

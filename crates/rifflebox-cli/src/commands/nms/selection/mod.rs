//! The flags that say how to choose among overlapping boxes, and which of them go together.

mod arrays;
mod methods;

use anyhow::{Result, bail, ensure};
use clap::Args;
use rifflebox::{Angle, BoxFormat, MergeMethod, Overlap, SoftMethod};

use crate::flags::{
    ANGLE_CONVENTIONS, FAST_NMS, parse_fraction, parse_number, parse_overlap, parse_positive,
};

#[derive(Args)]
#[command(next_help_heading = "Selection")]
pub(super) struct SelectionArguments {
    #[arg(long, value_name = "CONVENTION", help_heading = "Boxes")]
    #[arg(help = format!("The direction and unit of angles, with y down:\n{ANGLE_CONVENTIONS}"))]
    pub(super) angle: Option<Angle>,

    /// Add 1 to every width and height of upright boxes, as Caffe2 and Detectron do
    #[arg(long, conflicts_with = "angle", help_heading = "Boxes")]
    legacy_plus_one: bool,

    /// Drop a box whose overlap with a better kept one is above this, from 0 to 1
    /// [default: 0.5, or 0.3 with --soft-method linear]
    #[arg(long, value_name = "THRESHOLD")]
    #[arg(value_parser = parse_fraction, allow_hyphen_values = true)]
    iou: Option<f64>,

    /// Divide intersections by the union (iou) or by the smaller box (ios), or compare rotated boxes
    /// as Gaussians (probiou) [default: iou, or ios with --merge]
    #[arg(long, value_name = "MEASURE", value_parser = parse_overlap)]
    overlap: Option<Overlap>,

    /// Leave out boxes whose score is not above this [default: none, or 0.001 with --soft]
    #[arg(long, value_name = "SCORE", value_parser = parse_number, allow_hyphen_values = true)]
    score_threshold: Option<f64>,

    /// Keep only this many of the best boxes, counted over the whole input
    #[arg(long, value_name = "COUNT")]
    max_output: Option<usize>,

    /// Keep only this many of the best boxes of each image, whatever their classes
    #[arg(long, value_name = "COUNT")]
    pub(super) max_per_image: Option<usize>,

    /// Let boxes of different classes drop each other
    #[arg(long, conflicts_with = "class_column")]
    pub(super) class_agnostic: bool,

    /// Take the rows as sorted best first, and read no scores
    #[arg(long, conflicts_with_all = ["score_threshold", "score_column", "soft"])]
    pub(super) presorted: bool,

    /// Drop rows with an empty or NaN number, an infinite box or crossing sides, instead of stopping
    #[arg(long)]
    drop_bad_boxes: bool,

    #[arg(long, conflicts_with_all = ["merge", "soft"], help_heading = "Other methods")]
    #[arg(help = FAST_NMS)]
    fast_nms: bool,

    /// Grow each kept box to cover those that it drops, such as pieces from other tiles
    #[arg(long, conflicts_with = "soft", help_heading = "Other methods")]
    pub(super) merge: bool,

    /// Make the rectangle around them (hull), or their mean, weighted by score (mean) [default: hull]
    #[arg(long, value_name = "METHOD", requires = "merge", help_heading = "Other methods")]
    merge_method: Option<MergeMethod>,

    /// Lower the scores of overlapping boxes instead of dropping them (soft-NMS)
    #[arg(long, help_heading = "Other methods")]
    soft: bool,

    /// Multiply scores by exp(-iou²/sigma) (gaussian) or, above --iou, by 1 - iou (linear)
    /// [default: gaussian]
    #[arg(long, value_name = "METHOD", requires = "soft", help_heading = "Other methods")]
    soft_method: Option<SoftMethod>,

    /// The sigma of the gaussian method [default: 0.5]
    #[arg(long, value_name = "SIGMA", requires = "soft", help_heading = "Other methods")]
    #[arg(value_parser = parse_positive, allow_hyphen_values = true)]
    soft_sigma: Option<f64>,
}

impl SelectionArguments {
    pub(super) fn changes_numbers(&self) -> bool {
        self.merge || self.soft
    }

    /// Whether `--merge` would take this score as a weight, which it cannot be.
    pub(super) fn is_bad_weight(&self, score: f64) -> bool {
        self.merge_method == Some(MergeMethod::Mean) && (score < 0.0 || score.is_infinite())
    }

    pub(super) fn expect_to_go_together(&self) -> Result<()> {
        if self.overlap == Some(Overlap::ProbIou) {
            ensure!(!self.soft, "--soft takes --overlap iou or ios, not probiou");
            ensure!(!self.merge, "--merge takes --overlap iou or ios, not probiou");
        }
        if !self.soft {
            return Ok(());
        }
        if self.soft_method == Some(SoftMethod::Linear) {
            ensure!(self.soft_sigma.is_none(), "--soft-method linear has no --soft-sigma");
        } else {
            ensure!(self.iou.is_none(), "with --soft, --iou is only for --soft-method linear");
        }
        Ok(())
    }

    /// The library checks this too, but only after the rows are read, and without naming the flags.
    pub(super) fn expect_to_suit(&self, box_format: BoxFormat) -> Result<()> {
        if matches!(box_format, BoxFormat::Cxcywha | BoxFormat::Quad) {
            ensure!(
                !self.legacy_plus_one,
                "--legacy-plus-one needs upright boxes, but these are {box_format}"
            );
        }
        ensure!(
            self.overlap != Some(Overlap::ProbIou) || box_format == BoxFormat::Cxcywha,
            "--overlap probiou needs cxcywha boxes, but these are {box_format}"
        );
        match (box_format, self.angle) {
            (BoxFormat::Cxcywha, Some(_)) => Ok(()),
            (BoxFormat::Cxcywha, None) => bail!(
                "the boxes are rotated, so --angle must give their convention:\n{ANGLE_CONVENTIONS}"
            ),
            (_, Some(_)) => bail!("--angle is given, but {box_format} boxes have no angle"),
            (_, None) => Ok(()),
        }
    }
}

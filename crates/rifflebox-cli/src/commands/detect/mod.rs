//! `rifflebox detect`: from a detector's raw output to a table of boxes.

mod found;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use rifflebox::{Angle, BoxFormat, DetectOptions, HeadLayout, View};

use crate::device::DeviceArguments;
use crate::flags::{ANGLE_CONVENTIONS, parse_fraction, parse_number, with_given};
use crate::formats::npy::Array;
use crate::formats::{FileFormat, extensions};
use crate::input::Input;
use crate::messages::report;
use crate::output::{self, Draft, Output};
use crate::paths::is_same_file;
use crate::plot::{Captions, Picture, PlotArguments};
use crate::progress::Progress;
use crate::refusals::reworded;
use found::{Found, Origin};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A YOLO-style head of floats, [images, channels, anchors] or [channels, anchors], or - for
    /// standard input
    ///
    /// The channels are cx, cy, w, h, objectness if any, class probabilities, then extras such as
    /// masks, and last the angle if any.
    #[arg(value_name = "HEAD.npy")]
    head: PathBuf,

    /// Write to this file, which is replaced only once complete [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotArguments,

    /// channels_first, or channels_last for [images, anchors, channels] [default: channels_first]
    #[arg(long, help_heading = "Head")]
    layout: Option<HeadLayout>,

    /// How many channels are classes, where extras follow them [default: all that are left]
    #[arg(long, value_name = "COUNT", help_heading = "Head")]
    num_classes: Option<usize>,

    /// The fifth channel is objectness, which multiplies the class scores
    #[arg(long, help_heading = "Head")]
    objectness: bool,

    #[arg(long, value_name = "CONVENTION", help_heading = "Head")]
    #[arg(help = format!("The last channel is an angle, with y down:\n{ANGLE_CONVENTIONS}"))]
    angle: Option<Angle>,

    /// Take the head as it is, even if its scores are above 1 or its boxes look undecoded
    #[arg(long, help_heading = "Head")]
    no_check: bool,

    /// Leave out boxes whose score is not above this
    #[arg(long, value_name = "SCORE", default_value_t = 0.25, help_heading = "Selection")]
    #[arg(value_parser = parse_number, allow_hyphen_values = true)]
    score_threshold: f64,

    /// Drop a box whose IoU with a better kept one is above this, from 0 to 1
    #[arg(long, value_name = "THRESHOLD", default_value_t = 0.45, help_heading = "Selection")]
    #[arg(value_parser = parse_fraction, allow_hyphen_values = true)]
    iou: f64,

    /// Consider every class of an anchor, not only its best
    #[arg(long, help_heading = "Selection")]
    multi_label: bool,

    /// Let boxes of different classes drop each other
    #[arg(long, help_heading = "Selection")]
    class_agnostic: bool,

    /// Consider only this many of the best boxes of each image
    #[arg(long, value_name = "COUNT", default_value_t = 30_000, help_heading = "Selection")]
    max_candidates: usize,

    /// Keep only this many of the best boxes of each image
    #[arg(long, value_name = "COUNT", default_value_t = 300, help_heading = "Selection")]
    max_output: usize,

    #[command(flatten)]
    device: DeviceArguments,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { head: path, output, plot, .. } = arguments;
    let name = Input::name_of(path);
    plot.expect_a_place(path, output.as_deref())?;
    if let Output::Path(output) = Output::at(output.as_deref()) {
        ensure!(!is_same_file(path, output), "--output would replace the head, {name}");
        FileFormat::Csv.expect_to_suit(output)?;
        extensions::expect_plain_text(output)?;
        extensions::expect_no_promise_of_tabs(output)?;
        Output::Path(output).expect_a_place()?;
    }
    let device = arguments.device.open()?;
    let mut array = Array::read(path)?;
    if array.shape.len() == 2 {
        array.shape.insert(0, 1);
        array.strides.insert(0, 0);
    }
    let shape = &array.shape;
    ensure!(shape.len() == 3, "{name}: its shape is {shape:?}, but a head has 2 or 3 axes");
    let stored = array.on(&device)?;
    let head = stored.view();

    let [channels, anchors] = arguments.channels_and_anchors(&head);
    let (kept, cuts) = arguments.keep(&head).map_err(|error| reworded(&error, &name))?;
    if !arguments.no_check {
        kept.expect_decoded().context(name.clone())?;
    }
    kept.detections.expect_angles_to_suit(arguments.angle).context(name)?;
    let plot = if plot.is_wanted() { arguments.draft_plot(&head, &kept)? } else { None };
    let table = Output::at(output.as_deref()).draft(|out| kept.write_csv(out))?;
    output::publish([table].into_iter().chain(plot))?;
    report(format_args!(
        "kept {} boxes (images: {}, channels: {channels}, anchors: {anchors}){cuts}",
        kept.origins.len(),
        shape[0]
    ));
    Ok(())
}

impl Arguments {
    fn channels_and_anchors(&self, head: &View) -> [usize; 2] {
        let (first, last) = (head.shape()[1], head.shape()[2]);
        if self.layout == Some(HeadLayout::ChannelsLast) { [last, first] } else { [first, last] }
    }

    fn possible_candidates(&self, head: &View) -> usize {
        let [channels, anchors] = self.channels_and_anchors(head);
        anchors * if self.multi_label { channels } else { 1 }
    }

    /// The result, and what the summary says of the limits that cut it. Asking for one box more
    /// than a limit shows whether it cuts.
    fn keep(&self, head: &View) -> rifflebox::Result<(Found, String)> {
        let Self { iou, max_candidates, max_output, .. } = *self;
        let mut kept = self.detect(head, iou, max_candidates, max_output.saturating_add(1))?;
        let mut cuts = vec![("--max-output", max_output, kept.cut_to(max_output))];
        if self.possible_candidates(head) > max_candidates {
            let mut candidates = self.candidates(head, max_candidates + 1)?;
            cuts.push(("--max-candidates", max_candidates, candidates.cut_to(max_candidates)));
        }
        let describe = |(flag, limit, count)| {
            let images = head.shape()[0];
            (count > 0).then(|| format!("; {flag} {limit} cut {count} of {images} images short"))
        };
        Ok((kept, cuts.into_iter().filter_map(describe).collect()))
    }

    /// No overlap is above 1, so nothing is dropped.
    fn candidates(&self, head: &View, limit: usize) -> rifflebox::Result<Found> {
        self.detect(head, 1.0, limit, limit)
    }

    fn detect(
        &self,
        head: &View,
        iou: f64,
        max_candidates: usize,
        max_output: usize,
    ) -> rifflebox::Result<Found> {
        let _progress = Progress::spinner("detecting");
        // Results are padded to `max_output`, so a generous limit must not become their size.
        let max_candidates = max_candidates.min(self.possible_candidates(head));
        let options = DetectOptions::new()
            .check(!self.no_check)
            .objectness(self.objectness)
            .score_threshold(self.score_threshold)
            .iou_threshold(iou)
            .multi_label(self.multi_label)
            .class_agnostic(self.class_agnostic)
            .max_candidates(max_candidates)
            .max_output(max_output.min(max_candidates));
        let options = with_given!(
            options,
            layout: self.layout,
            num_classes: self.num_classes,
            angle: self.angle,
        );
        let box_format = if self.angle.is_some() { BoxFormat::Cxcywha } else { BoxFormat::Xyxy };
        Found::without_padding(&rifflebox::detect(head, &options)?, box_format)
    }

    fn draft_plot(&self, head: &View, kept: &Found) -> Result<Option<Draft>> {
        let Found { detections, origins, .. } = self.candidates(head, self.max_candidates)?;
        let kept: HashSet<_> = kept.origins.iter().collect();
        let kept: Vec<_> = origins.iter().map(|origin| kept.contains(origin)).collect();
        let mut captions = Captions::default();
        for Origin { image, class, .. } in origins {
            captions.push(format!("image {image}").as_bytes(), class.to_string().as_bytes());
        }
        let (detections, angle) = (&detections, self.angle);
        self.plot.draft(&Picture { detections, captions: &captions, angle, kept: &kept })
    }
}

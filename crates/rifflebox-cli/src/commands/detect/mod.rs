//! `rifflebox detect`: from a detector's raw output to a table of boxes.

mod decoding;
mod files;
mod found;
mod head;
mod selection;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::device::DeviceArguments;
use crate::formats::{FileFormat, extensions};
use crate::input::Input;
use crate::messages::report;
use crate::operand::Operand;
use crate::output::{self, Draft, Output};
use crate::paths::is_same_file;
use crate::plot::{Captions, Picture, PlotArguments};
use decoding::DecodingArguments;
use files::FileArguments;
use found::{Found, Origin};
use head::HeadViews;
use selection::{Search, SelectionArguments};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    files: FileArguments,

    /// Write to this file, which is replaced only once complete [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    plot: PlotArguments,

    #[command(flatten)]
    decoding: DecodingArguments,

    #[command(flatten)]
    selection: SelectionArguments,

    #[command(flatten)]
    device: DeviceArguments,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { files, output, plot, decoding, selection, .. } = arguments;
    arguments.expect_places_to_write()?;
    if !decoding.no_check {
        selection.expect_no_decimal_comma()?;
    }
    let device = arguments.device.open()?;
    let arrays = files.read()?;
    let stored = arrays.iter().map(|array| array.on(&device)).collect::<Result<Vec<_>, _>>()?;
    let views: Vec<_> = stored.iter().map(Operand::view).collect();
    let (levels, scores) = views.split_at(files.level_count());
    let head = HeadViews { levels, scores, layout: decoding.layout.unwrap_or_default() };

    let in_head = || files.name();
    let search = Search { head: &head, decoding, selection };
    let (kept, cuts) = search.kept().map_err(|error| files.reworded(&error))?;
    if !decoding.no_check {
        kept.expect_decoded().with_context(in_head)?;
    }
    kept.detections.expect_angles_to_suit(decoding.angle).with_context(in_head)?;

    let plot = if plot.is_wanted() { arguments.draft_plot(&search, &kept)? } else { None };
    let table = Output::at(output.as_deref()).draft(|out| kept.write_csv(out))?;
    output::publish([table].into_iter().chain(plot))?;
    report(format_args!(
        "kept {} boxes (images: {}, channels: {}, anchors: {}){cuts}",
        kept.origins.len(),
        head.images(),
        head.channels(),
        head.anchors()
    ));
    Ok(())
}

impl Arguments {
    fn expect_places_to_write(&self) -> Result<()> {
        let output = self.output.as_deref();
        self.files.paths().try_for_each(|path| self.plot.expect_a_place(path, output))?;
        let Output::Path(output) = Output::at(output) else { return Ok(()) };
        for path in self.files.paths() {
            let name = Input::name_of(path);
            ensure!(!is_same_file(path, output), "--output would replace the head, {name}");
        }
        FileFormat::Csv.expect_to_suit(output)?;
        extensions::expect_plain_text(output)?;
        extensions::expect_no_promise_of_tabs(output)?;
        Output::Path(output).expect_a_place()
    }

    fn draft_plot(&self, search: &Search, kept: &Found) -> Result<Option<Draft>> {
        let Found { detections, origins, .. } = search.candidates()?;
        let kept: HashSet<_> = kept.origins.iter().collect();
        let kept: Vec<_> = origins.iter().map(|origin| kept.contains(origin)).collect();
        let mut captions = Captions::default();
        for Origin { image, class, .. } in origins {
            captions.push(format!("image {image}").as_bytes(), class.to_string().as_bytes());
        }
        let (detections, angle) = (&detections, self.decoding.angle);
        self.plot.draft(&Picture { detections, captions: &captions, angle, kept: &kept })
    }
}

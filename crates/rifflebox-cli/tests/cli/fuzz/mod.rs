//! Generated and damaged files. `RIFFLEBOX_FUZZ_CASES` asks for a longer run.

mod files;
mod mutations;

use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;
use tempfile::tempdir;

use crate::support::{Outcome, nms, rifflebox, run, with_limits};
use files::{Format, Writer};

const BEFORE: &[u8] = b"before";
const MAX_MESSAGE_BYTES: usize = 2000;

const NMS_FLAGS: [&str; 7] =
    ["", "--presorted", "--class-agnostic", "--untile", "--merge", "--soft", "--untile --merge"];
const DETECT_FLAGS: [&str; 7] = [
    "",
    "--logits --fast-nms",
    "--encoding xyxy --classes 0",
    "--multi-label",
    "--objectness",
    "--angle cw_radians",
    "--layout channels_last",
];

fn seeds() -> Range<u64> {
    0..env::var("RIFFLEBOX_FUZZ_CASES").map_or(100, |count| count.parse().unwrap())
}

fn with_flags_of(format: Format, flags: &str) -> String {
    let has_score_column = format == Format::Headerless && !flags.contains("--presorted");
    let score = if has_score_column { "--score-column 7" } else { "" };
    format!("{flags} {} {score}", format.flags())
}

/// Which of the generated rows of `file` an output holds.
fn kept_rows(outcome: &Outcome, format: Format, file: &str) -> Vec<usize> {
    fn lines(text: &str) -> impl Iterator<Item = &str> {
        let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
        lines.map(str::trim).filter(|line| !line.is_empty())
    }
    let (output, number) = (outcome.text(), |tag: &str| tag.parse().unwrap());
    let row_of = |kept| lines(file).position(|line| line == kept).unwrap();
    let words = output.split(|sign: char| !sign.is_ascii_alphanumeric());
    match format {
        Format::Map => lines(output).map(row_of).collect(),
        Format::Yolo => {
            lines(output).filter_map(|line| line.split_whitespace().last()).map(number).collect()
        }
        _ => words.filter_map(|word| word.strip_prefix(files::TAG)).map(number).collect(),
    }
}

#[test]
fn however_boxes_are_written_the_same_are_kept() {
    // No overlap of these small whole numbers is near enough to this for rounding to matter.
    let flags = "--iou 0.31415926";
    for seed in seeds() {
        let mut writer = Writer::valid(seed);
        let rows = writer.rows();
        let plain = files::plain_csv(&rows);
        let expected = kept_rows(&nms(&plain, flags), Format::Csv, &plain);
        for format in Format::ALL {
            let file = writer.results(format, &rows);
            let outcome = nms(&file, &with_flags_of(format, flags));
            assert_eq!(outcome.status, Some(0), "seed {seed}: {}{file}", outcome.stderr);
            assert_eq!(kept_rows(&outcome, format, &file), expected, "seed {seed}: {file}");
        }
    }
}

#[test]
fn damaged_csv() {
    damaged_results(Format::Csv, "in.csv");
    damaged_results(Format::PackedCsv, "in.csv");
    damaged_results(Format::Headerless, "in.txt");
}

#[test]
fn damaged_json() {
    damaged_results(Format::Coco, "in.json");
    damaged_results(Format::OrientedCoco, "in.json");
    damaged_results(Format::JsonLines, "in.jsonl");
    damaged_results(Format::GeoJson, "in.geojson");
}

#[test]
fn damaged_dota() {
    damaged_results(Format::Dota, "Task1_in.txt");
    damaged_results(Format::UprightDota, "Task2_in.txt");
    damaged_results(Format::Map, "in.txt");
}

#[test]
fn damaged_yolo() {
    damaged_results(Format::Yolo, "in.txt");
}

/// Runs `is_accepted` for each seed. The damage is worth little unless both outcomes are common.
fn expect_both_outcomes(is_accepted: impl Fn(u64) -> bool) {
    let (accepted, all) = (seeds().filter(|&seed| is_accepted(seed)).count(), seeds().count());
    assert!((all / 10..all * 9 / 10).contains(&accepted), "{accepted} of {all} are accepted");
}

fn damaged_results(format: Format, name: &str) {
    expect_both_outcomes(|seed| {
        let mut rng = Rng::with_seed(!seed);
        let mut writer = Writer::careless(seed);
        let rows = writer.rows();
        let file = mutations::apply(writer.results(format, &rows).into(), &mut rng);
        let lenient = if rng.bool() { "--drop-bad-boxes" } else { "" };
        let flags = with_flags_of(format, &format!("{} {lenient}", rng.choice(NMS_FLAGS).unwrap()));
        let case = Case { seed, command: "nms", name, file: &file, flags: &flags };
        let Some(kept) = case.output() else { return false };

        // What was written is a whole file, in which no row drops another once more.
        let is_plain = !flags.contains("--merge") && !flags.contains("--soft");
        let mut flags = flags.replace("--untile", "").replace("--drop-bad-boxes", "");
        if name.contains("json") {
            // A second merge may grow a box whose odd area the first had no need to touch.
            flags += " --ignore-key area";
        }
        let again = Case { file: &kept, flags: &flags, ..case }.output();
        case.check(again.is_some(), "its output is refused");
        case.check(!is_plain || again == Some(kept), "a second run changes its output");
        true
    });
}

#[test]
fn damaged_npy() {
    expect_both_outcomes(|seed| {
        let mut rng = Rng::with_seed(!seed);
        let file = mutations::apply(Writer::careless(seed).head(), &mut rng);
        let flags = rng.choice(DETECT_FLAGS).unwrap();
        let mut case = Case { seed, command: "detect", name: "in.npy", file: &file, flags };
        // Random bits are seldom probabilities, so few heads get past the check.
        let (checked, unchecked) = (case.output(), format!("{flags} --no-check"));
        case.flags = &unchecked;
        let table = case.output();
        case.check(checked.is_none() || checked == table, "the check changes the result");
        let Some(table) = table else { return false };

        let is_rotated = flags.contains("--angle");
        let again = nms(&table, if is_rotated { flags } else { "" });
        match is_mostly_flipped(str::from_utf8(&table).unwrap(), is_rotated) {
            true => case.check(again.stderr.contains("have a negative width"), &again.stderr),
            false => case.check(again.status == Some(0), &again.stderr),
        }
        true
    });
}

/// Whether `nms` must refuse this output of `detect`.
fn is_mostly_flipped(table: &str, is_rotated: bool) -> bool {
    let is_flipped = |row: &&str| {
        let numbers: Vec<f64> = row.split(',').skip(1).map(|it| it.parse().unwrap()).collect();
        (0..2).any(|axis| numbers[axis + 2] < if is_rotated { 0.0 } else { numbers[axis] })
    };
    let rows = || table.lines().skip(1);
    let flipped = rows().filter(is_flipped).count();
    flipped >= 2 && 2 * flipped > rows().count()
}

#[derive(Clone, Copy)]
struct Case<'a> {
    seed: u64,
    command: &'a str,
    name: &'a str,
    file: &'a [u8],
    flags: &'a str,
}

impl Case<'_> {
    /// Checks what holds for any input. `None` means that this one was refused.
    fn output(&self) -> Option<Vec<u8>> {
        let folder = tempdir().unwrap();
        let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
        for (name, bytes) in [(self.name, self.file), ("out", BEFORE), ("out.svg", BEFORE)] {
            fs::write(folder.path().join(name), bytes).unwrap();
        }
        let Outcome { status, stderr, .. } = run(with_limits(&mut self.command_in(folder.path())));

        self.check(stderr.len() < MAX_MESSAGE_BYTES, &stderr);
        self.check(fs::read_dir(&folder).unwrap().count() == 3, "a temporary file is left");
        self.check(read(self.name) == self.file, "the input has changed");
        if status == Some(0) {
            let plot = String::from_utf8(read("out.svg")).unwrap();
            self.check(roxmltree::Document::parse(&plot).is_ok(), "the plot is not XML");
            return Some(read("out"));
        }
        let names_the_file = [": ", " has "]
            .iter()
            .any(|next| stderr.contains(&format!("error: {}{next}", self.name)));
        self.check(status == Some(1) && names_the_file, &format!("{status:?}, {stderr}"));
        self.check(read("out") == BEFORE && read("out.svg") == BEFORE, "an output has changed");
        None
    }

    fn command_in(&self, folder: &Path) -> Command {
        let mut command = rifflebox();
        command.current_dir(folder).args([self.command, self.name]);
        command.args(["-o", "out", "--plot", "out.svg"]).args(self.flags.split_whitespace());
        command
    }

    #[track_caller]
    fn check(&self, holds: bool, fault: &str) {
        let Self { seed, flags, file, .. } = self;
        assert!(holds, "seed {seed}, with {flags:?}: {fault}\n{}", file.escape_ascii());
    }
}

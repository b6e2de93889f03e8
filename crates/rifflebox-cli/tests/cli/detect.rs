//! `rifflebox detect`.

use std::fs;

use rifflebox::f16;
use tempfile::tempdir;

use crate::npy::{npy, npy_of_floats};
use crate::support::{Outcome, command_with_input, nms, rifflebox, run};

/// cx, cy, w, h and two more channels for each anchor. The first three boxes overlap by over 0.6.
const ANCHORS: [[f32; 6]; 4] = [
    [5.0, 5.0, 10.0, 10.0, 0.75, 0.0],
    [6.0, 5.0, 10.0, 10.0, 0.875, 0.375],
    [7.0, 5.0, 10.0, 10.0, 0.125, 0.5],
    [55.0, 55.0, 10.0, 10.0, 0.25, 0.125],
];
pub(crate) const HEADER: &str = "image,x1,y1,x2,y2,score,class,anchor\n";
const TWO_FOUND: &str = "0,1,0,11,10,0.875,0,1\n0,2,0,12,10,0.5,1,2\n";

fn by_channel<const SIZE: usize>(encode: fn(f32) -> [u8; SIZE]) -> Vec<u8> {
    (0..6).flat_map(|channel| ANCHORS.map(|anchor| anchor[channel])).flat_map(encode).collect()
}

pub(crate) fn head() -> Vec<u8> {
    npy("<f4", "False", "1, 6, 4", &by_channel(f32::to_le_bytes))
}

pub(crate) fn detect(file: impl AsRef<[u8]>, flags: &str) -> Outcome {
    run(&mut command_with_input("detect", file, flags))
}

#[test]
fn every_way_to_store_a_head_gives_one_table() {
    let by_anchor: Vec<_> = ANCHORS.as_flattened().iter().flat_map(|v| v.to_le_bytes()).collect();
    for (file, flags) in [
        (head(), ""),
        (npy("<f4", "False", "6, 4", &by_channel(f32::to_le_bytes)), ""),
        (npy(">f4", "False", "1, 6, 4", &by_channel(f32::to_be_bytes)), ""),
        (npy("<f2", "False", "1, 6, 4", &by_channel(|v| f16::from_f32(v).to_le_bytes())), ""),
        (npy("<f8", "False", "1, 6, 4", &by_channel(|v| f64::from(v).to_le_bytes())), ""),
        (npy("<f4", "True", "1, 6, 4", &by_anchor), ""),
        (npy("<f4", "False", "1, 4, 6", &by_anchor), "--layout channels_last"),
    ] {
        assert_eq!(detect(file, flags).text(), format!("{HEADER}{TWO_FOUND}"));
    }
}

#[test]
fn each_flag_reaches_the_library() {
    for (flags, scores_classes_and_anchors) in [
        ("--iou 0.9", "0.875,0,1 0.75,0,0 0.5,1,2"),
        ("--score-threshold 0.2", "0.875,0,1 0.5,1,2 0.25,0,3"),
        ("--score-threshold 0.2,0.5", "0.875,0,1 0.25,0,3"),
        ("--score-threshold -1,2 --no-check", "0.875,0,1 0.25,0,3"),
        ("--classes 1", "0.5,1,2"),
        ("--classes 1,0", "0.875,0,1 0.5,1,2"),
        ("--iou 0.85 --overlap ios", "0.875,0,1 0.5,1,2"),
        ("--class-agnostic", "0.875,0,1"),
        ("--multi-label --iou 0.9", "0.875,0,1 0.75,0,0 0.5,1,2 0.375,1,1"),
        ("--num-classes 1", "0.875,0,1"),
        ("--objectness", "0.328125,0,1"),
        ("--max-candidates 2", "0.875,0,1"),
        ("--max-output 2 --iou 0.9", "0.875,0,1 0.75,0,0"),
        ("--max-output 0", ""),
        ("--max-output 1000000000000 --max-candidates 1000000000000", "0.875,0,1 0.5,1,2"),
    ] {
        let outcome = detect(head(), flags);
        let ends = outcome.text().lines().skip(1).map(|row| row.splitn(6, ',').last().unwrap());
        assert_eq!(ends.collect::<Vec<_>>().join(" "), scores_classes_and_anchors, "{flags}");
    }
    let rotated = "image,cx,cy,w,h,angle,score,class,anchor\n0,6,5,10,10,0.375,0.875,0,1\n";
    assert_eq!(detect(head(), "--angle cw_degrees").text(), rotated);
}

#[test]
fn the_rule_of_nms_can_be_chosen() {
    // Squares in a row. Neighbours have an IoU of 0.54 and a ProbIoU of 0.64, and the ends 0.25 and
    // 0.35.
    let squares = [(50.0, 0.75), (53.0, 0.625), (56.0, 0.5)];
    let squares = squares.map(|(x, score)| [x, 50.0, 10.0, 10.0, score, 0.0]);
    let file = npy_of_floats("3, 6", squares.as_flattened());
    for (flags, anchors) in [
        ("", "02"),
        ("--fast-nms", "0"),
        ("--iou 0.6 --fast-nms", "012"),
        ("--iou 0.6 --overlap probiou", "02"),
        ("--iou 0.6 --overlap probiou --fast-nms", "0"),
    ] {
        let outcome = detect(&file, &format!("--layout channels_last --angle cw_radians {flags}"));
        let kept = outcome.text().lines().skip(1).map(|row| row.rsplit(',').next().unwrap());
        assert_eq!(kept.collect::<String>(), anchors, "{flags}");
    }
}

#[test]
fn images_are_numbered_in_a_table_that_nms_reads() {
    let one = by_channel(f32::to_le_bytes);
    let batch = npy("<f4", "False", "3, 6, 4", &[&one[..], &vec![0; one.len()], &one].concat());
    let third: String = TWO_FOUND.lines().map(|row| format!("2{}\n", &row[1..])).collect();
    let table = format!("{HEADER}{TWO_FOUND}{third}");
    assert_eq!(detect(batch, "").text(), table);
    assert_eq!(nms(&table, "").text(), table);
}

#[test]
fn a_tiny_score_gets_an_exponent() {
    let data = [5.0, 5.0, 10.0, 10.0, 1.1e-30].map(f32::to_le_bytes).concat();
    let outcome = detect(npy("<f4", "False", "5, 1", &data), "--score-threshold 0");
    assert_eq!(outcome.text(), format!("{HEADER}0,0,0,10,10,1.1e-30,0,0\n"));
}

#[test]
fn a_misread_head_is_refused_with_the_flags_to_try() {
    let final_boxes = "may be final boxes already";
    let cases: [(&[u8], _, &[_]); 7] = [
        (include_bytes!("../cases/end_to_end.npy"), "", &["--layout channels_last", final_boxes]),
        (
            include_bytes!("../cases/end_to_end.npy"),
            "--layout channels_last",
            &[
                "--layout, --objectness, --logits and --quantization",
                "--num-classes",
                "--no-check",
                final_boxes,
            ],
        ),
        (
            include_bytes!("../cases/layout.npy"),
            "--objectness",
            &["--layout channels_last", "--layout channels_first"],
        ),
        (
            include_bytes!("../cases/undecoded.npy"),
            "--layout channels_last --objectness",
            &["undecoded offsets", "--encoding", "--no-check"],
        ),
        (
            &npy_of_floats("5, 2", &[1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 0.5, 0.5]),
            "",
            &[
                "if --encoding is cxcywh: check --encoding, --layout and --quantization",
                "--no-check",
            ],
        ),
        (
            &npy_of_floats("1, 4, 6", &[0.0; 24]),
            "",
            &["too few", "--layout channels_last would fit"],
        ),
        (&head(), "--num-classes 0", &["--num-classes is 0"]),
    ];
    for (file, flags, phrases) in cases {
        let outcome = detect(file, flags);
        outcome.assert_refused(1, phrases);
        assert!(outcome.stderr.starts_with("error: standard input"), "{}", outcome.stderr);
        assert!(!outcome.stderr.contains("=\""), "{}", outcome.stderr);
    }
}

#[test]
fn naming_the_layout_settles_it() {
    let file = include_bytes!("../cases/layout.npy");
    let outcome = detect(file, "--objectness --layout channels_last");
    let score = |row: &str| row.split(',').nth(5).unwrap().parse().unwrap();
    let scores: Vec<f32> = outcome.text().lines().skip(1).map(score).collect();
    assert_eq!(scores, [0.9 * 0.9]);
}

#[test]
fn an_unusual_head_passes_unchecked() {
    let data = [5.0, 5.0, 10.0, 10.0, 87.0].map(f32::to_le_bytes).concat();
    let in_percent = npy("<f4", "False", "5, 1", &data);
    detect(&in_percent, "").assert_refused(1, &["a score of 87", "--no-check"]);
    assert_eq!(detect(&in_percent, "--no-check").text(), format!("{HEADER}0,0,0,10,10,87,0,0\n"));
}

#[test]
fn a_stray_flipped_box_among_decoded_ones_is_kept() {
    let anchors = [[50.0, 50.0, 10.0, 10.0, 0.75], [1.0, 1.0, -2.0, 2.0, 0.5]];
    let data: Vec<_> = anchors.as_flattened().iter().copied().flat_map(f32::to_le_bytes).collect();
    let outcome = detect(npy("<f4", "False", "2, 5", &data), "--layout channels_last");
    assert_eq!(outcome.text(), format!("{HEADER}0,45,45,55,55,0.75,0,0\n0,2,0,0,2,0.5,0,1\n"));
}

#[test]
fn the_table_goes_to_a_file_but_never_over_the_head() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("head.npy"), head()).unwrap();
    let detect_to =
        |out| run(rifflebox().current_dir(&folder).args(["detect", "head.npy", "-o", out]));
    detect_to("./head.npy").assert_refused(1, &["would replace the head"]);
    detect_to("found.JSON").assert_refused(1, &["the output is CSV", "found.JSON"]);
    detect_to("found.csv.xz").assert_refused(1, &["not compressed"]);
    detect_to("found.tsv").assert_refused(1, &["not separated by tabs"]);
    detect_to("absent/found.csv").assert_refused(1, &["there is no folder absent"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(detect_to("found.csv").text(), "");
    let found = fs::read_to_string(folder.path().join("found.csv")).unwrap();
    assert_eq!(found, format!("{HEADER}{TWO_FOUND}"));
}

#[test]
fn the_summary_says_when_a_limit_has_cut_the_result() {
    let objects = include_bytes!("../cases/capped.npy");
    for (flags, count, ending) in [
        ("", 300, "); --max-output 300 cut 1 of 1 images short\n"),
        ("--max-output 449", 449, "); --max-output 449 cut 1 of 1 images short\n"),
        ("--max-output 450 --max-candidates 450", 450, ")\n"),
        ("--max-candidates 200", 200, "); --max-candidates 200 cut 1 of 1 images short\n"),
    ] {
        let outcome = detect(objects, flags);
        assert_eq!(outcome.text().lines().count(), 1 + count, "{flags}");
        assert!(outcome.stderr.ends_with(ending), "{flags}: {}", outcome.stderr);
    }
}

#[test]
fn degrees_are_not_taken_for_radians() {
    let data = [5.0, 5.0, 10.0, 4.0, 0.5, 45.0].map(f32::to_le_bytes).concat();
    detect(npy("<f4", "False", "6, 1", &data), "--layout channels_first --angle cw_radians")
        .assert_refused(1, &["over a full turn", "cw_degrees"]);
}

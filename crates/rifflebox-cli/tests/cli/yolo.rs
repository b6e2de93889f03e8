//! YOLO text, as a file and as a folder.

use crate::support::{case, folder_with, listing, nms, nms_in};

const UPRIGHT: &str = case!("yolo_txt.txt");
const ORIENTED: &str = case!("yolo_obb.txt");

fn without_second_line(text: &str) -> String {
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    lines.remove(1);
    lines.concat()
}

#[test]
fn spellings_pass_through_unchanged() {
    let respellings: [fn(&str) -> String; 6] = [
        |lines| lines.into(),
        |lines| lines.replace('\n', "\r\n"),
        |lines| lines.replace(' ', "\t"),
        |lines| lines.replace('\n', " 17\n"),
        |lines| lines.trim_end().into(),
        |lines| format!("\u{feff}{lines}"),
    ];
    for (text, format) in [(UPRIGHT, "YOLO cxcywh"), (ORIENTED, "YOLO quad")] {
        for respell in respellings {
            let outcome = nms(respell(text), "");
            assert_eq!(outcome.text(), respell(&without_second_line(text)));
            assert!(outcome.stderr.contains(format), "{}", outcome.stderr);
        }
        assert_eq!(nms(format!("Run 3\n\n{text}\n"), "").text(), without_second_line(text));
    }
}

#[test]
fn ten_fields_are_yolo_or_dota_as_their_numbers_show() {
    for (line, format) in [
        ("3 200 150 440 150 440 270 200 270 0.94", "YOLO"),
        ("ship 0.2 0.1 0.4 0.1 0.4 0.3 0.2 0.3 0.94", "YOLO"),
        ("3 0.2 0.1 0.5 0.1 0.4 0.3 0.2 0.4 0.94", "YOLO"),
        ("3 0.94 200 150 440 150 440 270 200 270", "DOTA"),
        ("3 0.94 0 10 10 10 10 0 0 0", "DOTA"),
        ("3 0.94 0.2 0.1 0.4 0.1 0.4 0.3 0.2 0.3", "DOTA"),
        ("0003 0.94 0.2 0.1 0.5 0.1 0.4 0.3 0.2 0.4", "DOTA"),
    ] {
        let outcome = nms(line, "");
        assert_eq!(outcome.text(), line);
        assert!(outcome.stderr.contains(format), "{line}: {}", outcome.stderr);
    }
}

#[test]
fn other_lines_are_refused_with_the_way_out() {
    for (line, cause) in [
        ("2 0.4 0.5 0.2 0.3", "--presorted"),
        ("3 0.2 0.1 0.4 0.1 0.4 0.3 0.2 0.3", "save_conf"),
        ("2 0.4 0.5 0.2 0.3 17", "17.0 is not a score"),
        ("3 0.2 0.1 0.4 0.1 0.4 0.3 0.2 0.3 17", "17.0 is not a score"),
        ("2 10 20 50 60 0.9", "--box-format"),
        ("2 0.1 0.1 0.4 0.1 0.4 0.3", "only a tracker's whole number"),
        ("2 0.1 0.1 0.4 0.1 0.5 0.2 0.4 0.3 0.1 0.3 0.9", "not outlines or keypoints"),
        ("2 0,4 0,5 0,2 0,3 0,9", r#""0,4" is not a number"#),
    ] {
        nms(line, "").assert_refused(1, &["line 1", cause]);
    }
    nms(format!("{UPRIGHT}2 0.4 0.5 0.2 0.3\n"), "").assert_refused(1, &["line 4", "5 fields"]);
    nms(UPRIGHT, "--untile").assert_refused(1, &["--untile needs pixels"]);
    let with_header = format!("class conf x y w h\n{UPRIGHT}");
    nms(with_header, "--file-format yolo").assert_refused(1, &["line 1"]);
}

#[test]
fn flags_say_what_else_a_line_holds() {
    let corners = "2 10 10 50 50 0.9\n2 30 30 50 50 0.8\n";
    assert_eq!(nms(corners, "--box-format xyxy --overlap ios").text(), "2 10 10 50 50 0.9\n");
    assert_eq!(nms(corners, "--box-format cxcywh --overlap ios").text(), corners);
    assert_eq!(nms("2 0.4 0.5 0.2 0.3\n".repeat(2), "--presorted").text(), "2 0.4 0.5 0.2 0.3\n");
    assert_eq!(nms(UPRIGHT, "--class-agnostic").text().lines().count(), 1);
}

#[test]
fn merging_and_softening_change_only_their_numbers() {
    let halves = "1 0.50 0.5 0.5 0.5 0.90 7\n1 0.50 0.625 0.5 0.25 0.5 8\n";
    let softened = nms(halves, "--soft --soft-method linear");
    assert_eq!(softened.text(), halves.replace("0.5 8", "0.25 8"));
    let merged = nms(halves.replace("0.625", "0.75"), "--merge --iou 0.4");
    assert_eq!(merged.text(), "1 0.50 0.5625 0.5 0.625 0.90 7\n");
}

#[test]
fn each_file_of_a_folder_is_an_image() {
    for text in [UPRIGHT, ORIENTED] {
        let root = folder_with(&[
            ("a.txt", ""),
            ("b.txt", text),
            ("c.txt", text),
            ("classes.txt", "car\n"),
        ]);
        assert_eq!(nms_in(&root, "in -o in").text(), "");
        let kept = without_second_line(text);
        let (b, c) = (format!("b.txt: {kept}"), format!("c.txt: {kept}"));
        assert_eq!(listing(&root.path().join("in")), ["a.txt: ", &b, &c, "classes.txt: car\n"]);
        assert_eq!(nms_in(&root, "in/a.txt --merge").text(), "");
    }
}

#[test]
fn a_folder_holds_one_kind_of_file() {
    for (other, cause) in [(UPRIGHT, "holds cxcywh"), ("P1 0.8 0 0 9 0 9 9 0 9\n", "DOTA results")]
    {
        let root = folder_with(&[("a.txt", ORIENTED), ("b.txt", other)]);
        nms_in(&root, "in -o out")
            .assert_refused(1, &["a.txt", "b.txt", cause, "separate folders"]);
    }
}

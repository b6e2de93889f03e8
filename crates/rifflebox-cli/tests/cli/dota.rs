//! DOTA results, as a file and as a folder.

use std::fs;

use crate::support::{case, folder_with, listing, nms, nms_command, nms_in, run, with_limits};

const WORSE: &str = "P1 0.8 0 0 10 0 10 10 0 10\n";
const BETTER: &str = "P1 0.90 1.0 0 11 0 11 10 1 10\n";
const ELSEWHERE: &str = "P2 0.8 0 0 10 0 10 10 0 10\n";

#[test]
fn spellings_pass_through_unchanged() {
    let respellings: [fn(&str) -> String; 7] = [
        |lines| lines.into(),
        |lines| lines.replace('\n', "\r\n"),
        |lines| lines.replace(' ', "\t"),
        |lines| lines.replace(' ', "  "),
        |lines| lines.replace('\n', " plane 0\n"),
        |lines| lines.trim_end().into(),
        |lines| format!("\u{feff}{lines}"),
    ];
    for respell in respellings {
        let outcome = nms(respell(&format!("{WORSE}{BETTER}{ELSEWHERE}")), "");
        assert_eq!(outcome.text(), respell(&format!("{BETTER}{ELSEWHERE}")));
    }
    assert_eq!(nms(format!("\n \n{WORSE}\n{BETTER}\n"), "").text(), BETTER);
}

#[test]
fn bad_lines_are_named() {
    for (line, cause) in [
        ("P1 0.8 0 0 10 10", "is not IMAGE SCORE X1"),
        ("P1 0,8 0 0 10 0 10 10 0 10", r#""0,8" is not a number"#),
        ("P1 0.8 0 0 10 0 10 10 0 10 ship", "11 fields, but the first line has 10"),
        ("P1 0.8 0 0 10 10 10 0 0 10", "sides cross"),
    ] {
        nms(format!("{WORSE}\n{line}\n"), "").assert_refused(1, &["standard input: line 3", cause]);
    }
    nms(WORSE, "--box-format xywh").assert_refused(1, &["hold quad or xyxy boxes"]);
}

#[test]
fn a_number_too_many_is_ambiguous() {
    let spaced = "IMG 1 0.9 0 0 10 0 10 10 0 10\nIMG 2 0.8 0 0 10 0 10 10 0 10\n";
    for (lines, place) in [
        (spaced.into(), "line 1"),
        (spaced.replace('\n', " plane\n"), "line 1"),
        (spaced.replace("IMG", "IMG 7"), "line 1"),
        (WORSE.replace('\n', " 3\n"), "line 1"),
        (WORSE.replace('\n', " plane\n") + spaced, "line 2"),
    ] {
        nms(lines, "").assert_refused(1, &[place, "more numbers than", "name has a space"]);
    }
}

#[test]
fn words_that_look_like_classes_do_not_drop_each_other() {
    let (plane, ship) = (BETTER.replace('\n', " plane\n"), WORSE.replace('\n', " ship\n"));
    let mixed = format!("{plane}{plane}{ship}");
    let root = folder_with(&[("a.txt", ""), ("b.txt", &ship.repeat(2)), ("c.txt", &mixed)]);
    let outcome = nms_in(&root, "in -o out");
    outcome.assert_refused(
        1,
        &["the word after the corners in in", "c.txt may tell", "--class-agnostic"],
    );
    assert!(!outcome.stderr.contains("b.txt"), "{}", outcome.stderr);
    let pooled = nms(&mixed, "--class-agnostic");
    assert_eq!(pooled.text(), plane);
    assert!(!pooled.stderr.contains("warning"));

    let apart = format!("{plane}{}", ship.replace("P1", "P2"));
    let warned = nms(&apart, "");
    assert_eq!(warned.text(), apart);
    assert!(warned.stderr.contains("line 1 and line 2 differ after the corners"));
}

#[test]
fn a_long_first_line_is_not_read_again_for_every_other() {
    let first = BETTER.replace('\n', &format!("{}plane\n", " ".repeat(4 << 20)));
    let others: String =
        (0..20_000).map(|n| format!("{n}{WORSE}").replace('\n', " plane\n")).collect();
    let lines = first + &others;
    assert!(run(with_limits(&mut nms_command(&lines, ""))).text() == lines);
}

#[test]
fn the_plot_can_go_in_a_new_folder_which_an_error_removes() {
    let root = folder_with(&[("a.txt", &WORSE.replace("P1", "P1__1__0___0"))]);
    let made = root.path().join("m2");
    for (flags, cause) in [("--plot m3/p.svg", "no folder m3"), ("--legacy-plus-one", "upright")] {
        nms_in(&root, &format!("in -o m2 {flags}")).assert_refused(1, &[cause]);
        assert!(!made.exists());
    }
    assert_eq!(nms_in(&root, "in --untile -o m2 --plot m2/p.svg").text(), "");
    assert_eq!(fs::read_to_string(made.join("a.txt")).unwrap(), WORSE);
    assert!(fs::read_to_string(made.join("p.svg")).unwrap().contains("P1: kept 1 of 1"));
}

#[test]
fn each_file_of_a_folder_is_a_class() {
    let root = folder_with(&[
        ("Task1_plane.txt", &format!("{WORSE}{BETTER}")),
        ("Task1_ship.TXT", WORSE),
        ("Task1_pool.txt", ""),
        ("._Task1_plane.txt", "\0"),
        ("notes.md", "not results"),
    ]);
    for (flags, ships) in [("in -o out", WORSE), ("in -o out --class-agnostic", "")] {
        assert_eq!(nms_in(&root, flags).text(), "");
        let expected = [
            format!("Task1_plane.txt: {BETTER}"),
            "Task1_pool.txt: ".into(),
            format!("Task1_ship.TXT: {ships}"),
        ];
        assert_eq!(listing(&root.path().join("out")), expected);
    }
    assert_eq!(nms_in(&root, "in/Task1_pool.txt").text(), "");
}

#[test]
fn one_command_merges_a_folder_of_tiles() {
    // One plane, seen by two tiles and by a copy of the image at half the size.
    let planes = "P1__1__0___0 0.8 900 10 940 10 940 50 900 50\n\
        P1__1__824___0 0.7 77 10 117 10 117 50 77 50\n\
        P1__0.5__400___0 0.9 50 5 70 5 70 25.25 50 25.25\n\
        P2__1__824___1648 0.60 76 10 116 10 116 50 76 50\n";
    let root = folder_with(&[("Task1_plane.txt", planes)]);
    assert_eq!(nms_in(&root, "in --untile -o in").text(), "");
    let merged = "Task1_plane.txt: P1 0.9 900 10 940 10 940 50.5 900 50.5\n\
        P2 0.60 900 1658 940 1658 940 1698 900 1698\n";
    assert_eq!(listing(&root.path().join("in")), [merged]);
}

#[test]
fn no_file_is_replaced_unless_all_can_be() {
    let both = format!("{WORSE}{BETTER}");
    let root =
        folder_with(&[("a.txt", &both), ("b.txt", ""), ("c.txt", &WORSE.replace("0.8", "nan"))]);
    let before = listing(&root.path().join("in"));
    nms_in(&root, "in -o in").assert_refused(1, &["c.txt: line 1: the score"]);
    assert_eq!(listing(&root.path().join("in")), before);

    fs::create_dir_all(root.path().join("out/c.txt")).unwrap();
    nms_in(&root, "in -o out --drop-bad-boxes").assert_refused(1, &["cannot write", "c.txt"]);
    assert_eq!(fs::read_dir(root.path().join("out")).unwrap().count(), 1);
}

#[test]
fn a_folder_needs_files_and_a_place_for_them() {
    nms_in(&folder_with(&[]), "in -o out").assert_refused(1, &["holds no .txt files"]);
    nms_in(&folder_with(&[("a.txt", WORSE)]), "in").assert_refused(1, &["--output must name"]);
}

#[test]
fn task_2_has_upright_boxes() {
    let tiles = case!("dota_task2.txt");
    let whole = "S01 0.93 850.0 100.0 910.0 140.0\nS01 0.55 1324 600.0 1364 660.0\n";
    assert_eq!(nms(tiles, "--untile").text(), whole);
    assert_eq!(nms(tiles, "--untile --merge").text(), whole.replace("910.0 140.0", "911 141"));

    // A number for a name is no YOLO class, where a score and pixels follow.
    let numbered = "12 0.9 0 0 10 10\n12 0.8 1 0 11 10\n";
    assert_eq!(nms(numbered, "").text(), "12 0.9 0 0 10 10\n");
    let root = folder_with(&[("Task2_a.txt", "P 7 0 0 1 1\nP 8 0 0 1 1\n"), ("b.txt", numbered)]);
    assert_eq!(nms_in(&root, "in -o in").text(), "");
    let kept = ["Task2_a.txt: P 8 0 0 1 1\n", "b.txt: 12 0.9 0 0 10 10\n"];
    assert_eq!(listing(&root.path().join("in")), kept);
}

#[test]
fn other_lines_of_six_fields_are_not_taken_for_task_2() {
    let root = folder_with(&[("Task2_photo.txt", "3 0.1 0.2 0.3 0.4 0.9\n")]);
    assert!(nms_in(&root, "in/Task2_photo.txt").stderr.contains("YOLO"));
    for line in ["car 0.4 0.3 0.5 0.6 0.9\n", "a.jpg 10 20 30 40 0.9\n", "car 0.9 50 50 9 9\n"] {
        nms(line, "").assert_refused(1, &["no header"]);
        nms_in(&folder_with(&[("a.txt", line)]), "in -o out").assert_refused(1, &["is not IMAGE"]);
    }
}

const CAR: &str = "car 0.9 0 0 10 10\n";
const BUS: &str = "bus 0.8 1 0 11 10\n";

#[test]
fn a_class_first_is_not_taken_for_an_image_where_that_matters() {
    let both = format!("{CAR}{BUS}");
    let root = folder_with(&[("a.txt", &both), ("b.txt", CAR), ("c.txt", "")]);
    let kept = |flags: &str| {
        assert_eq!(nms_in(&root, &format!("in -o out {flags}")).text(), "");
        ["a", "b"]
            .map(|name| fs::read_to_string(root.path().join(format!("out/{name}.txt"))).unwrap())
    };
    for flags in ["--class-agnostic", "--max-per-image 1"] {
        nms_in(&root, &format!("in -o out {flags}"))
            .assert_refused(1, &["--file-format dota if", "--file-format map if"]);
        nms(&both, flags).assert_refused(1, &["an image or with a class"]);
        assert_eq!(kept(&format!("{flags} --file-format map")), [CAR, CAR]);
        assert_eq!(kept(&format!("{flags} --file-format dota")), [both.as_str(), ""]);
    }
    for flags in ["--iou 0.5", "--max-per-image 2", "--class-agnostic --iou 1"] {
        assert_eq!(kept(flags), [both.as_str(), CAR]);
    }
    nms_in(&root, "in -o out --plot p.svg").assert_refused(1, &["--file-format map"]);
    kept("--plot p.svg --file-format map");
    assert!(fs::read_to_string(root.path().join("p.svg")).unwrap().contains("a: kept 2 of 2"));
}

#[test]
fn names_may_show_that_an_image_comes_first() {
    let both = format!("{CAR}{BUS}");
    for name in ["Task2_a.txt", "comp4_det_test_a.txt"] {
        let root = folder_with(&[(name, &both)]);
        assert_eq!(nms_in(&root, &format!("in/{name} --class-agnostic")).text(), both);
    }
    for image in ["car.jpg", "car__1__0___0"] {
        let lines = both.replace("car", image);
        assert_eq!(nms(&lines, "--class-agnostic").text(), lines);
    }
}

#[test]
fn map_text_has_six_fields_and_no_tiles() {
    nms("car 0.9 0 0 10 10 x\n", "--file-format map").assert_refused(1, &["is not CLASS SCORE"]);
    nms(CAR, "--file-format map --untile").assert_refused(1, &["--untile cannot"]);
    nms(CAR, "--file-format map --box-format xywh").assert_refused(1, &["holds xyxy boxes"]);
}

//! `--merge`, `--soft`, `--fast-nms` and `--overlap probiou`.

use crate::support::{THREE_BOXES, assert_keeps, nms};

/// The second box sticks out of the first, for an IoS of 3/4 and an IoU of 3/11.
const PIECES: &str =
    "x1,y1,x2,y2,score,note\n0,0.0,10,10,0.90,a\n7,0,11,10,0.4,b\n50,50,60.0,60,0.95,c\n";

/// Neighbours have an IoU of 0.54 and a ProbIoU of 0.64, and the ends 0.25 and 0.35.
const ROW_OF_SQUARES: &str = "cx,cy,w,h,angle,score\n0,0,10,10,0,3\n3,0,10,10,0,2\n6,0,10,10,0,1\n";

#[test]
fn in_fast_nms_a_dropped_box_drops_others() {
    assert_keeps(ROW_OF_SQUARES, "--angle cw_radians", &[0, 2]);
    assert_keeps(ROW_OF_SQUARES, "--angle cw_radians --fast-nms", &[0]);
    assert_keeps(ROW_OF_SQUARES, "--box-format cxcywh --ignore-column angle --fast-nms", &[0]);
}

#[test]
fn probiou_compares_rotated_boxes() {
    let flags = "--angle cw_radians --iou 0.6";
    assert_keeps(ROW_OF_SQUARES, flags, &[0, 1, 2]);
    assert_keeps(ROW_OF_SQUARES, &format!("{flags} --overlap probiou"), &[0, 2]);
    assert_keeps(ROW_OF_SQUARES, &format!("{flags} --overlap probiou --fast-nms"), &[0]);
    for (table, format) in [(THREE_BOXES, "xyxy"), ("P 1 0 0 2 0 2 2 0 2\n", "quad")] {
        nms(table, "--overlap probiou").assert_refused(1, &["needs cxcywha boxes", format]);
    }
}

#[test]
fn merging_grows_a_box_and_leaves_the_rest_as_written() {
    let merged = "x1,y1,x2,y2,score,note\n0,0.0,11,10,0.90,a\n50,50,60.0,60,0.95,c\n";
    assert_eq!(nms(PIECES, "--merge").text(), merged);
    assert_eq!(nms(PIECES, "--merge --presorted").text(), merged);
    assert_keeps(PIECES, "--merge --overlap iou", &[0, 1, 2]);
    assert_keeps(PIECES, "--merge --iou 0.75", &[0, 1, 2]);
    assert_eq!(nms(PIECES, "--merge --iou 0.75 --legacy-plus-one").text(), merged);
    assert_keeps(PIECES, "--merge --score-threshold 0.4", &[0, 2]);
    assert_keeps(PIECES, "--merge --max-output 1", &[2]);
    assert_keeps("x1,y1,x2,y2,score,class\n0,0,9,9,2,a\n1,1,10,10,1,b\n", "--merge", &[0, 1]);
}

#[test]
fn a_merged_size_that_overflows_is_not_written() {
    let table = "x,y,w,h,score\n0,0,1e308,1e-9,1\n-1e308,0,1.1e308,1e-9,2\n";
    nms(table, "--merge --iou 0.01").assert_refused(1, &["line 3: the merged box's size"]);
}

#[test]
fn new_numbers_are_spelled_as_the_file_spells_its_own() {
    for (table, merged) in [
        ("x1;y1;x2;y2\r\n0;0; 9 ;9\r\n1;0;9,5;9\r\n", "x1;y1;x2;y2\r\n0;0; 9,5 ;9\r\n"),
        ("x1;y1;x2;y2\n0;0;9;9\n1;0;9.5;9\n", "x1;y1;x2;y2\n0;0;9.5;9\n"),
        ("x1,y1,x2,y2\n0,0,9,9\n1,0,\"9,5\",9\n", "x1,y1,x2,y2\n0,0,\"9,5\",9\n"),
        ("y2,x1,y1,x2\n\"9\",0,0,\"9\"\r\n9.5,1,0,10", "y2,x1,y1,x2\n\"9.5\",0,0,\"10\"\r\n"),
        ("cx;cy;w;h\n5;5;10;10\n6;5;10;10\n", "cx;cy;w;h\n5,5;5;11;10\n"),
    ] {
        assert_eq!(nms(table, "--merge --presorted").text(), merged);
    }
}

#[test]
fn only_tiny_and_huge_numbers_get_an_exponent() {
    // The second box covers half of the first, so its score is halved.
    let files = [
        "x1,y1,x2,y2,score\n0,0,2,2,1e99\n0,0,2,1,SCORE\n",
        "x1;y1;x2;y2;score\n0;0;2;2;1e99\n0;0;2;1;SCORE\n",
        "P 1e99 0 0 2 0 2 2 0 2\nP SCORE 0 0 2 0 2 1 0 1\n",
        r#"[{"image_id":1,"bbox":[0,0,2,2],"score":1e99},
            {"image_id":1,"bbox":[0,0,2,1],"score":SCORE}]"#,
    ];
    let flags = "--soft --soft-method linear --score-threshold 0 --class-agnostic";
    for file in files {
        let mark = if file.contains(';') { "," } else { "." };
        for (score, halved) in [("3e-200", "1.5e-200"), ("2e-4", "0.0001"), ("3e20", "1.5e20")] {
            let outcome = nms(file.replace("SCORE", score), flags);
            assert_eq!(outcome.text(), file.replace("SCORE", &halved.replace('.', mark)));
        }
    }
}

#[test]
fn soft_nms_lowers_scores() {
    let iou = 9.0 / 11.0_f64;
    for (flags, factor) in [
        ("--soft", (-iou * iou / 0.5).exp()),
        ("--soft --soft-sigma 2", (-iou * iou / 2.0).exp()),
        ("--soft --soft-method linear", 1.0 - iou),
        ("--soft --soft-method linear --iou 0.9", 1.0),
        ("--soft --soft-method linear --overlap ios", 1.0 - 9.0 / 10.0),
        ("--soft --soft-method linear --legacy-plus-one", 1.0 - 10.0 / 12.0),
    ] {
        let outcome = nms(THREE_BOXES, flags);
        let lowered = outcome.text().lines().nth(1).unwrap().rsplit(',').next().unwrap();
        assert!(
            (lowered.parse::<f64>().unwrap() - 0.8 * factor).abs() < 1e-9,
            "{flags}: {lowered}"
        );
        assert_eq!(outcome.text(), THREE_BOXES.replace("0.8", lowered));
    }
    assert_keeps(THREE_BOXES, "--soft --score-threshold 0.5", &[1, 2]);
    assert_keeps(THREE_BOXES, "--soft --max-output 1", &[2]);
    let crossed = "cx,cy,w,h,angle,score\n0,0,40,4,0,2\n0,0,40,4,90,1\n";
    assert_keeps(crossed, "--soft --soft-method linear --angle cw_degrees", &[0, 1]);
}

#[test]
fn bad_boxes_stop_or_leave_as_in_plain_nms() {
    let table = "x1,y1,x2,y2,score\n0,0,9,9,0\n0,0,inf,9,3\n0,0,9,9,\n20,0,29,9,1\n";
    for flags in ["--soft", "--merge --score-threshold 0"] {
        nms(table, flags).assert_refused(1, &["line 3: a coordinate"]);
        assert_keeps(table, &format!("{flags} --drop-bad-boxes"), &[3]);
        assert_keeps("x1,y1,x2,y2,score\n", flags, &[]);
    }
}

#[test]
fn flags_that_would_do_nothing_are_refused() {
    for (flags, status, cause) in [
        ("--soft --merge", 2, "cannot be used with"),
        ("--soft --presorted", 2, "cannot be used with"),
        ("--soft --fast-nms", 2, "cannot be used with"),
        ("--merge --fast-nms", 2, "cannot be used with"),
        ("--soft --overlap probiou", 1, "--soft takes --overlap iou or ios"),
        ("--merge --overlap probiou", 1, "--merge takes --overlap iou or ios"),
        ("--merge-method mean", 2, "--merge"),
        ("--overlap iof", 2, "iou, ios or probiou"),
        ("--box-format 3d", 2, "cxcywha or quad"),
        ("--soft-sigma 1", 2, "--soft"),
        ("--soft --soft-sigma 0", 2, "above 0"),
        ("--soft --iou 0.4", 1, "only for --soft-method linear"),
        ("--soft --soft-method linear --soft-sigma 1", 1, "has no --soft-sigma"),
    ] {
        nms(THREE_BOXES, flags).assert_refused(status, &[cause]);
    }
}

#[test]
fn rotated_boxes_and_quads_merge_too() {
    let rotated = "cx,cy,w,h,angle,score\n0,0,10,40,90,3\n10,0,40,10,0,1\n";
    let merged = |flags: &str| nms(rotated, &format!("--merge --angle cw_degrees{flags}"));
    assert_eq!(merged("").text(), "cx,cy,w,h,angle,score\n5,0,10,50,90,3\n");
    assert_eq!(merged(" --merge-method mean").text(), "cx,cy,w,h,angle,score\n2.5,0,10,40,90,3\n");

    let header = "x1,y1,x2,y2,x3,y3,x4,y4,score,area,poly\n";
    let quads = "0,0,8,0,8,4,2,4,3,28,[8 0 8 4 2 4 0 0]\n4,1,10,1,10,3,4,3,1,12,[]\n";
    assert_eq!(
        nms(format!("{header}{quads}"), "--merge").text(),
        format!("{header}0,0,10,0,10,4,0,4,3,40,[10 0 10 4 0 4 0 0]\n")
    );
}

#[test]
fn a_mean_names_the_line_of_a_negative_score() {
    nms(PIECES.replace("0.4", "-0.4"), "--merge --merge-method mean")
        .assert_refused(1, &["line 3: the score is negative or infinite"]);
}

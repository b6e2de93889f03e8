//! Each flag reaches the library.

use crate::support::{THREE_BOXES, TWO_KEPT, assert_keeps, nms, rifflebox, run};

#[test]
fn kept_rows_come_in_file_order_with_a_summary() {
    let outcome = nms(THREE_BOXES, "");
    assert_eq!(outcome.text(), TWO_KEPT);
    assert_eq!(outcome.stderr, "kept 2 of 3 boxes (xyxy, in one group)\n");
}

#[test]
fn a_header_alone_comes_back() {
    assert_keeps("image,x1,y1,x2,y2,score\n", "", &[]);
}

#[test]
fn thresholds_and_limits() {
    assert_keeps(THREE_BOXES, "--iou 0.82", &[0, 1, 2]);
    assert_keeps(THREE_BOXES, "--iou 0.82 --legacy-plus-one", &[1, 2]);
    assert_keeps(THREE_BOXES, "--iou 0.82 --overlap ios", &[1, 2]);
    assert_keeps(THREE_BOXES, "--score-threshold 0.9", &[2]);
    assert_keeps(THREE_BOXES, "--score-threshold -1", &[1, 2]);
    assert_keeps(THREE_BOXES, "--score-threshold -inf", &[1, 2]);
    assert_keeps(THREE_BOXES, "--max-output 1", &[2]);
    assert_keeps(THREE_BOXES, "--max-output 0", &[]);
}

#[test]
fn numbers_have_64_bits() {
    let table = "x1,y1,x2,y2,score\n\
        1000000000,0,1000000002,2,0.5\n\
        1000000000,0,1000000002,2,0.5000000001\n";
    assert_keeps(table, "", &[1]);
}

#[test]
fn presorted_rows_go_by_position() {
    assert_keeps(THREE_BOXES, "--presorted", &[0, 2]);
    assert_keeps("x1,y1,x2,y2\n0,0,10,10\n1,0,11,10\n", "--presorted", &[0]);
}

#[test]
fn bad_boxes_can_be_dropped() {
    let table = "x1,y1,x2,y2,score\n0,0,9,9,nan\n0,0,inf,9,1\n0,,9,9,1\n0,0,9,9,0.1\n";
    assert_keeps(table, "--drop-bad-boxes", &[3]);
}

#[test]
fn each_angle_convention_is_its_own() {
    // The second box lies along the first only if that points down and to the right.
    for (convention, angle) in
        [("cw_degrees", 45.), ("ccw_degrees", -45.), ("cw_radians", 0.79), ("ccw_radians", -0.79)]
    {
        let table =
            |angle: f64| format!("cx,cy,w,h,angle,score\n0,0,40,4,{angle},2\n3,3,40,4,{angle},1\n");
        assert_keeps(&table(angle), &format!("--angle {convention}"), &[0]);
        assert_keeps(&table(-angle), &format!("--angle {convention}"), &[0, 1]);
    }
}

#[test]
fn image_and_class_form_the_groups() {
    let table = "image,class,x1,y1,x2,y2,score\n\
        a,bc,0,0,9,9,5\n\
        ab,c,0,0,9,9,4\n\
        a,c,0,0,9,9,3\n\
        a,bc,0,0,9,9,2\n";
    assert_keeps(table, "", &[0, 1, 2]);
    assert_keeps(table, "--class-agnostic", &[0, 1]);
    assert!(nms(table, "").stderr.contains(r#"grouped by "image", "class""#));
}

#[test]
fn labels_are_compared_as_text() {
    let pair =
        |a: &str, b: &str| format!("label,x1,y1,x2,y2,score\n{a},0,0,9,9,2\n{b},0,0,9,9,1\n");
    for (a, b) in [("3", "3.0"), ("car", " car "), ("car", "\"car\""), ("\u{e9}", "e\u{301}")] {
        assert_keeps(&pair(a, b), "", &[0]);
    }
    let long_ids = ("9007199254740992", "9007199254740993");
    for (a, b) in [("007", "7"), ("1.1", "1.10"), ("Car", "car"), ("", "0"), long_ids] {
        assert_keeps(&pair(a, b), "", &[0, 1]);
    }
}

#[test]
fn each_image_can_have_a_limit() {
    let table = "image,class,x1,y1,x2,y2,score\n\
        a,u,0,0,9,9,0.7\na,v,0,0,9,9,0.9\na,u,20,0,29,9,0.8\nb,u,0,0,9,9,0.2\nb,u,20,0,29,9,0.3\n";
    for method in ["", "--merge", "--soft"] {
        assert_keeps(table, &format!("--max-per-image 1 {method}"), &[1, 4]);
        assert_keeps(table, &format!("--max-per-image 2 --max-output 3 {method}"), &[1, 2, 4]);
        assert_keeps(table, &format!("--max-per-image 0 {method}"), &[]);
    }
    let tiles = "image,x1,y1,x2,y2,score\nP__1__0___0,0,0,9,9,1\nP__1__50___0,0,0,9,9,2\n";
    let kept = nms(tiles, "--untile --max-per-image 1");
    assert_eq!(kept.text(), "image,x1,y1,x2,y2,score\nP,50,0,59,9,2\n");
}

#[test]
fn an_unread_label_may_name_the_images_that_have_a_limit() {
    let table = "site,x1,y1,x2,y2,score\na,0,0,9,9,1\nb,20,0,29,9,2\nb,40,0,49,9,3\n";
    assert_keeps(table, "", &[0, 1, 2]);
    nms(table, "--max-per-image 1").assert_refused(1, &[r#""site" may tell"#]);
    assert_keeps(table, "--max-per-image 1 --image-column site", &[0, 2]);
    // A second name for the classes is no image.
    let named = "name,class,x1,y1,x2,y2,score\na,0,0,0,9,9,1\nb,1,20,0,29,9,2\nb,1,40,0,49,9,3\n";
    assert_keeps(named, "--max-per-image 1", &[2]);
}

#[test]
fn shells_get_completions() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = run(rifflebox().args(["completions", shell]));
        assert!(script.text().contains("max-per-image"), "{shell}");
    }
}

//! Areas, outlines and other copies of a box that `--untile` or `--merge` changes.

use serde_json::{Value, json};

use crate::support::{Outcome, case, nms};

fn records(outcome: &Outcome) -> Vec<Value> {
    serde_json::from_str(outcome.text()).unwrap()
}

#[test]
fn outlines_move_with_their_boxes() {
    let moved = records(&nms(case!("stale_outlines.json"), "--untile"));
    assert_eq!(moved[2]["segmentation"], json!([[1100, 500, 1110, 500, 1110, 510, 1100, 510]]));
    assert_eq!(moved[2]["area"], 100);
}

#[test]
fn an_outline_of_the_box_grows_with_it() {
    let merged = records(&nms(case!("stale_outlines.json"), "--untile --merge"));
    assert_eq!(merged.len(), 2);
    assert_eq!(merged[0]["bbox"], json!([700, 100, 150, 50]));
    assert_eq!(merged[0]["area"], 7500);
    assert_eq!(merged[0]["segmentation"], json!([[700, 100, 850, 100, 850, 150, 700, 150]]));
}

fn record(image: &str, bbox: &str, member: &str) -> String {
    format!(r#"{{"image_id":"{image}","category_id":1,"bbox":{bbox},"score":1,{member}}}"#)
}

fn in_a_tile(member: &str) -> String {
    format!("[{}]", record("P__0.5__100___200", "[10,10,20,10]", member))
}

#[test]
fn known_keys_follow_a_tile() {
    for (old, new) in [
        (r#""area":150"#, r#""area":600"#),
        (r#""segmentation":[]"#, r#""segmentation":[]"#),
        (r#""poly":[10, 10, 30, 10, 20, 20]"#, r#""poly":[220, 420, 260, 420, 240, 440]"#),
        (r#""keypoints":[12,15,2,0,0,0]"#, r#""keypoints":[224,430,2,0,0,0]"#),
        (r#""wkt":"POINT (20 15)""#, r#""wkt":"POINT (240 430)""#),
        (r#""num_keypoints":2,"mask_score":0.5"#, r#""num_keypoints":2,"mask_score":0.5"#),
    ] {
        let expected = format!("[{}]", record("P", "[220,420,40,20]", new));
        assert_eq!(nms(in_a_tile(old), "--untile").text(), expected);
    }
}

#[test]
fn other_geometry_is_refused_unless_it_is_ignored() {
    for (key, value) in [
        ("segmentation", r#"{"size":[512,512],"counts":"a1b"}"#),
        ("segmentation", "[[500000,4100000,500001,4100000,500001,4100001]]"),
        ("points", "[[10,10,1],[20,20,1]]"),
        ("rbox", "[0.2,500,0.2,0.1,0.1]"),
        ("hull", "[[10,10],[30,20]]"),
        ("perimeter", "60"),
    ] {
        let member = format!(r#""{key}":{value}"#);
        let way_out = format!("--ignore-key {key:?}");
        nms(in_a_tile(&member), "--untile").assert_refused(1, &["record 1", "--untile", &way_out]);
        let ignored = nms(in_a_tile(&member), &format!("--untile --ignore-key {key}"));
        assert!(ignored.text().contains(&member));
        assert_eq!(nms(in_a_tile(&member), "--soft").text(), in_a_tile(&member));
    }
}

#[test]
fn what_describes_one_piece_is_not_merged() {
    for member in [r#""area":61"#, r#""segmentation":[[0,0,10,0,5,10]]"#, r#""keypoints":[1,1,2]"#]
    {
        let [whole, inside, beyond] =
            ["[0.1,0,10.1,10]", "[2,2,4,4]", "[2,0,10,10]"].map(|bbox| record("P", bbox, member));
        nms(format!("[{whole},{beyond}]"), "--merge").assert_refused(1, &["--merge grows the box"]);
        assert!(nms(format!("[{whole},{inside}]"), "--merge").text().contains(member));
    }
}

#[test]
fn columns_follow_too() {
    let header = "image,x1,y1,x2,y2,score,width,box_h,center_x,area,geometry\n";
    let rows = "P__1__100___0,0,0,10,10,2,512,10,5,100,\"POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0))\"\n\
        P__1__0___0,102,0,112,12,1,512,12,107,120,\n";
    let merged =
        "P,100,0,112,12,2,512,12,106,144,\"POLYGON ((100 0, 112 0, 112 12, 100 12, 100 0))\"\n";
    assert_eq!(
        nms(format!("{header}{rows}"), "--untile --merge").text(),
        format!("{header}{merged}")
    );

    let table = |image, rest| format!("image;x1;y1;x2;y2;score;cx\n{image};{rest}\n");
    let moved = nms(table("P__1__10___0", "0;0;9;9;1;4,5"), "--untile");
    assert_eq!(moved.text(), table("P", "10;0;19;9;1;14,5"));
}

#[test]
fn a_column_that_cannot_follow_stops_all_output() {
    for (name, value) in [("nose_x", "3"), ("cx", "0.01"), ("xywh", "\"[0, 0, 9, 9]\"")] {
        let table = format!(
            "image,x1,y1,x2,y2,score,{name}\nQ,0,0,9,9,1,{value}\nP__1__5___0,0,0,9,9,1,{value}\n"
        );
        nms(&table, "--untile").assert_refused(1, &["line 3", name, "--ignore-column"]);
        let ignored = nms(&table, &format!("--untile --ignore-column {name}"));
        assert!(ignored.text().ends_with(&format!("P,5,0,14,9,1,{value}\n")));
    }
}

#[test]
fn sizes_that_count_both_edges_go_on_doing_so() {
    let header = "x1,y1,x2,y2,score,area,w\n";
    let table = format!("{header}0,0,199,9,2,2000,200\n20,0,219,9,1,2000,200\n");
    let merged = format!("{header}0,0,219,9,2,2200,220\n");
    assert_eq!(nms(table, "--merge --legacy-plus-one").text(), merged);
}

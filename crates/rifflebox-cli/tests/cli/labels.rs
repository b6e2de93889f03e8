//! Which columns tell images and classes apart, and what happens to those that might.

use std::fmt::Display;

use fastrand::Rng;

use crate::support::{assert_keeps, case, folder_with, listing, nms, nms_in};

/// The same box in every row, best first, after these fields.
fn stacked(header: &str, rows: impl IntoIterator<Item: Display>) -> String {
    let line = |(index, fields)| format!("{fields},0,0,9,9,-{index}\n");
    let lines: String = rows.into_iter().enumerate().map(line).collect();
    format!("{header},x1,y1,x2,y2,score\n{lines}")
}

#[test]
fn frames_and_videos_keep_their_boxes() {
    assert_keeps(case!("frames_pooled.csv"), "", &[0, 2, 3]);
    assert_keeps(case!("two_videos.csv"), "", &[0, 1]);
    for name in ["Frame Number", "timestamp", "path", "source", "page", "cameraId"] {
        assert_keeps(&stacked(name, ["0.5", "1.5"]), "", &[0, 1]);
    }
    for names in ["file,frame", "video,timestamp", "source,timestamp", "camera,image"] {
        assert_keeps(&stacked(names, ["a,1", "a,2", "b,1", "b,1.0"]), "", &[0, 1, 2]);
    }
}

#[test]
fn a_plain_name_comes_before_a_vague_one() {
    assert_keeps(&stacked("frame,timestamp", ["1,0.51", "1,0.52", "2,0.61"]), "", &[0, 2]);
    assert_keeps(&stacked("image,path", ["a,crop1.png", "a,crop2.png"]), "", &[0]);
    let models = stacked("image,source", ["a,yolo", "a,detr", "b,yolo"]);
    nms(models, "").assert_refused(1, &[r#""source" may tell"#]);
}

#[test]
fn columns_with_one_role_must_agree() {
    assert_keeps(case!("twin_columns.csv"), "", &[0, 2]);
    assert_keeps(&stacked("image_id,file_name", ["1,a", "2,b", "1,a"]), "", &[0, 1]);
    assert_keeps(&stacked("class_name,class_id", [",1", ",2", ",1"]), "", &[0, 1]);
    for rows in [["1,car", "2,car"], ["1,car", "1,bus"]] {
        let table = stacked("class_id,label", rows);
        nms(&table, "").assert_refused(1, &["line 3", r#""class_id", "label""#, "--class-column"]);
        assert_keeps(&table, "--class-column class_id --class-column label", &[0, 1]);
        assert_keeps(&table, "--class-agnostic", &[0]);
        nms(stacked("image,file", rows), "")
            .assert_refused(1, &["do not pair up", "--image-column"]);
    }
    let table = stacked("class_id,label", ["1,car", "2,car", "2,car"]);
    assert_keeps(&table, "--class-column label", &[0]);
}

#[test]
fn unknown_labels_are_refused_until_flags_settle_them() {
    let table = case!("unknown_labels.csv");
    let flags = ["--image-column", "--class-column", "--ignore-column"];
    for method in ["", "--merge", "--soft", "--presorted", "--class-agnostic"] {
        nms(table, method).assert_refused(1, &[r#""site", "species" may tell"#]);
        nms(table, method).assert_refused(1, &flags);
    }
    nms(table, "--image-column site").assert_refused(1, &[r#"input: "species" may tell"#]);
    assert_keeps(table, "--image-column site --class-column species", &[0, 2, 3]);
    assert_keeps(table, "--image-column site --ignore-column species", &[0, 2]);
    assert_keeps(table, "--ignore-column site --ignore-column species", &[0]);

    let root = folder_with(&[("a.csv", table)]);
    nms_in(&root, "in/a.csv -o in/a.csv").assert_refused(1, &["site"]);
    assert_eq!(listing(&root.path().join("in")), [format!("a.csv: {table}")]);
}

#[test]
fn a_label_that_changes_nothing_is_no_obstacle() {
    let table = "site,x1,y1,x2,y2,score\nn,0,0,9,9,3\nn,0,0,9,9,2\ns,50,0,59,9,1\n";
    assert_keeps(table, "", &[0, 2]);
    assert_keeps(&stacked("class,name", ["1,car", "1,car", "2,bus"]), "", &[0, 2]);
    let tiles = stacked("image,tile", ["P__1__0___0,a", "P__1__0___0,a", "P__1__1___0,b"]);
    assert_eq!(nms(tiles, "--untile").text(), stacked("image,tile", ["P,a"]));
}

#[test]
fn labels_that_matter_only_together_are_found() {
    let table = "site,kind,x1,y1,x2,y2,score\nn,u,0,0,9,9,3\ns,v,8,0,17,9,2\nn,v,4,0,13,9,1\n";
    nms(table, "--iou 0.3").assert_refused(1, &[r#""site", "kind" may tell"#]);
}

type Column = (&'static str, fn(u64, &mut Rng) -> String);

/// 600 rows in two images.
fn with_column((name, value): Column) -> String {
    let mut rng = Rng::with_seed(1);
    let rows = (0..600).map(|row| format!("{},{}", row / 300, value(row, &mut rng)));
    stacked(&format!("image,{name}"), rows)
}

#[test]
fn text_and_whole_numbers_that_repeat_are_labels() {
    let columns: [Column; 9] = [
        ("shot", |row, _| (row / 3).to_string()),
        ("shot", |row, _| format!("{}.0", row * 9 / 10 * 1000)),
        ("shot", |_, rng| rng.u32(..400).to_string()),
        ("shot", |_, rng| (rng.u32(..40) * 7919).to_string()),
        ("kind", |_, rng| rng.u32(..80).to_string()),
        ("kind", |row, _| ["oak", "", "ash"][row as usize % 3].into()),
        ("area", |row, _| ["north", "south"][row as usize % 2].into()),
        ("frame_count", |row, _| (row / 3).to_string()),
        ("time_s", |row, _| format!("{:.3}", (row / 3) as f64 / 30.0)),
    ];
    for column in columns {
        nms(with_column(column), "").assert_refused(1, &[&format!("{:?} may tell", column.0)]);
    }
}

#[test]
fn row_numbers_and_measurements_are_not() {
    let columns: [Column; 10] = [
        ("n", |row, _| row.to_string()),
        ("n", |row, _| (row % 300 * 2).to_string()),
        ("n", |row, _| (row * 7 % 600).to_string()),
        ("Unnamed: 0", |row, _| (row * 7 % 300).to_string()),
        ("uuid", |row, _| format!("a{row}")),
        ("tracker_id", |_, rng| rng.u32(..9).to_string()),
        ("dbh", |_, rng| format!("{:.1}", rng.f32() * 9.0)),
        ("mass", |_, rng| rng.u32(100..3000).to_string()),
        ("crownHeight", |_, rng| rng.u32(5..9).to_string()),
        ("note", |row, _| if row == 7 { "check" } else { "NA" }.into()),
    ];
    for column in columns {
        assert_keeps(&with_column(column), "", &[0, 300]);
    }
}

#[test]
fn numbers_of_boxes_are_no_labels_in_any_order() {
    let rows = ["a,2", "a,0", "a,1", "b,1", "b,2", "b,0"];
    for name in ["", "index", "level_0", "id", "object_id", "detectionId"] {
        assert_keeps(&stacked(&format!("image,{name}"), rows), "", &[0, 3]);
    }
    nms(stacked("image,species_id", rows), "").assert_refused(1, &[r#""species_id" may tell"#]);
    nms(stacked("image,id", ["a,2", "a,0", "a,2"]), "").assert_refused(1, &[r#""id" may tell"#]);
    // The index of two models' tables, joined by pandas.
    assert_keeps(&stacked("", [0, 1, 2, 0, 1, 2]), "", &[0]);
}

#[test]
fn images_are_not_pooled_for_lack_of_a_known_name() {
    let cases: [(&str, &[&str]); 9] = [
        ("", &["a", "b", "a"]),
        ("Unnamed: 0", &["0", "0", "0", "1", "1", "1"]),
        ("count", &["0", "0", "0", "1", "1", "1"]),
        ("lat", &["47.01", "47.01", "47.01", "47.02", "47.02"]),
        ("track_name", &["monza", "spa", "spa"]),
        // One box in each image.
        ("name", &["a.jpg", "b.JPG"]),
        ("time", &["12:00:01", "12:00:02"]),
        ("time_s", &["0.04", "0.08"]),
        ("frame_count", &["1", "2"]),
    ];
    for (name, rows) in cases {
        nms(stacked(name, rows), "").assert_refused(1, &[&format!("{name:?}"), "may tell"]);
    }
    nms(stacked("video,time", ["a,0.04", "a,0.08"]), "").assert_refused(1, &[r#""time" may"#]);
    let indexed = stacked("", ["a", "b", "a"]);
    nms(&indexed, "").assert_refused(1, &[r#""" (column 1) may tell"#]);
    assert_keeps(&indexed, "--image-column=", &[0, 1]);
}

#[test]
fn measurements_in_a_single_image_are_no_labels() {
    let cases: [(&str, &[f64]); 4] = [
        ("dbh", &[4.1, 4.1, 4.2, 4.3]),
        ("scale", &[0.6, 0.6, 0.6, 0.4, 0.4]),
        ("damage", &[0.0, 0.0, 0.0, 0.3, 0.0, 0.0, 0.0, 0.0]),
        ("image_x", &[40.0, 17.0, 23.0]),
    ];
    for (name, rows) in cases {
        assert_keeps(&stacked(name, rows), "", &[0]);
    }
}

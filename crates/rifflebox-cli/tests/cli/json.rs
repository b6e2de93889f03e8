//! JSON Lines, and records with the names of a table's columns.

use crate::support::{folder_with, nms, nms_in};

const WORSE: &str = r#"{"file":"a","xmin":0,"ymin":0,"xmax":10,"ymax":10,"conf":0.8}"#;
const BETTER: &str = r#"{"conf":0.90,"file":"a","xmin":1.0,"ymin":0,"xmax":11,"ymax":10}"#;

#[test]
fn lines_stay_lines() {
    let elsewhere = WORSE.replace(r#""a""#, r#""b""#);
    for end in ["\n", "\r\n", "\n\n"] {
        let lines =
            |records: &[&str]| records.iter().map(|it| format!("{it}{end}")).collect::<String>();
        let all = lines(&[WORSE, BETTER, &elsewhere]);
        assert_eq!(nms(&all, "").text(), lines(&[BETTER, &elsewhere]));
        assert_eq!(nms(&all, "--max-output 0").text(), "");
    }
    let coco = r#"{"image_id":1,"category_id":2,"bbox":[0,0,10,10],"score":0.8}"#;
    assert_eq!(nms(format!("{coco}\n{coco}\n"), "").text(), format!("{coco}\n"));
    nms(format!("{WORSE}\n{{\"a\": 1\n"), "").assert_refused(1, &["not valid JSON", "line 3"]);
}

#[test]
fn names_must_suit_the_kind_of_json() {
    let root =
        folder_with(&[("a.jsonl", WORSE), ("b.json", "[]"), ("c.jsonl", ""), ("d.json", "")]);
    nms_in(&root, "in/a.jsonl -o out.json").assert_refused(1, &["is JSON Lines"]);
    nms_in(&root, "in/b.json -o out.jsonl").assert_refused(1, &["is not JSON Lines"]);
    nms_in(&root, "in/b.json -o out.geojson").assert_refused(1, &["is not GeoJSON"]);
    assert_eq!(nms_in(&root, "in/c.jsonl -o out.ndjson").text(), "");
    nms_in(&root, "in/d.json").assert_refused(1, &["it is empty"]);
}

#[test]
fn keys_are_read_as_columns_are() {
    let hull = BETTER.replace("1.0", "0");
    assert_eq!(nms(format!("[{WORSE},{BETTER}]"), "--merge").text(), format!("[{hull}]"));

    let with = |record: &str, member: &str| record.replace('}', &format!(",{member}}}"));
    let late_class = format!("[{BETTER},{}]", with(WORSE, r#""label":"car""#));
    assert_eq!(nms(&late_class, "").text(), late_class);
    let [oak, elm] = [r#""species":"oak""#, r#""species":"elm""#];
    let trees = format!("[{},{},{}]", with(BETTER, oak), with(WORSE, oak), with(WORSE, elm));
    nms(&trees, "").assert_refused(1, &[r#""species" may tell"#]);
    assert_eq!(nms(&trees, "--class-column species").text().matches("species").count(), 2);
    nms(format!("[{BETTER},{}]", WORSE.replace("ymax", "z")), "")
        .assert_refused(1, &["record 2", r#"it has no "ymax""#]);
}

#[test]
fn a_box_may_be_an_object_or_a_list() {
    let record = |x: i32, class: i32| {
        let corners = format!(r#""x1":{x},"y1":0,"x2":{},"y2":9"#, x + 9);
        format!(r#"{{"name":"n{class}","class":{class},"confidence":1,"box":{{{corners}}}}}"#)
    };
    let all = format!("[{},{},{}]", record(0, 0), record(1, 0), record(1, 1));
    assert_eq!(nms(all, "").text(), format!("[{},{}]", record(0, 0), record(1, 1)));

    let listed = "{\"bbox\":[0,0,9,9],\"score\":1}\n";
    nms(listed.repeat(2), "").assert_refused(1, &["--box-format xyxy"]);
    assert_eq!(nms(listed.repeat(2), "--box-format xyxy").text(), listed);
}

#[test]
fn keys_without_end_are_refused() {
    let records: Vec<_> =
        (0..2000).map(|n| WORSE.replace('}', &format!(r#","k{n}":1}}"#))).collect();
    nms(records.join("\n"), "").assert_refused(1, &["over 1000 different keys"]);
}

#[test]
fn labels_within_objects_and_lists_are_questioned() {
    for (member, key) in
        [(r#""meta":{"of":{"site":"?"},"n":1}"#, "meta.of.site"), (r#""tags":["?"]"#, "tags")]
    {
        let at = |site| WORSE.replace('}', &format!(",{}}}\n", member.replace('?', site)));
        let all = [at("a"), at("a"), at("b")].concat();
        nms(&all, "").assert_refused(1, &[&format!("{key:?} may tell")]);
        assert_eq!(nms(&all, &format!("--image-column {key}")).text(), at("a") + &at("b"));
        let outer = key.split('.').next().unwrap();
        assert_eq!(nms(&all, &format!("--ignore-key {outer}")).text(), at("a"));
    }
}

#[test]
fn a_mask_stays_whole() {
    let tile = WORSE.replace(r#""a""#, r#""P__1__5___5","mask":{"size":[9,9],"counts":"a1"}"#);
    nms(tile, "--untile").assert_refused(1, &[r#"--ignore-key "mask" "#]);
}

#[test]
fn corners_may_be_pairs() {
    let record = |x| format!("{{\"box\":[[{x},0],[9,0],[9,9],[{x},9]],\"conf\":0.{x}}}\n");
    assert_eq!(nms(record(1) + &record(2), "--box-format quad").text(), record(2));
}

#[test]
fn several_boxes_in_a_record_are_named() {
    nms(format!(r#"{{"time":1,"predictions":[{WORSE}]}}"#), "")
        .assert_refused(1, &[r#"if "predictions" holds several, make a record of each"#]);
}

#[test]
fn a_lone_record_leaves_valid_json() {
    let root = folder_with(&[("a.json", WORSE)]);
    assert_eq!(nms_in(&root, "in/a.json").text(), WORSE);
    assert_eq!(nms_in(&root, "in/a.json --score-threshold 0.9").text(), "[]");
}

#[test]
fn the_default_of_pandas_is_named() {
    let columns = r#"{"x1":{"0":0},"y1":{"0":0},"x2":{"0":9},"y2":{"0":9},"score":{"0":1}}"#;
    nms(columns, "").assert_refused(1, &[r#"orient="records""#]);
}

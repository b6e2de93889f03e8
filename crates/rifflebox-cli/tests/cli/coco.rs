//! COCO results JSON.

use crate::support::{case, nms};

const WORSE: &str = r#"{"image_id":1,"category_id":2,"bbox":[0,0,10,10],"score":0.8}"#;
const BETTER: &str =
    r#"{"score":0.90,"note":{"a":[1e3,"é\""]},"bbox":[1.0, 0,10,10],"category_id":2,"image_id":1}"#;

#[test]
fn layout_and_unknown_keys_pass_through() {
    let apart = WORSE.replace("[0,0", "[50,50");
    for [open, comma, close] in
        [["[", ",", "]"], ["[\n  ", ",\n  ", "\n]\n"], ["\u{feff} [\r\n", " ,\r\n", "]\r\n"]]
    {
        let list = |records: &[&str]| format!("{open}{}{close}", records.join(comma));
        let all = list(&[WORSE, BETTER, WORSE, &apart, WORSE]);
        assert_eq!(nms(&all, "").text(), list(&[BETTER, &apart]));
        assert_eq!(nms(&all, "--max-output 0").text(), list(&[]));
        assert_eq!(nms(list(&[]), "").text(), list(&[]));
    }
}

#[test]
fn image_and_category_form_the_groups() {
    let other_image = WORSE.replace(r#""image_id":1"#, r#""image_id":"b.jpg""#);
    let no_image = WORSE.replace(r#""image_id":1"#, r#""image_id":null"#);
    let other_class = WORSE.replace(r#""category_id":2"#, r#""category_id":3"#);
    let all = format!("[{BETTER},{other_image},{no_image},{other_class}]");
    assert_eq!(nms(&all, "").text(), all);
    let by_image = format!("[{BETTER},{other_image},{no_image}]");
    assert_eq!(nms(&all, "--class-agnostic").text(), by_image);
}

#[test]
fn merging_and_softening_change_only_their_numbers() {
    let both = format!("[{WORSE},{BETTER}]");
    let hull = BETTER.replace("[1.0, 0,10,10]", "[0, 0,11,10]");
    assert_eq!(nms(&both, "--merge").text(), format!("[{hull}]"));
    let lowered = (0.8 * (1.0 - 90.0 / 110.0_f64)).to_string();
    assert_eq!(nms(&both, "--soft --soft-method linear").text(), both.replace("0.8", &lowered));
}

#[test]
fn other_box_formats_can_be_asked_for() {
    let turned = |angle: &str| WORSE.replace("0,0,10,10", &format!("0,0,40,4,{angle}"));
    let crossed = format!("[{},{}]", turned("0"), turned("90"));
    assert_eq!(nms(&crossed, "--box-format cxcywha --angle ccw_degrees").text(), crossed);
    nms(&crossed, "").assert_refused(1, &["xywh boxes are lists of 4 numbers"]);
}

#[test]
fn bad_records_are_named() {
    for (from, to, cause) in [
        (r#""score""#, r#""conf""#, r#"no "score""#),
        ("bbox", "box", r#"no "bbox""#),
        ("image_id", "Image_ID", r#"no "image_id""#),
        ("category_id", "class", r#"no "category_id""#),
        ("[0,0,10,10]", "7", r#""bbox" is "7""#),
        ("0.8", "true", r#""true" is not a number"#),
        ("0.8", "null", "the score is empty or NaN"),
        ("0.8", r#"0.8,"score":1"#, r#""score" is repeated"#),
        (":1,", r#":"\ud800","#, "is not valid Unicode"),
        (WORSE, "[1,2,3,4]", "is not an object"),
        (WORSE, "NaN", r#""NaN" is not an object"#),
    ] {
        let list = format!("[\n{BETTER},\n{}\n]", WORSE.replace(from, to));
        nms(list, "").assert_refused(1, &["standard input: record 2 (line 3)", cause]);
    }
}

#[test]
fn nan_and_infinity_are_read_as_python_writes_them() {
    for (from, to, cause) in
        [("0.8", "NaN", "the score is"), ("[0,", "[ -Infinity,", "a coordinate is")]
    {
        let list = format!("\u{feff}[{BETTER},\n{}]", WORSE.replace(from, to));
        nms(&list, "").assert_refused(1, &["record 2 (line 2)", cause, "--drop-bad-boxes"]);
        assert_eq!(nms(&list, "--drop-bad-boxes").text(), format!("\u{feff}[{BETTER}]"));
    }
    let best = WORSE.replace("0.8", r#"Infinity,"é":[NaN,-Infinity]"#);
    assert_eq!(nms(format!("[{BETTER},{best}]"), "").text(), format!("[{best}]"));
    let hull = best.replace("10,10", "11,10");
    assert_eq!(nms(format!("[{BETTER},{best}]"), "--merge").text(), format!("[{hull}]"));

    let in_image = |name: &str| WORSE.replace(":1,", &format!(r#":"{name}","#));
    let apart = format!("[{}]", ["NaN", "{ }", "Infinity"].map(in_image).join(","));
    assert_eq!(nms(&apart, "").text(), apart);
    for list in [r#"[{"a":None}]"#, r#"[{"a":1NaN}]"#, r#"[{NaN:1}]"#] {
        nms(list, "").assert_refused(1, &["not valid JSON"]);
    }
}

#[test]
fn other_json_is_refused() {
    nms(format!("[{WORSE},\n{BETTER}"), "").assert_refused(1, &["not valid JSON", "line 2"]);
    nms(r#"{"annotations": 7}"#, "").assert_refused(1, &[r#""annotations" is not a list"#]);
    nms(r#"{"results": []}"#, "").assert_refused(1, &[r#"keys are "results""#]);
    nms("[]", "-o absent/kept.csv").assert_refused(1, &["the output is JSON"]);
}

#[test]
fn other_keys_are_labels_as_columns_are() {
    let list = |members: &[&str]| {
        let with = |member: &&str| WORSE.replace('}', &format!(",{member}}}"));
        format!("[{}]", members.iter().map(with).collect::<Vec<_>>().join(","))
    };
    for member in [r#""video_id":?"#, r#""frame":?"#] {
        let [first, second] = ["1", "2"].map(|value| member.replace('?', value));
        assert_eq!(nms(list(&[&first, &first, &second]), "").text(), list(&[&first, &second]));
    }
    for (member, key) in [(r#""site":"?""#, "site"), (r#""attributes":{"a":"?"}"#, "attributes.a")]
    {
        let [first, second] = ["x", "y"].map(|value| member.replace('?', value));
        let all = list(&[&first, &first, &second]);
        nms(&all, "").assert_refused(1, &[&format!("{key:?} may tell"), "--image-column"]);
        let both = format!("--image-column image_id --image-column {key}");
        assert_eq!(nms(&all, &both).text(), list(&[&first, &second]));
        assert_eq!(nms(&all, &format!("--ignore-key {key}")).text(), list(&[&first]));
    }
    nms(list(&[r#""file_name":"a.jpg""#, r#""file_name":"b.jpg""#]), "")
        .assert_refused(1, &[r#""image_id", "file_name" could be the image"#]);

    let in_videos = list(&[r#""video_id":1"#, r#""video_id":1"#, r#""video_id":2"#]);
    nms(in_videos.replace(r#""image_id":1"#, r#""image_id":"P__1__0___0""#), "--untile")
        .assert_refused(1, &[r#""video_id" may tell"#]);
}

#[test]
fn ordinary_keys_are_never_questioned() {
    let record = |n: i32| {
        let members = format!(
            r#""id":{n},"area":{n},"iscrowd":{n},"ignore":{n},"segmentation":{{"counts":"a{n}"}},
            "keypoints":[{n},1,2],"num_keypoints":{n},"file_name":"1.jpg","category_id":{n},
            "category_name":"c{n}","supercategory":"s{n}""#
        );
        WORSE.replace(r#""category_id":2"#, &members)
    };
    let all = format!("[{}]", [1, 0, 1, 0].map(record).join(","));
    assert_eq!(nms(&all, "").text(), format!("[{},{}]", record(1), record(0)));
    assert_eq!(nms(&all, "--class-agnostic").text(), format!("[{}]", record(1)));

    let tile = |name| WORSE.replace(":1,", &format!(r#":"{name}","file_name":"{name}.jpg","#));
    let tiles = format!("[{},{}]", tile("P__1__0___0"), tile("P__1__1___0"));
    assert_eq!(nms(tiles, "--untile").text().matches("bbox").count(), 1);
}

#[test]
fn flags_name_other_keys() {
    let both = format!("[{},{BETTER}]", WORSE.replace('}', r#","model":"a"}"#))
        .replace(r#""note""#, r#""model":"b","note""#);
    assert_eq!(nms(&both, "").text().matches("bbox").count(), 1);
    assert_eq!(nms(&both, "--class-column model").text(), both);
    let renamed = format!("[{WORSE},{BETTER}]").replace("score", "conf");
    nms(&renamed, "").assert_refused(1, &["--score-column"]);
    assert_eq!(nms(&renamed, "--score-column conf").text().matches("bbox").count(), 1);
}

#[test]
fn annotations_stay_in_their_object() {
    let object = case!("coco_object.json");
    let second =
        r#", {"id": 2, "image_id": 1, "category_id": 1, "bbox": [33, 41, 100, 80], "score": 0.5}"#;
    assert!(object.contains(second));
    assert_eq!(nms(object, "").text(), object.replace(second, ""));
    nms(object, "--untile").assert_refused(1, &[r#"cannot bring "images" along"#]);
    let empty = r#"{"annotations": [ ]}"#;
    assert_eq!(nms(empty, "").text(), empty);
}

#[test]
fn oriented_predictions_are_judged_by_their_corners() {
    let all = case!("obb_json.json");
    let records: Vec<_> = all.split(", {").collect();
    assert_eq!(nms(all, "").text(), [records[0], records[2]].join(", {"));

    let record =
        |image, rest| format!(r#"[{{"image_id":"{image}","category_id":1,"score":1,{rest}}}]"#);
    let tile = record("P__0.5__100___0", r#""rbox":[5,2,10,4,0.0],"poly":[0,0,10,0,10,4,0,4]"#);
    let moved = record("P", r#""rbox":[210,4,20,8,0.0],"poly":[200,0,220,0,220,8,200,8]"#);
    assert_eq!(nms(tile, "--untile").text(), moved);
}

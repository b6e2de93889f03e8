//! GeoJSON.

use crate::support::{case, folder_with, nms, nms_in};

const SQUARE: &str = "[[0,0],[10,0],[10,10],[0,10],[0,0]]";

fn feature(properties: &str, shape: &str, coordinates: &str) -> String {
    let geometry = format!(r#"{{"type":"{shape}","coordinates":{coordinates}}}"#);
    format!(r#"{{"type":"Feature","properties":{{{properties}}},"geometry":{geometry}}}"#)
}

fn polygon(properties: &str, ring: &str) -> String {
    feature(properties, "Polygon", &format!("[{ring}]"))
}

fn collection(features: &[&str]) -> String {
    format!(r#"{{"type":"FeatureCollection","features":[{}],"name":"x"}}"#, features.join(","))
}

#[test]
fn small_polygons_in_degrees() {
    let both = case!("geojson.geojson");
    let (first, _) = both.split_once(r#", {"type": "Feature""#).unwrap();
    assert_eq!(nms(both, "").text(), format!("{first}]}}\n"));
    // Their IoU is 38/42.
    assert_eq!(nms(both, "--iou 0.905").text(), both);
    assert_ne!(nms(both, "--iou 0.904").text(), both);
    assert_eq!(nms(collection(&[]), "").text(), collection(&[]));
}

#[test]
fn properties_hold_the_score_and_the_labels() {
    let [worse, better, other] =
        [r#""score":1,"label":"a""#, r#""label":"a","score":2"#, r#""score":1,"label":"b""#]
            .map(|properties| polygon(properties, SQUARE));
    let all = collection(&[&worse, &better, &other]);
    assert_eq!(nms(&all, "").text(), collection(&[&better, &other]));
    assert_eq!(nms(format!("{worse}\n{better}\n"), "").text(), format!("{better}\n"));
    nms(all.replace("score", "p"), "").assert_refused(1, &["--score-column", r#"keys are "p""#]);
}

#[test]
fn other_ways_to_write_a_box() {
    let with_heights = polygon(r#""score":1"#, &SQUARE.replace("0]", "0,7]"));
    let in_one_part = feature(r#""score":2"#, "MultiPolygon", &format!("[[{SQUARE}]]"));
    assert_eq!(
        nms(collection(&[&with_heights, &in_one_part]), "").text(),
        collection(&[&in_one_part])
    );

    let quoted = polygon(r#""score":"1","label":" a ""#, &SQUARE.replace("10", r#""10""#));
    let plain = polygon(r#""score":2,"label":"a""#, SQUARE);
    assert_eq!(nms(collection(&[&quoted, &plain]), "").text(), collection(&[&plain]));

    let bare =
        |bbox| format!(r#"{{"type":"Feature","bbox":{bbox},"geometry":null,"properties":null}}"#);
    let pieces = collection(&[&bare("[0,0,9,9]"), &bare("[1,0,10,9]")]);
    assert_eq!(nms(pieces, "--presorted --merge").text(), collection(&[&bare("[0,0,10,9]")]));
}

#[test]
fn a_moved_ring_stays_closed() {
    let tile = polygon(r#""image":"P__1__100___0","score":1"#, SQUARE);
    let moved = polygon(r#""image":"P","score":1"#, "[[100,0],[110,0],[110,10],[100,10],[100,0]]");
    assert_eq!(nms(collection(&[&tile]), "--untile").text(), collection(&[&moved]));
}

#[test]
fn other_shapes_are_refused() {
    for (shape, coordinates, cause) in [
        ("Point", "[1,2]".into(), r#"is a "Point", but only boxes and polygons with four corners"#),
        ("Polygon", "[[[0,0],[9,0],[9,9],[0,0]]]".into(), "has 3 corners"),
        ("Polygon", "[[[0,0],[9,0],[9,9],[5,12],[0,9],[0,0]]]".into(), "has 5 corners"),
        ("Polygon", "[[[0,0],[9,0],[9,9],[5,12],[0,9]]]".into(), "does not end where it starts"),
        ("Polygon", "[[[0,0],[9,9],[9,0],[0,9],[0,0]]]".into(), "sides cross"),
        ("Polygon", format!("[{SQUARE},{SQUARE}]"), "has a hole"),
        ("Polygon", "[[0,0]]".into(), "where a list belongs"),
        ("MultiPolygon", format!("[[{SQUARE}],[{SQUARE}]]"), "has 2 parts"),
    ] {
        let features =
            [polygon(r#""score":1"#, SQUARE), feature(r#""score":1"#, shape, &coordinates)];
        nms(collection(&[&features[0], &features[1]]), "").assert_refused(1, &["record 2", cause]);
    }
}

#[test]
fn labels_outside_plain_properties_are_questioned() {
    let nested = |class| polygon(&format!(r#""score":1,"kind":{{"name":"{class}"}}"#), SQUARE);
    let foreign = |class| {
        polygon(r#""score":1"#, SQUARE).replacen('{', &format!(r#"{{"layer":"{class}","#), 1)
    };
    for ([a, b], key) in [(["a", "b"].map(nested), "kind.name"), (["a", "b"].map(foreign), "layer")]
    {
        let all = collection(&[&a, &a, &b]);
        nms(&all, "").assert_refused(1, &[&format!("{key:?} may tell")]);
        assert_eq!(nms(&all, &format!("--class-column {key}")).text(), collection(&[&a, &b]));
    }
}

#[test]
fn a_property_may_be_called_geometry() {
    let one = polygon(r#""score":1,"geometry":"POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0))""#, SQUARE);
    assert_eq!(nms(collection(&[&one, &one]), "").text(), collection(&[&one]));
}

#[test]
fn a_null_geometry_is_an_empty_box() {
    let whole = polygon(r#""score":1"#, SQUARE);
    let null = r#"{"type":"Feature","properties":{"score":2},"geometry":null}"#;
    let both = collection(&[null, &whole]);
    nms(&both, "").assert_refused(1, &["record 1", "--drop-bad-boxes"]);
    assert_eq!(nms(&both, "--drop-bad-boxes").text(), collection(&[&whole]));
}

#[test]
fn pixels_are_not_added_to_a_map() {
    let tile = collection(&[&polygon(r#""image":"P__1__100___0","score":1"#, SQUARE)]);
    nms(tile.replace("name", "crs"), "--untile").assert_refused(1, &[r#"cannot bring "crs""#]);
}

#[test]
fn a_lone_feature_leaves_valid_geojson() {
    let root = folder_with(&[("a.geojson", &polygon(r#""score":1"#, SQUARE))]);
    assert_eq!(nms_in(&root, "in/a.geojson --score-threshold 2 -o in/b.json").text(), "");
    assert_eq!(
        nms_in(&root, "in/b.json").text(),
        r#"{"type": "FeatureCollection", "features": []}"#
    );
}

//! `--untile`.

use crate::support::nms;

#[test]
fn points_move_while_sizes_only_scale() {
    for (columns, flags, moved) in [
        ("x1,y1,x2,y2,other", "", "202,404,206,408,30"),
        ("x,y,w,h,other", "", "202,404,6,8,30"),
        ("cx,cy,w,h,other", "", "202,404,6,8,30"),
        ("cx,cy,w,h,angle", "--angle cw_degrees", "202,404,6,8,30"),
        ("x1,y1,x2,y2,other", "--tile-rate 1", "101,202,103,204,30"),
    ] {
        let table = format!("image,{columns}\nP1__0.5__100___200,1,2,3,4,30\n");
        let outcome = nms(table, &format!("--untile --presorted {flags}"));
        assert_eq!(outcome.text(), format!("image,{columns}\nP1,{moved}\n"));
    }
}

#[test]
fn names_keep_everything_but_the_tile() {
    for (tile, image) in [
        ("P1__1__0___0.png", "P1.png"),
        ("Tomato___healthy/P1__1__0___0.png", "Tomato___healthy/P1.png"),
        ("run__2/a_b.c___1.0__0___0", "run__2/a_b.c_"),
        (r#""a, ""b""__1__0___0.tif""#, r#""a, ""b"".tif""#),
    ] {
        let table = |name| format!("image,x1,y1,x2,y2,score\n{name},0,0,9.0,9,1\n");
        assert_eq!(nms(table(tile), "--untile").text(), table(image));
    }
}

#[test]
fn pieces_from_tiles_and_the_whole_image_merge() {
    let table = "image,x1,y1,x2,y2,score\n\
        P1__1__0___0,80,10,100,20,0.9\n\
        P1__1__85___0,0,10,25,20,0.8\n\
        P1,82,8,100,20,0.7\n";
    assert_eq!(
        nms(table, "--untile --merge").text(),
        "image,x1,y1,x2,y2,score\nP1,80,8,110,20,0.9\n"
    );
}

#[test]
fn other_names_stay_and_are_counted() {
    let others = ["P1__1__824__0", "Tomato___healthy/P2.png", r"a__1__5___5.d\P3.png"];
    let rows = others.map(|name| format!("{name},0,0,9,9,1\n")).concat();
    let table = |first, rest| format!("image,x1,y1,x2,y2,score\n{first},0,0,9,9,1\n{rest}");
    let outcome = nms(table("P1__1__0___0", rows.as_str()), "--untile");
    assert_eq!(outcome.text(), table("P1", &rows));
    let note = "; 3 not moved for lack of a tile's name, such as \"P1__1__824__0\"\n";
    assert!(outcome.stderr.ends_with(note), "{}", outcome.stderr);
    assert!(nms(table("P1__1__0___0", ""), "--untile").stderr.ends_with(")\n"));
}

#[test]
fn coco_image_ids_may_name_tiles() {
    let list =
        |id, bbox| format!(r#"[{{"bbox":{bbox},"image_id":"{id}","category_id":1,"score":1}}]"#);
    assert_eq!(
        nms(list("é__2__10___20", "[1,2,3,4]"), "--untile").text(),
        list("é", "[5.5,11,1.5,2]")
    );
}

#[test]
fn doubtful_names_are_refused() {
    for (name, cause) in [
        ("P1__0__0___0", "line 2: the tile"),
        ("run__1/P1__0___0", "line 2: the tile"),
        ("run/__1__0___0", "line 2: the tile"),
        ("P1__0___0", "line 2: the tile"),
        ("P1__1__0___top", "line 2: the tile"),
        ("P1__1024__0___824", "--tile-rate 1 for the tiles of mmrotate or Ultralytics"),
        ("P1_0_824", "no image is named"),
    ] {
        nms(format!("image,x1,y1,x2,y2,score\n{name},0,0,9,9,1\n"), "--untile")
            .assert_refused(1, &[cause]);
    }
}

#[test]
fn tiles_of_several_sizes_are_all_at_a_rate_of_1() {
    // mmrotate and Ultralytics cut a tile of 2048 for a rate of 0.5, and do not resize it.
    let table = "image,x1,y1,x2,y2,score\n\
        P1__2048__0___0,900,10,940,50,0.8\n\
        P1__1024__824___0,76,10,116,50,0.9\n";
    let kept = "image,x1,y1,x2,y2,score\nP1,900,10,940,50,0.9\n";
    assert_eq!(nms(table, "--untile --tile-rate 1").text(), kept);
}

//! Which columns are read, and when the program refuses to choose.

use crate::support::{assert_keeps, case, nms};

#[test]
fn usual_names_choose_the_format() {
    for (header, format) in [
        ("x1,y1,x2,y2,score", "xyxy"),
        ("XMin, YMin ,x_max,Y Max,Confidence", "xyxy"),
        ("# left,top,right,bottom,scores", "xyxy"),
        ("x0,y0,x1,y1,score", "xyxy"),
        ("x,y,w,h,conf", "xywh"),
        ("left,top,width,height,score", "xywh"),
        ("cx,cy,w,h,score", "cxcywh"),
        ("x_center,y_center,width,height,score", "cxcywh"),
    ] {
        let outcome = nms(header, "");
        assert!(outcome.stderr.contains(&format!("({format},")), "{header}: {}", outcome.stderr);
    }
}

#[test]
fn the_format_decides_what_numbers_mean() {
    let rows = "0,0,20,20,3\n11,11,14,14,2\n19,19,20,20,1\n";
    assert_keeps(&format!("x1,y1,x2,y2,score\n{rows}"), "--overlap ios --iou 0.3", &[0]);
    assert_keeps(&format!("x,y,w,h,score\n{rows}"), "--overlap ios --iou 0.3", &[0, 2]);
    let centred = "--overlap ios --iou 0.3 --box-format cxcywh";
    assert_keeps(&format!("x,y,w,h,score\n{rows}"), centred, &[0, 1]);
}

#[test]
fn four_corners_make_a_quadrilateral() {
    // Two diagonals of one square, and the first again, shifted and in the other direction.
    let rows = "0,2,2,0,20,18,18,20,3\n18,0,20,2,2,20,0,18,2\n18,21,20,19,2,1,0,3,1\n";
    for (header, flags) in [
        ("x1,y1,x2,y2,x3,y3,x4,y4", ""),
        ("X0,Y0,X1,Y1,X2,Y2,X3,Y3", "--box-format quad"),
        ("ax,ay,bx,by,cx,cy,dx,dy", "--box-columns ax,ay,bx,by,cx,cy,dx,dy"),
    ] {
        assert_keeps(&format!("{header},score\n{rows}"), flags, &[0, 1]);
    }
    let crossing = "x1,y1,x2,y2,x3,y3,x4,y4,score\n0,0,9,9,9,0,0,9,1\n";
    nms(crossing, "").assert_refused(1, &["line 2", "sides cross"]);
    assert_keeps(crossing, "--drop-bad-boxes", &[]);
}

#[test]
fn an_image_size_beside_corners_is_not_a_box() {
    let table = "width,height,xmin,ymin,xmax,ymax,score\n640,480,0,0,9,9,2\n640,480,9,9,20,20,1\n";
    assert_keeps(table, "", &[0, 1]);
}

#[test]
fn flags_name_other_columns() {
    let table =
        "Export\nshot,kind,a,b,c,d,p\n1,u,0,0,9,9,1\n1,u,0,0,9,9,2\n2,u,0,0,9,9,3\n2,v,0,0,9,9,4\n";
    let flags = "--box-columns a,b,c,d --box-format xyxy --score-column P --image-column shot \
                 --class-column kind";
    let kept = "shot,kind,a,b,c,d,p\n1,u,0,0,9,9,2\n2,u,0,0,9,9,3\n2,v,0,0,9,9,4\n";
    assert_eq!(nms(table, flags).text(), kept);
}

#[test]
fn usual_names_in_box_columns_choose_the_format() {
    let table = "x,y,w,h,x2,y2,score\n0,0,20,20,9,9,2\n11,11,24,24,30,30,1\n";
    assert_keeps(table, "--box-columns x,y,w,h --overlap ios --iou 0.3", &[0, 1]);
    assert_keeps(table, "--box-columns x,y,w,h --overlap ios --iou 0.3 --box-format xyxy", &[0]);
}

#[test]
fn flags_settle_ambiguity() {
    let table = "x1,y1,x2,y2,score,conf\n0,0,9,9,1,2\n0,0,9,9,2,1\n";
    assert_keeps(table, "--score-column conf", &[0]);
    assert_keeps(table, "--score-column score", &[1]);
}

#[test]
fn unclear_columns_are_refused_with_the_header() {
    for (header, flags, cause) in [
        ("x1,y1,x2,score", "", r#"missing: "y2""#),
        ("x1,y1,x2,y2,score", "--box-format cxcywh", r#"missing: "cx", "cy", "w", "h""#),
        ("x1,y1,x2,y2,label", "", "--presorted"),
        ("x1,y1,x2,y2,score,x1", "", r#""x1" is repeated"#),
        ("x1,y1,x2,y2,score,conf", "", r#"any of "score", "conf""#),
        ("x1,y1,x2,y2,score,image,file", "--untile", "--image-column"),
        ("x1,y1,x2,y2,score", "--ignore-column shot", "no such column"),
        ("x1,y1,x2,y2,cx,cy,w,h,score", "", "both xyxy and cxcywh"),
        ("x1,y1,x2,y2,x3,y3,x4,score", "", r#"beside "x3""#),
        ("x1,y1,x2,y2,x3,y3,x4,y4,score", "--box-format xyxy", r#"beside "x3""#),
        ("x1,y1,x2,y2,x3,y3,x4,y4,x0,y0,score", "", r#"beside "x0""#),
        ("x1,y1,x2,y2,score", "--image-column shot", "no such column"),
        ("x1,y1,x2,y2,score", "--box-columns x1,y1,x2 --box-format xyxy", "--box-columns has 3"),
        ("x1,y1,x2,y2,score", "--box-columns x1,x2,y1,y2", "add --box-format"),
        ("x1,y1,x2,y2,bw,bh,score", "--box-columns x1,y1,bw,bh", "add --box-format"),
        ("x1,y1,x2,y2,score", "--box-columns x1,y1,x2,X1 --box-format xyxy", r#""X1" twice"#),
    ] {
        nms(header, flags).assert_refused(1, &[cause, r#"on line 1, is "x1", "y1", "x2""#]);
    }
}

#[test]
fn rotated_boxes_need_a_convention() {
    let conventions = ["--angle", "ccw_degrees", " cw_degrees", " cw_radians", "ccw_radians"];
    nms("cx,cy,w,h,angle,score\n0,0,4,2,30,1\n", "").assert_refused(1, &conventions);
    nms("cx,cy,w,h,score\n", "--angle cw_degrees").assert_refused(1, &["have no angle"]);
}

#[test]
fn an_angle_is_never_ignored_silently() {
    for header in ["x1,y1,x2,y2,angle", "x,y,w,h,Theta", "x,y,w,h,r", "xmin,ymin,w,h,Angle (deg)"] {
        nms(header, "--presorted").assert_refused(1, &["looks like an angle"]);
    }
    let crossed = "x,y,w,h,angle,score\n0,0,40,4,0,2\n0,0,40,4,90,1\n";
    nms(crossed, "--angle cw_degrees").assert_refused(1, &["--box-format cxcywha"]);
    assert_keeps(crossed, "--angle cw_degrees --box-format cxcywha", &[0, 1]);
    assert_keeps(crossed, "--angle cw_degrees --box-columns x,y,w,h,angle", &[0, 1]);
    assert_keeps(crossed, "--box-format xywh", &[0]);
    assert!(nms(crossed, "--box-format xywh").stderr.contains(r#""angle" are ignored"#));
}

#[test]
fn the_summary_says_what_x_and_y_were_taken_for() {
    let table = "x,y,w,h,score\n";
    assert!(nms(table, "").stderr.contains("x,y is taken for the top-left corner"));
    assert!(nms(table, "--box-format cxcywh").stderr.contains("x,y is taken for the centre"));
    assert!(nms("[]", "").stderr.contains("x,y is taken for the top-left corner"));
}

#[test]
fn a_top_above_the_bottom_means_that_y_points_up() {
    let table = case!("north_up.csv");
    assert_keeps(table, "", &[0, 2]);
    assert!(nms(table, "").stderr.contains("y points up"));
    let pieces = "Bottom;Top;Left;Right\n0;10;0;10\n2;12;0;10\n";
    assert_eq!(nms(pieces, "--merge --presorted").text(), "Bottom;Top;Left;Right\n0;12;0;10\n");
    let one_stray = "left,top,right,bottom,score\n0,9,9,0,3\n0,0,9,9,2\n0,0,9,9,1\n";
    assert_keeps(one_stray, "", &[0, 1]);
}

#[test]
fn angles_in_another_unit_are_refused() {
    let table = case!("degrees.csv");
    nms(table, "--angle cw_radians").assert_refused(1, &[r#""angle_deg" says degrees"#]);
    assert_keeps(table, "--angle cw_degrees", &[0]);
    for (name, convention, cause) in [
        ("Angle (°)", "ccw_radians", "says degrees"),
        ("thetaRad", "cw_degrees", "says radians"),
        ("angle", "cw_radians", "2 of the angles are over a full turn"),
    ] {
        let renamed = table.replace("angle_deg", name);
        nms(renamed, &format!("--angle {convention}")).assert_refused(1, &[cause]);
    }
}

#[test]
fn a_place_in_the_world_is_not_taken_for_the_corner() {
    let table = "left,top,width,height,conf,x,y,z\n0,0,9,9,2,-1,-1,-1\n50,0,9,9,1,-1,-1,-1\n";
    nms(table, "").assert_refused(1, &[r#""x", "y" or "left", "top""#, "--box-columns"]);
    assert_keeps(table, "--box-columns left,top,width,height", &[0, 1]);
}

#[test]
fn corners_may_count_from_zero() {
    let table =
        "x0,y0,x1,y1,width,height,score\n0,0,10,10,99,99,2\n1,0,11,10,99,99,1\n20,0,30,9,99,99,1\n";
    assert_keeps(table, "", &[0, 2]);
    assert_keeps(table, "--box-format xyxy", &[0, 2]);
    nms("x0,y0,xmin,ymin,w,h,score\n", "").assert_refused(1, &[r#"beside "x0""#]);
}

#[test]
fn a_box_may_be_a_list_in_one_field() {
    let table = case!("packed.csv");
    nms(table, "").assert_refused(1, &[r#""bbox" may hold each box as a list"#, "--box-format"]);
    assert_keeps(table, "--box-format xyxy", &[0]);
    assert_keeps(&table.replace("bbox", "where"), "--box-format xyxy --box-columns where", &[0]);
    let merged = nms(table, "--box-format xyxy --merge");
    assert!(merged.text().ends_with("k1.jpg,mug,0.8,\"[10.5, 20.0, 92, 121]\"\n"));
    nms(table, "--box-format quad").assert_refused(1, &["line 2", "lists of 8 numbers"]);
    assert_keeps(
        "box,score\n[0. 0. 9. 9.],1\n(0 0 9 9),2\n,3\n",
        "--box-format xywh --drop-bad-boxes",
        &[1],
    );
}

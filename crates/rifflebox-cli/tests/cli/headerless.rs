//! Tables without a header, such as MOT's.

use crate::support::{assert_keeps, case, nms};

const MOT: &str = "--box-columns 3,4,5,6 --box-format xywh --score-column 7 --image-column 1";

#[test]
fn columns_are_given_by_number() {
    for (separator, mark) in [(",", "."), (";", ","), ("\t", "."), (" ", ".")] {
        let table = case!("headerless.txt").replace(',', separator).replace('.', mark);
        let rows: Vec<_> = table.split_inclusive('\n').collect();
        let kept = [rows[0], rows[2], rows[3]].concat();
        assert_eq!(nms(&table, MOT).text(), kept);
        assert_eq!(nms(format!("Sequence 2\n\n{table}"), MOT).text(), kept);
    }
}

#[test]
fn an_empty_file_has_no_rows() {
    assert_eq!(nms("", MOT).text(), "");
}

#[test]
fn the_refusal_gives_flags_that_work() {
    let table = "1,-1,10,10,50,50,0.9,-1,-1,-1\n";
    for table in [case!("headerless.txt"), &table.replace(',', " ")] {
        nms(table, "").assert_refused(1, &["it has no header", MOT]);
    }
}

#[test]
fn frames_are_not_pooled_unasked() {
    let flags = MOT.replace(" --image-column 1", "");
    for table in [case!("headerless.txt"), "1,-1,0,0,9,9,0.9\n2,-1,0,0,9,9,0.8\n"] {
        nms(table, &flags).assert_refused(1, &["column 1 may tell images"]);
    }
}

#[test]
fn bad_numbers_of_columns_are_named() {
    nms("0,0,9,9,1\n", MOT).assert_refused(1, &["no such column", "columns 1 to 5"]);
    let headed = "frame,id,l,t,bw,bh,p,u,v,w\n1,-1,0,0,9,9,0.9,-1,-1,-1\n";
    nms(headed, MOT).assert_refused(1, &["no such column", r#"on line 1, is "frame""#]);
    let gaps = format!("1,,,,,,0.9,,,\n{}", case!("headerless.txt"));
    nms(gaps, MOT).assert_refused(1, &["line 1 has too few numbers"]);
    let ragged = format!("{}4,-1,1,1,1,1\n", case!("headerless.txt"));
    nms(ragged, MOT).assert_refused(1, &["line 5", "the first row has 10 fields"]);
}

#[test]
fn numbers_in_a_header_stay_names() {
    let rows = "0,0,9,9,1\n0,0,9,9,2\n";
    let flags = "--box-format xyxy --box-columns 0,1,2,3 --score-column";
    assert_keeps(&format!("0,1,2,3,4\n{rows}"), &format!("{flags} 4"), &[1]);
    assert_keeps(&format!("0,1,2,3,p\n{rows}"), &format!("{flags} p"), &[1]);
    let alike = "1,2,3,4\n1,2,3,4\n";
    assert_eq!(
        nms(alike, "--box-format xyxy --box-columns 1,2,3,4 --presorted").text(),
        "1,2,3,4\n"
    );
}

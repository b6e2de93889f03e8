//! Bad flags and bad rows.

use crate::support::{THREE_BOXES, assert_keeps, folder_with, nms, nms_in, rifflebox, run};

#[test]
fn bad_flags_are_refused_before_reading() {
    for (flags, cause) in [
        ("--iou 50", "from 0 to 1"),
        ("--iou -0.1", "from 0 to 1"),
        ("--iou -.1", "from 0 to 1"),
        ("--iou nan", "must be a number"),
        ("--score-threshold nan", "must be a number"),
        ("--angle degrees", "ccw_degrees"),
        ("--box-format yxyx", "cxcywh"),
        ("--threads 0", "1..=1024"),
        ("--device gpu", "cpu, cuda or cuda:N"),
        ("--presorted --score-threshold 0.1", "cannot be used with"),
        ("--angle cw_degrees --legacy-plus-one", "cannot be used with"),
    ] {
        run(rifflebox().args(["nms", "absent.csv"]).args(flags.split(' ')))
            .assert_refused(2, &[cause]);
    }
}

#[test]
fn unreadable_files_say_why() {
    run(rifflebox().args(["nms", "absent.csv"])).assert_refused(1, &["cannot read absent.csv"]);
    nms("\n\n", "").assert_refused(1, &["standard input: it is empty"]);
    nms("p,q,s,t\n0,0,9,9\n", "").assert_refused(1, &["missing", r#"is "p", "q", "s""#]);
    let utf16: Vec<u8> = THREE_BOXES.encode_utf16().flat_map(u16::to_le_bytes).collect();
    nms(utf16, "").assert_refused(1, &["UTF-16"]);
}

#[test]
fn bad_rows_are_named_by_their_true_line() {
    let six_lines = "Title\nx1,y1,x2,y2,score,note\n\n0,0,9,9,0.5,\"two\nlines\"\n\n";
    for (row, cause) in [
        ("0,0,9,9,1", "the header has 6 fields, but this row has 5: \"0,0,9,9,1\""),
        ("0,0,9,9,0,5,", "the header has 6 fields, but this row has 7"),
        ("0,n/a,9,9,1,", r#"column "y1": "n/a" is not a number"#),
        ("0,0,9,9,NaN,", "the score is empty or NaN"),
        ("0,0,9,9,NA,", "the score is empty or NaN"),
        ("0,0,\"-1,234.5\",9,1,", "leave out thousands separators"),
        ("0,0,1\u{a0}234,9,1,", "leave out thousands separators"),
        ("0,0,9,9,,", "the score is empty or NaN"),
        ("0,0,inf,9,1,", "a coordinate is"),
        ("0,0,1e200,1e200,1,", "area overflows"),
        ("0,0,9,9,1,\"open", "is not closed"),
        ("0,0,9,9,1,\"open\n0,0,9,9,1,\"again", "is not closed"),
        ("0,0,9,9,1,\"open\n0,0,9,9,1,\"quoted\"", "is not closed"),
        ("0,0,\"1,234\",9,1,", r#""1,234" and "0.5" on line 4 differ"#),
    ] {
        for line_end in ["\n", "\r\n", "\r"] {
            let table = format!("{six_lines}{row}\n0,0,9,9,1,\n").replace('\n', line_end);
            nms(table, "").assert_refused(1, &["standard input: line 7", cause]);
        }
    }
}

#[test]
fn a_corner_and_a_size_are_not_read_as_two_corners() {
    let table = "x1,y1,x2,y2,score\n50,50,10,10,0.9\n51,50,10,10,0.8\n";
    let phrases = ["in/a.csv: 2 of 2 boxes have a negative", "--box-format xywh", "--box-columns"];
    let with_empty_rows = format!("{table},,,,0\n,,,,0\n,,,,0\n");
    for method in ["", " --merge", " --soft"] {
        for (text, flag) in
            [(table, ""), (table, " --drop-bad-boxes"), (&with_empty_rows, " --drop-bad-boxes")]
        {
            nms_in(&folder_with(&[("a.csv", text)]), &format!("in/a.csv{method}{flag}"))
                .assert_refused(1, &phrases);
        }
    }
    nms(format!("{table}52,50,10,10,\n"), "--drop-bad-boxes").assert_refused(1, &["3 of 3 boxes"]);
    assert_keeps(table, "--box-format xywh --box-columns x1,y1,x2,y2", &[0]);
    let y_up = "x1,y1,x2,y2,score\n0,10,10,0,0.9\n1,10,11,0,0.8\n";
    nms(y_up, "").assert_refused(1, &["if y points up", "--box-columns can swap them"]);
    assert_keeps(y_up, "--box-format xyxy --box-columns x1,y2,x2,y1", &[0]);
    nms("x,y,w,h\n0,9,9,-9\n1,9,9,-9\n", "--presorted").assert_refused(1, &["check --box-format"]);
}

#[test]
fn an_open_quote_in_or_above_the_header_hides_no_rows() {
    let in_header = "x1,y1,x2,y2,score,\"class\n0,0,9,9,2,\"a\"\n0,0,9,9,1,\"b\"\n".into();
    for table in [in_header, format!("\"Title\n0,0,9,9,\"1\"\n{THREE_BOXES}")] {
        nms(table, "").assert_refused(1, &["line 1", "is not closed"]);
    }
}

#[test]
fn possible_thousands_are_not_guessed() {
    for table in ["x1;y1;x2;y2\n0;0;9;9\n0;0;1.234;9\n", "x1\ty1\tx2\ty2\n\n0\t0\t1,234\t9\n"] {
        nms(table, "--presorted").assert_refused(1, &["line 3", "thousands separator"]);
    }
}

#[test]
fn a_row_above_the_header_is_not_taken_for_a_title() {
    nms(format!("0,0,9,9,1\n{THREE_BOXES}"), "").assert_refused(1, &["line 1 may hold a box"]);
    let two_tables = format!("{THREE_BOXES}x1,y1,x2,y2,score,class\n0,0,9,9,1,car\n");
    nms(two_tables, "").assert_refused(1, &["line 2 may hold a box", "header on line 5"]);
}

#[test]
fn a_huge_header_gives_a_short_message() {
    let padding = "_".repeat(5000);
    for (table, cause) in [
        (format!("x1,y1,x2,y2,score{}", ",X1".repeat(2000)), "could be the x1 column"),
        (format!("x1,y1,x2,y2,score{}", ",a".repeat(2000)), "looks like an angle"),
        (format!("x1{padding},y1,x2,y2,score,x1{padding}"), "is repeated"),
        (format!("x1{padding},y1,x2,y2,score\nleft,0,9,9,1"), "is not a number"),
    ] {
        let outcome = nms(table, "");
        outcome.assert_refused(1, &[cause]);
        assert!(outcome.stderr.len() < 2000, "{cause}: {} bytes", outcome.stderr.len());
    }
}

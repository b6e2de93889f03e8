//! gzip, and the binary files that are not read.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use crate::support::{THREE_BOXES, TWO_KEPT, folder_with, nms, nms_in};

pub(crate) fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(vec![], Compression::fast());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn gunzip(path: &Path) -> String {
    io::read_to_string(GzDecoder::new(fs::File::open(path).unwrap())).unwrap()
}

#[test]
fn gzip_is_read_and_written() {
    let (start, end) = THREE_BOXES.split_at(20);
    assert_eq!(nms([gzip(start), gzip(end)].concat(), "").text(), TWO_KEPT);

    let root = folder_with(&[]);
    fs::write(root.path().join("a.csv.gz"), gzip(THREE_BOXES)).unwrap();
    assert_eq!(nms_in(&root, "a.csv.gz -o b.CSV.GZ").text(), "");
    assert_eq!(gunzip(&root.path().join("b.CSV.GZ")), TWO_KEPT);
    nms_in(&root, "a.csv.gz -o b.json.gz").assert_refused(1, &["the output is CSV"]);
    nms_in(&root, "a.csv.gz -o b.tsv.gz").assert_refused(1, &["not separated by tabs"]);

    let line = "P 7 0 0 1 1\n";
    fs::write(root.path().join("in/Task2_a.txt.gz"), gzip(line.repeat(2))).unwrap();
    assert_eq!(nms_in(&root, "in -o out").text(), "");
    assert_eq!(gunzip(&root.path().join("out/Task2_a.txt.gz")), line);
}

#[test]
fn damaged_gzip_never_gives_other_rows() {
    let whole = gzip(THREE_BOXES);
    for at in 2..whole.len() {
        nms(&whole[..at], "").assert_refused(1, &["gzip data is damaged"]);
        let mut flipped = whole.clone();
        flipped[at] ^= 0x10;
        // Some bytes, such as the time, mean nothing.
        match nms(flipped, "") {
            outcome if outcome.status == Some(0) => assert_eq!(outcome.text(), TWO_KEPT),
            outcome => outcome.assert_refused(1, &["gzip data is damaged"]),
        }
    }
}

#[test]
fn what_is_not_read_is_named() {
    for (start, kind) in [
        (&b"PAR1\x15\x04\x15\0"[..], "it is Parquet"),
        (b"PK\x03\x04\x14\0\0\0xl/workbook.xml", "it is an Excel workbook"),
        (b"PK\x03\x04\x14\0\0\0boxes.csv", "it is a zip archive"),
        (b"PK\x03\x04\x14\0\0\0boxes.npy", "it is a NumPy archive"),
        (b"\x28\xb5\x2f\xfd\0", "compressed with zstd"),
        (b"\x93NUMPY\x01\0", "rifflebox detect"),
        (b"<?xml version", "it is XML"),
        (b"\xff\xfe[\0", "it is UTF-16"),
        (b"\x01\x02\x03\0\0\x04", "it is not text"),
    ] {
        nms(start, "").assert_refused(1, &[kind]);
        nms(gzip(start), "").assert_refused(1, &[kind]);
    }
}

#[test]
fn a_folder_may_not_hold_a_file_twice() {
    let line = "P 0.9 0 0 9 9\n";
    let root = folder_with(&[("Task2_car.txt", line), ("Task2_car.txt.gz", line)]);
    nms_in(&root, "in -o out").assert_refused(1, &["Task2_car.txt.gz", "remove one of the two"]);
}

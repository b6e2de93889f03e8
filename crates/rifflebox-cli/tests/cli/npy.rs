//! Files that are not the `.npy` that `rifflebox detect` needs.

use std::fs;

use tempfile::tempdir;

use crate::support::{command_with_input, rifflebox, run, with_limits};

pub(crate) fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub(crate) fn npy_of_floats(shape: &str, values: &[f32]) -> Vec<u8> {
    let data: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    npy("<f4", "False", shape, &data)
}

fn floats(shape: &str) -> Vec<u8> {
    npy("<f4", "False", shape, &[0; 96])
}

#[test]
fn bad_files_say_why() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("head.npy");
    let huge = 1_u64 << 40;
    for (file, cause) in [
        (floats("1, 6, 5"), "cut short"),
        (floats("1, 6, 4").repeat(2), "more follows"),
        (floats(&format!("{huge}, 6, 0")), "it is empty"),
        (floats(&format!("0, {huge}, {huge}")), "it is empty"),
        (floats(&format!("{huge}, {huge}, {huge}")), "too large"),
        (npy("<f8", "True", "2147483648, 2147483648, 2", &[]), "too large"),
        (floats("24,"), "2 or 3 axes"),
        (floats("1, 1, 2, 2, 6"), "2 or 3 axes, and a level 4"),
        (floats("1, -6, -4"), "no valid .npy header"),
        (floats(&format!("{}1{}", "[".repeat(100), "]".repeat(100))), "no valid .npy header"),
        (npy("<i4", "False", "1, 6, 4", &[0; 96]), r#"holds "<i4", but must hold floats"#),
        (floats("1, 6, 4")[..20].to_vec(), "no valid .npy header"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(), "claims 4294967295 bytes"),
        (b"x1,y1,x2,y2,score\n".to_vec(), r#"starts with "x1,y1,x2""#),
    ] {
        run(with_limits(&mut command_with_input("detect", &file, "")))
            .assert_refused(1, &["standard input: ", cause]);
        fs::write(&path, file).unwrap();
        run(rifflebox().arg("detect").arg(&path)).assert_refused(1, &["head.npy: ", cause]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn what_memory_cannot_hold_is_refused_before_it_is_read() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("head.npy");
    let detect_file = || run(with_limits(rifflebox().arg("detect").arg(&path)));

    let terabytes = floats("1000, 1000, 1000000");
    fs::write(&path, &terabytes).unwrap();
    detect_file().assert_refused(1, &["cut short", "[1000, 1000, 1000000]", "but 96 bytes follow"]);
    // The length of standard input is not known in advance.
    run(with_limits(&mut command_with_input("detect", terabytes, "")))
        .assert_refused(1, &["[1000, 1000, 1000000]", "do not fit in memory"]);

    // Two gigabytes that are all there, as a hole.
    let header = npy("<f4", "False", "1024, 512, 1024", &[]);
    fs::write(&path, &header).unwrap();
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_len(header.len() as u64 + (2 << 30)).unwrap();
    detect_file().assert_refused(1, &["do not fit in memory"]);
}

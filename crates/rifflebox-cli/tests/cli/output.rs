//! Where the kept rows go.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::support::{FACES, Outcome, THREE_BOXES, TWO_KEPT, nms_command, rifflebox, run};

fn nms_to(table: &str, out: &Path) -> Outcome {
    run(nms_command(table, "-o").arg(out))
}

#[test]
fn the_input_can_be_the_output() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("boxes.csv");
    fs::write(&path, THREE_BOXES).unwrap();
    let outcome =
        run(rifflebox().current_dir(&folder).args(["nms", "boxes.csv", "-o", "boxes.csv"]));
    assert_eq!(outcome.text(), "");
    assert_eq!(fs::read_to_string(path).unwrap(), TWO_KEPT);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn an_error_leaves_the_output_as_it_was() {
    let folder = tempdir().unwrap();
    let out = folder.path().join("kept.csv");
    fs::write(&out, "before").unwrap();
    for row in ["1,2,3", "0,0,9,9,nan"] {
        nms_to(&format!("{THREE_BOXES}{row}"), &out).assert_refused(1, &["line 5"]);
        assert_eq!(fs::read_to_string(&out).unwrap(), "before");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn an_impossible_output_is_named_before_any_row_is_read() {
    let folder = tempdir().unwrap();
    for out in [folder.path(), &folder.path().join("absent/kept.csv")] {
        let message = format!("cannot write {}", out.display());
        nms_to(&format!("{THREE_BOXES}a bad row"), out).assert_refused(1, &[&message]);
    }
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let folder = tempdir().unwrap();
    for (name, cause) in [
        ("out.csv.bz2", "not compressed"),
        ("out.parquet.gz", "a format that is not written"),
        ("out.ZIP", "not compressed"),
        ("out.xlsx", "a format that is not written"),
        ("out.parquet", "a format that is not written"),
        ("out.tsv", "not separated by tabs"),
    ] {
        for flags in ["-o", "--file-format csv -o"] {
            run(nms_command(THREE_BOXES, flags).arg(folder.path().join(name)))
                .assert_refused(1, &[name, cause]);
        }
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    for name in ["out.tsv", "out.txt", "out.v2"] {
        let out = folder.path().join(name);
        assert_eq!(nms_to(&THREE_BOXES.replace(',', "\t"), &out).text(), "");
        assert_eq!(fs::read_to_string(out).unwrap(), TWO_KEPT.replace(',', "\t"));
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = nms_command(FACES, "");
    assert_eq!(run(command.stdout(writer.try_clone().unwrap()).stderr(writer)).status, Some(0));
}

#[cfg(unix)]
mod unix {
    use std::fs::{File, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn permissions_are_kept_or_the_usual_ones() {
        let folder = tempdir().unwrap();
        let (old, new) = (folder.path().join("old.csv"), folder.path().join("new.csv"));
        fs::write(&old, "before").unwrap();
        assert_eq!(nms_to(THREE_BOXES, &new).text(), "");
        assert_eq!(mode(&new), mode(&old));

        fs::set_permissions(&old, Permissions::from_mode(0o640)).unwrap();
        assert_eq!(nms_to(THREE_BOXES, &old).text(), "");
        assert_eq!(mode(&old), 0o640);
    }

    #[test]
    fn a_link_is_followed_whether_or_not_its_target_exists() {
        let folder = tempdir().unwrap();
        let (link, target) = (folder.path().join("link.csv"), folder.path().join("target.csv"));
        symlink("target.csv", &link).unwrap();
        for (table, kept) in [(THREE_BOXES, TWO_KEPT), ("x,y,w,h,score\n", "x,y,w,h,score\n")] {
            assert_eq!(nms_to(table, &link).text(), "");
            assert!(link.is_symlink());
            assert_eq!(fs::read_to_string(&target).unwrap(), kept);
        }
    }

    #[test]
    fn devices_and_descriptors_are_written_in_place() {
        assert_eq!(nms_to(THREE_BOXES, Path::new("/dev/null")).text(), "");
        for out in ["-", "/dev/stdout", "/dev/fd/1"] {
            assert_eq!(nms_to(THREE_BOXES, Path::new(out)).text(), TWO_KEPT);

            let folder = tempdir().unwrap();
            let log = folder.path().join("log");
            fs::write(&log, "before\n").unwrap();
            let appending = File::options().append(true).open(&log).unwrap();
            assert_eq!(run(nms_command(THREE_BOXES, "-o").arg(out).stdout(appending)).text(), "");
            assert_eq!(fs::read_to_string(log).unwrap(), format!("before\n{TWO_KEPT}"));
        }
    }
}

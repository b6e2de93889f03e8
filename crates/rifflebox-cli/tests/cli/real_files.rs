//! The output of real detectors.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::support::{FACES, announce_skip, nms, rifflebox, run};

#[test]
fn the_example_keeps_what_its_readme_says() {
    let outcome = nms(FACES, "");
    assert_eq!(outcome.text().lines().count(), 1 + 2494);
    let mut rows = FACES.lines();
    assert!(outcome.text().lines().all(|kept| rows.any(|row| row == kept)));
}

/// DeepForest's files are not part of the repository.
#[test]
fn deepforest_results() {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let shared = env::var_os("RIFFLEBOX_SHARED").map_or_else(beside, PathBuf::from);
    let folder = shared.join("data/files/csv");
    if !folder.is_dir() {
        return announce_skip(&format!("there is no {}", folder.display()));
    }
    // These have been through NMS, so only a second copy of each row can be dropped.
    for (name, flags) in [
        ("2018_SJER_3_252000_4107000_image_477.csv", ""),
        ("2019_BLAN_3_751000_4330000_image_crop_bbox.csv", ""),
        ("OSBS_029.csv", "--presorted"),
    ] {
        let table = fs::read_to_string(folder.join(name)).unwrap();
        let table = format!("{}\n", table.trim_end());
        let (_, rows) = table.split_once('\n').unwrap();
        let outcome = nms(format!("{table}{rows}"), flags);
        assert_eq!(outcome.text(), table);
        assert!(outcome.stderr.contains(r#"grouped by "image_path", "label""#));
    }
    run(rifflebox().arg("nms").arg(folder.join("OSBS_029.csv")))
        .assert_refused(1, &["no column holds scores", r#""ymax", "label""#]);
}

//! A cap on memory.

use std::fs;

use crate::packing::gzip;
use crate::support::{folder_with, listing, rifflebox, run, with_memory_limit};

/// The caps fall on unpacking, reading, selecting and drawing in turn.
#[test]
fn running_out_is_an_error_that_leaves_the_files_alone() {
    if std::env::var_os("RIFFLEBOX_RUNNER").is_some() {
        return crate::support::announce_skip("an emulator needs more memory itself");
    }
    let rows: String = (0..100_000).map(|n| format!("{n},0,{},9,1\n", n + 1)).collect();
    let root = folder_with(&[("kept.csv", "before"), ("kept.svg", "before")]);
    fs::write(root.path().join("a.csv.gz"), gzip(format!("x1,y1,x2,y2,score\n{rows}"))).unwrap();
    let before = listing(&root.path().join("in"));
    let can_start = |mebibytes: &u64| {
        let mut command = rifflebox();
        with_memory_limit(command.args(["nms", "--help"]), mebibytes << 20);
        command.output().is_ok_and(|output| output.status.success())
    };
    let least = (4..100).step_by(4).find(can_start).unwrap();
    for (refusals, mebibytes) in (least + 1..500).step_by(3).enumerate() {
        let mut command = rifflebox();
        command
            .current_dir(&root)
            .args("nms a.csv.gz -o in/kept.csv --plot in/kept.svg".split(' '));
        let outcome = run(with_memory_limit(&mut command, mebibytes << 20));
        if outcome.status == Some(0) {
            return assert!(refusals > 1, "the first caps are too high");
        }
        outcome.assert_refused(1, &["error: ", "memory"]);
        assert_eq!(listing(&root.path().join("in")), before);
    }
    panic!("no cap is enough");
}

//! Signals that arrive while files are being written.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::{ffi::c_int, fs};

use tempfile::{TempDir, tempdir};

use crate::support::{listing, nms_command};

/// Starts a run that has drafted `plot.svg`, and waits for its rows to be read from a full pipe.
fn start_and_signal(signal: c_int, disposition: libc::sighandler_t) -> (TempDir, Child) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("plot.svg"), "before").unwrap();
    let table = format!("x1,y1,x2,y2,score,note\n0,0,9,9,1,{}\n", "long".repeat(1 << 19));
    let mut command = nms_command(table, "--plot plot.svg");
    command.current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::null());
    // SAFETY: `signal` may be called after a fork, and installs no function.
    unsafe {
        command.pre_exec(move || {
            libc::signal(signal, disposition);
            Ok(())
        });
    }
    let mut child = command.spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "there is no draft");
    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as libc::pid_t, signal) }, 0);
    (folder, child)
}

#[test]
fn a_signal_leaves_no_draft_and_the_old_file() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let (folder, mut child) = start_and_signal(signal, libc::SIG_DFL);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(listing(folder.path()), ["plot.svg: before"]);
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let (folder, mut child) = start_and_signal(libc::SIGHUP, libc::SIG_IGN);
    io::copy(child.stdout.as_mut().unwrap(), &mut io::sink()).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(matches!(&listing(folder.path())[..], [plot] if plot.contains("<svg")));
}

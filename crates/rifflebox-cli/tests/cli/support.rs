//! Running the program, and judging what it printed.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::{TempDir, tempdir};

pub(crate) const FACES: &str = include_str!("../../../../examples/faces.csv");

/// The text of a file in `tests/cases`.
macro_rules! case {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/", $name))
    };
}
pub(crate) use case;

/// The second box drops the first, with an IoU of 9/11, and the third is alone.
pub(crate) const THREE_BOXES: &str =
    "x1,y1,x2,y2,score\n0,0,10,10,0.8\n1,0,11,10,0.9\n50,50,60,60,0.95\n";
pub(crate) const TWO_KEPT: &str = "x1,y1,x2,y2,score\n1,0,11,10,0.9\n50,50,60,60,0.95\n";

/// `RIFFLEBOX_BIN` lets these tests run on another machine than the one that built them, and
/// `RIFFLEBOX_RUNNER` under an emulator.
pub(crate) fn rifflebox() -> Command {
    let program = env::var_os("RIFFLEBOX_BIN").unwrap_or(env!("CARGO_BIN_EXE_rifflebox").into());
    let mut words = env::var_os("RIFFLEBOX_RUNNER").into_iter().chain([program]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

/// `rifflebox nms -` with these flags, and with `table` on standard input.
pub(crate) fn nms_command(table: impl AsRef<[u8]>, flags: &str) -> Command {
    command_with_input("nms", table, flags)
}

pub(crate) fn command_with_input(name: &str, input: impl AsRef<[u8]>, flags: &str) -> Command {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).unwrap();
    file.rewind().unwrap();
    let mut command = rifflebox();
    command.args([name, "-"]).args(flags.split_whitespace()).stdin(file);
    command
}

/// On Linux, makes a large allocation fail though it is never touched, and an endless loop end.
pub(crate) fn with_limits(command: &mut Command) -> &mut Command {
    with_memory_limit(command, 1 << 30)
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn with_memory_limit(command: &mut Command, bytes: u64) -> &mut Command {
    #[cfg(target_os = "linux")]
    for (resource, most) in [(libc::RLIMIT_AS, bytes), (libc::RLIMIT_CPU, 60)] {
        use std::os::unix::process::CommandExt;
        let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
        // SAFETY: the pointer is to a live value, and `setrlimit` may be called after a fork.
        unsafe {
            command.pre_exec(move || match libc::setrlimit(resource, &limit) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            });
        }
    }
    // qemu ignores a limit on memory that an emulated program sets, but has one of its own.
    command.env("QEMU_RESERVED_VA", "1G");
    // Each thread's stack counts as memory.
    command.args(["--threads", "2"])
}

pub(crate) fn nms(table: impl AsRef<[u8]>, flags: &str) -> Outcome {
    run(&mut nms_command(table, flags))
}

pub(crate) fn run(command: &mut Command) -> Outcome {
    let output = command.output().expect("the program starts");
    let stderr = String::from_utf8(output.stderr).unwrap();
    Outcome { status: output.status.code(), stdout: output.stdout, stderr }
}

/// A new folder that holds `in/` with these files.
pub(crate) fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let root = tempdir().unwrap();
    fs::create_dir(root.path().join("in")).unwrap();
    for (name, text) in files {
        fs::write(root.path().join("in").join(name), text).unwrap();
    }
    root
}

pub(crate) fn nms_in(root: &TempDir, arguments: &str) -> Outcome {
    run(rifflebox().current_dir(root).arg("nms").args(arguments.split(' ')))
}

/// Each file as `name: text`, by name.
pub(crate) fn listing(folder: &Path) -> Vec<String> {
    let describe = |entry: fs::DirEntry| {
        format!("{}: {}", entry.file_name().display(), fs::read_to_string(entry.path()).unwrap())
    };
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(describe).collect();
    files.sort();
    files
}

pub(crate) struct Outcome {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Outcome {
    /// The output of a run that must have succeeded.
    #[track_caller]
    pub(crate) fn text(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        str::from_utf8(&self.stdout).unwrap()
    }

    /// Checks that the run stopped with `status`, wrote no rows, and said all of `phrases`.
    #[track_caller]
    pub(crate) fn assert_refused(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "expected {phrases:?}, got: {}", self.stderr);
        assert_eq!(self.stdout, b"");
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no {phrase:?} in: {}", self.stderr);
        }
    }
}

/// Checks that the header and just these rows, counted from 0, come out. A row is one line here.
#[track_caller]
pub(crate) fn assert_keeps(table: &str, flags: &str, rows: &[usize]) {
    let lines: Vec<_> = table.split_inclusive('\n').collect();
    let kept: String = rows.iter().map(|row| lines[row + 1]).collect();
    assert_eq!(nms(table, flags).text(), format!("{}{kept}", lines[0]), "with {flags:?}");
}

/// Writes past the test harness, which hides what `eprintln!` prints in a test that passes.
pub(crate) fn announce_skip(reason: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("a test"));
    io::stderr().write_all(line.as_bytes()).unwrap();
}

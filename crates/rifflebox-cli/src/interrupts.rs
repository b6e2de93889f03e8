//! Removes unfinished outputs when a signal, such as Ctrl-C's, ends the program.

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, process, thread};

use signal_hook::{consts, flag, low_level};

const SIGNALS: &[c_int] = &[
    consts::SIGINT,
    consts::SIGTERM,
    #[cfg(unix)]
    consts::SIGHUP,
];
/// A flag is polled because Windows has no way to wait for these signals.
const POLL_PERIOD: Duration = Duration::from_millis(20);

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(vec![]);

/// The signal that has come, or 0. Until this is first used, signals need no handling.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| {
    let caught = Arc::new(AtomicUsize::new(0));
    for &signal in SIGNALS.iter().filter(|&&signal| !is_ignored(signal)) {
        flag::register_usize(signal, caught.clone(), signal as usize).expect("it can be caught");
    }
    // If there is no room for a thread, a signal takes effect before the next output does.
    _ = thread::Builder::new().spawn(|| {
        loop {
            thread::sleep(POLL_PERIOD);
            drop(unfinished());
        }
    });
    caught
});

/// The files and empty folders that a signal removes. A signal waits while the list is held, and
/// one that has already come ends the program here.
pub(crate) fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    let paths = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
    let signal = CAUGHT.load(SeqCst) as c_int;
    if signal != 0 {
        remove(&paths);
        // A shell stops its loop only if the program dies of the signal.
        _ = low_level::emulate_default_handler(signal);
        process::exit(128 + signal);
    }
    paths
}

/// For a thread that ends the program at once. It may hold the list itself, so it cannot wait long.
pub(crate) fn remove_unfinished() {
    let after_a_pause = |_| {
        thread::sleep(POLL_PERIOD);
        UNFINISHED.try_lock()
    };
    if let Ok(paths) = UNFINISHED.try_lock().or_else(after_a_pause) {
        remove(&paths);
    }
}

fn remove(paths: &[PathBuf]) {
    // A folder is listed before the files in it.
    for path in paths.iter().rev() {
        _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
    }
}

/// `nohup` and a script's `&` start a program with signals ignored, and so they must stay.
#[cfg(unix)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}

//! What a machine may lack, and saying so where it can be seen.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

/// Says, once per test, that `what` is left out.
pub(crate) fn skip(what: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let thread = std::thread::current();
    let line = format!("{}: skipped {what}\n", thread.name().unwrap_or("a test"));
    if SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone()) {
        // The harness captures `eprintln!`, and hides it when the test passes.
        _ = std::io::stderr().write_all(line.as_bytes());
    }
}

/// Whether kernels can be compiled. `RIFFLEBOX_REQUIRE_NVRTC=1` or `RIFFLEBOX_REQUIRE_GPU=1` turns
/// a no into a failure.
pub(crate) fn has_nvrtc() -> bool {
    let required_by = ["RIFFLEBOX_REQUIRE_NVRTC", "RIFFLEBOX_REQUIRE_GPU"];
    present("NVRTC", crate::cuda::nvrtc_info(), &required_by).is_some()
}

/// A new stream on the first GPU, if kernels can run there. `RIFFLEBOX_REQUIRE_GPU=1` turns a no
/// into a failure.
pub(crate) fn gpu() -> Option<crate::cuda::Stream> {
    present("a GPU", crate::cuda::Stream::new(0), &["RIFFLEBOX_REQUIRE_GPU"])
        .filter(|_| has_nvrtc())
}

fn present<T>(name: &str, found: crate::Result<T>, required_by: &[&str]) -> Option<T> {
    if let Err(error) = &found {
        for variable in required_by {
            let is_set = std::env::var_os(variable).is_some_and(|value| value == "1");
            assert!(!is_set, "{variable}=1, but {error}");
        }
        skip(&format!("what needs {name}"));
    }
    found.ok()
}

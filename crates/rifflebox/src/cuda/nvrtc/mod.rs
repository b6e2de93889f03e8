//! NVRTC, which compiles the kernels: the library in use, and whether it serves the GPUs.

mod library;
mod search;

use std::env;
use std::ffi::{CStr, CString};
use std::path::PathBuf;
use std::sync::Mutex;

use super::context::{OLDEST_ARCHITECTURE, architecture, lock};
use super::driver::{self, error, gpus};
use super::{PRELUDE, Program, Source};
use crate::{Error, Result};
use library::Nvrtc;
pub use search::add_nvrtc_directory;

/// The oldest major version that the kernels are written for.
const OLDEST_MAJOR: u32 = 12;

/// What is looked for where there is no driver to ask.
const NEWEST_MAJOR: u32 = 13;

/// The NVRTC library in use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NvrtcInfo {
    /// The major and minor version.
    pub version: (u32, u32),
    /// The file that was opened: a bare name if the system's loader found it.
    pub path: PathBuf,
}

/// Loads NVRTC and describes it, or returns an error that says how to get it. It needs no GPU.
pub fn nvrtc_info() -> Result<NvrtcInfo> {
    Ok(loaded()?.info.clone())
}

/// All that would keep a kernel from being compiled and run on each GPU of this machine, with the
/// way out. To know, it compiles a small one.
pub fn problems() -> Vec<Error> {
    let (mut problems, mut architectures) = (Vec::new(), Vec::new());
    for found in architectures_of_gpus() {
        match found {
            Ok(architecture) => architectures.push(architecture),
            Err(problem) => problems.push(problem),
        }
    }
    match loaded() {
        Ok(nvrtc) => problems.extend(
            (targets(architectures).into_iter())
                .filter_map(|architecture| try_out(nvrtc, &[architecture]).err())
                .map(with_way_out),
        ),
        Err(problem) => problems.push(problem),
    }
    problems.dedup_by_key(|problem| problem.to_string());
    problems
}

/// Machine code. PTX would not do: drivers reject PTX from an NVRTC newer than they are.
#[derive(Debug, PartialEq)]
pub(super) struct Compiled {
    pub(super) cubin: Vec<u8>,
    /// The kernel's name in it.
    pub(super) symbol: CString,
}

/// Without a `kernel`, it compiles them all and gives no symbol. `options` join the program's own.
pub(super) fn compile(
    program: &Program,
    kernel: Option<&CStr>,
    architecture: u32,
    options: &[&str],
) -> Result<Compiled> {
    loaded()?.compile(program, kernel, architecture, options)
}

/// As [`compile`], for code that this machine's driver is to load.
pub(super) fn compile_to_run(
    program: &Program,
    kernel: &CStr,
    architecture: u32,
) -> Result<Compiled> {
    let nvrtc = loaded()?;
    expect_suited(nvrtc, architecture).map_err(with_way_out)?;
    compile(program, Some(kernel), architecture, &[]).map_err(|failure| {
        // If even the trial fails, the fault is the library's and not the kernel's.
        try_out(nvrtc, &[architecture]).map_or_else(with_way_out, |()| failure)
    })
}

/// A failure is not remembered, so that adding a directory can still help.
fn loaded() -> Result<&'static Nvrtc> {
    static LOADED: Mutex<Option<&'static Nvrtc>> = Mutex::new(None);
    let mut loaded = lock(&LOADED);
    if let Some(nvrtc) = *loaded {
        return Ok(nvrtc);
    }
    let nvrtc = match env::var_os("RIFFLEBOX_NVRTC").filter(|path| !path.is_empty()) {
        Some(path) => Nvrtc::open(path.as_ref()).map_err(|cause| {
            let path = path.display();
            error(format!("RIFFLEBOX_NVRTC names {path}, which is not a loadable NVRTC: {cause}"))
        }),
        None => search::find(&targets(architectures_of_gpus().into_iter().flatten().collect())),
    }?;
    Ok(loaded.insert(Box::leak(Box::new(nvrtc))))
}

/// For each GPU, its architecture or why it is of no use; or else why there is none.
fn architectures_of_gpus() -> Vec<Result<u32>> {
    match gpus() {
        Ok(gpus) if gpus.is_empty() => vec![Err(error("the driver offers no GPU"))],
        Ok(gpus) => {
            gpus.iter().map(|gpu| architecture(gpu.ordinal, gpu.compute_capability)).collect()
        }
        Err(problem) => vec![Err(problem)],
    }
}

/// What NVRTC must compile for: each architecture once, or the oldest if there is none.
fn targets(mut architectures: Vec<u32>) -> Vec<u32> {
    architectures.sort_unstable();
    architectures.dedup();
    if architectures.is_empty() { vec![OLDEST_ARCHITECTURE] } else { architectures }
}

fn driver_major() -> Option<u32> {
    driver::start().ok().map(|(major, _)| major)
}

/// Checks what `nvrtc` says of itself against the driver and a GPU.
fn expect_suited(nvrtc: &Nvrtc, architecture: u32) -> Result<()> {
    let major = nvrtc.info.version.0;
    let fault = if major < OLDEST_MAJOR {
        format!("is older than {OLDEST_MAJOR}.0")
    } else if let Some(driver) = driver_major().filter(|&driver| driver < major) {
        format!("makes code that a driver for CUDA {driver} cannot load")
    } else if !nvrtc.architectures.contains(&architecture) {
        format!("does not know compute capability {}.{}", architecture / 10, architecture % 10)
    } else {
        return Ok(());
    };
    Err(error(format!("{nvrtc} {fault}")))
}

/// As [`expect_suited`] for each, and then compiles a kernel, since a library with a part missing
/// loads all the same.
fn try_out(nvrtc: &Nvrtc, architectures: &[u32]) -> Result<()> {
    const TEXT: &str = "#include \"prelude.cuh\"\nKERNEL(1, 1) trial() {}";
    static TRIAL: Program = Program {
        main: Source { name: "trial.cu", text: TEXT },
        headers: &[&[PRELUDE]],
        constants: &[],
        twins: &[],
    };
    architectures.iter().try_for_each(|&architecture| expect_suited(nvrtc, architecture))?;
    nvrtc.compile(&TRIAL, Some(c"trial"), architectures[0], &[]).map(drop)
}

fn with_way_out(problem: impl ToString) -> Error {
    let major = driver_major().unwrap_or(NEWEST_MAJOR);
    let extra = if major == 12 { "cuda12" } else { "cuda" };
    // NVRTC's log has several lines, and `info` gives a problem one.
    let problem = problem.to_string().lines().map(str::trim).collect::<Vec<_>>().join(" ");
    error(format!(
        "{}. For Python, pip install 'rifflebox[{extra}]', or upgrade the NVRTC that it brought; \
         otherwise install the latest CUDA {major} toolkit, or set RIFFLEBOX_NVRTC to the path of \
         such a library",
        problem.trim_end_matches('.')
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"#include "prelude.cuh"
        KERNEL(1, 1) wanted(u32* out) { *out = 1; }
        KERNEL(1, 1) unwanted(u32* out) { *out = 2; }"#;
    static PROGRAM: Program = Program {
        main: Source { name: "a.cu", text: TEXT },
        headers: &[&[PRELUDE]],
        constants: &[],
        twins: &[],
    };

    #[test]
    fn kernels_compile_one_by_one() {
        if !crate::testing::has_nvrtc() {
            return;
        }
        let has = |compiled: &Compiled, text: &[u8]| {
            compiled.cubin.windows(text.len()).any(|window| window == text)
        };
        let one = compile(&PROGRAM, Some(c"wanted"), 80, &[]).unwrap();
        assert!(one.symbol.to_str().unwrap().contains("wanted"));
        assert!(has(&one, one.symbol.to_bytes_with_nul()) && !has(&one, b"unwanted"));
        assert!(has(&compile(&PROGRAM, None, 80, &[]).unwrap(), b"unwanted"));
    }

    #[test]
    fn a_failure_names_the_file_the_gpu_and_the_cause() {
        if !crate::testing::has_nvrtc() {
            return;
        }
        let message = compile(&PROGRAM, Some(c"wanted"), 9990, &[]).unwrap_err().to_string();
        for part in ["a.cu", "sm_9990", "NVRTC_ERROR_INVALID_OPTION"] {
            assert!(message.contains(part), "{message}");
        }
    }
}

//! Where NVRTC is looked for, and which of the libraries there is taken.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::library::{Nvrtc, file_name};
use super::{NEWEST_MAJOR, OLDEST_MAJOR, driver_major, try_out, with_way_out};
use crate::Result;
use crate::cuda::context::lock;

/// Where NVIDIA's installers and conda put libraries. On Windows, CUDA 13 has `bin\x64`.
const LIBRARY_FOLDERS: &[&str] = if cfg!(windows) {
    &[r"bin\x64", "bin", r"Library\bin\x64", r"Library\bin"]
} else {
    &["lib64", "lib"]
};

static ADDED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a directory to look for NVRTC in. It has no effect once NVRTC is loaded.
///
/// If the environment variable `RIFFLEBOX_NVRTC` is set, only the file that it names is tried.
/// Otherwise the search goes through these directories, the system's loader, and the toolkit under
/// `CUDA_HOME`, `CUDA_PATH`, `CONDA_PREFIX` or `/usr/local/cuda`, for the newest major version that
/// the driver runs. It passes over a library that cannot compile for this machine's GPUs.
pub fn add_nvrtc_directory(directory: impl AsRef<Path>) {
    lock(&ADDED).push(directory.as_ref().into());
}

/// The first library that compiles for all of `architectures`, or failing that for one of them.
pub(super) fn find(architectures: &[u32]) -> Result<Nvrtc> {
    let paths = paths();
    first_that_serves(&paths, architectures).or_else(|refusal| {
        let mut singles = architectures.chunks(1).filter(|&one| one != architectures);
        singles.find_map(|one| first_that_serves(&paths, one).ok()).ok_or(refusal)
    })
}

/// A library that is passed over is closed at once. While it is open, the system's loader would
/// answer with it when asked for another of its name.
fn first_that_serves(paths: &[PathBuf], architectures: &[u32]) -> Result<Nvrtc> {
    let mut faults = Vec::new();
    for path in paths {
        match Nvrtc::open(path) {
            Ok(nvrtc) => match try_out(&nvrtc, architectures) {
                Ok(()) => return Ok(nvrtc),
                Err(fault) => faults.push(fault.to_string()),
            },
            Err(cause) if path.is_file() => {
                faults.push(format!("{} cannot be loaded: {cause}", path.display()));
            }
            Err(_) => {}
        }
    }
    let outcome = match faults.is_empty() {
        true => "was not found".to_owned(),
        false => format!("was found, but is of no use: {}", faults.join("; ")),
    };
    Err(with_way_out(format!("NVRTC (libnvrtc), which compiles the GPU kernels, {outcome}")))
}

/// The files to try, in order.
fn paths() -> Vec<PathBuf> {
    let mut directories = lock(&ADDED).clone();
    // This leaves a bare name, which the system's loader looks for.
    directories.push(PathBuf::new());
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    for toolkit in toolkits.filter(|path| !path.is_empty()).chain(["/usr/local/cuda".into()]) {
        directories.extend(LIBRARY_FOLDERS.iter().map(|folder| Path::new(&toolkit).join(folder)));
    }
    let mut paths = Vec::new();
    for major in (OLDEST_MAJOR..=driver_major().unwrap_or(NEWEST_MAJOR)).rev() {
        for path in directories.iter().map(|directory| directory.join(file_name(major))) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}

//! Telling the core where pip and conda put NVRTC, which is outside the loader's search.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use rifflebox::cuda::add_nvrtc_directory;

/// Under the `nvidia` namespace package, for CUDA 13 and 12.
const PIP_FOLDERS: [&str; 2] = if cfg!(windows) {
    [r"cu13\bin\x86_64", r"cuda_nvrtc\bin"]
} else {
    ["cu13/lib", "cuda_nvrtc/lib"]
};

/// Under the interpreter's prefix. `CONDA_PREFIX` names that only if the environment is activated.
const CONDA_FOLDERS: &[&str] =
    if cfg!(windows) { &[r"Library\bin\x64", r"Library\bin"] } else { &["lib"] };

/// Call this before anything that may load NVRTC. Only the first call does any work.
pub(crate) fn register_pip_folders(py: Python<'_>) {
    static REGISTERED: PyOnceLock<()> = PyOnceLock::new();
    REGISTERED.get_or_init(py, || {
        // Without the package the core searches elsewhere, and says what to install if that fails.
        for root in nvidia_package_roots(py).unwrap_or_default() {
            PIP_FOLDERS.iter().for_each(|folder| add_nvrtc_directory(root.join(folder)));
        }
        if let Some(prefix) = conda_prefix(py) {
            CONDA_FOLDERS.iter().for_each(|folder| add_nvrtc_directory(prefix.join(folder)));
        }
    });
}

fn nvidia_package_roots(py: Python<'_>) -> PyResult<Vec<PathBuf>> {
    let package = py.import("nvidia")?;
    package.getattr("__path__")?.try_iter()?.map(|root| root?.extract()).collect()
}

fn conda_prefix(py: Python<'_>) -> Option<PathBuf> {
    let prefix: PathBuf = py.import("sys").ok()?.getattr("prefix").ok()?.extract().ok()?;
    prefix.join("conda-meta").is_dir().then_some(prefix)
}

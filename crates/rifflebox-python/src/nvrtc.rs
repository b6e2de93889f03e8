//! Telling the core where pip puts NVRTC, which is outside the loader's search.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// Under the `nvidia` namespace package, for CUDA 13 and 12.
const FOLDERS: [&str; 2] = ["cu13/lib", "cuda_nvrtc/lib"];

/// Call this before anything that may load NVRTC. Only the first call does any work.
pub(crate) fn register_pip_folders(py: Python<'_>) {
    static REGISTERED: PyOnceLock<()> = PyOnceLock::new();
    REGISTERED.get_or_init(py, || {
        // Without the package the core searches elsewhere, and says what to install if that fails.
        for root in nvidia_package_roots(py).unwrap_or_default() {
            for folder in FOLDERS {
                rifflebox::cuda::add_nvrtc_directory(root.join(folder));
            }
        }
    });
}

fn nvidia_package_roots(py: Python<'_>) -> PyResult<Vec<PathBuf>> {
    let package = py.import("nvidia")?;
    package.getattr("__path__")?.try_iter()?.map(|root| root?.extract()).collect()
}

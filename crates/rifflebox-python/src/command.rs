//! The command line, for `rifflebox.__main__`.

use std::ffi::OsString;

use pyo3::prelude::*;

use crate::nvrtc;

/// It is the system's allocator unless the command runs.
#[global_allocator]
static ALLOCATOR: rifflebox_cli::Allocator = rifflebox_cli::Allocator;

#[pyfunction]
pub(crate) fn run_command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    nvrtc::register_pip_folders(py);
    py.detach(|| rifflebox_cli::run(words))
}

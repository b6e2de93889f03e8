//! `rifflebox._native`, the private module under the Python package.
//!
//! `arrays` turns Python's arrays into views and allocates results, and `calls` makes a function of
//! each operator in the core's registry. Signatures and docstrings are in the package.

mod arrays;
mod calls;
mod command;
mod error;
mod hosts;
mod list_like;
mod name;
mod nvrtc;
#[cfg(target_os = "linux")]
mod openmp;
mod options;
mod runtime;
mod signals;
mod vectors;

use pyo3::prelude::*;

// Arrays are read through pointers into objects that only the GIL keeps from changing.
#[pymodule(name = "_native", gil_used = true)]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    calls::add_to(module)?;
    hosts::add_to(module)?;
    module.add_function(wrap_pyfunction!(arrays::is_traced, module)?)?;
    module.add_function(wrap_pyfunction!(command::run_command, module)?)?;
    module.add_function(wrap_pyfunction!(list_like::list_like, module)?)?;
    module.add_function(wrap_pyfunction!(runtime::get_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(runtime::info, module)?)?;
    module.add_function(wrap_pyfunction!(runtime::set_num_threads, module)?)
}

//! What the package needs to put calls into the programs of JAX and ONNX.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{create_exception, ffi};
use rifflebox_ffi::{text, xla};

use crate::nvrtc;

create_exception!(
    rifflebox._native,
    HandOver,
    PyException,
    "Raised by an array without values. Its argument gets the operator's name and arguments."
);

pub(crate) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("HandOver", module.py().get_type::<HandOver>())?;
    module.add("OPSET_VERSION", text::VERSION)?;
    module.add_function(wrap_pyfunction!(xla_handlers, module)?)
}

/// A capsule for each platform.
#[pyfunction]
fn xla_handlers(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    nvrtc::register_pip_folders(py);
    let capsules = PyDict::new(py);
    for (platform, handler) in xla::HANDLERS {
        // SAFETY: the call returns a new reference or sets an exception. XLA wants no name.
        let capsule = unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                ffi::PyCapsule_New(handler as _, std::ptr::null(), None),
            )
        };
        capsules.set_item(platform, capsule?)?;
    }
    Ok(capsules)
}

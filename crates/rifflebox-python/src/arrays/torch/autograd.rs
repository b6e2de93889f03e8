//! What autograd needs from operators that it does not see.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use rifflebox::DType;

use super::Torch;

/// Only floats and complex numbers can.
pub(in crate::arrays) fn may_have_gradient(dtype: DType) -> bool {
    use DType::*;
    !matches!(dtype, Bool | U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64)
}

/// The kinds of gradient that this thread tracks. They are asked once, for all tensors of a call.
pub(in crate::arrays) struct Tracking<'py> {
    is_backward: bool,
    /// `torch.autograd.forward_ad.unpack_dual`, if a tensor may have a tangent.
    unpack_dual: Option<Bound<'py, PyAny>>,
}

impl<'py> Tracking<'py> {
    pub(in crate::arrays) fn now(py: Python<'py>, torch: &Torch) -> PyResult<Self> {
        static FORWARD_AD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let forward_ad = FORWARD_AD.import(py, "torch.autograd", "forward_ad")?;
        // `unpack_dual` finds nothing while this is negative. It is private, so it may be missing.
        let level = forward_ad.getattr(intern!(py, "_current_level"));
        let is_forward = !level.and_then(|level| level.lt(0)).unwrap_or(false);
        Ok(Self {
            is_backward: torch.is_grad_enabled.bind(py).call0()?.is_truthy()?,
            unpack_dual: is_forward.then(|| forward_ad.getattr("unpack_dual")).transpose()?,
        })
    }

    /// Whether autograd, in either direction, expects a result to depend on `tensor`.
    pub(in crate::arrays) fn follows(&self, tensor: &Bound<'py, PyAny>) -> PyResult<bool> {
        let py = tensor.py();
        if self.is_backward && tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()? {
            return Ok(true);
        }
        let Some(unpack_dual) = &self.unpack_dual else { return Ok(false) };
        Ok(!unpack_dual.call1((tensor,))?.getattr(intern!(py, "tangent"))?.is_none())
    }
}

impl Torch {
    /// Counts a write to `tensor`, so that a backward pass that saved its old values fails.
    pub(in crate::arrays) fn mark_changed(&self, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
        let Some(increment_version) = &self.increment_version else { return Ok(()) };
        increment_version.bind(tensor.py()).call1((tensor,)).map(drop)
    }
}

//! Whether some part of PyTorch must see a call, which otherwise goes past all of it.
//!
//! Every call with a tensor pays for these questions, so they go to PyTorch's C functions, which
//! the public ones only wrap. Those are private. If one is missing, its answer counts as yes, so
//! that every call goes through the dispatcher: slower, but seen by all.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};
use smallvec::SmallVec;

use super::Torch;
use crate::arrays::Operand;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::options::items;
use crate::vectors::with_capacity;

const IN_ANY_MODE: &str = "_is_in_torch_dispatch_mode";

/// Who must see a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Observer {
    Nobody,
    /// Reverse-mode autograd and nothing else, and every input is a tensor or a plain scalar.
    AutogradAlone,
    /// Autograd in any mode, autocast, a `torch.func` transform or a tracer.
    Any,
}

pub(super) struct Observers {
    is_grad_enabled: Py<PyAny>,
    forward_ad: Py<PyAny>,
    private: Option<Private>,
}

struct Private {
    is_forward_grad_enabled: Py<PyAny>,
    is_autocast_enabled: Py<PyAny>,
    are_transforms_active: Py<PyAny>,
    is_jit_tracing: Py<PyAny>,
    count_dispatch_modes: Py<PyAny>,
    /// The module that notes whether any thread is in a dispatch mode. Older versions don't.
    dispatch_modes: Option<Py<PyAny>>,
    count_pre_dispatch_modes: Py<PyAny>,
    count_function_modes: Py<PyAny>,
    function_mode_at: Py<PyAny>,
    /// The mode of `torch.set_default_device`, which only fills in arguments.
    device_mode: Py<PyAny>,
    /// The hook of a subclass that has turned its hook off, as `Parameter` has.
    disabled_hook: Py<PyAny>,
}

/// The tensors among the inputs of a call.
#[derive(Default)]
pub(crate) struct Tensors<'py> {
    torch: Option<&'static Torch>,
    tensors: SmallVec<[Bound<'py, PyAny>; 4]>,
    has_other_inputs: bool,
}

/// Whether a call on the sequence `inputs` must pass through PyTorch's dispatcher.
#[pyfunction]
pub(crate) fn is_traced(inputs: &Bound<'_, PyAny>) -> PyResult<bool> {
    let mut tensors = Tensors::default();
    tensors.add_each(inputs)?;
    tensors.torch.map_or(Ok(false), |torch| tensors.are_traced(torch))
}

impl<'py> Tensors<'py> {
    #[inline]
    pub(crate) fn add(&mut self, input: &Bound<'py, PyAny>, may_be_scalar: bool) -> PyResult<()> {
        match Torch::owning(input)? {
            Some(torch) => {
                self.torch = Some(torch);
                self.tensors.push(input.clone());
            }
            None => {
                let is_scalar = input.is_exact_instance_of::<PyFloat>()
                    || input.is_exact_instance_of::<PyInt>();
                self.has_other_inputs |= !(may_be_scalar && is_scalar);
            }
        }
        Ok(())
    }

    /// What is no sequence has no tensors, and the operator says what is wrong with it.
    pub(crate) fn add_each(&mut self, sequence: &Bound<'py, PyAny>) -> PyResult<()> {
        if Torch::imported(sequence.py())?.is_none() {
            return Ok(());
        }
        if let Ok(tuple) = sequence.cast::<PyTuple>() {
            return tuple.iter_borrowed().try_for_each(|item| self.add(&item, false));
        }
        let Ok(mut items) = items("arrays", sequence, "a sequence") else { return Ok(()) };
        // The operator refuses at once more items than it has room for, as in a huge range.
        if !sequence.is_instance_of::<PyList>()
            && with_capacity::<Operand<'_>>(items.size_hint().0).is_err()
        {
            return Ok(());
        }
        items.try_for_each(|item| self.add(&item?, false))
    }

    pub(crate) fn observer(&self) -> PyResult<Observer> {
        let Some(torch) = self.torch else { return Ok(Observer::Nobody) };
        let (py, observers) = (self.tensors[0].py(), &torch.observers);
        let Some(private) = &observers.private else { return Ok(Observer::Any) };
        if observers.is_in_forward_mode(py)?
            || is_true(py, &private.are_transforms_active)?
            || self.are_traced(torch)?
            || self.mix_precisions(py, private)?
        {
            return Ok(Observer::Any);
        }
        Ok(match observers.record_any(py, &self.tensors)? {
            false => Observer::Nobody,
            true if self.has_other_inputs => Observer::Any,
            true => Observer::AutogradAlone,
        })
    }

    /// Past the dispatcher, a tracer would record the allocation of a result but not what fills it.
    fn are_traced(&self, torch: &Torch) -> PyResult<bool> {
        let py = self.tensors[0].py();
        let Some(private) = &torch.observers.private else { return Ok(true) };
        for tensor in self.tensors.iter().filter(|tensor| !torch.is_plain(tensor)) {
            if torch.has_own_dispatch(tensor)? || private.has_own_function_hook(torch, tensor)? {
                return Ok(true);
            }
        }
        // One tensor speaks for all, since two devices are an error either way.
        Ok(self.tensors[0].getattr(intern!(py, "is_meta"))?.is_truthy()?
            || is_true(py, &private.is_jit_tracing)?
            || private.has_dispatch_mode(py)?
            || private.has_function_mode(py)?)
    }

    /// Whether autocast is on, and has left floats of two dtypes.
    fn mix_precisions(&self, py: Python<'_>, private: &Private) -> PyResult<bool> {
        if self.tensors.len() < 2 || !is_true(py, &private.is_autocast_enabled)? {
            return Ok(false);
        }
        let mut first = None;
        for tensor in &self.tensors {
            let dtype = tensor.getattr(intern!(py, "dtype"))?;
            if dtype.getattr(intern!(py, "is_floating_point"))?.is_truthy()?
                && !first.get_or_insert_with(|| dtype.clone()).is(&dtype)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Observers {
    pub(super) fn look_up(torch: &Bound<'_, PyAny>) -> PyResult<Self> {
        let forward_ad = torch.py().import("torch.autograd.forward_ad")?.into_any();
        Ok(Self {
            is_grad_enabled: torch.getattr("is_grad_enabled")?.unbind(),
            private: forward_ad
                .getattr("_current_level")
                .and_then(|_| Private::look_up(torch))
                .ok(),
            forward_ad: forward_ad.unbind(),
        })
    }

    /// Whether a tensor may have a tangent. Without the private names, the package asks that.
    fn is_in_forward_mode(&self, py: Python<'_>) -> PyResult<bool> {
        let Some(private) = &self.private else { return Ok(false) };
        let level: i64 =
            self.forward_ad.bind(py).getattr(intern!(py, "_current_level"))?.extract()?;
        Ok(level >= 0 && is_true(py, &private.is_forward_grad_enabled)?)
    }

    /// Whether autograd records what is done to any of `tensors`.
    fn record_any(&self, py: Python<'_>, tensors: &[Bound<'_, PyAny>]) -> PyResult<bool> {
        for tensor in tensors {
            if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()? {
                return is_true(py, &self.is_grad_enabled);
            }
        }
        Ok(false)
    }
}

impl Private {
    fn look_up(torch: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (py, internals) = (torch.py(), torch.getattr("_C")?);
        let function = |name| internals.getattr(name).map(Bound::unbind);
        let in_module = |module, name| py.import(module)?.getattr(name).map(Bound::unbind);
        let modes = py.import("torch.utils._python_dispatch")?.into_any();
        Ok(Self {
            is_forward_grad_enabled: function("_is_fwd_grad_enabled")?,
            is_autocast_enabled: function("_is_any_autocast_enabled")?,
            are_transforms_active: function("_are_functorch_transforms_active")?,
            is_jit_tracing: function("_is_tracing")?,
            count_dispatch_modes: function("_len_torch_dispatch_stack")?,
            dispatch_modes: modes.hasattr(IN_ANY_MODE)?.then(|| modes.unbind()),
            count_pre_dispatch_modes: in_module(
                "torch._ops",
                "_len_torch_dispatch_stack_pre_dispatch",
            )?,
            count_function_modes: function("_len_torch_function_stack")?,
            function_mode_at: function("_get_function_stack_at")?,
            device_mode: in_module("torch.utils._device", "DeviceContext")?,
            disabled_hook: function("_disabled_torch_function_impl")?,
        })
    }

    /// Modes that run before autograd have a stack of their own, which is slow to ask.
    fn has_dispatch_mode(&self, py: Python<'_>) -> PyResult<bool> {
        let may_be_in_one = || match &self.dispatch_modes {
            Some(modes) => modes.bind(py).getattr(intern!(py, IN_ANY_MODE))?.is_truthy(),
            None => Ok(true),
        };
        Ok(is_true(py, &self.count_dispatch_modes)?
            || may_be_in_one()? && is_true(py, &self.count_pre_dispatch_modes)?)
    }

    fn has_function_mode(&self, py: Python<'_>) -> PyResult<bool> {
        for place in 0..self.count_function_modes.bind(py).call0()?.extract::<usize>()? {
            if !self
                .function_mode_at
                .bind(py)
                .call1((place,))?
                .is_instance(self.device_mode.bind(py))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the subclass of `tensor` has written a `__torch_function__` of its own.
    fn has_own_function_hook(&self, torch: &Torch, tensor: &Bound<'_, PyAny>) -> PyResult<bool> {
        let (py, name) = (tensor.py(), intern!(tensor.py(), "__torch_function__"));
        let hook = tensor.get_type().getattr(name)?;
        if hook.is(&self.disabled_hook) {
            return Ok(false);
        }
        // A class method is bound anew each time.
        let unbound = |hook: Bound<'_, PyAny>| {
            hook.getattr(intern!(py, "__func__")).map(|hook| hook.as_ptr()).ok()
        };
        Ok(unbound(hook) != unbound(torch.tensor_type.bind(py).getattr(name)?))
    }
}

impl Torch {
    /// Refuses an `out` whose gradient would be wrong after a write that autograd does not see.
    pub(in crate::arrays) fn expect_no_gradient(
        &self,
        name: Name,
        out: &Bound<'_, PyAny>,
    ) -> Result<()> {
        let (py, observers) = (out.py(), &self.observers);
        let has_tangent = || -> PyResult<bool> {
            let parts = observers.forward_ad.bind(py).call_method1("unpack_dual", (out,))?;
            Ok(!parts.getattr("tangent")?.is_none())
        };
        if observers.record_any(py, std::slice::from_ref(out))?
            || observers.is_in_forward_mode(py)? && has_tangent()?
        {
            return Err(Error::value(format!(
                "{name} requires a gradient, but a call with out has none: pass {name}.detach()"
            )));
        }
        Ok(())
    }
}

fn is_true(py: Python<'_>, query: &Py<PyAny>) -> PyResult<bool> {
    query.bind(py).call0()?.is_truthy()
}

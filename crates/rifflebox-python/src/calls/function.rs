//! An operator as Python's functions. They take its parameters, and then `wanted` and `out`.
//!
//! They use the fast calling convention directly: PyO3 would put keywords that it does not know at
//! compile time into a dictionary, which costs a small call a tenth of its time.

use std::ffi::CString;
use std::{ptr, slice};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{ffi, intern};
use rifflebox::registry::{Kind, Operator};

use super::arguments::Call;
use super::describe::default_of;
use super::{results, traced};
use crate::arrays::{Observer, Tensors};
use crate::error::in_operator;
use crate::hosts::HandOver;

/// Each has a bit of a `u32`.
const MOST_ARGUMENTS: usize = 32;

/// What a function does with its arguments.
type Method = for<'py> fn(&Function, &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>>;

#[pyclass(frozen, module = "rifflebox._native")]
pub(super) struct Function {
    operator: &'static Operator,
    method: Method,
    /// The name of each argument, interned, and its default.
    arguments: Vec<(Py<PyString>, Option<Py<PyAny>>)>,
    /// Where the flag is that makes a call add to `out`.
    accumulate: Option<usize>,
    /// What the package has for calls that PyTorch must see: for any, and for plain autograd.
    in_torch: PyOnceLock<[Py<PyAny>; 2]>,
}

impl Function {
    pub(super) fn define<'py>(
        py: Python<'py>,
        operator: &'static Operator,
        method: Method,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut arguments = Vec::new();
        for parameter in operator.parameters {
            arguments
                .push((PyString::intern(py, parameter.name).unbind(), default_of(py, parameter)?));
        }
        arguments.extend(
            ["wanted", "out"].map(|name| (PyString::intern(py, name).unbind(), Some(py.None()))),
        );
        assert!(arguments.len() <= MOST_ARGUMENTS);
        let (accumulate, in_torch) = (operator.find("accumulate"), PyOnceLock::new());
        let function = Bound::new(py, Self { operator, method, arguments, accumulate, in_torch })?;
        // A function points to its definition for as long as it lives.
        let definition = Box::leak(Box::new(ffi::PyMethodDef {
            ml_name: CString::new(operator.name)?.into_raw(),
            ml_meth: ffi::PyMethodDefPointer { PyCFunctionFastWithKeywords: enter },
            ml_flags: ffi::METH_FASTCALL | ffi::METH_KEYWORDS,
            ml_doc: ptr::null(),
        }));
        // SAFETY: the flags and the object suit `enter`, and the call returns a new reference or
        // sets an exception.
        unsafe {
            let made = ffi::PyCFunction_NewEx(definition, function.as_ptr(), ptr::null_mut());
            Bound::from_owned_ptr_or_err(py, made)
        }
    }

    /// Puts the arguments in order, with defaults for the missing. The last of `given` have `names`.
    #[inline]
    fn bind<'a, 'py>(
        &'a self,
        py: Python<'py>,
        given: &'a [Bound<'py, PyAny>],
        names: Option<Borrowed<'_, 'py, PyTuple>>,
        objects: &'a mut [&'a Bound<'py, PyAny>; MOST_ARGUMENTS],
    ) -> PyResult<Call<'a, 'py>> {
        crate::arrays::import_numpy(py)?;
        let wrong = |what: String| PyTypeError::new_err(format!("{}: {what}", self.operator.name));
        if given.len() > self.arguments.len() {
            return Err(wrong("there are too many arguments".into()));
        }
        let (by_position, mut place, mut bound) =
            (given.len() - names.map_or(0, |names| names.len()), 0, 0u32);
        for (index, value) in given.iter().enumerate() {
            if let Some((names, index)) = names.zip(index.checked_sub(by_position)) {
                place = self.place_of(&*names.get_borrowed_item(index)?, place).map_err(wrong)?;
            }
            (objects[place], bound) = (value, bound | 1 << place);
            place += 1;
        }
        let mut missing = !bound & u32::MAX >> (u32::BITS - self.arguments.len() as u32);
        while missing != 0 {
            let place = missing.trailing_zeros() as usize;
            let (name, default) = &self.arguments[place];
            let default = default.as_ref().ok_or_else(|| wrong(format!("{name} is missing")))?;
            (objects[place], missing) = (default.bind(py), missing & (missing - 1));
        }
        let objects = &objects[..self.arguments.len()];
        Ok(Call { py, operator: self.operator, objects, accumulate: self.accumulate })
    }

    /// Keywords are mostly interned, and at the `likely` place or soon after.
    #[inline]
    fn place_of(&self, name: &Bound<'_, PyAny>, likely: usize) -> Result<usize, String> {
        let mut known = self.arguments.iter().map(|known| &known.0).enumerate();
        let found = known.clone().skip(likely).find(|known| known.1.is(name));
        let found = found.or_else(|| known.find(|known| name.eq(known.1).unwrap_or(false)));
        found.map(|found| found.0).ok_or_else(|| format!("there is no argument {name}"))
    }

    /// Runs the operator, whatever PyTorch is doing.
    pub(super) fn run<'py>(&self, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        in_operator(self.operator.name, || results::run(call))
    }

    /// The [types and shapes](traced::specs) of the results.
    pub(super) fn specs<'py>(&self, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        in_operator(self.operator.name, || traced::specs(call))
    }

    /// Runs the call, or hands it to the package if some part of PyTorch must see it.
    pub(super) fn run_or_hand_over<'py>(
        &self,
        call: &Call<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut tensors) = (call.py, Tensors::default());
        for (parameter, object) in call.inputs() {
            match parameter.kind {
                Kind::Arrays(_) => tensors.add_each(object),
                _ => tensors.add(object, self.operator.has_one_dtype),
            }?;
        }
        let observer = tensors.observer()?;
        if observer == Observer::Nobody {
            return self.run(call).or_else(|error| self.hand_to_tracer(call, error));
        }
        let [call_any, record] = self.in_torch.get_or_try_init(py, || {
            let calls = py.import("rifflebox._torch.calls")?;
            let recorder = calls.call_method1(intern!(py, "recorder"), (self.operator.name,))?;
            PyResult::Ok([calls.getattr(self.operator.name)?.unbind(), recorder.unbind()])
        })?;
        if observer == Observer::AutogradAlone && call.out().is_none() && !record.is_none(py) {
            // The last is `out`.
            let (_, arguments) = call.objects.split_last().expect("there is a place for out");
            return record.bind(py).call1(PyTuple::new(py, arguments)?);
        }
        call_any.bind(py).call((), Some(&self.by_name(call)?))
    }

    /// Other tracers than PyTorch's show only when they are read, so that no real call pays for them.
    #[cold]
    fn hand_to_tracer<'py>(
        &self,
        call: &Call<'_, 'py>,
        error: PyErr,
    ) -> PyResult<Bound<'py, PyAny>> {
        if !error.is_instance_of::<HandOver>(call.py) {
            return Err(error);
        }
        let trace = error.value(call.py).getattr("args")?.get_item(0)?;
        trace.call1((self.operator.name, self.by_name(call)?))
    }

    fn by_name<'py>(&self, call: &Call<'_, 'py>) -> PyResult<Bound<'py, PyDict>> {
        let arguments = PyDict::new(call.py);
        for ((name, _), object) in self.arguments.iter().zip(call.objects) {
            arguments.set_item(name, object)?;
        }
        Ok(arguments)
    }
}

/// # Safety
///
/// `function` must be a [`Function`], and the rest what the fast convention passes.
unsafe extern "C" fn enter(
    function: *mut ffi::PyObject,
    given: *const *mut ffi::PyObject,
    count: ffi::Py_ssize_t,
    names: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    Python::attach(|py| {
        // SAFETY: the caller vouches for the objects, which outlive the call. A `Bound` is
        // transparent over its pointer, and one in a slice is never dropped.
        let (function, given, names) = unsafe {
            let names =
                Borrowed::from_ptr_or_opt(py, names).map(|names| names.cast_unchecked::<PyTuple>());
            let count = count as usize + names.map_or(0, |names| names.len());
            let given = if count == 0 { &[] } else { slice::from_raw_parts(given.cast(), count) };
            (Borrowed::from_ptr(py, function).cast_unchecked::<Function>(), given, names)
        };
        let mut objects = [function.as_any(); MOST_ARGUMENTS];
        let function = function.get();
        let call = function.bind(py, given, names, &mut objects);
        let result = call.and_then(|call| (function.method)(function, &call));
        result.map(Bound::into_ptr).unwrap_or_else(|error| {
            error.restore(py);
            ptr::null_mut()
        })
    })
}

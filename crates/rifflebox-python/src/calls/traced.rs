//! A traced call: the core's shape rule, on arrays that have a `dtype` and a `shape` but no memory.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString, PyTuple};
use rifflebox::DType;
use rifflebox::registry::{Kind, Symbols, Traced, TracedArray};

use super::arguments::{Call, Values, size};
use crate::arrays::DTYPES;
use crate::error::Result;
use crate::options::items;

/// A pair for each result: the name of its dtype, or `None` for that of the first input, and its shape.
pub(super) fn specs<'py>(call: &Call<'_, 'py>) -> Result<Bound<'py, PyAny>> {
    let py = call.py;
    let tracer = &Tracer { py, symbols: RefCell::default(), failure: RefCell::default() };
    let mut arrays = Vec::new();
    for (parameter, object) in call.inputs() {
        if let Kind::Arrays(_) = parameter.kind {
            for item in items(parameter.public_name, object, "a sequence of arrays")? {
                arrays.push(tracer.describe(&item?)?);
            }
        } else {
            arrays.push(tracer.describe(object)?);
        }
    }
    let symbol = |size: &Bound<'py, PyAny>| tracer.symbol(size);
    let (sequences, mut values) = (call.sequences(&symbol)?, Values::new());
    call.values(&arrays, &sequences, &symbol, &mut values)?;
    let specs = call.operator.traced_specs(&values);
    if let Some(failure) = tracer.failure.take() {
        return Err(failure.into());
    }
    let pairs = specs?.into_iter().map(|spec| {
        let dtype = DTYPES.contains(&spec.dtype()).then(|| spec.dtype().to_string());
        (dtype, Vec::from_iter(spec.shape().iter().map(|&length| tracer.object(length))))
    });
    Ok(PyList::new(py, pairs)?.into_any())
}

struct Tracer<'py> {
    py: Python<'py>,
    symbols: RefCell<Vec<Bound<'py, PyAny>>>,
    /// What [`Self::ask`] has raised. It outranks whatever the rule makes of the missing answer.
    failure: RefCell<Option<PyErr>>,
}

impl<'py> Tracer<'py> {
    fn describe(&self, array: &Bound<'py, PyAny>) -> Result<TracedArray<'_>> {
        let dtype = array.getattr("dtype")?;
        let name = dtype.to_string();
        let known =
            DTYPES.into_iter().find(|known| name.rsplit('.').next() == Some(&known.to_string()));
        let dtype = known.unwrap_or(DType::Opaque(dtype.getattr("itemsize")?.extract()?));
        let lengths = array.getattr("shape")?.try_iter()?.map(|length| self.length(&length?));
        Ok(TracedArray::new(dtype, &lengths.collect::<Result<Vec<_>>>()?))
    }

    fn symbol(&self, size: &Bound<'py, PyAny>) -> Option<Traced<'_>> {
        if size.is_instance_of::<PyInt>() {
            return None;
        }
        let mut symbols = self.symbols.borrow_mut();
        symbols.push(size.clone());
        Some(Traced::Symbol(self, symbols.len() - 1))
    }

    fn length(&self, length: &Bound<'py, PyAny>) -> Result<Traced<'_>> {
        size("a length", length, &|length| self.symbol(length))
    }

    fn object(&self, length: Traced<'_>) -> Bound<'py, PyAny> {
        match length {
            Traced::Known(length) => PyInt::new(self.py, length).into_any(),
            Traced::Symbol(_, symbol) => self.symbols.borrow()[symbol].clone(),
        }
    }

    /// Calls a function on PyTorch's symbols, which answers with a length or with `None`.
    fn ask(&self, function: &str, operands: &[Traced<'_>]) -> Option<Traced<'_>> {
        let operands = operands.iter().map(|&length| self.object(length));
        // ONNX's symbols are only names. Any two may be equal, and what they give has no name.
        if let Some(name) = operands.clone().find(|each| each.is_instance_of::<PyString>()) {
            return self.length(&name.get_type().call0().ok()?).ok();
        }
        let answer = PyTuple::new(self.py, operands).and_then(|operands| {
            self.py.import("rifflebox._torch.symbols")?.call_method1(function, operands)
        });
        let answer = answer.map_err(|error| self.failure.replace(Some(error))).ok()?;
        if answer.is_none() { None } else { self.length(&answer).ok() }
    }
}

impl Symbols for Tracer<'_> {
    fn name(&self, symbol: usize) -> String {
        self.symbols.borrow()[symbol].to_string()
    }

    fn fixed(&self, symbol: usize) -> Option<usize> {
        match self.ask("fixed", &[Traced::Symbol(self, symbol)]) {
            Some(Traced::Known(length)) => Some(length),
            _ => None,
        }
    }

    fn can_equal(&self, a: Traced<'_>, b: Traced<'_>) -> bool {
        self.ask("equal", &[a, b]).is_some()
    }

    fn plus(&self, a: Traced<'_>, b: Traced<'_>) -> Option<Traced<'_>> {
        self.ask("plus", &[a, b])
    }

    fn broadcast(&self, a: Traced<'_>, b: Traced<'_>) -> Option<Traced<'_>> {
        self.ask("broadcast", &[a, b])
    }
}

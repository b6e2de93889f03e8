//! An operator's description as Python's data. `_native.pyi` has its types.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rifflebox::registry::{Kind, Literal, Operator, Parameter, Results};

pub(super) fn describe<'py>(py: Python<'py>, operator: &Operator) -> PyResult<Bound<'py, PyDict>> {
    let description = PyDict::new(py);
    let parameters = operator.parameters.iter().map(|parameter| describe_parameter(py, parameter));
    description.set_item("parameters", parameters.collect::<PyResult<Vec<_>>>()?)?;
    let results = match operator.results {
        Results::One => Some(&["result"][..]),
        Results::Named(names) => Some(names),
        Results::List => None,
    };
    description.set_item("results", results)?;
    description.set_item("counted_results", operator.counted_results)?;
    description.set_item("may_skip_results", operator.may_skip_results)?;
    description.set_item("has_one_dtype", operator.has_one_dtype)?;
    Ok(description)
}

fn describe_parameter<'py>(py: Python<'py>, parameter: &Parameter) -> PyResult<Bound<'py, PyDict>> {
    let (kind, contents) = match parameter.kind {
        Kind::Array(contents) => ("Array".into(), Some(contents)),
        Kind::Arrays(contents) => ("Arrays".into(), Some(contents)),
        option => (format!("{option:?}"), None),
    };
    let description = PyDict::new(py);
    description.set_item("name", parameter.name)?;
    description.set_item("public_name", parameter.public_name)?;
    description.set_item("kind", kind)?;
    description.set_item("contents", contents.map(|contents| format!("{contents:?}")))?;
    description.set_item("is_optional", parameter.is_optional)?;
    description.set_item("is_added", parameter.is_added)?;
    if let Some(default) = default_of(py, parameter)? {
        description.set_item("default", default)?;
    }
    Ok(description)
}

pub(super) fn default_of(py: Python<'_>, parameter: &Parameter) -> PyResult<Option<Py<PyAny>>> {
    let object = |literal| match literal {
        Literal::None => Ok(py.None()),
        Literal::Flag(flag) => flag.into_py_any(py),
        Literal::Integer(integer) => integer.into_py_any(py),
        Literal::Number(number) => number.into_py_any(py),
        Literal::Text(text) => text.into_py_any(py),
    };
    parameter.default.map(|default| object(default())).transpose()
}

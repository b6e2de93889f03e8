//! The one adapter between Python and the core's registry. It knows no operator by name.

mod arguments;
mod describe;
mod function;
mod inputs;
mod results;
mod traced;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use rifflebox::registry::OPERATORS;

use self::function::Function;

/// Adds a function for each operator, and `OPERATORS`, which describes them.
pub(crate) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let descriptions = PyDict::new(module.py());
    for operator in OPERATORS {
        let function = Bound::new(module.py(), Function::new(module.py(), operator)?)?;
        module.add(operator.name, function::observed(&function)?)?;
        let description = describe::describe(module.py(), operator)?;
        description.set_item("run", function::unobserved(&function)?)?;
        description.set_item("specs", function::traced(&function)?)?;
        descriptions.set_item(operator.name, description)?;
    }
    module.add("OPERATORS", descriptions)
}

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
        let define = |method| Function::define(module.py(), operator, method);
        module.add(operator.name, define(Function::run_or_hand_over)?)?;
        let description = describe::describe(module.py(), operator)?;
        description.set_item("run", define(Function::run)?)?;
        description.set_item("specs", define(Function::specs)?)?;
        descriptions.set_item(operator.name, description)?;
    }
    module.add("OPERATORS", descriptions)
}

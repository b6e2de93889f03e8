//! Lists and scalars as arrays, for callers that must show PyTorch a tensor.

use pyo3::prelude::*;
use rifflebox::registry;

use crate::arrays::{Contents, Home, Operand, import_numpy};
use crate::error::in_operator;
use crate::name::RESULT;

/// What `operator` makes of the list or scalar `values`, its argument `name`, beside `model`.
#[pyfunction]
pub(crate) fn list_like<'py>(
    values: &Bound<'py, PyAny>,
    model: &Bound<'py, PyAny>,
    operator: &str,
    name: &str,
) -> PyResult<Bound<'py, PyAny>> {
    import_numpy(values.py())?;
    in_operator(operator, || {
        let parameters = registry::OPERATORS.iter().flat_map(|each| each.parameters);
        let name = parameters.map(|each| each.name).find(|&each| each == name).unwrap_or("a list");
        let mut operands = [("the other operand", model), (name, values)]
            .map(|(name, object)| Operand::unread(name.into(), Contents::Ordered, object.clone()));
        operands.iter_mut().try_for_each(Operand::read_or_hold_scalar)?;
        Operand::match_dtypes(&mut operands, [model, values].into_iter())?;
        let home = Home::of(model.py(), &mut operands, None)?;
        let values = home.view(&operands[1])?;
        let axes: Vec<isize> = (0..).take(values.shape().len()).collect();
        let spec = rifflebox::transpose_spec(&values, Some(&axes))?;
        let mut outputs = [Some(home.output_like(&operands[0], &spec, RESULT, None)?)];
        let transpose = registry::find("transpose").expect("it is an operator");
        home.fill(&operands, &mut outputs, transpose, |out| {
            rifflebox::transpose_into(&values, Some(&axes), out[0].as_mut().expect("it is wanted"))
        })??;
        outputs[0].take().expect("it is wanted").finish()
    })
}

//! A real call: read the arguments, find room for the results, run the core, and hand them over.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use rifflebox::registry::{Contents, Family, Kind, Results, Value};
use rifflebox::{TensorSpec, View};
use smallvec::SmallVec;

use super::arguments::{Call, Values};
use super::inputs::{self, Operands};
use crate::arrays::{Home, Operand, Output, pieces};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::options::{items, wrong_type};
use crate::vectors::{collect, reserve};

type Outputs<'py> = SmallVec<[Option<Output<'py>>; 2]>;

pub(super) fn run<'py>(call: &Call<'_, 'py>) -> Result<Bound<'py, PyAny>> {
    let (py, operator) = (call.py, call.operator);
    let (sequences, out) = (call.sequences(&|_| None)?, items_of_out(call)?);
    let mut operands = Operands::new();
    let joins_bytes = operator.parameters[0].kind == Kind::Arrays(Contents::Bytes);
    let pieces = (joins_bytes && out.is_none()).then(|| pieces::held(call.objects[0])).flatten();
    let mut piece_views = SmallVec::new();
    if let Some(pieces) = &pieces {
        pieces::view_all(pieces, &mut piece_views)?;
    }
    let first_piece =
        pieces.as_ref().filter(|_| !piece_views.is_empty()).map(|all| all.get_item(0));
    let clamped = inputs::read(call, first_piece.transpose()?, &mut operands)?;
    // It is declared after them, so it has waited for its work before they go back to their library.
    let home = Home::of(py, &mut operands, out.iter().flatten().find(|item| !item.is_none()))?;
    if joins_bytes {
        Operand::expect_one_dtype(&mut operands)?;
    }
    Operand::leave_room_for_bytes_in_results(&mut operands)?;

    let (mut views, mut values) = (SmallVec::<[View<'_>; 3]>::new(), Values::new());
    reserve(&mut views, operands.len())?;
    for operand in &operands {
        views.push(home.view(operand)?);
    }
    let views = if piece_views.is_empty() { &views[..] } else { &piece_views[..] };
    call.values(views, &sequences, &|_| None, &mut values)?;
    let mut outputs = Outputs::new();
    let (specs, finish) = match operator.counts_in_specs {
        true => home.detached(|| operator.start(&values))??,
        false => (operator.specs(&values)?, None),
    };
    find_room(call, &home, &operands, &specs, out.as_deref(), &mut outputs)?;

    let outcome = match Operand::is_any_bytewise(&operands, &outputs) {
        false => home.fill(&operands, &mut outputs, operator, |out| match finish {
            Some(finish) => finish(out),
            None => operator.run(&values, out),
        }),
        true => run_on_bytes(call, &home, &operands, &mut outputs),
    }?;
    hand_over(call, outputs, outcome).map_err(|error| clamped.restore(error))
}

/// `out` as a list, with one item if the operator has one result.
fn items_of_out<'py>(call: &Call<'_, 'py>) -> Result<Option<SmallVec<[Bound<'py, PyAny>; 2]>>> {
    const EXPECTED: &str = "a list or a tuple";
    match call.out() {
        None if call.accumulates()? => {
            Err(Error::value("accumulate is set, but there is no out to add to"))
        }
        None => Ok(None),
        Some(out) if call.operator.results == Results::One => {
            Ok(Some([out.clone()].into_iter().collect()))
        }
        Some(out) if out.is_instance_of::<PyList>() || out.is_instance_of::<PyTuple>() => {
            Ok(Some(collect(items("out", out, EXPECTED)?.map(|item| Ok(item?)))?.into()))
        }
        Some(out) => Err(wrong_type("out", out, EXPECTED)),
    }
}

#[inline]
fn find_room<'py>(
    call: &Call<'_, 'py>,
    home: &Home<'py>,
    operands: &[Operand<'py>],
    specs: &[TensorSpec],
    out: Option<&[Bound<'py, PyAny>]>,
    outputs: &mut Outputs<'py>,
) -> Result<()> {
    let (operator, needed) = (call.operator, specs.len());
    if let Some(found) = out.map(<[_]>::len).filter(|&found| found != needed) {
        return Err(Error::value(format!("out has length {found}, but must have {needed} items")));
    }
    reserve(outputs, needed)?;
    for (place, spec) in specs.iter().enumerate() {
        let name =
            if operator.results == Results::One { "out".into() } else { Name::item("out", place) };
        let given = out.map(|out| &out[place]);
        let is_skipped = operator.may_skip_results
            && match (given, call.wanted()) {
                (None, Some(wanted)) => !wanted.get_item(place)?.is_truthy()?,
                _ => given.is_some_and(|given| given.is_none()),
            };
        outputs.push(match operator.family {
            _ if is_skipped => None,
            Family::Rearranging => Some(home.output_like(&operands[0], spec, name, given)?),
            _ => Some(home.output(spec, name, given)?),
        });
    }
    Ok(())
}

/// Runs a [bytewise](crate::arrays::bytewise) call, whose arrays have one more axis, last.
#[cold]
fn run_on_bytes<'py>(
    call: &Call<'_, 'py>,
    home: &Home<'py>,
    operands: &[Operand<'py>],
    outputs: &mut Outputs<'py>,
) -> Result<rifflebox::Result<usize>> {
    let (rank, sequences) = (operands[0].shape().len() as isize, call.sequences(&|_| None)?);
    let views = collect(operands.iter().map(|operand| home.view_bytes(operand)))?;
    let from_start = |axis: isize| if axis < 0 { axis + rank } else { axis };
    let axes: Vec<_> = match &sequences.axes[..] {
        [] => (0..rank).rev().chain([rank]).collect(),
        axes => axes.iter().copied().map(from_start).chain([rank]).collect(),
    };
    let mut values = Values::new();
    call.values(&views, &sequences, &|_| None, &mut values)?;
    for (parameter, value) in call.operator.parameters.iter().zip(&mut values) {
        match (parameter.kind, *value) {
            (Kind::Axis, Value::Axis(axis)) => *value = Value::Axis(from_start(axis)),
            (Kind::Axes, _) => *value = Value::Axes(&axes),
            _ => {}
        }
    }
    home.fill(operands, outputs, call.operator, |out| call.operator.run(&values, out))
}

#[inline]
fn hand_over<'py>(
    call: &Call<'_, 'py>,
    mut outputs: Outputs<'py>,
    outcome: rifflebox::Result<usize>,
) -> Result<Bound<'py, PyAny>> {
    let (py, operator) = (call.py, call.operator);
    if operator.results == Results::One
        && operator.counted_results == 0
        && outcome.is_ok()
        && call.out().is_none()
    {
        return outputs.pop().flatten().expect("there is one result").finish();
    }
    let mut results = SmallVec::<[_; 5]>::new();
    reserve(&mut results, outputs.len())?;
    for (place, output) in outputs.into_iter().enumerate() {
        results.push(match (output, &outcome) {
            (None, _) => py.None().into_bound(py),
            (Some(output), &Ok(rows)) if place < operator.counted_results => {
                output.into_truncated(rows)?
            }
            (Some(output), Ok(_)) => output.finish()?,
            (Some(output), Err(error)) => {
                output.abandon(error)?;
                continue;
            }
        });
    }
    outcome?;
    Ok(match (call.out(), operator.results) {
        (Some(out), _) => out.clone(),
        (None, Results::One) => results.pop().expect("there is one result"),
        (None, Results::Named(_)) => PyTuple::new(py, results)?.into_any(),
        (None, Results::List) => PyList::new(py, results)?.into_any(),
    })
}

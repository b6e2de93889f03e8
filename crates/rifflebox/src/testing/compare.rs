//! Comparisons that describe the first difference instead of panicking.

use crate::{ErrorKind, Result};

/// Nothing, or what is wrong.
pub(crate) type Verdict = Result<(), String>;

/// Lets `?` turn an unexpected error into a verdict.
impl From<crate::Error> for String {
    fn from(error: crate::Error) -> Self {
        format!("{:?} error: {error}", error.kind())
    }
}

/// Compares bits, NaN payloads aside. `describe` names the place of an element.
pub(crate) fn same_elements(
    found: &[f64],
    expected: &[f64],
    describe: impl Fn(usize) -> String,
) -> Verdict {
    if found.len() != expected.len() {
        return Err(format!("{} elements, expected {}", found.len(), expected.len()));
    }
    let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    let mut wrong = (0..found.len()).filter(|&index| !same(found[index], expected[index]));
    let Some(first) = wrong.next() else { return Ok(()) };
    let (place, others, total) = (describe(first), wrong.count(), found.len());
    let (found, expected) = (found[first], expected[first]);
    Err(format!("{place} is {found:?}, expected {expected:?}; {others} more of {total} differ"))
}

/// The slope of `loss` along each element of `x`, between two steps away from it.
pub(crate) fn slopes(
    x: &[f64],
    steps: [f64; 2],
    loss: impl Fn(&[f64]) -> Result<f64>,
) -> Result<Vec<f64>> {
    let moved = |position: usize, step: f64| {
        let mut x = x.to_vec();
        x[position] += step;
        loss(&x)
    };
    let slope = |at| Ok((moved(at, steps[1])? - moved(at, steps[0])?) / (steps[1] - steps[0]));
    (0..x.len()).map(slope).collect()
}

/// Expects an error of `kind` at `position`, whose message starts with `message`.
pub(crate) fn refused<T>(
    result: Result<T>,
    kind: ErrorKind,
    message: &str,
    position: Option<usize>,
) -> Verdict {
    let expected = format!("expected {kind:?} {message:?} at {position:?}");
    let Err(error) = result else { return Err(format!("succeeded, {expected}")) };
    let found = (error.kind(), error.position());
    if found == (kind, position) && error.to_string().starts_with(message) {
        return Ok(());
    }
    Err(format!("{:?} {:?} at {:?}, {expected}", found.0, error.to_string(), found.1))
}

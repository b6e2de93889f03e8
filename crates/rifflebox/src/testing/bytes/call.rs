//! An operator as the trials see it, and what its reference expects of it.

use std::fmt::Debug;

use super::Bytes;
use super::operands::{Leeway, contents, same_run};
use crate::testing::{Verdict, refused};
use crate::{DType, ErrorKind, Result, Tensor, TensorSpec, View, ViewMut};

/// An operator and its options.
pub(crate) trait Call: Debug + Sync {
    fn name(&self) -> &str;
    /// In an update, what the outputs held before follows the inputs.
    fn reference(&self, inputs: &[Bytes]) -> Expected;
    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>>;
    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>>;
    fn filling(&self, inputs: &[View<'_>], out: Vec<ViewMut<'_>>) -> Result<()>;

    /// The operand that a message compares an operand with, counting the outputs last.
    fn model_of(&self, _operand: usize) -> usize {
        0
    }
}

pub(crate) struct Expected {
    pub(super) results: Vec<Bytes>,
    pub(super) leeway: Leeway,
    error: Option<(ErrorKind, String, usize)>,
}

impl Expected {
    pub(crate) fn exactly(results: Vec<Bytes>) -> Self {
        Self { results, leeway: exact, error: None }
    }

    /// Also accepts an element if `leeway(dtype, found, expected)` holds.
    pub(crate) fn or(self, leeway: Leeway) -> Self {
        Self { leeway, ..self }
    }

    /// Also accepts one NaN for another.
    pub(crate) fn or_any_nan(self) -> Self {
        self.or(both_nan)
    }

    /// An error about the value at `position`. The outputs' elements are then unspecified.
    pub(crate) fn failing(self, kind: ErrorKind, message: String, position: usize) -> Self {
        Self { error: Some((kind, message, position)), ..self.or(|_, _, _| true) }
    }

    pub(super) fn outcome<T>(
        &self,
        call: &dyn Call,
        result: Result<T>,
    ) -> Result<Option<T>, String> {
        let Some((kind, message, position)) = &self.error else { return Ok(Some(result?)) };
        refused(result, *kind, &format!("{}: {message}", call.name()), Some(*position))
            .map(|()| None)
    }

    pub(super) fn same_specs<'a>(
        &'a self,
        found: impl Iterator<Item = (DType, &'a [usize])>,
    ) -> Verdict {
        let is_same = found.eq(self.results.iter().map(|result| (result.dtype, &result.shape[..])));
        if is_same { Ok(()) } else { Err("the results have other types or shapes".into()) }
    }

    pub(super) fn same_tensors(&self, found: Vec<Tensor>) -> Verdict {
        self.same_specs(found.iter().map(|tensor| (tensor.dtype(), tensor.shape())))?;
        found.into_iter().zip(&self.results).enumerate().try_for_each(
            |(number, (found, result))| {
                same_run(
                    result.dtype,
                    0,
                    &contents(&found.into_bytes())?,
                    &result.data,
                    self.leeway,
                )
                .map_err(|fault| format!("new tensor {number}: {fault}"))
            },
        )
    }
}

pub(super) fn exact(_: DType, _: &[u8], _: &[u8]) -> bool {
    false
}

pub(crate) fn both_nan(dtype: DType, a: &[u8], b: &[u8]) -> bool {
    dtype.is_float() && Bytes::float(dtype, a).is_nan() && Bytes::float(dtype, b).is_nan()
}

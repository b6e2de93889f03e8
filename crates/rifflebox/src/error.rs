//! The one error type of the crate.

use std::fmt::Display;

use crate::tensor::Length;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An array has an element type that the call does not take.
    Type,
    /// A shape, an option or a value in an array is not allowed.
    Value,
    /// An index is out of range.
    Index,
    /// Host or device memory could not be had.
    Memory,
    /// CUDA is missing, or failed.
    Cuda,
    /// The hook of [`interruptible`](crate::interruptible) has stopped the call.
    Interrupted,
}

/// A refused or failed call. Its message names the operator, the argument and the offending value.
///
/// The wording may change between versions, so programs should go by [`Self::kind`] and
/// [`Self::position`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    position: Option<usize>,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Where an input holds a bad value, if that is the cause. For boxes this is the row, and for
    /// indices the place in row-major order.
    pub fn position(&self) -> Option<usize> {
        self.position
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), position: None }
    }

    pub(crate) fn dtype(message: impl Display) -> Self {
        Self::new(ErrorKind::Type, message)
    }

    pub(crate) fn value(message: impl Display) -> Self {
        Self::new(ErrorKind::Value, message)
    }

    pub(crate) fn out_of_memory(bytes: usize, place: impl Display) -> Self {
        Self::new(ErrorKind::Memory, format!("cannot allocate {bytes} bytes on {place}"))
    }

    pub(crate) fn nothing_to_add_to() -> Self {
        Self::value("accumulate is set, but there is no out to add to")
    }

    /// Checks that a size, if it is known, is within its limit.
    pub(crate) fn expect_within(name: &str, size: impl Length, limit: usize) -> Result<()> {
        match size.known().is_some_and(|size| size > limit) {
            true => Err(Self::value(format!("{name} is {size}, above the limit of {limit}"))),
            false => Ok(()),
        }
    }

    pub(crate) fn at(self, position: usize) -> Self {
        Self { position: Some(position), ..self }
    }
}

/// Runs an operator's body, and puts the operator's name before any error from it.
pub(crate) fn in_operator<T>(name: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| Error { message: format!("{name}: {}", error.message), ..error })
}

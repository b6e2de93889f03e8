//! An array as a shape rule sees it, and what a rule can require of one.

use super::Length;
use std::fmt::Display;

use crate::{DType, Error, Result, TensorSpec, View};

/// An element type and a shape, with no memory or device.
pub trait Shaped {
    /// A number, or a symbol for one.
    type Length: Length;

    /// The type of the elements.
    fn dtype(&self) -> DType;

    /// The length of each axis.
    fn shape(&self) -> &[Self::Length];
}

impl Shaped for View<'_> {
    type Length = usize;

    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn shape(&self) -> &[usize] {
        self.shape()
    }
}

impl<L: Length> Shaped for TensorSpec<L> {
    type Length = L;

    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn shape(&self) -> &[L] {
        self.shape()
    }
}

/// Checks on the elements of an argument, which errors call `name`.
pub(crate) trait Expect: Shaped {
    fn expect_integers(&self, name: &str) -> Result<()> {
        self.expect_holding(name, DType::is_integer, "integers")
    }

    fn expect_floats(&self, name: &str) -> Result<()> {
        self.expect_holding(name, DType::is_float, "floats")
    }

    fn expect_numbers(&self, name: impl Display) -> Result<()> {
        self.expect_holding(name, DType::is_number, "floats or integers")
    }

    fn expect_ordered(&self, name: &str) -> Result<()> {
        let is_ordered = |dtype: DType| dtype.is_number() || dtype == DType::Bool;
        self.expect_holding(name, is_ordered, "real numbers or bools")
    }

    fn expect_holding(
        &self,
        name: impl Display,
        suits: fn(DType) -> bool,
        needed: &str,
    ) -> Result<()> {
        match self.dtype() {
            dtype if suits(dtype) => Ok(()),
            dtype => Err(Error::dtype(format!("{name} is {dtype}, but must hold {needed}"))),
        }
    }

    fn expect_dtype_of(&self, name: &str, model_name: &str, model: &Self) -> Result<()> {
        match (self.dtype(), model.dtype()) {
            (found, needed) if found == needed => Ok(()),
            (found, needed) => {
                Err(Error::dtype(format!("{name} is {found}, but {model_name} is {needed}")))
            }
        }
    }
}

impl<A: Shaped> Expect for A {}

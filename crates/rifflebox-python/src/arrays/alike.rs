//! Operands that must have one dtype, of which some may be lists or scalars.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rifflebox::DType;

use super::{Library, Operand, Origin, lists, numpy, scalars};
use crate::error::Result;

impl<'py> Operand<'py> {
    /// [`Self::read`], but a number waits for [`Self::match_dtypes`].
    #[inline]
    pub(crate) fn read_or_hold_scalar(&mut self) -> Result<()> {
        if self.array.read_object(self.name, self.contents)? {
            return Ok(());
        }
        if scalars::number(&self.array.object)?.is_none() {
            return self.read();
        }
        self.origin = Origin::Scalar;
        Ok(())
    }

    /// Gives lists and scalars the dtype of the first array among the operands, or else the one that
    /// NumPy promotes them to. `given` has the objects that the operands were read from.
    #[inline]
    pub(crate) fn match_dtypes<'a>(
        operands: &mut [Self],
        given: impl Iterator<Item = &'a Bound<'py, PyAny>>,
    ) -> Result<()>
    where
        'py: 'a,
    {
        let (dtype, library) = match operands.iter().find(|each| each.origin == Origin::Array) {
            Some(Self { array, .. }) => (array.memory.dtype, array.library),
            None => (promoted(operands)?, Library::Numpy),
        };
        for (Self { name, array, origin, .. }, given) in operands.iter_mut().zip(given) {
            if *origin == Origin::Scalar {
                *array = scalars::read(*name, &scalars::number(given)?.expect("it is one"), dtype)?;
            } else if *origin == Origin::List && array.memory.dtype != dtype {
                let may_be_rounded = (array.memory.dtype, dtype) == (DType::F64, DType::U64);
                let exact = may_be_rounded.then(|| lists::read_unsigned(*name, given));
                let cast = || lists::cast(*name, array, dtype, library);
                *array = exact.transpose()?.flatten().map_or_else(cast, Ok)?;
            }
        }
        Ok(())
    }
}

/// NumPy has no answer for some pairs, such as bfloat16 and float16, or for a huge integer.
fn promoted(operands: &[Operand<'_>]) -> Result<DType> {
    let objects = operands.iter().map(|operand| &operand.array.object);
    let objects = PyTuple::new(operands[0].array.object.py(), objects)?;
    Ok(numpy::promoted(&objects).unwrap_or(DType::F64))
}

//! Results: new arrays, or the caller's `out`.

use pyo3::prelude::*;
use rifflebox::{DType, ErrorKind, TensorSpec, ViewMut};

use super::home::Target;
use super::{Array, Contents, Home, Library, Operand, Origin, numpy, torch};
use crate::error::{Error, Result, type_name};
use crate::name::{Name, RESULT};

/// An array that the call may write.
pub(crate) struct Output<'py> {
    pub(super) operand: Operand<'py>,
    /// Whether it is the caller's. If not, it is uninitialised and nothing else refers to it.
    pub(super) is_given: bool,
}

impl<'py> Home<'py> {
    /// Where a result of one of the core's types goes: to `out`, or else to a new array. The core
    /// checks the dtype and shape of `out`. If that has to be copied, the copy has its values.
    pub(crate) fn output(
        &self,
        spec: &TensorSpec,
        name: Name,
        out: Option<&Bound<'py, PyAny>>,
    ) -> Result<Output<'py>> {
        let Some(out) = out else {
            return self.new_output(spec, Contents::Numbers, || match &self.target {
                Target::Numpy => numpy::allocate(self.py, spec.dtype(), spec.shape()),
                Target::Torch(target) => target.allocate(spec.dtype(), spec.shape()),
                Target::Foreign(target) => target.allocate(spec.dtype(), spec.shape()),
            });
        };
        Ok(Output { operand: self.read_out(name, Contents::Ordered, out)?, is_given: true })
    }

    /// Where a result with the exact dtype of `model` goes: to `out`, or else to a new array.
    pub(crate) fn output_like(
        &self,
        model: &Operand<'py>,
        spec: &TensorSpec,
        name: Name,
        out: Option<&Bound<'py, PyAny>>,
    ) -> Result<Output<'py>> {
        let Operand { array: like, contents, .. } = model;
        let Some(out) = out else {
            return self.new_output(spec, *contents, || match &self.target {
                Target::Numpy => numpy::allocate_like(like.given(), *contents, spec.shape()),
                Target::Torch(target) => target.allocate_like(&like.object, spec.shape()),
                Target::Foreign(target) => target.allocate_like(model, spec.shape()),
            });
        };
        let mut operand = self.read_out(name, *contents, out)?;
        operand.array.conform(name, like, RESULT)?;
        operand.array.leave_room_for_bytes(model.shape().len())?;
        operand.expect_shape(spec)?;
        Ok(Output { operand, is_given: true })
    }

    fn read_out(
        &self,
        name: Name,
        contents: Contents,
        out: &Bound<'py, PyAny>,
    ) -> Result<Operand<'py>> {
        if let Target::Foreign(target) = &self.target {
            target.check_out(name, out)?;
        }
        let array = match (&self.target, Array::read(name, contents, out)?) {
            (Target::Numpy, Some(array @ Array { library: Library::Numpy, .. }))
            | (Target::Foreign(_), Some(array @ Array { library: Library::Foreign, .. })) => array,
            (Target::Torch(_), Some(array @ Array { library: Library::Torch(access), .. })) => {
                access.torch.expect_no_gradient(name, out)?;
                array
            }
            (target, _) => {
                let kind = match target {
                    Target::Numpy => "NumPy array",
                    Target::Torch(_) => "PyTorch tensor",
                    Target::Foreign(_) => "DLPack array",
                };
                let found = type_name(out);
                let message = format!("{name} has type {found}, but the result is a {kind}");
                return Err(Error::wrong_type(message));
            }
        };
        let mut operand = Operand { name, array, contents, origin: Origin::Array };
        match operand.array.library {
            Library::Numpy if !numpy::is_writable(out)? => {
                return Err(Error::value(format!("{name} is read-only")));
            }
            Library::Foreign => self.admit_out(&mut operand)?,
            _ => {}
        }
        Ok(operand)
    }

    fn new_output(
        &self,
        spec: &TensorSpec,
        contents: Contents,
        allocate: impl FnOnce() -> Result<Array<'py>>,
    ) -> Result<Output<'py>> {
        let (dtype, shape, place) = (spec.dtype(), spec.shape(), self.place);
        let no_room = |cause: &str| {
            let elements = match dtype {
                DType::Opaque(size) => format!("{size}-byte elements"),
                _ => dtype.to_string(),
            };
            Error::memory(format!("cannot allocate {shape:?} of {elements} on {place}: {cause}"))
        };
        // The libraries report this as a bad argument, even for an empty array.
        let mut lengths = shape.iter().map(|&length| length.max(1));
        let bytes = lengths.try_fold(dtype.size().max(1), usize::checked_mul);
        if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            return Err(no_room("it is too large to address"));
        }
        let array = allocate().map_err(|error| match error {
            Error::Ours(ErrorKind::Memory, cause) => no_room(&cause),
            other => other,
        })?;
        let operand = Operand { name: RESULT, array, contents, origin: Origin::Array };
        Ok(Output { operand, is_given: false })
    }

    /// If any array of the call is [bytewise](super::bytewise), this must be viewed so too.
    #[inline]
    pub(super) fn view_mut<'a>(
        &'a self,
        output: &'a mut Output<'py>,
        is_bytewise: bool,
    ) -> Result<ViewMut<'a>> {
        let operand = &output.operand;
        let memory = self.expect_here(operand)?;
        let bytewise = is_bytewise.then(|| memory.bytewise());
        let (dtype, shape, strides) = match &bytewise {
            Some((shape, strides)) => (super::bytewise::BYTE, shape, strides),
            None => (operand.viewed_dtype(), &memory.shape, &memory.strides),
        };
        // SAFETY: as in `view` and `view_bytes`, and an output is writable. The core refuses one
        // that an input or another output overlaps.
        let view =
            unsafe { ViewMut::from_raw_parts(memory.data, dtype, shape, strides, &self.device) };
        view.map_err(|error| Error::about(operand.name, error))
    }
}

impl<'py> Output<'py> {
    /// Lets go of the array after the core's `error`. If that is about a value, part of the result
    /// may have been written.
    pub(crate) fn abandon(self, error: &rifflebox::Error) -> Result<()> {
        if error.position().is_some() { self.mark_changed() } else { Ok(()) }
    }

    fn mark_changed(&self) -> Result<()> {
        match self.operand.array.library {
            Library::Torch(access) if self.is_given => {
                Ok(access.torch.mark_changed(&self.operand.array.object)?)
            }
            _ => Ok(()),
        }
    }

    /// The array for the caller, once the core has run.
    #[inline]
    pub(crate) fn finish(self) -> Result<Bound<'py, PyAny>> {
        if self.operand.array.loan.is_some() {
            return self.operand.array.hand_over();
        }
        self.mark_changed()?;
        let Array { object, library, original, .. } = self.operand.array;
        let Some(original) = original else { return Ok(object) };
        match library {
            Library::Torch(_) => torch::copy_into(&original.object, &object),
            _ => numpy::copy_into(&original.object, &object),
        }?;
        Ok(original.object)
    }

    /// Shrinks a new array to its first `len` rows in place, so that the result is not a view.
    pub(crate) fn into_truncated(self, len: usize) -> Result<Bound<'py, PyAny>> {
        assert!(!self.is_given);
        let mut array = self.operand.array;
        let room = std::mem::replace(&mut array.memory.shape[0], len);
        match array.library {
            Library::Foreign => return array.hand_over_start(),
            _ if room == len => {}
            // SAFETY: the array is new, and no borrow of `self` is left.
            Library::Numpy => unsafe { numpy::truncate(&array.object, &array.memory.shape) }?,
            Library::Torch(_) => torch::truncate(&array.object, &array.memory.shape)?,
        }
        Ok(array.object)
    }
}

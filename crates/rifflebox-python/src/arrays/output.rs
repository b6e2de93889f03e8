//! Results: new arrays, or the caller's `out`.

use pyo3::prelude::*;
use rifflebox::{DType, ErrorKind, TensorSpec, View, ViewMut};

use super::{Array, Contents, Home, Library, Operand, Place, footprint, numpy, torch};
use crate::error::{Error, Result, type_name};
use crate::name::Name;
use crate::options::collect;

/// Less than this takes a few microseconds, and winning the GIL back can take milliseconds.
const BYTES_WORTH_DETACHING: usize = 64 << 10;

/// An array that the call may write.
pub(crate) struct Output<'py> {
    operand: Operand<'py>,
    /// Whether it is the caller's. If not, it is uninitialised and nothing else refers to it.
    is_given: bool,
}

impl<'py> Home<'py> {
    /// A new result of one of the core's types.
    pub(crate) fn allocate(&self, spec: &TensorSpec) -> Result<Output<'py>> {
        self.new_output(spec, Contents::Numbers, || match &self.torch {
            Some(target) => target.allocate(spec.dtype(), spec.shape()),
            None => numpy::allocate(self.py, spec.dtype(), spec.shape()),
        })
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
            return self.new_output(spec, *contents, || match &self.torch {
                Some(target) => target.allocate_like(&like.object, spec.shape()),
                None => numpy::allocate_like(like.given(), *contents, spec.shape()),
            });
        };
        let array = match (&self.torch, Array::read(name, *contents, out)?) {
            (Some(_), Some(array @ Array { library: Library::Torch(_), .. })) => array,
            (None, Some(array @ Array { library: Library::Numpy, .. })) => array,
            (torch, _) => {
                let kind = if torch.is_some() { "PyTorch tensor" } else { "NumPy array" };
                let found = type_name(out);
                let message = format!("{name} has type {found}, but the result is a {kind}");
                return Err(Error::wrong_type(message));
            }
        };
        if self.torch.is_none() && !numpy::is_writable(out)? {
            return Err(Error::value(format!("{name} is read-only")));
        }
        let mut operand = Operand { name, array, contents: *contents, is_list: false };
        operand.array.conform(name, like, "the result".into())?;
        operand.leave_room_for_bytes(model.shape().len())?;
        operand.expect_shape(spec)?;
        Ok(Output { operand, is_given: true })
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
        let operand = Operand { name: "the result".into(), array, contents, is_list: false };
        Ok(Output { operand, is_given: false })
    }

    pub(crate) fn view_mut<'a>(&'a self, output: &'a mut Output<'py>) -> Result<ViewMut<'a>> {
        let operand = &output.operand;
        assert!(!operand.is_bytewise());
        let (memory, dtype) = (self.expect_here(operand)?, operand.viewed_dtype());
        // SAFETY: as in `view`, and an output is writable. The core refuses one that an input or
        // another output overlaps.
        let view = unsafe {
            ViewMut::from_raw_parts(
                memory.data,
                dtype,
                &memory.shape,
                &memory.strides,
                &self.device,
            )
        };
        view.map_err(|error| Error::value(format!("{}: {error}", operand.name)))
    }

    fn view_mut_as<'a>(
        &'a self,
        output: &'a mut Output<'py>,
        is_bytewise: bool,
    ) -> Result<ViewMut<'a>> {
        if !is_bytewise {
            return self.view_mut(output);
        }
        // SAFETY: an output is writable.
        unsafe { self.view_bytes_mut(&mut output.operand) }
    }

    /// Runs an operator that has no backward, and computes numbers of its first input's dtype.
    pub(crate) fn fill<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a Operand<'py>, IntoIter: Clone>,
        spec: &TensorSpec,
        out: Option<&Bound<'py, PyAny>>,
        run: impl Send + FnOnce(&mut ViewMut<'_>) -> rifflebox::Result<()>,
    ) -> Result<Bound<'py, PyAny>>
    where
        'py: 'a,
    {
        let inputs = inputs.into_iter();
        let model = inputs.clone().next().expect("the core has refused a call without inputs");
        let mut output = self.output_like(model, spec, "out".into(), out)?;
        let bytes = self.prepare(inputs, [&output].into_iter())?;
        let mut view = self.view_mut(&mut output)?;
        let outcome = self.run(bytes, || run(&mut view));
        drop(view);
        output.finish(&outcome)
    }

    /// As [`Self::fill`], for an operator that moves the elements of `sources`. `run` gets their
    /// `views`, unless the call is [bytewise](super::bytewise).
    pub(crate) fn fill_from(
        &self,
        (sources, views): (&[Operand<'py>], &[View<'_>]),
        indices: Option<&Operand<'py>>,
        spec: &TensorSpec,
        out: Option<&Bound<'py, PyAny>>,
        run: impl Send + FnOnce(&[View<'_>], &mut ViewMut<'_>) -> rifflebox::Result<()>,
    ) -> Result<Bound<'py, PyAny>> {
        let mut output = self.output_like(&sources[0], spec, "out".into(), out)?;
        let bytes = self.prepare(sources.iter().chain(indices), [&output].into_iter())?;
        let is_bytewise = sources.iter().chain([&output.operand]).any(Operand::is_bytewise);
        let as_bytes = || collect(sources.iter().map(|source| self.view_bytes(source)));
        let byte_views = is_bytewise.then(as_bytes).transpose()?;
        let views = byte_views.as_deref().unwrap_or(views);
        let mut view = self.view_mut_as(&mut output, is_bytewise)?;
        let outcome = self.run(bytes, || run(views, &mut view));
        drop(view);
        output.finish(&outcome)
    }

    /// As [`Self::fill_from`], for several results. One that is `None` is not wanted.
    pub(crate) fn fill_each(
        &self,
        input: &Operand<'py>,
        mut outputs: Vec<Option<Output<'py>>>,
        run: impl Send + FnOnce(&View<'_>, &mut [Option<ViewMut<'_>>]) -> rifflebox::Result<()>,
    ) -> Result<Vec<Option<Bound<'py, PyAny>>>> {
        let bytes = self.prepare([input].into_iter(), outputs.iter().flatten())?;
        let written = outputs.iter().flatten().map(|output| &output.operand);
        let is_bytewise = written.chain([input]).any(Operand::is_bytewise);
        let source = if is_bytewise { self.view_bytes(input) } else { self.view(input) }?;
        let view = |output| self.view_mut_as(output, is_bytewise);
        let views = outputs.iter_mut().map(|output| output.as_mut().map(view));
        let mut views = collect(views.map(Option::transpose))?;
        let outcome = self.run(bytes, || run(&source, &mut views));
        drop(views);
        let results = outputs.into_iter().map(|output| output.map(|o| o.finish(&outcome)));
        let results = collect(results.map(Option::transpose))?;
        Ok(outcome.map(|()| results)?)
    }

    /// Makes the checks that the core cannot, and returns the bytes that the call works through.
    fn prepare<'a, 'b>(
        &self,
        inputs: impl Iterator<Item = &'a Operand<'py>> + Clone,
        outputs: impl Iterator<Item = &'b Output<'py>> + Clone,
    ) -> Result<usize>
    where
        'py: 'a + 'b,
    {
        // The identity shortens the borrows to one lifetime.
        #[expect(clippy::map_identity)]
        let inputs = inputs.map(|input| input);
        let given = outputs.clone().filter(|output| output.is_given).map(|output| &output.operand);
        Operand::expect_no_gradients(inputs.clone().chain(given.clone()))?;
        if given.clone().next().is_some() {
            given.clone().try_for_each(|output| self.expect_here(output).map(drop))?;
            footprint::expect_apart(given, inputs.clone())?;
        }
        // What is only moved counts as it is written, since `take` may read little of it.
        let read = inputs.filter(|input| input.contents != Contents::Bytes);
        let touched = read.chain(outputs.map(|output| &output.operand));
        Ok(touched.map(|operand| operand.array.memory.bytes()).fold(0, usize::saturating_add))
    }

    /// A GPU call may compile a kernel or wait, however small it is.
    fn run<T: Send>(&self, bytes: usize, work: impl Send + FnOnce() -> T) -> T {
        if self.place == Place::Cpu && bytes < BYTES_WORTH_DETACHING {
            return work();
        }
        self.py.detach(work)
    }
}

impl<'py> Output<'py> {
    /// The array for the caller, once the core has run.
    fn finish(self, outcome: &rifflebox::Result<()>) -> Result<Bound<'py, PyAny>> {
        let Array { object, library, original, .. } = self.operand.array;
        // After an error about a value, part of the result may have been written.
        let is_written = outcome.as_ref().map_or_else(|error| error.position().is_some(), |_| true);
        if let (Library::Torch(access), true) = (library, self.is_given && is_written) {
            access.torch.mark_changed(&object)?;
        }
        outcome.clone()?;
        let Some(original) = original else { return Ok(object) };
        match library {
            Library::Numpy => numpy::copy_into(&original.object, &object),
            Library::Torch(_) => torch::copy_into(&original.object, &object),
        }?;
        Ok(original.object)
    }

    /// The array from [`Home::allocate`].
    pub(crate) fn into_object(self) -> Bound<'py, PyAny> {
        self.operand.array.object
    }

    /// Shrinks a new vector to its first `len` elements in place, so that the result is not a view.
    pub(crate) fn into_truncated(self, len: usize) -> Result<Bound<'py, PyAny>> {
        assert!(!self.is_given);
        let Array { object, library, memory, .. } = self.operand.array;
        if memory.shape[..] != [len] {
            match library {
                // SAFETY: the array is new, and no borrow of `self` is left.
                Library::Numpy => unsafe { numpy::truncate(&object, len) },
                Library::Torch(_) => torch::truncate(&object, len),
            }?;
        }
        Ok(object)
    }
}

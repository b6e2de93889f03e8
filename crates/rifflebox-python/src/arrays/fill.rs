//! Running the core on a call's inputs and outputs.

use pyo3::prelude::*;
use rifflebox::{TensorSpec, View, ViewMut};

use super::footprint::{self, Sharing};
use super::{Contents, Home, Operand, Output, Place};
use crate::error::Result;
use crate::vectors::collect;

/// Less than this takes a few microseconds, and winning the GIL back can take milliseconds.
const BYTES_WORTH_DETACHING: usize = 64 << 10;

impl<'py> Home<'py> {
    /// Runs an operator that computes numbers of its first input's dtype.
    pub(crate) fn fill<const N: usize>(
        &self,
        inputs: [&Operand<'py>; N],
        spec: &TensorSpec,
        out: Option<&Bound<'py, PyAny>>,
        run: impl Send + FnOnce(&mut ViewMut<'_>) -> rifflebox::Result<()>,
    ) -> Result<Bound<'py, PyAny>> {
        let output = self.output_like(inputs[0], spec, "out".into(), out)?;
        self.fill_one(&inputs, output, Sharing::Nothing, run)
    }

    /// Runs an operator that computes the numbers of `output`.
    pub(crate) fn fill_one(
        &self,
        inputs: &[&Operand<'py>],
        mut output: Output<'py>,
        sharing: Sharing,
        run: impl Send + FnOnce(&mut ViewMut<'_>) -> rifflebox::Result<()>,
    ) -> Result<Bound<'py, PyAny>> {
        let bytes = self.prepare(inputs.iter().copied(), [&output].into_iter(), sharing)?;
        let mut view = self.view_mut(&mut output)?;
        let outcome = self.run(bytes, || run(&mut view));
        drop(view);
        output.finish(&outcome)
    }

    /// As [`Self::fill_one`], for two results. One that is `None` is not wanted.
    pub(crate) fn fill_pair(
        &self,
        inputs: &[&Operand<'py>],
        mut outputs: [Option<Output<'py>>; 2],
        run: impl Send + FnOnce([Option<&mut ViewMut<'_>>; 2]) -> rifflebox::Result<()>,
    ) -> Result<[Option<Bound<'py, PyAny>>; 2]> {
        let wanted = outputs.iter().flatten();
        let bytes = self.prepare(inputs.iter().copied(), wanted, Sharing::Nothing)?;
        let outcome = {
            let [first, second] = outputs.each_mut().map(Option::as_mut);
            let mut first = first.map(|output| self.view_mut(output)).transpose()?;
            let mut second = second.map(|output| self.view_mut(output)).transpose()?;
            self.run(bytes, || run([first.as_mut(), second.as_mut()]))
        };
        let [first, second] = outputs.map(|output| output.map(|output| output.finish(&outcome)));
        outcome?;
        Ok([first.transpose()?, second.transpose()?])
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
        let inputs = sources.iter().chain(indices);
        let bytes = self.prepare(inputs, [&output].into_iter(), Sharing::Nothing)?;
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
        let bytes =
            self.prepare([input].into_iter(), outputs.iter().flatten(), Sharing::Nothing)?;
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
        sharing: Sharing,
    ) -> Result<usize>
    where
        'py: 'a + 'b,
    {
        // The identity shortens the borrows to one lifetime.
        #[expect(clippy::map_identity)]
        let inputs = inputs.map(|input| input);
        let given = outputs.clone().filter(|output| output.is_given).map(|output| &output.operand);
        if given.clone().next().is_some() {
            given.clone().try_for_each(|output| self.expect_here(output).map(drop))?;
            footprint::expect_apart(given, inputs.clone(), sharing)?;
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

//! Running the core on a call's inputs and outputs.

use rifflebox::ViewMut;
use rifflebox::registry::{Family, Operator};
use smallvec::SmallVec;

use super::{Contents, Home, Operand, Output, Place, footprint};
use crate::error::Result;
use crate::vectors::reserve;

/// Less than this takes a few microseconds, and winning the GIL back can take milliseconds.
const BYTES_WORTH_DETACHING: usize = 64 << 10;

impl<'py> Home<'py> {
    /// Makes the checks that the core cannot, and gives `run` a view of each output that is wanted.
    #[inline]
    pub(crate) fn fill<T: Send>(
        &self,
        inputs: &[Operand<'py>],
        outputs: &mut [Option<Output<'py>>],
        operator: &Operator,
        run: impl Send + FnOnce(&mut [Option<ViewMut<'_>>]) -> T,
    ) -> Result<T> {
        let wanted = outputs.iter().flatten();
        let given = wanted.clone().filter(|output| output.is_given).map(|output| &output.operand);
        if given.clone().next().is_some() {
            given.clone().try_for_each(|output| self.expect_here(output).map(drop))?;
            footprint::expect_apart(given, inputs.iter(), operator.may_overwrite_input)?;
        }
        // What is only moved counts as it is written, since `take` may read little of it.
        let read = inputs.iter().filter(|input| input.contents != Contents::Bytes);
        let touched = read.chain(wanted.map(|output| &output.operand));
        let bytes = || touched.map(|each| each.array.memory.bytes()).fold(0, usize::saturating_add);
        // A GPU call may compile a kernel or wait, however small it is.
        let is_short = self.place == Place::Cpu
            && operator.family != Family::Boxes
            && bytes() < BYTES_WORTH_DETACHING;

        let is_bytewise = Operand::is_any_bytewise(inputs, outputs);
        let mut views = SmallVec::<[_; 2]>::new();
        reserve(&mut views, outputs.len())?;
        for output in outputs {
            views.push(
                output.as_mut().map(|output| self.view_mut(output, is_bytewise)).transpose()?,
            );
        }
        let views = &mut views[..];
        if is_short {
            return Ok(run(views));
        }
        self.detached(|| run(views))
    }

    /// Runs work of the core that may take long, and lets other Python threads run meanwhile.
    #[inline]
    pub(crate) fn detached<T: Send>(&self, work: impl Send + FnOnce() -> T) -> Result<T> {
        #[cfg(target_os = "linux")]
        if self.place == Place::Cpu {
            crate::openmp::lend_threads(
                self.py,
                matches!(self.target, super::home::Target::Torch(_)),
            )?;
        }
        Ok(crate::signals::detach(self.py, work)?)
    }
}

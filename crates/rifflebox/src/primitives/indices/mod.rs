//! Arrays of indices along an axis, and the search for the first one that is out of range.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod options;

pub use options::TakeOptions;

use crate::tensor::{Axes, Axis, PerAxis, merged};
use crate::{Device, Error, ErrorKind, Result, View};

/// Integers of any rank, which are in range from `-size` to `size - 1`.
#[derive(Clone, Copy)]
pub(crate) struct Indices<'a> {
    pub(crate) view: &'a View<'a>,
    /// The length of the axis that they index.
    pub(crate) size: usize,
    /// The number of that axis.
    pub(crate) axis: usize,
}

/// An index that is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BadIndex {
    /// In row-major order.
    pub(crate) position: usize,
    pub(crate) value: i128,
}

impl Indices<'_> {
    /// The axes, with steps in bytes and in row-major positions, but for those that only repeat:
    /// the first bad index is at zero along them. There must be at least one index.
    pub(crate) fn distinct_axes(&self) -> Axes<2> {
        let mut positions = self.view.len();
        let axes = self.view.shape().iter().enumerate().map(|(axis, &len)| {
            positions /= len;
            Axis { len, steps: [self.view.step(axis), positions as isize] }
        });
        merged(axes.filter(|axis| axis.steps[0] != 0))
    }

    /// Fails at the first index that is out of range. On a GPU this waits for the stream.
    pub(crate) fn expect_in_range(&self) -> Result<()> {
        if self.view.len() == 0 {
            return Ok(());
        }
        let bad = match self.view.device() {
            Device::Cpu => cpu::first_bad(self),
            #[cfg(feature = "cuda")]
            Device::Cuda(stream) => cuda::first_bad(self, stream)?,
        };
        bad.map_or(Ok(()), |bad| Err(self.error(bad)))
    }

    pub(crate) fn error(&self, BadIndex { position, value }: BadIndex) -> Error {
        let (Self { size, axis, .. }, name) = (self, self.name_of(position));
        let message = format!("{name} is {value}, but axis {axis} has length {size}");
        Error::new(ErrorKind::Index, message).at(position)
    }

    /// What errors call the index at a position in row-major order.
    pub(crate) fn name_of(&self, position: usize) -> String {
        let mut rest = position;
        let mut place: PerAxis<usize> = self.view.shape().into();
        for index in place.iter_mut().rev() {
            (*index, rest) = (rest % *index, rest / *index);
        }
        if place.is_empty() { "indices".into() } else { format!("indices{place:?}") }
    }
}

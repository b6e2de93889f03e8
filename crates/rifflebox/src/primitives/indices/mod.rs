//! Arrays of indices along an axis, and the search for the first one that is out of range.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod options;

pub use options::TakeOptions;

use self::cpu::RowReader;
use crate::tensor::PerAxis;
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

impl Indices<'_> {
    /// Fails at the first index that is out of range. On a GPU this waits for the stream.
    pub(crate) fn expect_in_range(&self) -> Result<()> {
        let Self { view, size, axis } = *self;
        if view.len() == 0 {
            return Ok(());
        }
        // The first bad index is at zero along any axis that only repeats.
        let lens = view.shape().iter().zip(view.strides());
        let shape: PerAxis<_> = lens.map(|(&len, &step)| if step == 0 { 1 } else { len }).collect();
        // SAFETY: these are some of the view's elements.
        let distinct = unsafe {
            View::from_raw_parts(view.data(), view.dtype(), &shape, view.strides(), view.device())
        }?;
        let bad = search_on_cpu(&distinct, |view| {
            Ok(RowReader::new(Indices { view, size, axis }).find(|row| row == size))
        })?;
        let Some((position, value)) = bad else { return Ok(()) };
        let place = place_of(position, &shape).into_iter().zip(view.shape());
        let position = place.fold(0, |outer, (index, len)| outer * len + index);
        let name = self.name_of(position);
        let message = format!("{name} is {value}, but axis {axis} has length {size}");
        Err(Error::new(ErrorKind::Index, message).at(position))
    }

    /// What errors call the index at a position in row-major order.
    pub(crate) fn name_of(&self, position: usize) -> String {
        let place = place_of(position, self.view.shape());
        if place.is_empty() { "indices".into() } else { format!("indices{place:?}") }
    }
}

/// Runs `search` on the view, or on a copy if it is on a GPU. A call that gets here has failed or
/// has an empty result, so that its time matters little.
pub(crate) fn search_on_cpu<R>(
    view: &View<'_>,
    search: impl FnOnce(&View<'_>) -> Result<R>,
) -> Result<R> {
    match view.device() {
        Device::Cpu => search(view),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => {
            cuda::expect_no_capture(&stream.queue()?)?;
            search(&super::copy::dense_copy(view)?.into_host()?.view())
        }
    }
}

/// The index along each axis of a position in row-major order.
fn place_of(mut position: usize, shape: &[usize]) -> PerAxis<usize> {
    let mut place = PerAxis::from_slice(shape);
    for index in place.iter_mut().rev() {
        (*index, position) = (position % *index, position / *index);
    }
    place
}

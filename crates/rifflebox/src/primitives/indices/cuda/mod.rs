//! Indices on a GPU. An operator only notes that one is out of range, and the CPU then names it.

use super::Indices;
use crate::Result;
use crate::cuda::{ArrayArgument, DevicePointer, Queue, Source, source};
use crate::tensor::Axis;

pub(crate) const LOOKUP: Source = source!("lookup.cuh");

kernel_struct! {
    /// `Lookup` of the kernels. The default stands for no indices.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Lookup {
        indices: ArrayArgument,
        size: u64,
        alarm: DevicePointer,
    }
}

impl Lookup {
    pub(crate) fn new(indices: &Indices<'_>, alarm: DevicePointer) -> Self {
        Self { indices: ArrayArgument::walked(indices.view), size: indices.size as u64, alarm }
    }
}

impl Indices<'_> {
    /// The axis with its step number `array`, which is in the indices, in elements for a `Lookup`.
    pub(crate) fn in_elements<const N: usize>(&self, mut axis: Axis<N>, array: usize) -> Axis<N> {
        axis.steps[array] /= self.view.dtype().size() as isize;
        axis
    }
}

/// Lets `enqueue` queue kernels that may raise an alarm, and tells whether they did. Without
/// `check`, the alarm is null and nothing waits.
pub(crate) fn watch(
    check: bool,
    queue: &Queue,
    enqueue: impl FnOnce(DevicePointer) -> Result<()>,
) -> Result<bool> {
    if !check {
        return enqueue(DevicePointer::default()).map(|()| false);
    }
    expect_no_capture(queue)?;
    // SAFETY: any bits are a `u32`.
    Ok(unsafe { queue.wait_for_report::<u32>(enqueue) }? != 0)
}

/// [`watch`], with the error for the first bad index if the alarm is raised.
pub(crate) fn watch_indices(
    indices: &Indices<'_>,
    check: bool,
    queue: &Queue,
    enqueue: impl FnOnce(DevicePointer) -> Result<()>,
) -> Result<()> {
    if watch(check, queue, enqueue)? { indices.expect_in_range() } else { Ok(()) }
}

pub(super) fn expect_no_capture(queue: &Queue) -> Result<()> {
    queue.expect_no_capture("pass check=False")
}

//! Indices on a GPU. An operator only notes that one is out of range, and a search then names it.

use super::{BadIndex, Indices};
use crate::cuda::{
    ArrayArgument, DeviceBuffer, DevicePointer, PRELUDE, Program, Queue, Source, Stream, WALK,
    Walk, source, twin,
};
use crate::tensor::{Axis, volume};
use crate::{DType, Result};

pub(crate) const LOOKUP: Source = source!("lookup.cuh");

const THREADS: u32 = 256;
const BLOCKS_PER_MULTIPROCESSOR: u32 = 8;

static PROGRAM: Program = Program {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE, WALK, LOOKUP]],
    constants: &[("THREADS", THREADS)],
    twins: &[twin::<Job>("Job"), twin::<[u64; 3]>("Report")],
};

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

fn expect_no_capture(queue: &Queue) -> Result<()> {
    queue.expect_no_capture("pass check=False")
}

kernel_struct! {
    struct Job {
        lookup: Lookup,
        count: u64,
        walk: Walk<2>,
        first_item: DevicePointer,
        report: DevicePointer,
    }
}

pub(super) fn first_bad(indices: &Indices<'_>, stream: &Stream) -> Result<Option<BadIndex>> {
    let queue = stream.queue()?;
    expect_no_capture(&queue)?;
    let (axes, dtype) = (indices.distinct_axes(), indices.view.dtype());
    let count = volume(&axes);
    let first_item = DeviceBuffer::new(stream, size_of::<u64>())?;
    let search = |report| {
        let job = Job {
            lookup: Lookup::new(indices, DevicePointer::default()),
            count: count as u64,
            walk: Walk::new(axes.iter().map(|&axis| indices.in_elements(axis, 0))),
            first_item: DevicePointer::new(first_item.data()),
            report,
        };
        let most_blocks = BLOCKS_PER_MULTIPROCESSOR * queue.multiprocessors();
        let blocks = count.div_ceil(THREADS as usize).min(most_blocks as usize);
        first_item.zero_start(&queue, size_of::<u64>())?;
        // SAFETY: the job walks the elements of the view.
        unsafe {
            queue.launch_row(&PROGRAM, c"find_first_bad", blocks, THREADS, &job)?;
            queue.launch_row(&PROGRAM, c"report_first_bad", 1, 1, &job)
        }
    };
    // SAFETY: any bits are three `u64`, which is `Report` of the kernels.
    let [is_found, position, bits] = unsafe { queue.wait_for_report::<[u64; 3]>(search) }?;
    let value = if dtype == DType::U64 { bits.into() } else { bits.cast_signed().into() };
    Ok((is_found != 0).then_some(BadIndex { position: position as usize, value }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles();
    }
}

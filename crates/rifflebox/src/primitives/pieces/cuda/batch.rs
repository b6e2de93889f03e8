//! Gathering copies into the launches of `batch.cuh`.

use super::{MAX_JOB_BYTES, PROGRAM};
use crate::Result;
use crate::cuda::{DevicePointer, Queue};
use crate::primitives::copy::cuda::staging::{Segmenting, THREADS};
use crate::primitives::copy::{self, CopyPlan};
use crate::tensor::Axis;

pub(super) const MAX_BATCHED: usize = 85;

/// The kernel counts a copy's bytes in 32 bits.
const MAX_BYTES: usize = i32::MAX as usize;

/// Runs below this length are slow as segments, so a large stack of them gets its own launch.
const SHORT_RUN: usize = 128;
const MANY_RUNS: usize = 16_384;

kernel_struct! {
    /// `Stack` of the kernel.
    #[derive(Clone, Copy, Default)]
    struct Stack {
        source: DevicePointer,
        target: DevicePointer,
        steps: [i64; 2],
        runs: u32,
        run_bytes: u32,
        segment_bytes: u16,
        segments_per_block: u16,
        first_block: u32,
    }
}

kernel_struct! {
    pub(super) struct Job {
        count: u32,
        stacks: [Stack; MAX_BATCHED],
    }
}

const _: () = assert!(size_of::<Job>() <= MAX_JOB_BYTES);

/// Copies that wait for a launch.
pub(super) struct Batch<'a> {
    queue: &'a Queue,
    job: Job,
    blocks: usize,
    shared_bytes: usize,
}

impl<'a> Batch<'a> {
    pub(super) fn new(queue: &'a Queue) -> Self {
        let job = Job { count: 0, stacks: [Stack::default(); MAX_BATCHED] };
        Self { queue, job, blocks: 0, shared_bytes: 0 }
    }

    /// Queues the copy now or with a later [`launch`](Self::launch).
    ///
    /// # Safety
    ///
    /// The plan must be fit to [execute](CopyPlan::execute) on the queue's GPU.
    pub(super) unsafe fn add(&mut self, plan: &CopyPlan) -> Result<()> {
        let Axis { len: runs, steps } = *plan.axes.first().unwrap_or(&Axis::SINGLE);
        let is_slow = plan.run < SHORT_RUN && runs >= MANY_RUNS;
        if plan.axes.len() > 1 || plan.bytes() > MAX_BYTES || is_slow {
            // SAFETY: the caller vouches for the plan.
            return unsafe { copy::cuda::copy(plan, self.queue) };
        }
        if self.job.count as usize == MAX_BATCHED {
            self.launch()?;
        }
        let segmenting = Segmenting::new(plan.run);
        self.job.stacks[self.job.count as usize] = Stack {
            source: DevicePointer::new(plan.source),
            target: DevicePointer::new(plan.target),
            steps: steps.map(|step| step as i64),
            runs: runs as u32,
            run_bytes: plan.run as u32,
            segment_bytes: segmenting.bytes as u16,
            segments_per_block: segmenting.per_block as u16,
            first_block: self.blocks as u32,
        };
        self.job.count += 1;
        self.blocks += (runs * segmenting.per_run).div_ceil(segmenting.per_block);
        self.shared_bytes = self.shared_bytes.max(segmenting.shared_bytes());
        Ok(())
    }

    pub(super) fn launch(&mut self) -> Result<()> {
        let Self { queue, ref job, blocks, shared_bytes } = *self;
        if job.count > 0 {
            // SAFETY: the callers of `add` vouched for each stack.
            unsafe { queue.launch_early(&PROGRAM, c"batch", blocks, THREADS, shared_bytes, job) }?;
        }
        (self.job.count, self.blocks, self.shared_bytes) = (0, 0, 0);
        Ok(())
    }
}

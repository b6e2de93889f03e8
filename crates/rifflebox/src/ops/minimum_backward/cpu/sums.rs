//! A pass in which one gradient is a sum.
//!
//! Threads take whole groups of sums if there are enough. Otherwise they take *spans* of a group's
//! terms. A span's length is a power of two, so its total is a node of the one tree, and the
//! totals are summed as terms are.

use std::ops::Range;

use super::batches::Batches;
use super::tree::{Trees, reserve};
use crate::Result;
use crate::cpu::{Wide, Workers, with_workers};
use crate::ops::minimum_backward::plan::{GRADIENTS, Sum};
use crate::primitives::copy::cpu::Mode;
use crate::primitives::copy::make_dense;
use crate::primitives::lockstep::{self, Kernel, Operand, Role, Tile, Walker};
use crate::tensor::{Axes, Axis, volume};

/// The role of the buffer that stands in for the summed gradient.
pub(super) const TERMS: Role = Role::Rewrite;

/// # Safety
///
/// As for [`lockstep::run`] of the kept axes and the terms. `terms` must write the summed operand's
/// terms as `W`, and `store` must put blocks of `W` into that operand.
pub(super) unsafe fn run<W: Wide>(
    operands: [Operand; 5],
    kept: &[Axis<5>],
    sum: &Sum,
    terms: Kernel<'_, 5>,
    store: Kernel<'_, 2>,
) -> Result<()> {
    let (len, size) = (volume(kept) * volume(&sum.terms), operands[0].size);
    let job = Job {
        operands,
        summed: GRADIENTS + sum.operand,
        batches: Batches::new(&operands, kept, &sum.terms),
        terms: volume(&sum.terms),
        kernels: (terms, store),
        mode: Mode::for_output(len.saturating_mul(size)),
    };
    let groups = job.batches.groups.count();
    // SAFETY: the caller vouches for the operands, and each term of each group is in one task.
    with_workers(lockstep::nanos(len, size, 5), |workers| unsafe {
        // A task holds a batch, the upper levels of its trees, and stages of the operands.
        let task_bytes = 3 * job.batches.largest() * size_of::<W>();
        let workers = workers.within_scratch(len.saturating_mul(size), task_bytes);
        // Few groups make few pieces, whose lengths may not even out.
        if workers.count() > 1 && groups < 4 * workers.count() {
            let span = workers.piece_len(groups * job.terms).max(job.batches.most_terms);
            if span < job.terms {
                return job.sum_in_spans::<W>(1 << span.ilog2(), workers);
            }
        }
        workers.try_for_each_piece(groups, |groups| {
            let (mut task, mut storer) = (Task::<W>::new(&job), Walker::new(store, job.mode));
            groups
                .into_iter()
                .try_for_each(|group| job.store(&mut storer, group, task.sum(group, 0..job.terms)?))
        })
    })
}

struct Job<'a> {
    operands: [Operand; 5],
    /// Which of the operands is a sum.
    summed: usize,
    batches: Batches<'a>,
    /// How many each sum has.
    terms: usize,
    kernels: (Kernel<'a, 5>, Kernel<'a, 2>),
    mode: Mode,
}

impl Job<'_> {
    /// # Safety
    ///
    /// As for [`run`].
    unsafe fn sum_in_spans<W: Wide>(&self, span: usize, workers: Workers<'_>) -> Result<()> {
        let spans = self.terms.div_ceil(span);
        let mut totals = vec![Vec::new(); self.batches.groups.count() * spans];
        workers.try_for_each(totals.iter_mut().enumerate(), |(index, totals)| {
            let (mut task, first) = (Task::<W>::new(self), index % spans * span);
            // SAFETY: the caller vouches for the operands, and no other task has these terms.
            let found = unsafe { task.sum(index / spans, first..self.terms.min(first + span)) }?;
            reserve(totals, found.len())?;
            totals[..found.len()].copy_from_slice(found);
            Ok(())
        })?;
        let (mut trees, mut storer) =
            (Trees::new(self.mode.level), Walker::new(self.kernels.1, self.mode));
        for (group, totals) in totals.chunks(spans).enumerate() {
            trees.start(1, volume(&self.batches.groups.tile(group).axes), spans)?;
            totals.iter().try_for_each(|row| trees.add(row, 1))?;
            // SAFETY: the caller vouches for the gradient.
            unsafe { self.store(&mut storer, group, trees.finish()) }?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`run`]. The sums must be those of the group, which no other thread may store.
    unsafe fn store<W: Wide>(
        &self,
        storer: &mut Walker<'_, 2>,
        group: usize,
        sums: &[W],
    ) -> Result<()> {
        let (Tile { offsets, axes }, n) = (self.batches.groups.tile(group), self.summed);
        let next = self.batches.groups.tile(group + 1).offsets;
        let mut axes: Axes<2> = axes.iter().map(|axis| axis.of([n, n])).collect();
        make_dense(&mut axes, 0, size_of::<W>());
        let data = sums.as_ptr().cast_mut().cast();
        let operands =
            [Operand { data, size: size_of::<W>(), role: Role::Reread }, self.operands[n]];
        // SAFETY: the axes walk the sums and the group's part of the gradient.
        unsafe { storer.walk(operands, &axes, [0, offsets[n]], [0, next[n]]) }
    }
}

/// What one thread keeps from batch to batch.
struct Task<'a, W> {
    job: &'a Job<'a>,
    walker: Walker<'a, 5>,
    buffer: Vec<W>,
    trees: Trees<W>,
}

impl<'a, W: Wide> Task<'a, W> {
    fn new(job: &'a Job<'a>) -> Self {
        let (walker, trees) = (Walker::new(job.kernels.0, job.mode), Trees::new(job.mode.level));
        Self { job, walker, buffer: Vec::new(), trees }
    }

    /// The sums of these terms of a group. It writes the other gradient on the way.
    ///
    /// # Safety
    ///
    /// As for [`run`], and no other thread may have these terms.
    unsafe fn sum(&mut self, index: usize, Range { mut start, end }: Range<usize>) -> Result<&[W]> {
        let batches = &self.job.batches;
        let group = batches.groups.tile(index);
        let (trees, width) = batches.trees(&group);
        self.trees.start(trees, width, end - start)?;
        let mut batch = batches.batch(&group, start, end);
        while start < end {
            let rows = volume(&batch.axes) / (trees * width);
            start += rows;
            let next = match start < end {
                true => batches.batch(&group, start, end),
                false => batches.groups.tile(index + 1),
            };
            // SAFETY: the caller vouches for the batch.
            unsafe { self.fill_buffer(batch, next.offsets) }?;
            self.trees.add(&self.buffer, rows)?;
            batch = next;
        }
        Ok(self.trees.finish())
    }

    /// # Safety
    ///
    /// As for [`Self::sum`] of this batch.
    unsafe fn fill_buffer(&mut self, batch: Tile<5>, mut next: [isize; 5]) -> Result<()> {
        let (Tile { mut offsets, mut axes }, n) = (batch, self.job.summed);
        make_dense(&mut axes, n, size_of::<W>());
        reserve(&mut self.buffer, volume(&axes))?;
        let mut operands = self.job.operands;
        let data = self.buffer.as_mut_ptr().cast();
        operands[n] = Operand { data, size: size_of::<W>(), role: TERMS };
        (offsets[n], next[n]) = (0, 0);
        // SAFETY: the caller vouches for the batch, and the buffer holds it.
        unsafe { self.walker.walk(operands, &axes, offsets, next) }
    }
}

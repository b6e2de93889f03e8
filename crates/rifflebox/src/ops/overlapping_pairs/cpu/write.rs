//! Writing the pairs, a list at a time. Its rows of `a` lie anywhere in the results, so their places
//! are asked for one list ahead. Going by row instead would load a box of `b` for every pair.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::results::Results;
use super::{Find, Run, Scenes};
use crate::Result;
use crate::boxes::geometry::screen::{Block, LANES, Outline};
use crate::boxes::geometry::{Frame, Shape, overlaps_of_lanes};
use crate::cpu::{prefetch_bytes, with_workers};
use crate::tensor::Output;

/// A list is worked through this many runs at a time, which stay in the first-level cache.
const RUNS: usize = 16;
const BATCH: usize = RUNS * LANES;

/// The results must have room for all pairs.
pub(super) fn write<B: Shape>(
    scenes: &Scenes<B>,
    finds: &[Vec<Find>],
    starts: &[usize],
    mut out: [Output<'_>; 3],
) -> Result<()> {
    let (out, count) = (Results::new(&mut out), starts[starts.len() - 1]);
    with_workers(count * B::OVERLAP_NANOS, |workers| {
        // SAFETY: there is room for all pairs, and no task has begun.
        unsafe { out.fault_in(count, workers) }?;
        workers.try_for_each_number(finds.len(), |task| {
            let (finds, mut writer) = (&finds[task], Writer::new(scenes, starts, &out));
            dispatch!(scenes.b.level, simd => {
                for (index, find) in finds.iter().enumerate() {
                    writer.write(simd, find, &finds[index + 1..])?;
                }
                Ok(())
            })
        })
    })
}

struct Writer<'a, B> {
    scenes: &'a Scenes<B>,
    starts: &'a [usize],
    out: &'a Results,
    /// Those of the runs at hand, where boxes are their outlines.
    outlines: [Block; RUNS],
    /// The pairs that one box of `a` has with those runs.
    others: [u32; BATCH],
    narrow_overlaps: [f32; BATCH],
    overlaps: [f64; BATCH],
}

impl<'a, B: Shape> Writer<'a, B> {
    fn new(scenes: &'a Scenes<B>, starts: &'a [usize], out: &'a Results) -> Self {
        let (outlines, others) = ([Block::EMPTY; RUNS], [0; BATCH]);
        let (narrow_overlaps, overlaps) = ([0.0; BATCH], [0.0; BATCH]);
        Self { scenes, starts, out, outlines, others, narrow_overlaps, overlaps }
    }

    #[inline(always)]
    fn write<S: Simd>(&mut self, simd: S, find: &Find, later: &[Find]) -> Result<()> {
        let Scenes { a, b, .. } = self.scenes;
        if let Some(find) = later.get(1) {
            prefetch_bytes(find.list.as_ptr().cast(), find.list.len().min(RUNS) * size_of::<Run>());
        }
        let mut next = later.first().map(|next| (next, self.starts_of(next)));
        let (starts, mut done) = (self.starts_of(find), [0; LANES]);
        let own = (!b.suspects_need_confirming()).then(
            #[inline(always)]
            || a.outlines_of(|lane| find.rows[lane], &Frame::PLAIN),
        );
        for runs in find.list.chunks(RUNS) {
            if own.is_some() {
                for (run, outlines) in runs.iter().zip(&mut self.outlines) {
                    *outlines = b.outlines_of(|lane| run.others[lane], &Frame::PLAIN);
                }
            }
            for lane in 0..LANES {
                if let Some((next, starts)) = &next {
                    if let Some(run) = next.list.get(lane) {
                        run.others.iter().for_each(|&other| b.prefetch(other));
                    }
                    if next.counts[lane] > 0 {
                        a.prefetch(next.rows[lane]);
                        self.out.prefetch(starts[lane], BATCH.min(next.counts[lane] as usize));
                    }
                }
                let (row, count) = (find.rows[lane], find.counts[lane] as usize);
                if done[lane] == count {
                    continue;
                }
                let len = self.pick(simd, runs, lane, own.as_ref().map(|own| own.get(lane)));
                let (first, others) = (starts[lane] + done[lane], &self.others[..len]);
                done[lane] += len;
                assert!(done[lane] <= count, "a row has as many pairs as were counted");
                if own.is_some() {
                    // SAFETY: the places are those of this row, which is in no other find.
                    unsafe { self.out.write(first, row, others, &self.narrow_overlaps[..len]) };
                    continue;
                }
                for (overlap, &other) in self.overlaps.iter_mut().zip(others) {
                    *overlap = self.scenes.overlap(row, other);
                }
                // SAFETY: as above.
                unsafe { self.out.write(first, row, others, &self.overlaps[..len]) };
            }
            next = None;
            b.check_interrupt(runs.len() * LANES)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn starts_of(&self, find: &Find) -> [usize; LANES] {
        let mut starts = [0; LANES];
        for (start, &row) in starts.iter_mut().zip(&find.rows) {
            *start = self.starts.get(row as usize).copied().unwrap_or(0);
        }
        starts
    }

    /// Packs the pairs of `lane` into the start of `others`, and counts them. A box that is its
    /// `own` outline gets its `narrow_overlaps` too.
    #[inline(always)]
    fn pick<S: Simd>(&mut self, simd: S, runs: &[Run], lane: usize, own: Option<Outline>) -> usize {
        let (mut len, width, overlap) = (0, S::u32s::LEN, self.scenes.geometry.overlap);
        for (run, outlines) in runs.iter().zip(&self.outlines) {
            let places = run.places_of(simd, lane);
            for index in 0..LANES / width {
                let first = index * width;
                let bits = places >> first & ((1 << width) - 1);
                let chosen = S::mask32s::from_bitmask(simd, bits.into());
                let others = S::u32s::from_slice(simd, &run.others[first..first + width]);
                others.compress(chosen).store_slice(&mut self.others[len..len + width]);
                if let Some(own) = &own {
                    let overlaps = overlaps_of_lanes(simd, own, outlines, first, overlap);
                    overlaps
                        .compress(chosen)
                        .store_slice(&mut self.narrow_overlaps[len..len + width]);
                }
                len += bits.count_ones() as usize;
            }
        }
        len
    }
}

//! Selection among few boxes, with no tree: keep the best one, sweep all the rest for those that it
//! drops, and repeat.
//!
//! A sweep reads outlines that are rounded to [bytes](super::bytes), and only the few boxes that
//! pass get their exact overlap. Nothing is sorted but the next few best boxes, since most others
//! are dropped before their turn. Thousands of boxes are first grouped by place, so that a sweep can
//! skip most chunks of them.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::arrange::scatter;
use super::bytes::{Chunk, Grid, WIDTH};
use super::open::{MAX_CHUNKS, Members, Open, PARTS, Queue, Ring};
use super::scene::{Candidate, NOBODY, Scene, padded};
use crate::Result;
use crate::boxes::geometry::screen::LANES;
use crate::boxes::geometry::{Frame, Shape, sample};
use crate::cpu::{Workers, collected, filled_vec, vec_with_capacity};

/// Above this many boxes, a tree is as fast even for a detector's clusters.
pub(super) const MAX_COUNT: usize = MAX_CHUNKS * WIDTH;

/// The same, where exact overlaps take most of the time and threads could share them.
pub(super) const MAX_COUNT_IF_SHARED: usize = 2048;

/// More boxes than this are grouped by place.
pub(super) const WORTH_GROUPING: usize = 2048;

/// What sweeps pay for a chunk that they read, and for a suspect that stays.
const CHUNK_NANOS: usize = 3;
const SUSPECT_NANOS: usize = 4;
/// What a tree would pay for each box, and beyond that for a kept one.
const TREE_NANOS: usize = 30;
const SEARCH_NANOS: usize = 200;
/// Sweeps go on until they have lost this much to a tree, for each box that there is.
const PATIENCE_NANOS: usize = 4;

pub(super) fn suits<B: Shape>(count: usize, threads: usize) -> bool {
    let is_shared = threads > 1 && B::OVERLAP_NANOS > TREE_NANOS;
    count <= if is_shared { MAX_COUNT_IF_SHARED } else { MAX_COUNT }
}

/// Moves the kept ones of at most `MAX_COUNT` candidates to the front, and after them those that it
/// leaves to a tree. Returns where the latter are.
pub(super) fn keep<B: Shape>(
    scene: &Scene<B>,
    candidates: &mut [Candidate],
) -> Result<Range<usize>> {
    let (frame, count) = (scene.frame_for(candidates, Workers::SERIAL), candidates.len());
    let mut chunks = filled_vec(Chunk::EMPTY, count.div_ceil(WIDTH))?;
    let mut members = filled_vec(Members::NONE, chunks.len())?;
    let mut bounds = Vec::new();
    dispatch!(scene.level, simd => {
        let mut some = [NOBODY; LANES];
        some.iter_mut().zip(sample(candidates, LANES)).for_each(|(place, found)| *place = *found);
        let grid = Grid::around(simd, &scene.outlines(&some, &frame));
        if count > WORTH_GROUPING {
            group_by_place(scene, &frame, &grid, candidates)?;
            bounds.resize(chunks.len().div_ceil(WIDTH), Chunk::EMPTY);
        }
        for (index, some) in candidates.chunks(LANES).enumerate() {
            let (some, chunk, part) = (padded(some), index / PARTS, index % PARTS);
            chunks[chunk].set(part, &scene.outlines(&some, &frame), &grid);
            members[chunk].set(part, &some);
        }
        let mut open = Open::new(simd, (&mut chunks, &mut members), &mut bounds, count);
        let kept = sweep(simd, scene, (&frame, &grid), &mut open, candidates)?;
        for (slot, candidate) in candidates[kept..kept + open.count()].iter_mut().enumerate() {
            *candidate = open.get(slot);
        }
        Ok(kept..kept + open.count())
    })
}

#[inline(always)]
fn group_by_place<B: Shape>(
    scene: &Scene<B>,
    frame: &Frame,
    grid: &Grid,
    candidates: &mut [Candidate],
) -> Result<()> {
    let mut cells = vec_with_capacity(candidates.len().div_ceil(LANES))?;
    for some in candidates.chunks(LANES) {
        cells.push(grid.cells(&scene.outlines(&padded(some), frame)));
    }
    let copy = collected(candidates.iter().copied())?;
    let placed = copy.iter().zip(cells.as_flattened().iter().map(|&cell| cell.into()));
    scatter(placed, &mut [0; 1 << u8::BITS], |place, candidate| candidates[place] = candidate);
    Ok(())
}

/// Writes the boxes that it keeps to `list`, and counts them. Any that it leaves open are in the
/// first slots.
#[inline(always)]
fn sweep<S: Simd, B: Shape>(
    simd: S,
    scene: &Scene<B>,
    (frame, grid): (&Frame, &Grid),
    open: &mut Open<'_>,
    list: &mut [Candidate],
) -> Result<usize> {
    let (mut kept, mut spent, mut queue, mut ring) = (0, 0, Queue::new(), Ring::EMPTY);
    let count = open.count();
    while open.count() > 0 {
        let saved = (count - open.count()) * TREE_NANOS + kept * SEARCH_NANOS;
        let is_losing = spent > saved + count * PATIENCE_NANOS;
        if is_losing || open.is_half_empty() {
            open.close_gaps(simd);
        }
        if is_losing {
            break;
        }
        spent += open.list_best(simd, scene, &mut queue, &mut ring)? * 2 * CHUNK_NANOS;
        let limit = spent + count * TREE_NANOS;
        for entries in queue.chunks(LANES) {
            let mut best = [NOBODY; LANES];
            for (best, &entry) in best.iter_mut().zip(entries) {
                *best = open.get(entry as u32 as usize);
            }
            let limits = grid.limits(&scene.screen, &scene.outlines(&best, frame));
            for (lane, (&best, &entry)) in best.iter().zip(entries).enumerate() {
                if !open.remove(entry as u32 as usize) {
                    continue;
                }
                list[kept] = best;
                kept += 1;
                let read = open.find(simd, &limits.of(simd, lane), &mut ring);
                let stayed = scene.with_judge(
                    best.position,
                    #[inline(always)]
                    |judge| open.drop_among(&judge, &mut ring),
                );
                spent += read * CHUNK_NANOS + stayed * SUSPECT_NANOS;
            }
            // Ties can make a queue of all the boxes.
            if spent > limit {
                break;
            }
        }
    }
    Ok(kept)
}

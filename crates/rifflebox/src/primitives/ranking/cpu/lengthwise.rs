//! Ranking long slices with a shortlist for each.
//!
//! Threads take whole tiles. Where tiles are too few, each is read in parts, whose lists are joined
//! and then sorted by all threads. Where a large k leaves few parts, tiles are made narrower.

use std::ops::Range;

use super::shortlist::{Shortlist, Spare};
use super::{Destination, Job};
use crate::Result;
use crate::cpu::{Workers, blocks};
use crate::primitives::order::cpu::{Key, Layout, Parts, Reader, Tile, Tiling, X};

/// Interleaved slices share a tile up to this width, so that its cache lines are used whole.
const TILE_BYTES: usize = 128;
/// A strided slice is gathered this many elements at a time.
const BLOCK: usize = 2 << 10;
/// A part of a slice with fewer elements is not worth a list.
const LEAST_PART: usize = 16 << 10;
/// The results of a tile's slices take turns by this many places, as they may share cache lines.
const PLACES: usize = 64;

/// # Safety
///
/// As for [`rank`](super::rank).
pub(super) unsafe fn rank<K: Key>(
    job: &Job<'_, K>,
    layout: &Layout<'_>,
    workers: Workers<'_>,
) -> Result<()> {
    let (slices, len, k) = (job.plan.slices.count(), layout.len, job.plan.k);
    let least_part = LEAST_PART.max(4 * k);
    // Where parts are too few as well, a task for every thread matters more than whole lines.
    let per_thread = (slices * (len / least_part).max(1)).div_ceil(workers.count());
    let widest = layout.interleaved().min(TILE_BYTES / size_of::<K>());
    let tiling = layout.lengthwise(widest.min(per_thread));
    let task_bytes = tiling.width() * (Shortlist::<K>::bytes(k) + BLOCK * size_of::<K>());
    let input_bytes = (slices * len).saturating_mul(size_of::<K>());
    // A large k is allowed more scratch, and needs its threads for the sort.
    let workers = if k < BLOCK { workers.within_scratch(input_bytes, task_bytes) } else { workers };
    let parts = tiling.parts(workers, least_part);
    if parts.count() > 1 {
        // SAFETY: the caller vouches for the job.
        return unsafe { rank_in_parts(job, &tiling, parts, workers) };
    }
    let sorters = if tiling.count() < workers.count() { workers } else { Workers::SERIAL };
    workers.try_for_each_piece(tiling.count(), |numbers| {
        let mut lister = Lister::new(job, &tiling, len)?;
        for tile in tiling.tiles(numbers) {
            // SAFETY: the caller vouches for the memory, and no other task has this tile.
            unsafe {
                lister.list(&tile, 0..len)?;
                let lists = &mut lister.lists[..tile.width];
                finish(job, &tiling, &tile, lists, &mut lister.spare, sorters)?;
            }
        }
        Ok(())
    })
}

/// # Safety
///
/// As for [`rank`].
unsafe fn rank_in_parts<K: Key>(
    job: &Job<'_, K>,
    tiling: &Tiling,
    parts: Parts,
    workers: Workers<'_>,
) -> Result<()> {
    let mut found: Vec<Vec<Shortlist<K>>> = Vec::new();
    found.resize_with(tiling.count() * parts.count(), Vec::new);
    workers.try_for_each(found.iter_mut().enumerate(), |(task, found)| {
        let (tile, part) = (tiling.tile(task / parts.count()), parts.get(task % parts.count()));
        let mut lister = Lister::new(job, tiling, part.len())?;
        // SAFETY: the caller vouches for the elements.
        unsafe { lister.list(&tile, part) }?;
        *found = lister.lists;
        found.truncate(tile.width);
        found.iter_mut().try_for_each(|list| list.cut(&mut lister.spare))
    })?;
    let k = job.plan.k;
    let workers = workers.for_nanos(16 * k * tiling.width() * found.len());
    workers.try_for_each(found.chunks_mut(parts.count()).enumerate(), |(number, found)| {
        let tile = tiling.tile(number);
        let join_last = |_| Shortlist::joined(k, found.iter_mut().filter_map(Vec::pop).collect());
        let mut lists = (0..tile.width).map(join_last).collect::<Result<Vec<_>>>()?;
        lists.reverse();
        // SAFETY: the caller vouches for the memory, and no other task has this tile.
        unsafe { finish(job, tiling, &tile, &mut lists, &mut Spare::default(), workers) }
    })
}

/// What one task needs to make the lists of tiles.
struct Lister<'a, K: Key> {
    job: &'a Job<'a, K>,
    reader: Reader<'a, K>,
    /// One for each slice of the last tile.
    lists: Vec<Shortlist<K>>,
    spare: Spare<K>,
}

impl<'a, K: Key> Lister<'a, K> {
    fn new(job: &'a Job<'a, K>, tiling: &'a Tiling, len: usize) -> Result<Self> {
        let lists = (0..tiling.width()).map(|_| Shortlist::new(job.plan.k, len));
        let (reader, lists) = (Reader::new(job.level, tiling), lists.collect::<Result<_>>()?);
        Ok(Self { job, reader, lists, spare: Spare::default() })
    }

    /// # Safety
    ///
    /// The positions `part` of the tile's slices must be readable.
    unsafe fn list(&mut self, tile: &Tile, part: Range<usize>) -> Result<()> {
        let &Job { plan, level, order } = self.job;
        let is_dense = plan.steps[X] == size_of::<K>() as isize;
        let lists = &mut self.lists[..tile.width];
        lists.iter_mut().for_each(Shortlist::clear);
        let block = if is_dense { part.len() } else { BLOCK.max(8 * plan.k) };
        for positions in blocks(part.clone(), block) {
            // SAFETY: the caller vouches for the block.
            let rows = unsafe { self.reader.read(tile, &positions, part.end) }?;
            for (row, list) in lists.iter_mut().enumerate() {
                list.offer((level, order), (rows, row), positions.start, &mut self.spare)?;
            }
        }
        Ok(())
    }
}

/// Sorts the lists of a tile's slices, and writes their results.
///
/// # Safety
///
/// The tile must be readable, and its results writable by this task alone.
unsafe fn finish<K: Key>(
    job: &Job<'_, K>,
    tiling: &Tiling,
    tile: &Tile,
    lists: &mut [Shortlist<K>],
    spare: &mut Spare<K>,
    workers: Workers<'_>,
) -> Result<()> {
    let &Job { plan, order, .. } = job;
    lists.iter_mut().try_for_each(|list| list.sort(spare, workers))?;
    let (lists, offsets) = (&*lists, tile.offsets);
    let write = |places: Range<usize>| {
        for places in blocks(places, PLACES) {
            for (slice, list) in lists.iter().enumerate() {
                let in_tile = tiling.offsets_in_tile(slice);
                let destination = Destination::new(plan, offsets, in_tile);
                let x = plan.slices.x.wrapping_offset(offsets[X] + in_tile[X]);
                for (place, item) in places.clone().zip(&list.items[places.clone()]) {
                    let element = x.wrapping_offset(item.position as isize * plan.steps[X]);
                    // SAFETY: the position is within the slice, and one thread has the place.
                    unsafe {
                        let bits = order.bits(K::from_rank(item.key));
                        let bits = bits.unwrap_or_else(|| element.cast::<K>().read());
                        destination.put(place, bits, item.position);
                    }
                }
            }
        }
    };
    match workers.for_nanos(2 * plan.k * lists.len()) {
        workers if workers.count() > 1 => workers.for_each_piece(plan.k, write),
        _ => write(0..plan.k),
    }
    Ok(())
}

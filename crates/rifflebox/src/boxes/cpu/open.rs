//! The boxes that a [sweep](super::sweep) has yet to decide.

use fearless_simd::prelude::*;
use fearless_simd::{i8x64, u32x16};
use smallvec::SmallVec;

use super::bytes::{Chunk, WIDTH};
use super::scene::{Candidate, Judge, NOBODY, Scene};
use crate::boxes::geometry::Shape;
use crate::boxes::geometry::screen::{LANES, set_bits};
use crate::primitives::sort::cpu::Keyed;
use crate::{Error, Result};

/// A byte numbers them.
pub(super) const MAX_CHUNKS: usize = 256;

/// The runs of `LANES` in a chunk.
pub(super) const PARTS: usize = WIDTH / LANES;

/// The boxes of a chunk. One that is decided has the key of `NOBODY`.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Members {
    keys: [u32; WIDTH],
    rows: [u32; WIDTH],
}

impl Members {
    pub(super) const NONE: Self =
        Self { keys: [NOBODY.key; WIDTH], rows: [NOBODY.position; WIDTH] };

    #[inline(always)]
    pub(super) fn set(&mut self, part: usize, candidates: &[Candidate; LANES]) {
        let (mut keys, mut rows) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            (keys[lane], rows[lane]) = (candidates[lane].key, candidates[lane].position);
        }
        (self.keys.as_chunks_mut().0[part], self.rows.as_chunks_mut().0[part]) = (keys, rows);
    }

    /// A bit for each box whose key is at most `key`.
    #[inline(always)]
    fn keys_up_to<S: Simd>(&self, simd: S, key: u32) -> u64 {
        let mut bits = 0;
        for (part, keys) in self.keys.as_chunks::<LANES>().0.iter().enumerate() {
            bits |= u32x16::from_slice(simd, keys).simd_le(key).to_bitmask() << (part * LANES);
        }
        bits
    }
}

/// Some boxes, as chunks with a bit for each. Taking one box at a time, and putting the rest of its
/// chunk back at the end, needs no branch that depends on the bits.
pub(super) struct Ring {
    bits: [u64; MAX_CHUNKS],
    chunks: [u8; MAX_CHUNKS],
    len: usize,
}

impl Ring {
    pub(super) const EMPTY: Self = Self { bits: [0; MAX_CHUNKS], chunks: [0; MAX_CHUNKS], len: 0 };

    /// Writes at `end`, and returns the new end.
    #[inline(always)]
    fn put(&mut self, end: usize, chunk: usize, bits: u64) -> usize {
        (self.bits[end % MAX_CHUNKS], self.chunks[end % MAX_CHUNKS]) = (bits, chunk as u8);
        end + usize::from(bits != 0)
    }

    #[inline(always)]
    fn fill<T>(&mut self, chunks: &[T], bits_of: impl Fn(&T) -> u64) {
        let mut end = 0;
        for (index, chunk) in chunks.iter().enumerate() {
            end = self.put(end, index, bits_of(chunk));
        }
        self.len = end;
    }

    /// `visit` is given a chunk and a lane.
    #[inline(always)]
    fn drain(&mut self, mut visit: impl FnMut(usize, usize)) {
        let (mut start, mut end) = (0, std::mem::take(&mut self.len));
        while start < end {
            let (chunk, bits) =
                (self.chunks[start % MAX_CHUNKS].into(), self.bits[start % MAX_CHUNKS]);
            (start, end) = (start + 1, self.put(end, chunk, bits & (bits - 1)));
            visit(chunk, bits.trailing_zeros() as usize % WIDTH);
        }
    }
}

/// Keys, with slots in the low half.
pub(super) type Queue = SmallVec<[u64; 128]>;

/// The undecided boxes, with gaps where others were. A slot is a chunk times `WIDTH`, plus a lane.
pub(super) struct Open<'a> {
    chunks: &'a mut [Chunk],
    members: &'a mut [Members],
    /// Those of each chunk, if the boxes are grouped by place. Otherwise it is empty.
    bounds: &'a mut [Chunk],
    count: usize,
}

impl<'a> Open<'a> {
    /// The boxes are in the first `count` slots.
    #[inline(always)]
    pub(super) fn new<S: Simd>(
        simd: S,
        (chunks, members): (&'a mut [Chunk], &'a mut [Members]),
        bounds: &'a mut [Chunk],
        count: usize,
    ) -> Self {
        let mut open = Self { chunks, members, bounds, count };
        open.cut_to_count(simd);
        open
    }

    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub(super) fn is_half_empty(&self) -> bool {
        self.count <= (self.chunks.len() - 1) * WIDTH / 2
    }

    /// Fills `suspects` with the boxes that are within `limits`, and counts the chunks that it read.
    #[inline(always)]
    pub(super) fn find<S: Simd>(
        &self,
        simd: S,
        limits: &[i8x64<S>; 6],
        suspects: &mut Ring,
    ) -> usize {
        if self.bounds.is_empty() {
            suspects.fill(
                self.chunks,
                #[inline(always)]
                |chunk| chunk.within(simd, limits),
            );
            return self.chunks.len();
        }
        let (mut end, mut read) = (0, 0);
        for (group, bounds) in self.bounds.iter().enumerate() {
            for index in set_bits(bounds.reaching(simd, limits)).map(|lane| group * WIDTH + lane) {
                (end, read) =
                    (suspects.put(end, index, self.chunks[index].within(simd, limits)), read + 1);
            }
        }
        suspects.len = end;
        read
    }

    #[inline(always)]
    pub(super) fn get(&self, slot: usize) -> Candidate {
        let members = &self.members[slot / WIDTH];
        Keyed { key: members.keys[slot % WIDTH], position: members.rows[slot % WIDTH] }
    }

    /// False if it was gone.
    #[inline(always)]
    pub(super) fn remove(&mut self, slot: usize) -> bool {
        let (chunk, lane) = (slot / WIDTH, slot % WIDTH);
        let was_open =
            std::mem::replace(&mut self.members[chunk].keys[lane], NOBODY.key) != NOBODY.key;
        self.chunks[chunk].remove_if(lane, true);
        self.count -= usize::from(was_open);
        was_open
    }

    /// Fills `queue` with the best boxes in their order, down to the worst of those that are the
    /// best in their lane of eight. That makes about twenty. Returns how many chunks it read.
    #[inline(always)]
    pub(super) fn list_best<S: Simd, B: Shape>(
        &self,
        simd: S,
        scene: &Scene<B>,
        queue: &mut Queue,
        ring: &mut Ring,
    ) -> Result<usize> {
        let mut least = u32x16::splat(simd, NOBODY.key);
        for members in &*self.members {
            for keys in members.keys.as_chunks::<LANES>().0 {
                least = least.min(u32x16::from_slice(simd, keys));
            }
        }
        let (low, high) = least.as_slice().split_at(LANES / 2);
        let worst = low.iter().zip(high).fold(0, |worst, (&a, &b)| worst.max(a.min(b)));
        let worst = worst.min(NOBODY.key - 1);
        ring.fill(
            self.members,
            #[inline(always)]
            |members| members.keys_up_to(simd, worst),
        );
        queue.clear();
        let len = ring.bits[..ring.len].iter().map(|bits| bits.count_ones() as usize).sum();
        queue.try_reserve_exact(len).map_err(|_| Error::out_of_memory(8 * len, "the host"))?;
        ring.drain(
            #[inline(always)]
            |chunk, lane| {
                queue.push(
                    u64::from(self.members[chunk].keys[lane]) << 32 | (chunk * WIDTH + lane) as u64,
                );
            },
        );
        queue.sort_unstable();
        let candidate = |entry: &u64| self.get(*entry as u32 as usize);
        for tied in queue.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by(|a, b| scene.order(&candidate(a), &candidate(b)));
        }
        Ok(self.members.len())
    }

    /// Removes the `suspects` that the judge's box drops, and counts the others.
    #[inline(always)]
    pub(super) fn drop_among<B: Shape>(
        &mut self,
        judge: &Judge<'_, B>,
        suspects: &mut Ring,
    ) -> usize {
        let (members, mut dropped, mut seen) = (&mut *self.members, 0, 0);
        let chunks = &mut self.chunks[..members.len()];
        suspects.drain(
            #[inline(always)]
            |chunk, lane| {
                let is_dropped = judge.overlaps_enough(members[chunk].rows[lane]);
                chunks[chunk].remove_if(lane, is_dropped);
                members[chunk].keys[lane] |= u32::from(is_dropped).wrapping_neg();
                (dropped, seen) = (dropped + usize::from(is_dropped), seen + 1);
            },
        );
        self.count -= dropped;
        seen - dropped
    }

    #[inline(always)]
    pub(super) fn close_gaps<S: Simd>(&mut self, simd: S) {
        let (members, mut slot) = (&mut *self.members, 0);
        let chunks = &mut self.chunks[..members.len()];
        for index in 0..members.len() {
            let from = chunks[index];
            for lane in set_bits(members[index].keys_up_to(simd, NOBODY.key - 1)) {
                let (chunk, place, lane) = (slot / WIDTH, slot % WIDTH, lane % WIDTH);
                chunks[chunk].copy_lane(place, &from, lane);
                members[chunk].keys[place] = members[index].keys[lane];
                members[chunk].rows[place] = members[index].rows[lane];
                slot += 1;
            }
        }
        self.cut_to_count(simd);
    }

    /// For when the open boxes are in the first slots.
    #[inline(always)]
    fn cut_to_count<S: Simd>(&mut self, simd: S) {
        let (len, rest) = (self.count.div_ceil(WIDTH), self.count % WIDTH);
        self.chunks = &mut std::mem::take(&mut self.chunks)[..len];
        self.members = &mut std::mem::take(&mut self.members)[..len];
        if rest > 0 {
            self.chunks[len - 1].truncate(rest);
            self.members[len - 1].keys[rest..].fill(NOBODY.key);
        }
        let groups = len.div_ceil(WIDTH).min(self.bounds.len());
        self.bounds = &mut std::mem::take(&mut self.bounds)[..groups];
        for (bounds, chunks) in self.bounds.iter_mut().zip(self.chunks.chunks(WIDTH)) {
            for (lane, chunk) in chunks.iter().enumerate() {
                bounds.set_bounds(simd, lane, chunk);
            }
            bounds.truncate(chunks.len());
        }
    }
}

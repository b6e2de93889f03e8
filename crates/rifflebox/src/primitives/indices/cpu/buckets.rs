//! Positions, grouped by the range of rows that their indices name.
//!
//! A scatter over a large array misses the cache at every step. Taken one bucket of rows at a time
//! it stays in the cache, and threads need not share rows.
//!
//! Each piece of positions is sorted by bucket on its own, also within the cache. So a bucket is a
//! segment of each piece, in order of position, and 32 bits hold both the position within the piece
//! and the row within the bucket.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::RowReader;
use super::counting::sort_piece;
use crate::Result;
use crate::cpu::{Workers, filled_vec, prefetch_bytes, vec_with_capacity};

/// The rows and the entries of this many positions fit in a second-level cache.
const PIECE: usize = 1 << 16;

/// Pieces grow if their segments would be shorter than this, as far as the bits allow.
const SEGMENT: usize = 64;

/// Prefetches run ahead by so many segments, and leave the rest of a long one to the processor.
const SEGMENTS_AHEAD: usize = 2;
const PREFETCHED_BYTES: usize = 2048;

pub(crate) struct Buckets {
    /// A position within its piece, above `row_bits` of a row within its bucket.
    entries: Vec<u32>,
    /// For each piece, where in it each bucket's segment ends.
    ends: Vec<u32>,
    piece_len: usize,
    row_bits: u32,
    size: usize,
    /// Indices that are out of range count as row `size`, which is in the last bucket.
    pub(crate) has_bad: bool,
}

impl Buckets {
    /// With `2^row_bits` rows in a bucket, fewer than 2^32. The reader's size must fit in 32 bits.
    pub(crate) fn new(reader: &RowReader<'_>, row_bits: u32, workers: Workers<'_>) -> Result<Self> {
        let (len, size) = (reader.view.len(), reader.size);
        let count = (size >> row_bits) + 1;
        let piece_len = (SEGMENT * count).max(PIECE).min(1 << (32 - row_bits.max(1)));
        let mut entries = vec_with_capacity(len)?;
        let mut ends = filled_vec(0, len.div_ceil(piece_len) * count)?;
        let has_bad = AtomicBool::new(false);
        let pieces = entries.spare_capacity_mut()[..len].chunks_mut(piece_len);
        let tasks = pieces.zip(ends.chunks_mut(count)).enumerate();
        workers.try_for_each(tasks, |(piece, (entries, ends))| {
            let mut rows = vec_with_capacity(entries.len())?;
            let positions = piece * piece_len..piece * piece_len + entries.len();
            let mut keep = |_, batch: &[usize]| rows.extend(batch.iter().map(|&row| row as u32));
            if reader.for_each_batch(positions, &mut keep) {
                has_bad.store(true, Relaxed);
            }
            sort_piece(reader.level, &rows, row_bits, entries, ends)
        })?;
        // SAFETY: every piece has been sorted, which writes each of its entries.
        unsafe { entries.set_len(len) };
        Ok(Self { entries, ends, piece_len, row_bits, size, has_bad: has_bad.into_inner() })
    }

    pub(crate) fn count(&self) -> usize {
        (self.size >> self.row_bits) + 1
    }

    pub(crate) fn get(&self, number: usize) -> Bucket<'_> {
        let rows = number << self.row_bits..self.size.min((number + 1) << self.row_bits);
        let pieces = self.entries.len().div_ceil(self.piece_len);
        let positions = (0..pieces).map(|piece| self.segment(piece, number).len()).sum();
        Bucket { all: self, number, rows, pieces, positions }
    }

    #[inline(always)]
    fn segment(&self, piece: usize, bucket: usize) -> &[u32] {
        let ends = &self.ends[piece * self.count()..];
        let start = if bucket > 0 { ends[bucket - 1] } else { 0 };
        &self.entries[piece * self.piece_len..][start as usize..ends[bucket] as usize]
    }
}

pub(crate) struct Bucket<'a> {
    all: &'a Buckets,
    number: usize,
    /// Those that are in range.
    pub(crate) rows: Range<usize>,
    pub(crate) pieces: usize,
    /// How many it has in all pieces.
    pub(crate) positions: usize,
}

impl Bucket<'_> {
    /// Calls `visit` with each position in `pieces`, in order, and its row within the bucket.
    #[inline(always)]
    pub(crate) fn for_each_in(&self, pieces: Range<usize>, mut visit: impl FnMut(usize, usize)) {
        let (all, bucket, row_bits) = (self.all, self.number, self.all.row_bits);
        for piece in pieces.clone() {
            if piece + SEGMENTS_AHEAD < pieces.end {
                let next = all.segment(piece + SEGMENTS_AHEAD, bucket);
                prefetch_bytes(next.as_ptr().cast(), size_of_val(next).min(PREFETCHED_BYTES));
            }
            let first = piece * all.piece_len;
            for &entry in all.segment(piece, bucket) {
                visit(first + (entry >> row_bits) as usize, entry as usize & ((1 << row_bits) - 1));
            }
        }
    }
}

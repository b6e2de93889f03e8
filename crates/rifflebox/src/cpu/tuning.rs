//! Cache sizes, and the thresholds that several CPU kernels share.
//!
//! The sizes are fixed, and suit the smallest caches of the machines that we measure on. A number
//! that only one kernel uses stays beside that kernel.

/// The bytes in a cache line.
pub(crate) const LINE: usize = 64;

/// What a kernel can keep in a first-level cache.
pub(crate) const L1_BYTES: usize = 32 << 10;
/// What it can keep in a second-level cache while its input passes through. Zen 3 has 512 KB.
pub(crate) const L2_BYTES: usize = 384 << 10;
/// What one thread can keep in a last-level cache.
pub(crate) const L3_BYTES: usize = 24 << 20;

/// Waking workers takes up to 70 µs, so shorter work stays on the calling thread.
pub(super) const WORTH_WAKING_NANOS: usize = 150_000;

/// Stores in any order into this many bytes cost less than putting them in order first.
pub(crate) const CHEAP_SCATTER_BYTES: usize = 1 << 20;

/// An output of this size and its input crowd a last-level cache that other cores use too.
pub(super) const WORTH_STREAMING_BYTES: usize = 8 << 20;
/// The caches still have enough of this many bytes, once they are touched, for ordinary stores to
/// win: by up to a quarter on 16 Xeon cores, and up to half on Zen 3. At 60 MB they can lose.
pub(super) const MOSTLY_CACHED_BYTES: usize = 48 << 20;
/// A shorter run costs more to hand to the writer than streaming it saves.
pub(crate) const LEAST_STREAMED_BYTES: usize = 4 * LINE;
/// A run of this length uses its cache lines well by itself, and is copied as it is.
pub(crate) const LONG_RUN_BYTES: usize = 512;
/// While the cache holds source and target, the C library's copy of such runs beats streaming: by a
/// tenth on 16 Xeon cores, and by up to half on Zen 5. On runs under a kilobyte, it loses by half.
pub(crate) const LIBRARY_RUN_BYTES: usize = 16 << 10;
/// Reading and streaming take turns by chunks of this size. With longer turns they don't overlap.
pub(crate) const CHUNK_BYTES: usize = 4 << 10;

/// How far ahead a read in order is prefetched. On a Skylake server, 2 to 8 KB are the fastest.
pub(crate) const SOURCE_AHEAD_BYTES: usize = 4 << 10;
/// Prefetches of rows that indices name run ahead by this many lines, which covers the latency of
/// memory: where the rows are copied, and where they are added to sums.
pub(crate) const COPIED_LINES_AHEAD: usize = 128;
pub(crate) const SUMMED_LINES_AHEAD: usize = 96;

/// How many rows of `bytes` make such a distance.
#[inline(always)]
pub(crate) fn rows_ahead(lines: usize, bytes: usize) -> usize {
    lines.div_ceil(bytes.div_ceil(LINE))
}

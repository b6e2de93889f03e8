//! The host's side of the GPU's radix sort, and the source of a block's own sort.

use std::ffi::CStr;

use crate::Result;
use crate::cuda::{Carver, DevicePointer, PRELUDE, Program, Queue, Source, source, twin};

pub(crate) const BLOCK_SORT: &[Source] = &[source!("block.cuh"), source!("bitonic.cuh")];

/// The size of the bins of `block.cuh`.
pub(crate) const BIN_BYTES: usize = 4 << 10;

const THREADS: u32 = 512;
/// On a multiprocessor.
const BLOCKS: u32 = 2;

/// How a kernel cuts up the work.
pub(crate) struct Tiling {
    kernel: &'static CStr,
    /// Of a thread.
    items: u32,
}

impl Tiling {
    pub(crate) const fn tile(&self) -> u32 {
        THREADS * self.items
    }
}

/// While all tiles run at once, a pass takes as long as one of them.
pub(crate) const SHORT: Tiling = Tiling { kernel: c"sort_short_tiles", items: 4 };

/// The writes of larger tiles fill more whole sectors. On an H100, more items for a thread or more
/// blocks spill registers, and are up to 40% slower.
pub(super) const LONG: Tiling = Tiling { kernel: c"sort_long_tiles", items: 8 };

const MAX_WORDS: u32 = 4;
const MAX_SORTS: u32 = 2;

/// A `u32` for each value of a digit.
const HISTOGRAM_BYTES: usize = 4 * 256;

pub(super) static PROGRAM: Program = Program {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE]],
    constants: &[
        ("THREADS", THREADS),
        ("BLOCKS", BLOCKS),
        ("SHORT_ITEMS", SHORT.items),
        ("LONG_ITEMS", LONG.items),
        ("MAX_WORDS", MAX_WORDS),
        ("MAX_SORTS", MAX_SORTS),
    ],
    twins: &[twin::<Job>("Job")],
};

kernel_struct! {
    @flattened
    /// Where a sort writes a `u32` for each key. All but `order` may be null.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Sorted {
        /// The position at each place.
        pub(crate) order: DevicePointer,
        /// The key at each place, if keys have one word.
        pub(crate) sorted_words: DevicePointer,
        /// The place of each position.
        pub(crate) places: DevicePointer,
    }
}

kernel_struct! {
    #[derive(Clone, Copy, Default)]
    struct Sort {
        words: DevicePointer,
        results: Sorted,
        moved: [DevicePointer; 2],
        notes: DevicePointer,
        control: DevicePointer,
        word_count: u32,
    }
}

kernel_struct! {
    struct Job {
        sorts: [Sort; MAX_SORTS as usize],
        sort_count: u32,
        count: u32,
        tiles: u32,
        segment_len: u32,
        tiles_per_segment: u32,
    }
}

/// Stable sorts of positions by keys of up to four 32-bit words, which share one launch.
pub(crate) struct Sorter {
    job: Job,
    tiling: Tiling,
}

/// What a sort needs cleared before its launch.
#[derive(Clone, Copy)]
pub(crate) struct Control {
    memory: DevicePointer,
    word_count: u32,
}

impl Sorter {
    /// `count` is from 1 to 2^31 - 1.
    pub(crate) fn new(count: u32, queue: &Queue) -> Self {
        Self::in_segments(1, count, queue)
    }

    /// Sorts each run of `segment_len` keys by itself. Together they are from 1 to 2^31 - 1.
    pub(crate) fn in_segments(segments: u32, segment_len: u32, queue: &Queue) -> Self {
        let count = segments * segment_len;
        let is_long = segment_len > SHORT.tile() && count > SHORT.tile() * queue.multiprocessors();
        let tiling = if is_long { LONG } else { SHORT };
        let tiles_per_segment = segment_len.div_ceil(tiling.tile());
        let (sorts, tiles) = (Default::default(), segments * tiles_per_segment);
        Self {
            job: Job { sorts, sort_count: 0, count, tiles, segment_len, tiles_per_segment },
            tiling,
        }
    }

    /// Carves the control of a sort by keys of `word_count` words.
    pub(crate) fn control(&self, word_count: u32, zeroed: &mut Carver) -> Control {
        assert!((1..=MAX_WORDS).contains(&word_count));
        let digits = (self.job.count / self.job.segment_len) as usize * 4 * word_count as usize;
        Control { memory: zeroed.take(3 * 4 + digits * HISTOGRAM_BYTES), word_count }
    }

    /// Adds a sort, and returns the room for its keys, which it overwrites: the lowest word of every
    /// key, then the next word of every key.
    pub(crate) fn add(
        &mut self,
        Control { memory: control, word_count }: Control,
        results: Sorted,
        scratch: &mut Carver,
    ) -> DevicePointer {
        let Job { sorts, sort_count, count, tiles, .. } = &mut self.job;
        let word_bytes = 4 * *count as usize;
        let moved = [2, 1 + word_count as usize].map(|words| scratch.take(words * word_bytes));
        let (words, notes) =
            (moved[1].add_bytes(word_bytes), scratch.take(2 * HISTOGRAM_BYTES * *tiles as usize));
        sorts[*sort_count as usize] = Sort { words, results, moved, notes, control, word_count };
        *sort_count += 1;
        words
    }

    /// # Safety
    ///
    /// The memory of each added sort must be allocated, with its keys filled and its control
    /// cleared by earlier work on the queue.
    pub(crate) unsafe fn launch(&self, queue: &Queue) -> Result<()> {
        let Self { job, tiling: Tiling { kernel, .. } } = self;
        let blocks = job.tiles.min(BLOCKS * queue.multiprocessors()) * job.sort_count;
        // SAFETY: the caller vouches for the memory, and the kernel waits for earlier work.
        unsafe { queue.launch_early(&PROGRAM, kernel, blocks as usize, THREADS, 0, job) }
    }

    pub(crate) fn compile_ahead(&self, queue: &Queue) {
        queue.compile_ahead(&PROGRAM, &[self.tiling.kernel]);
    }
}

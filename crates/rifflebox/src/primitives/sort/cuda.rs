//! The host's side of the GPU's radix sort.

use std::ffi::CStr;

use crate::Result;
use crate::cuda::{Carver, DevicePointer, PRELUDE, Program, Queue, source, twin};

const THREADS: u32 = 512;

/// The items that a block sorts in shared memory at a time.
pub(crate) const TILE: u32 = 2048;

/// Long parts go in larger tiles, whose writes fill more whole sectors. On an H100 that saves 8% at
/// a million keys, and 24% at eight million.
const LONG_TILE: u32 = 4096;

const MAX_WORDS: u32 = 4;
const MAX_SORTS: u32 = 2;
const DIGITS: usize = 256;

/// The size of `Control`.
pub(crate) const CONTROL_BYTES: usize = 4 * (2 + MAX_WORDS as usize);

pub(super) static PROGRAM: Program = Program {
    main: source!("kernels.cu"),
    headers: &[&[PRELUDE]],
    constants: &[
        ("THREADS", THREADS),
        ("SHORT_TILE", TILE),
        ("LONG_TILE", LONG_TILE),
        ("MAX_WORDS", MAX_WORDS),
        ("MAX_SORTS", MAX_SORTS),
    ],
    twins: &[twin::<Sorter>("Job")],
};

fn resident_blocks(queue: &Queue) -> u32 {
    2 * queue.multiprocessors()
}

kernel_struct! {
    /// The memory of one sort: `Sort` of the kernel.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Sort {
        /// For the caller to fill: the lowest word of every key, then the next word of every key.
        pub(crate) words: DevicePointer,
        order: DevicePointer,
        spare_order: DevicePointer,
        moved_words: [DevicePointer; 2],
        counts: DevicePointer,
        control: DevicePointer,
        word_count: u32,
    }
}

impl Sort {
    /// Where keys of one word are left in their sorted order.
    pub(crate) fn sorted_words(&self) -> DevicePointer {
        self.moved_words[0]
    }
}

kernel_struct! {
    /// Stable sorts of `count` positions by keys of up to four 32-bit words, which share one
    /// launch. It is `Job` of the kernel.
    pub(crate) struct Sorter {
        sorts: [Sort; MAX_SORTS as usize],
        count: u32,
        part_len: u32,
        parts: u32,
        segment_len: u32,
        parts_per_segment: u32,
    }
}

impl Sorter {
    /// `count` is from 1 to 2^31 - 1.
    pub(crate) fn new(count: u32, queue: &Queue) -> Self {
        Self::in_segments(1, count, queue)
    }

    /// Sorts each run of `segment_len` keys by itself. Together they are from 1 to 2^31 - 1.
    pub(crate) fn in_segments(segments: u32, segment_len: u32, queue: &Queue) -> Self {
        // One segment gains nothing from a second block on a multiprocessor, which several need
        // to even out the work.
        let wanted_parts = (resident_blocks(queue) / segments.max(2)).max(1);
        let part_len = segment_len.div_ceil(wanted_parts).next_multiple_of(TILE);
        let parts_per_segment = segment_len.div_ceil(part_len);
        let (count, parts) = (segments * segment_len, segments * parts_per_segment);
        Self { sorts: Default::default(), count, part_len, parts, segment_len, parts_per_segment }
    }

    fn sort_count(&self) -> usize {
        self.sorts.iter().take_while(|sort| sort.word_count > 0).count()
    }

    /// Adds a sort that writes the sorted positions to `order`. `control` must be
    /// `CONTROL_BYTES` of zeros at the launch; the rest is carved from `scratch`.
    pub(crate) fn add(
        &mut self,
        word_count: u32,
        order: DevicePointer,
        control: DevicePointer,
        scratch: &mut Carver,
    ) -> Sort {
        assert!((1..=MAX_WORDS).contains(&word_count));
        let word_bytes = 4 * self.count as usize;
        let sort = Sort {
            words: scratch.take(word_count as usize * word_bytes),
            order,
            spare_order: scratch.take(word_bytes),
            moved_words: [scratch.take(word_bytes), scratch.take(word_bytes)],
            counts: scratch.take(4 * DIGITS * self.parts as usize),
            control,
            word_count,
        };
        self.sorts[self.sort_count()] = sort;
        sort
    }

    /// # Safety
    ///
    /// The memory of each added sort must be allocated, with its words and control filled by
    /// earlier work on the queue.
    pub(crate) unsafe fn launch(&self, queue: &Queue) -> Result<()> {
        let blocks = [self.parts.min(resident_blocks(queue)), self.sort_count() as u32];
        // SAFETY: `Self` is the kernel's `Job`, and the caller vouches for the memory.
        unsafe { queue.launch(&PROGRAM, self.kernel(), blocks, THREADS, self) }
    }

    pub(crate) fn compile_ahead(&self, queue: &Queue) {
        queue.compile_ahead(&PROGRAM, &[self.kernel()]);
    }

    fn kernel(&self) -> &'static CStr {
        if self.part_len >= 2 * LONG_TILE { c"radix_sort_long" } else { c"radix_sort" }
    }
}

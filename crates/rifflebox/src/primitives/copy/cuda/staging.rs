//! The host's side of `staging.cuh`, `picker.cuh` and `segments.cuh`.

use crate::cuda::{DevicePointer, Source, VECTOR, source};

pub(crate) const HEADERS: &[Source] =
    &[source!("staging.cuh"), source!("picker.cuh"), source!("segments.cuh")];

pub(crate) const THREADS: u32 = 256;
pub(crate) const SECTOR: usize = 32;
pub(super) const LINE: usize = 128;
pub(crate) const MAX_SEGMENTS: usize = 128;

/// A gap of up to a sector between two elements costs nothing to read.
pub(crate) const FREE_GAP: usize = SECTOR;

/// The largest power of two that divides `limit` and all of these addresses, steps and sizes.
pub(super) fn alignment_up_to(limit: usize, numbers: impl IntoIterator<Item = usize>) -> usize {
    1 << numbers.into_iter().fold(limit, |bits, number| bits | number).trailing_zeros()
}

/// The widest unit in which arrays with these addresses, steps and sizes can move.
pub(crate) fn common_alignment(numbers: impl IntoIterator<Item = usize>) -> usize {
    alignment_up_to(VECTOR, numbers)
}

/// The kernel for units of `$bytes` among those whose names start with `$family`.
macro_rules! kernel_for_unit {
    ($family:literal, $bytes:expr) => {{
        const NAMES: [&str; 5] = [
            concat!($family, "_1\0"),
            concat!($family, "_2\0"),
            concat!($family, "_4\0"),
            concat!($family, "_8\0"),
            concat!($family, "_16\0"),
        ];
        let name = NAMES[usize::ilog2($bytes) as usize];
        std::ffi::CStr::from_bytes_with_nul(name.as_bytes()).expect("the name ends in NUL")
    }};
}
pub(crate) use kernel_for_unit;

/// The least distance between staged rows that is at least `least` and keeps the skews of rows
/// that are `step` apart.
pub(crate) fn pitch(least: usize, step: isize) -> usize {
    least + step.cast_unsigned().wrapping_sub(least) % VECTOR
}

/// A `pitch` of about an odd number of vectors, at which a picker meets every bank.
pub(crate) fn odd_pitch(least: usize, step: isize) -> usize {
    let pitch = pitch(least, step);
    if ((pitch + VECTOR / 2) / VECTOR).is_multiple_of(2) { pitch + VECTOR } else { pitch }
}

kernel_struct! {
    /// `Bounds` of the kernels.
    #[derive(Clone, Copy)]
    pub(crate) struct Bounds {
        low: DevicePointer,
        high: DevicePointer,
    }
}

impl Bounds {
    /// Around the runs of `run` bytes along axes that are given by their lengths and steps.
    pub(crate) fn new(
        data: *const u8,
        run: usize,
        axes: impl IntoIterator<Item = (usize, isize)>,
    ) -> Self {
        let (mut low, mut high) = (data, data.wrapping_add(run));
        for (len, step) in axes {
            let end = if step < 0 { &mut low } else { &mut high };
            *end = end.wrapping_offset(len.saturating_sub(1) as isize * step);
        }
        Self { low: DevicePointer::new(low), high: DevicePointer::new(high) }
    }
}

/// How runs of one length are cut into segments and dealt to blocks.
#[derive(Clone, Copy)]
pub(crate) struct Segmenting {
    pub(crate) bytes: usize,
    pub(crate) per_run: usize,
    pub(crate) per_block: usize,
}

impl Segmenting {
    /// On an H100, 16 KB is about 1% slower for long runs.
    const BLOCK_BYTES: usize = 8 << 10;

    pub(crate) fn new(run: usize) -> Self {
        let even_share = run.div_ceil(run.div_ceil(Self::BLOCK_BYTES));
        let bytes = even_share.next_multiple_of(LINE).min(run);
        let per_block = (Self::BLOCK_BYTES / bytes).min(MAX_SEGMENTS);
        Self { bytes, per_run: run.div_ceil(bytes), per_block }
    }

    pub(crate) fn shared_bytes(&self) -> usize {
        self.per_block * (self.bytes.next_multiple_of(VECTOR) + VECTOR)
    }
}

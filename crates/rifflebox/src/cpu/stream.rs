//! Stores that go around the cache.
//!
//! An ordinary store first reads the line that it lands in, so filling a large output moves each
//! byte twice. A streaming store of a whole line skips that read.

use fearless_simd::Level;

use super::tuning::{MOSTLY_CACHED_BYTES, WORTH_STREAMING_BYTES};

/// How an output is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stores {
    Cached,
    Streaming,
}

impl Stores {
    /// Those that suit a call that writes `bytes` in all. Choose on the calling thread.
    pub(crate) fn for_output(bytes: usize) -> Self {
        #[cfg(test)]
        if let Some(stores) = FORCED.get() {
            return stores;
        }
        let is_worth_it = cfg!(target_arch = "x86_64") && bytes >= WORTH_STREAMING_BYTES;
        if is_worth_it { Self::Streaming } else { Self::Cached }
    }

    /// As [`Self::for_output`], for a kernel whose ordinary stores are faster while all that it
    /// touches stays in the cache.
    pub(crate) fn for_footprint(written: usize, read: usize) -> Self {
        if stays_cached(written.saturating_add(read)) {
            Self::Cached
        } else {
            Self::for_output(written)
        }
    }

    /// Orders this thread's streaming stores before its later ones.
    #[inline(always)]
    pub(super) fn fence(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            // SAFETY: SSE is part of x86-64.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

/// Whether a call that touches `bytes` mostly finds them in the cache. Ask on the calling thread.
pub(crate) fn stays_cached(bytes: usize) -> bool {
    #[cfg(test)]
    if let Some(stores) = FORCED.get() {
        return stores == Stores::Cached;
    }
    bytes <= MOSTLY_CACHED_BYTES
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`] of one line, which `target` must be the start of. This
/// thread must call [`Stores::fence`] before anything else touches the line.
#[inline(always)]
pub(super) unsafe fn stream_line(_level: Level, source: *const u8, target: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller vouches for the line, the level for AVX, and SSE2 is part of x86-64.
    unsafe {
        use std::arch::x86_64::{__m128i, __m256i, _mm_stream_si128, _mm256_stream_si256};
        if _level.as_avx2().is_some() {
            let (source, target) = (source.cast::<__m256i>(), target.cast::<__m256i>());
            for part in 0..2 {
                _mm256_stream_si256(target.add(part), source.add(part).read_unaligned());
            }
        } else {
            let (source, target) = (source.cast::<__m128i>(), target.cast::<__m128i>());
            for part in 0..4 {
                _mm_stream_si128(target.add(part), source.add(part).read_unaligned());
            }
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the caller vouches for the line.
    unsafe {
        target.copy_from_nonoverlapping(source, super::LINE);
    }
}

#[cfg(test)]
thread_local! {
    static FORCED: std::cell::Cell<Option<Stores>> = const { std::cell::Cell::new(None) };
}

#[cfg(test)]
impl Stores {
    /// Makes the calls that `body` makes on this thread use these, whatever their size.
    pub(crate) fn force<R>(self, body: impl FnOnce() -> R) -> R {
        let previous = FORCED.replace(Some(self));
        let result = body();
        FORCED.set(previous);
        result
    }
}

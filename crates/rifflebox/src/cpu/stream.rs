//! Stores that go around the cache.
//!
//! An ordinary store first reads the line that it lands in, so filling a large output moves each
//! byte twice. A streaming store of a whole line skips that read.

use fearless_simd::Level;

/// The bytes in a cache line.
pub(crate) const LINE: usize = 64;

/// An output of this size and its input crowd a last-level cache that other cores use too.
const WORTH_STREAMING_BYTES: usize = 8 << 20;

/// The caches still have enough of this many bytes, once they are touched, for ordinary stores to
/// win: by up to a quarter on 16 Xeon cores, and up to half on Zen 3. At 60 MB they can lose.
const MOSTLY_CACHED_BYTES: usize = 48 << 20;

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

    /// Copies `len` bytes. Only whole lines of the target are streamed, and a part of one at
    /// either end costs a read of memory, so gather short runs into a buffer first.
    ///
    /// # Safety
    ///
    /// As for [`std::ptr::copy_nonoverlapping`]. This thread must call [`Self::fence`] before
    /// anything else touches the target's bytes.
    #[inline(always)]
    pub(crate) unsafe fn copy(self, source: *const u8, target: *mut u8, len: usize) {
        let head = target.addr().wrapping_neg() % LINE;
        // SAFETY: the head, the lines and the tail make up the caller's bytes.
        unsafe {
            if self == Self::Cached || len < head + LINE {
                return target.copy_from_nonoverlapping(source, len);
            }
            let tail = len - (len - head) % LINE;
            if head > 0 {
                target.copy_from_nonoverlapping(source, head);
            }
            for at in (head..tail).step_by(LINE) {
                stream_line(Level::baseline(), source.add(at), target.add(at));
            }
            if tail < len {
                target.add(tail).copy_from_nonoverlapping(source.add(tail), len - tail);
            }
        }
    }

    /// Orders this thread's copies before its later stores. Call it at the end of each task.
    #[inline(always)]
    pub(crate) fn fence(self) {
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

/// Whether a core fills a long stretch faster by prefetching it than by streaming. On Intel's
/// Skylake, Cascade Lake and Cooper Lake servers, a copy runs at 5.0 GB/s against 4.1.
pub(super) fn streams_slowly() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        const FAMILY_AND_MODEL: u32 = 0x0fff_0ff0;
        const SKYLAKE_SERVER: u32 = 0x0005_0650;
        // A hypervisor takes microseconds to answer.
        static SIGNATURE: std::sync::LazyLock<u32> =
            std::sync::LazyLock::new(|| std::arch::x86_64::__cpuid(1).eax);
        *SIGNATURE & FAMILY_AND_MODEL == SKYLAKE_SERVER
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// # Safety
///
/// As for [`Stores::copy`] of one line, which `target` must be the start of.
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
        target.copy_from_nonoverlapping(source, LINE);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_exactly_the_bytes_asked_for_at_every_alignment() {
        let source: Vec<u8> = (1..=255).collect();
        let stores = Stores::Streaming.force(|| Stores::for_output(0));
        assert_eq!(stores, Stores::Streaming);
        for (start, len) in (0..LINE).flat_map(|start| (0..255).map(move |len| (start, len))) {
            let (mut found, mut expected) = ([0; 5 * LINE], [0; 5 * LINE]);
            expected[start..][..len].copy_from_slice(&source[..len]);
            // SAFETY: both arrays have the bytes, and the fence follows.
            unsafe { stores.copy(source.as_ptr(), found.as_mut_ptr().add(start), len) };
            stores.fence();
            assert_eq!(found, expected, "{len} bytes from {start}");
        }
    }
}

//! Host allocations that fail with an error instead of ending the process.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::{DType, Error, Result};

/// A cache line, and the widest SIMD vector.
const ALIGNMENT: usize = 64;

/// Uninitialised bytes for a tensor. Zeroing them first would cost as much as most operators.
#[derive(Debug)]
pub(crate) struct HostBuffer {
    data: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the buffer owns its bytes, as a `Vec<u8>` does.
unsafe impl Send for HostBuffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        Self::aligned(bytes, ALIGNMENT)
    }

    /// A `Vec` frees its memory with the alignment of its elements, so a tensor that may become an
    /// ndarray has just that. The unit tests keep to cache lines, from which they place arrays.
    pub(crate) fn for_tensor(bytes: usize, dtype: DType) -> Result<Self> {
        if cfg!(any(test, not(feature = "ndarray-0_17"))) {
            return Self::new(bytes);
        }
        // An opaque element may be an array of the widest numbers that divide its size.
        Self::aligned(bytes, 1 << (dtype.size() | size_of::<u64>()).trailing_zeros())
    }

    fn aligned(bytes: usize, alignment: usize) -> Result<Self> {
        let failure = || Error::out_of_memory(bytes, "the host");
        let layout = Layout::from_size_align(bytes.max(1), alignment).map_err(|_| failure())?;
        // SAFETY: the size is not zero.
        let data = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(failure)?;
        advise_huge_pages(data.as_ptr(), bytes);
        Ok(Self { data, layout })
    }

    pub(crate) fn data(&self) -> *mut u8 {
        self.data.as_ptr()
    }

    /// Whether a `Vec<T>` could have made this allocation.
    #[cfg(feature = "ndarray-0_17")]
    pub(crate) fn suits_vec_of<T>(&self) -> bool {
        self.layout.align() == align_of::<T>() && self.layout.size().is_multiple_of(size_of::<T>())
    }

    /// # Safety
    ///
    /// The buffer must [suit](Self::suits_vec_of) `T`, and start with `len` values of it.
    #[cfg(feature = "ndarray-0_17")]
    pub(crate) unsafe fn into_vec<T>(self, len: usize) -> Vec<T> {
        let buffer = std::mem::ManuallyDrop::new(self);
        let capacity = buffer.layout.size() / size_of::<T>();
        // SAFETY: the global allocator gave this memory the layout of `capacity` elements.
        unsafe { Vec::from_raw_parts(buffer.data().cast(), len, capacity) }
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        // SAFETY: `aligned` allocated this pointer with this layout.
        unsafe { alloc::dealloc(self.data.as_ptr(), self.layout) }
    }
}

pub(crate) fn vec_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let bytes = capacity.saturating_mul(size_of::<T>());
    let mut vector = Vec::<T>::new();
    vector.try_reserve_exact(capacity).map_err(|_| Error::out_of_memory(bytes, "the host"))?;
    advise_huge_pages(vector.as_mut_ptr().cast(), bytes);
    Ok(vector)
}

/// `collect`, with an error where memory is lacking.
#[inline]
pub(crate) fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = vec_with_capacity(items.len())?;
    vector.extend(items);
    Ok(vector)
}

pub(crate) fn filled_vec<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut vector = vec_with_capacity(len)?;
    vector.resize(len, value);
    Ok(vector)
}

/// For memory that is about to be written for the first time: faulting in small pages takes several
/// times longer than filling them.
pub fn advise_huge_pages(data: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE {
        #[cfg(target_os = "linux")]
        {
            let skipped = data.addr().next_multiple_of(HUGE_PAGE) - data.addr();
            let (first, len) = (data.wrapping_add(skipped), (bytes - skipped) & !(HUGE_PAGE - 1));
            // SAFETY: the advice changes no contents, whatever the range.
            unsafe { libc::madvise(first.cast(), len, libc::MADV_HUGEPAGE) };
        }
        _ = data;
    }
}

//! Asking for cache lines before they are needed.

use super::tuning::LINE;

/// Starts loading the cache lines at both ends of `value`, where the processor lets us ask.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<u8>();
    prefetch_near(first);
    // Small values seldom straddle two lines.
    if size_of::<T>() > 16 {
        prefetch_near(first.wrapping_add(size_of::<T>() - 1));
    }
}

/// Starts loading a line into the first-level cache. Any address will do.
#[inline(always)]
pub(crate) fn prefetch_near(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no memory or register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly));
    }
}

/// Starts loading the lines of `len` bytes, as [`prefetch_line`] does.
#[inline(always)]
pub(crate) fn prefetch_bytes(start: *const u8, len: usize) {
    let skipped = start.addr() % LINE;
    for line in 0..(skipped + len).div_ceil(LINE) {
        prefetch_line(start.wrapping_sub(skipped).wrapping_add(line * LINE));
    }
}

/// Starts loading a line into the second-level cache, which can wait for more lines at once than
/// the first. Any address will do.
#[inline(always)]
pub(crate) fn prefetch_line(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no memory or register.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) _address, options(nostack, readonly));
    }
}

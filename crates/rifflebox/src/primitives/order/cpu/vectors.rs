//! The widest vectors of keys that a SIMD level has.

use std::ops::{Deref, DerefMut};

use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdIntElement, dispatch};

use super::Key;
use crate::Result;
use crate::cpu::{LINE, filled_vec};

pub(crate) type Vector<K, S> = <K as SimdIntElement>::Native<S>;

/// No vector has more lanes.
pub(crate) const MOST_LANES: usize = 64;

pub(crate) fn lanes<K: Key>(level: Level) -> usize {
    dispatch!(level, simd => Vector::<K, _>::splat(simd, K::MIN).as_slice().len())
}

/// # Safety
///
/// A vector must be readable at `source`.
#[inline(always)]
pub(crate) unsafe fn load<K: Key, S: Simd>(simd: S, source: *const K) -> Vector<K, S> {
    // SAFETY: the caller vouches for the elements. Without the hint, each load tests for null.
    let elements = unsafe {
        std::hint::assert_unchecked(!source.is_null());
        std::slice::from_raw_parts(source, Vector::<K, S>::LEN)
    };
    Vector::<K, S>::from_slice(simd, elements)
}

/// # Safety
///
/// A vector must be writable at `target`.
#[inline(always)]
pub(crate) unsafe fn store<K: Key, S: Simd>(vector: Vector<K, S>, target: *mut K) {
    // SAFETY: the caller vouches for the elements.
    vector.store_slice(unsafe { std::slice::from_raw_parts_mut(target, Vector::<K, S>::LEN) });
}

/// Vectors that cover `len` elements. The last overlaps the one before it, and a lone one may
/// reach past the end.
#[inline(always)]
pub(crate) fn vector_starts(len: usize, lanes: usize) -> impl Iterator<Item = usize> {
    let last = len.saturating_sub(lanes);
    (0..len.div_ceil(lanes)).map(move |index| (index * lanes).min(last))
}

/// Scratch that starts at a cache line, as a store across two lines costs several.
#[derive(Default)]
pub(crate) struct Aligned<K> {
    padded: Vec<K>,
    start: usize,
}

impl<K: Key> Aligned<K> {
    pub(crate) fn new(len: usize) -> Result<Self> {
        let mut padded = filled_vec(K::default(), len + LINE / size_of::<K>())?;
        let start = padded.as_ptr().addr().wrapping_neg() % LINE / size_of::<K>();
        padded.truncate(start + len);
        Ok(Self { padded, start })
    }

    /// The first `len` elements, after growing if need be. That loses the contents.
    #[inline]
    pub(crate) fn room(&mut self, len: usize) -> Result<&mut [K]> {
        if self.len() < len {
            *self = Self::default();
            *self = Self::new(len)?;
        }
        Ok(&mut self[..len])
    }
}

impl<K> Deref for Aligned<K> {
    type Target = [K];

    #[inline(always)]
    fn deref(&self) -> &[K] {
        &self.padded[self.start..]
    }
}

impl<K> DerefMut for Aligned<K> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [K] {
        &mut self.padded[self.start..]
    }
}

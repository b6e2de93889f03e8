//! Shapes and strides, checked once so that no offset computed from them can overflow.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{DType, Error, Result};

pub(crate) const MAX_RANK: usize = 32;

/// One value per axis, on the stack for the usual ranks.
pub(crate) type PerAxis<T> = SmallVec<[T; 6]>;

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) dtype: DType,
    pub(super) shape: PerAxis<usize>,
    /// In elements.
    pub(super) strides: PerAxis<isize>,
    pub(super) len: usize,
    /// The element offsets that indices can reach, from the element at index zero.
    pub(super) reach: Range<isize>,
}

/// The derived one would go element by element, which is 2% of a small call.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) =
            (PerAxis::from_slice(&self.shape), PerAxis::from_slice(&self.strides));
        Self { shape, strides, reach: self.reach.clone(), ..*self }
    }
}

impl Layout {
    pub(super) fn contiguous(dtype: DType, shape: &[usize]) -> Result<Self> {
        let mut strides = PerAxis::from_elem(0, shape.len());
        let mut step = 1isize;
        for (stride, &length) in strides.iter_mut().zip(shape).rev() {
            *stride = step;
            // This saturates only for a shape that is empty or that `strided` refuses.
            step = step.saturating_mul(length.try_into().unwrap_or(isize::MAX));
        }
        Self::strided(dtype, shape, &strides)
    }

    #[inline]
    pub(super) fn strided(dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Self> {
        if shape.len() > MAX_RANK {
            let rank = shape.len();
            return Err(Error::value(format!("rank {rank} is above the limit of {MAX_RANK}")));
        }
        if shape.len() != strides.len() {
            return Err(Error::value(format!(
                "shape {shape:?} and strides {strides:?} differ in length"
            )));
        }
        let (len, reach) = measure(dtype, shape, strides).ok_or_else(|| {
            Error::value(format!(
                "an array of {dtype} with shape {shape:?} is too large to address"
            ))
        })?;
        let (shape, strides) = (PerAxis::from_slice(shape), PerAxis::from_slice(strides));
        Ok(Self { dtype, shape, strides, len, reach })
    }

    /// Checks that the layout covers a buffer of `available` elements exactly.
    pub(super) fn filling(self, available: usize) -> Result<Self> {
        if self.len == available {
            return Ok(self);
        }
        let Self { shape, len, .. } = self;
        Err(Error::value(format!(
            "shape {shape:?} has {len} elements, but the data has {available}"
        )))
    }

    /// Checks that the layout, started at `offset`, stays in a buffer of `available` elements.
    pub(super) fn within(self, available: usize, offset: usize) -> Result<Self> {
        let first = offset.checked_add_signed(self.reach.start);
        let end = offset.checked_add_signed(self.reach.end);
        if first.is_some() && end.is_some_and(|end| end <= available) {
            return Ok(self);
        }
        let Self { shape, strides, .. } = self;
        Err(Error::value(format!(
            "shape {shape:?} with strides {strides:?} at offset {offset} reaches outside \
             the {available} elements of the data"
        )))
    }

    /// Whether two indices might name one element.
    ///
    /// Each stride must step over all that the smaller ones reach. That is conservative: shape
    /// `[3, 2]` with strides `[2, 3]` interleaves without a collision, and still counts.
    pub(super) fn may_overlap_itself(&self) -> bool {
        fn collides(mut axes: impl Iterator<Item = (usize, usize)>) -> bool {
            let mut reached = 0;
            axes.any(|(step, length)| {
                let collides = step <= reached;
                reached += step * (length - 1);
                collides
            })
        }
        let steps = self.strides.iter().map(|stride| stride.unsigned_abs());
        let axes = steps.zip(self.shape.iter().copied()).filter(|&(_, length)| length > 1);
        // Most arrays have their axes in order already.
        self.len > 0 && collides(axes.clone().rev()) && {
            let mut axes: PerAxis<_> = axes.collect();
            axes.sort_unstable();
            collides(axes.into_iter())
        }
    }
}

/// The strides, in elements, of a row-major array that fills a slice of `len`.
pub(crate) fn row_major_strides(shape: &[usize], len: usize) -> Result<PerAxis<isize>> {
    Ok(Layout::contiguous(DType::U8, shape)?.filling(len)?.strides)
}

/// The element count and the reachable offsets, if the count and the bytes spanned fit `isize`.
fn measure(dtype: DType, shape: &[usize], strides: &[isize]) -> Option<(usize, Range<isize>)> {
    if shape.contains(&0) {
        return Some((0, 0..0));
    }
    let (mut len, mut reach) = (1isize, 0..1isize);
    for (&length, &stride) in shape.iter().zip(strides) {
        let length = isize::try_from(length).ok()?;
        len = len.checked_mul(length)?;
        let span = stride.checked_mul(length - 1)?;
        let side = if span < 0 { &mut reach.start } else { &mut reach.end };
        *side = side.checked_add(span)?;
    }
    reach.end.checked_sub(reach.start)?.checked_mul(dtype.size().try_into().ok()?)?;
    Some((len as usize, reach))
}

//! Reading indices on the CPU.
//!
//! Indices of any type and strides become rows a batch at a time, so most kernels exist for one
//! type only, and never read twice a value that another thread might change.

mod buckets;
mod counting;

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

pub(crate) use buckets::{Bucket, Buckets};

use super::{Indices, place_of};
use crate::View;
use crate::cpu::{self};
use crate::tensor::{Axis, for_each_stretch, merged};

/// This many rows leave most of the first-level cache to the kernel.
pub(crate) const BATCH: usize = 1024;

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`, which must be an integer.
macro_rules! with_integer {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_integer!($dtype, $T => $body; U8 u8, U16 u16, U32 u32, U64 u64,
            I8 i8, I16 i16, I32 i32, I64 i64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($variant:ident $rust:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => { type $T = $rust; $body })*
            _ => unreachable!("indices are integers"),
        }
    };
}
pub(crate) use with_integer;

/// Turns the integers of a view into rows below `size`, and those out of range into `size` itself.
#[derive(Clone, Copy)]
pub(crate) struct RowReader<'a> {
    pub(crate) view: &'a View<'a>,
    pub(crate) size: usize,
    /// What is added to a negative value.
    wrap: usize,
    level: Level,
}

impl<'a> RowReader<'a> {
    pub(crate) fn new(Indices { view, size, .. }: Indices<'a>) -> Self {
        Self { wrap: size, ..Self::without_negatives(view, size) }
    }

    pub(crate) fn without_negatives(view: &'a View<'a>, size: usize) -> Self {
        Self { view, size, wrap: 0, level: cpu::level() }
    }

    /// Fills `room` from the values at `offset + i * step` bytes, and tells if any is out of range.
    ///
    /// # Safety
    ///
    /// Those must be offsets of elements of the view.
    pub(crate) unsafe fn read<'r>(
        &self,
        offset: isize,
        step: isize,
        room: &'r mut [MaybeUninit<usize>],
    ) -> (&'r [usize], bool) {
        let first = self.view.data().wrapping_offset(offset);
        // SAFETY: the caller vouches for the elements, which have this type.
        let has_bad = with_integer!(self.view.dtype(), T => unsafe {
            const DENSE: isize = size_of::<T>() as isize;
            match step {
                DENSE => dispatch!(self.level, _ => self.convert(first.cast::<T>(), DENSE, room)),
                _ => self.convert(first.cast::<T>(), step, room),
            }
        });
        // SAFETY: `convert` has written every row.
        (unsafe { room.assume_init_ref() }, has_bad)
    }

    /// Tells if any value is out of range.
    ///
    /// # Safety
    ///
    /// As for [`Self::read`].
    #[inline(always)]
    unsafe fn convert<T: Into<i128>>(
        &self,
        first: *const T,
        step: isize,
        room: &mut [MaybeUninit<usize>],
    ) -> bool {
        let (size, mut bad) = (self.size as u64, 0);
        for (place, row) in room.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the element.
            let wrapped = self.wrapped(unsafe { first.byte_offset(place as isize * step).read() });
            bad += usize::from(wrapped >= size);
            row.write(if wrapped >= size { size } else { wrapped } as usize);
        }
        bad > 0
    }

    /// The row of a value, or at least `size` if it is out of range on either side.
    #[inline(always)]
    pub(crate) fn wrapped(&self, value: impl Into<i128>) -> u64 {
        let value = value.into();
        (value as u64).wrapping_add(if value < 0 { self.wrap as u64 } else { 0 })
    }

    /// Calls `visit` with the first position and the rows of each batch of `positions`, which count
    /// in row-major order. Tells if any value is out of range.
    pub(crate) fn for_each_batch(
        &self,
        positions: Range<usize>,
        visit: &mut dyn FnMut(usize, &[usize]),
    ) -> bool {
        assert!(positions.end <= self.view.len());
        let shape = self.view.shape().iter().enumerate();
        let mut axes =
            merged(shape.map(|(axis, &len)| Axis { len, steps: [self.view.step(axis)] }));
        let inner @ Axis { steps: [step], .. } = axes.pop().unwrap_or(Axis::SINGLE);
        let (mut room, mut has_bad) = ([MaybeUninit::uninit(); BATCH], false);
        for_each_stretch(&axes, inner, positions, |stretch, [offset]| {
            for done in (0..stretch.len()).step_by(BATCH) {
                let room = &mut room[..BATCH.min(stretch.len() - done)];
                // SAFETY: the batch is part of a stretch of the view.
                let (rows, is_bad) =
                    unsafe { self.read(offset + done as isize * step, step, room) };
                has_bad |= is_bad;
                visit(stretch.start + done, rows);
            }
        });
        has_bad
    }

    /// The first position whose row `is_wanted`, and the value that is stored there.
    pub(crate) fn find(&self, mut is_wanted: impl FnMut(usize) -> bool) -> Option<(usize, i128)> {
        let (view, mut found) = (self.view, None);
        self.for_each_batch(0..view.len(), &mut |first, rows| {
            found = found.or_else(|| Some(first + rows.iter().position(|&row| is_wanted(row))?));
        });
        let place = place_of(found?, view.shape()).into_iter().enumerate();
        let offset = place.map(|(axis, index)| index as isize * view.step(axis)).sum();
        // SAFETY: the position is in the view, whose elements have this type.
        let value = with_integer!(view.dtype(), T => unsafe {
            view.data().offset(offset).cast::<T>().read().into()
        });
        Some((found?, value))
    }
}

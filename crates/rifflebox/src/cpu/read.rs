//! Reading rows of numbers from a view of any element type and strides.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice::from_raw_parts;

use half::{bf16, f16};

use super::{Float, filled_vec};
use crate::{DType, Device, Element, Result, View};

/// A type that any element converts to, as `as` would convert it.
pub(crate) trait Number: Copy + Default {
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
    fn from_i64(value: i64) -> Self;
    fn from_u64(value: u64) -> Self;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            #[inline(always)]
            fn from_f32(value: f32) -> Self { value as Self }
            #[inline(always)]
            fn from_f64(value: f64) -> Self { value as Self }
            #[inline(always)]
            fn from_i64(value: i64) -> Self { value as Self }
            #[inline(always)]
            fn from_u64(value: u64) -> Self { value as Self }
        }
    )*};
}
numbers!(f32, f64, i64);

/// Rows are converted this many at a time, so that the choice of type stays out of inner loops.
const BATCH: usize = 128;

/// Calls `visit` with the first index and the values of each batch of `rows`, until it fails.
///
/// The view must be on the CPU, and be a matrix of `COLUMNS` columns or, for one, a vector.
#[inline(always)]
pub(crate) fn for_each_batch<N: Number, const COLUMNS: usize, E>(
    view: &View<'_>,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, &mut [[N; COLUMNS]]) -> Result<(), E>,
) -> Result<(), E> {
    let mut batch = [[N::default(); COLUMNS]; BATCH];
    for first in rows.clone().step_by(BATCH) {
        let batch = &mut batch[..BATCH.min(rows.end - first)];
        read_rows(view, first, batch);
        visit(first, batch)?;
    }
    Ok(())
}

/// All of a vector on the CPU.
pub(crate) fn read_vector<N: Number>(view: &View<'_>) -> Result<Vec<N>> {
    let mut values = filled_vec([N::default()], view.shape()[0])?;
    read_rows(view, 0, &mut values);
    Ok(values.into_flattened())
}

/// Evaluates `$body` with `$at` converting the element of `$dtype` at an address and an offset.
/// `$at` is unsafe: there must be such an element in host memory.
macro_rules! with_reader {
    ($dtype:expr, $at:ident => $body:expr) => {{
        macro_rules! stored_as {
            ($stored:ty, $convert:expr) => {{
                #[inline(always)]
                unsafe fn $at<N: $crate::cpu::Number>(data: *const u8, offset: isize) -> N {
                    // SAFETY: the caller vouches for the element.
                    $convert(unsafe { data.cast::<$stored>().offset(offset).read() })
                }
                $body
            }};
        }
        use $crate::DType;
        use $crate::cpu::Float;
        match $dtype {
            DType::Bool | DType::U8 => stored_as!(u8, |x| N::from_i64(i64::from(x))),
            DType::U16 => stored_as!(u16, |x| N::from_i64(i64::from(x))),
            DType::U32 => stored_as!(u32, |x| N::from_i64(i64::from(x))),
            DType::U64 => stored_as!(u64, N::from_u64),
            DType::I8 => stored_as!(i8, |x| N::from_i64(i64::from(x))),
            DType::I16 => stored_as!(i16, |x| N::from_i64(i64::from(x))),
            DType::I32 => stored_as!(i32, |x| N::from_i64(i64::from(x))),
            DType::I64 => stored_as!(i64, N::from_i64),
            DType::F16 => stored_as!(half::f16, |x| N::from_f32(Float::widen(x))),
            DType::BF16 => stored_as!(half::bf16, |x| N::from_f32(Float::widen(x))),
            DType::F32 => stored_as!(f32, N::from_f32),
            DType::F64 => stored_as!(f64, N::from_f64),
            DType::Opaque(_) => unreachable!("operators that read numbers refuse opaque elements"),
        }
    }};
}
pub(crate) use with_reader;

fn read_rows<N: Number, const COLUMNS: usize>(
    view: &View<'_>,
    first: usize,
    rows: &mut [[N; COLUMNS]],
) {
    let shape = view.shape();
    assert!(*view.device() == Device::Cpu && first + rows.len() <= shape[0]);
    assert!(shape[1..] == [COLUMNS] || (shape.len() == 1 && COLUMNS == 1));
    let (data, dtype, [row_stride, column_stride]) =
        (view.data(), view.dtype(), view.matrix_strides());
    let start = first as isize * row_stride;
    // SAFETY: the assertions put each offset inside a host view.
    unsafe {
        if COLUMNS == 1 {
            convert(data, dtype, start, row_stride, rows.as_flattened_mut());
        } else if [row_stride, column_stride] == [COLUMNS as isize, 1] {
            convert(data, dtype, start, 1, rows.as_flattened_mut());
        } else {
            with_reader!(dtype, at => for (row, values) in (0isize..).zip(rows) {
                for (column, value) in (0isize..).zip(values) {
                    *value = at(data, start + row * row_stride + column * column_stride);
                }
            })
        }
    }
}

/// A matrix on the CPU, from which stretches of rows or columns are read.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    data: *const u8,
    dtype: DType,
    shape: [usize; 2],
    strides: [isize; 2],
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared borrow of plain numbers.
unsafe impl Sync for Matrix<'_> {}

impl<'a> Matrix<'a> {
    pub(crate) fn new(view: &View<'a>) -> Self {
        assert!(*view.device() == Device::Cpu);
        let shape = view.shape().try_into().expect("a matrix has two axes");
        let (data, dtype, strides) = (view.data(), view.dtype(), view.matrix_strides());
        Self { data, dtype, shape, strides, borrow: PhantomData }
    }

    /// # Safety
    ///
    /// The elements must be in host memory, and stay as they are for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw_parts(
        data: *const u8,
        dtype: DType,
        shape: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        Self { data, dtype, shape, strides, borrow: PhantomData }
    }

    /// These elements of `row`, if they are of this type and side by side.
    #[inline(always)]
    pub(crate) fn borrow<T: Element>(&self, row: usize, columns: Range<usize>) -> Option<&'a [T]> {
        assert!(row < self.shape[0] && columns.start < columns.end && columns.end <= self.shape[1]);
        let start = row as isize * self.strides[0] + columns.start as isize;
        // SAFETY: the assertion puts the stretch inside the matrix.
        (self.dtype == T::DTYPE && self.strides[1] == 1)
            .then(|| unsafe { from_raw_parts(self.data.cast::<T>().offset(start), columns.len()) })
    }

    #[inline(always)]
    pub(crate) fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// Whether neighbours in a row are nearer in memory than neighbours in a column.
    pub(crate) fn is_row_major(&self) -> bool {
        self.strides[1].unsigned_abs() < self.strides[0].unsigned_abs()
    }

    #[inline(always)]
    pub(crate) fn get<N: Number + Element>(&self, row: usize, column: usize) -> N {
        assert!(row < self.shape[0] && column < self.shape[1]);
        let offset = row as isize * self.strides[0] + column as isize * self.strides[1];
        // SAFETY: the assertion puts the element inside the matrix, whose type each arm matches.
        unsafe {
            match self.dtype {
                dtype if dtype == N::DTYPE => self.data.cast::<N>().offset(offset).read(),
                dtype => converted(self.data, dtype, offset),
            }
        }
    }

    /// As many elements of `row` as `room` has, from the column `first` on. They are borrowed in
    /// place where they can be, and else converted into `room`.
    #[inline(always)]
    pub(crate) fn read<'r, N: Number + Element>(
        &'r self,
        row: usize,
        first: usize,
        room: &'r mut [N],
    ) -> &'r [N] {
        assert!(row < self.shape[0] && first + room.len() <= self.shape[1] && !room.is_empty());
        let (data, [row_stride, stride]) = (self.data, self.strides);
        let start = row as isize * row_stride + first as isize * stride;
        // SAFETY: the assertion puts the stretch inside the matrix, whose type each arm matches.
        unsafe {
            match (self.dtype, stride) {
                (dtype, 1) if dtype == N::DTYPE => {
                    return from_raw_parts(data.cast::<N>().offset(start), room.len());
                }
                (dtype, _) if dtype == N::DTYPE => {
                    for (column, value) in (0isize..).zip(&mut *room) {
                        *value = data.cast::<N>().offset(start + column * stride).read();
                    }
                }
                (DType::F16, 1) => {
                    widen(from_raw_parts(data.cast::<f16>().offset(start), room.len()), room)
                }
                (DType::BF16, 1) => {
                    widen(from_raw_parts(data.cast::<bf16>().offset(start), room.len()), room)
                }
                _ => convert(data, self.dtype, start, stride, room),
            }
        }
        room
    }
}

/// # Safety
///
/// From the offset `start` on, there must be as many elements of this type as `room` has.
unsafe fn convert<N: Number>(
    data: *const u8,
    dtype: DType,
    start: isize,
    stride: isize,
    room: &mut [N],
) {
    let places = room.iter_mut().enumerate();
    // SAFETY: the caller vouches for the elements.
    with_reader!(dtype, at => unsafe {
        match stride {
            1 => places.for_each(|(n, value)| *value = at(data, start + n as isize)),
            _ => places.for_each(|(n, value)| *value = at(data, start + n as isize * stride)),
        }
    })
}

/// # Safety
///
/// There must be an element of this type at the offset.
unsafe fn converted<N: Number>(data: *const u8, dtype: DType, offset: isize) -> N {
    // SAFETY: the caller vouches for the element.
    with_reader!(dtype, at => unsafe { at(data, offset) })
}

#[inline(always)]
fn widen<F: Float<Sum = f32>, N: Number>(narrow: &[F], wide: &mut [N]) {
    for (wide, narrow) in wide.iter_mut().zip(narrow) {
        *wide = N::from_f32(narrow.widen());
    }
}

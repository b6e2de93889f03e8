//! Arrays whose element type, strides and device are chosen at run time.

use std::sync::Arc;

use half::{bf16, f16};

use crate::DType::{self, *};
use crate::{Device, Element, Tensor, View, ViewMut};

pub(crate) const FLOATS: [DType; 4] = [F16, BF16, F32, F64];
pub(crate) const INTEGERS: [DType; 8] = [U8, U16, U32, U64, I8, I16, I32, I64];

trait Cast: Element {
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! casts {
    ($($rust:ty),* => $from:expr, $to:expr) => {$(
        impl Cast for $rust {
            fn from_f64(value: f64) -> Self {
                $from(value)
            }
            fn to_f64(self) -> f64 {
                $to(self)
            }
        }
    )*};
}
casts!(u8, u16, u32, u64, i8, i16, i32, i64, f32 => |value| value as Self, |value| value as f64);
casts!(f16, bf16 => Self::from_f64, f64::from);
casts!(f64 => f64::from, f64::from);
casts!(bool => |value| value != 0.0, f64::from);

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_element!($dtype, $T => $body; Bool bool, U8 u8, U16 u16, U32 u32, U64 u64, I8 i8,
            I16 i16, I32 i32, I64 i64, F16 f16, BF16 bf16, F32 f32, F64 f64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($variant:ident $rust:ty),*) => {
        match $dtype {
            $($variant => { type $T = $rust; $body })*
            Opaque(_) => unreachable!("an `Array` holds numbers"),
        }
    };
}

/// Ways to lay out the same elements.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Strides {
    RowMajor,
    /// Row-major, but one element past the alignment of an allocation.
    Offset,
    ColumnMajor,
    /// Every axis runs backwards.
    Reversed,
    /// Rows are dense, with gaps between them.
    PaddedRows,
    /// There are gaps along every axis.
    Spread,
}

impl Strides {
    pub(crate) const ALL: [Self; 6] = [
        Self::RowMajor,
        Self::Offset,
        Self::ColumnMajor,
        Self::Reversed,
        Self::PaddedRows,
        Self::Spread,
    ];

    /// The strides and the offset of a matrix.
    fn of(self, rows: usize, columns: usize) -> ([isize; 2], usize) {
        let width = columns as isize;
        match self {
            Self::RowMajor => ([width, 1], 0),
            Self::Offset => ([width, 1], 1),
            Self::ColumnMajor => ([1, rows as isize], 0),
            Self::Reversed => ([-width, -1], (rows * columns).saturating_sub(1)),
            Self::PaddedRows => ([width + 3, 1], 0),
            Self::Spread => ([2 * width + 1, 2], 3),
        }
    }
}

/// A strided array with its storage. Clones share the storage.
#[derive(Clone)]
pub(crate) struct Array {
    storage: Arc<Tensor>,
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
}

impl Array {
    pub(crate) fn vector<T: Element>(elements: &[T]) -> Self {
        Tensor::from_slice(elements, &[elements.len()], &Device::Cpu).unwrap().into()
    }

    /// Converts as `as` does.
    pub(crate) fn cast(dtype: DType, values: &[f64], shape: &[usize]) -> Self {
        with_element!(dtype, T => {
            let elements: Vec<T> = values.iter().copied().map(Cast::from_f64).collect();
            Tensor::from_slice(&elements, shape, &Device::Cpu).unwrap().into()
        })
    }

    pub(crate) fn filled(dtype: DType, value: f64, shape: &[usize]) -> Self {
        Self::cast(dtype, &vec![value; shape.iter().product()], shape)
    }

    pub(crate) fn dtype(&self) -> DType {
        self.storage.dtype()
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn view(&self) -> View<'_> {
        self.storage.strided_view(&self.shape, &self.strides, self.offset).unwrap()
    }

    /// The storage must not be shared.
    pub(crate) fn view_mut(&mut self) -> ViewMut<'_> {
        let storage = Arc::get_mut(&mut self.storage).unwrap();
        storage.strided_view_mut(&self.shape, &self.strides, self.offset).unwrap()
    }

    /// A copy with the same strides and gaps.
    pub(crate) fn to(&self, device: &Device) -> Self {
        with_element!(self.dtype(), T => {
            let stored = self.storage.to_vec::<T>().unwrap();
            let storage = Tensor::from_slice(&stored, self.storage.shape(), device).unwrap();
            Self { storage: Arc::new(storage), ..self.clone() }
        })
    }

    /// The elements in row-major order.
    pub(crate) fn values(&self) -> Vec<f64> {
        let stored = self.stored_values();
        self.positions().map(|position| stored[position]).collect()
    }

    /// The elements of an integer array, which `f64` might not tell apart.
    pub(crate) fn integers(&self) -> Vec<i128> {
        match self.dtype() {
            I64 => self.elements::<i64>().into_iter().map(i128::from).collect(),
            U64 => self.elements::<u64>().into_iter().map(i128::from).collect(),
            _ => self.values().into_iter().map(|value| value as i128).collect(),
        }
    }

    /// All of the storage, gaps included.
    pub(crate) fn stored_values(&self) -> Vec<f64> {
        with_element!(self.dtype(), T => {
            self.storage.to_vec::<T>().unwrap().into_iter().map(Cast::to_f64).collect()
        })
    }

    /// The same vector or matrix laid out anew, with `gap` between and after its elements.
    pub(crate) fn restrided(&self, strides: Strides, gap: f64) -> Self {
        let (strides, offset) = strides.of(self.shape[0], self.shape.get(1).map_or(1, |&n| n));
        self.laid_out(&strides[..self.shape.len()], offset, gap)
    }

    /// The same array of any rank, with `gap` once after each stretch along each axis.
    pub(crate) fn spaced_out(&self, gap: f64) -> Self {
        let mut strides = vec![1; self.shape.len()];
        for axis in (1..strides.len()).rev() {
            strides[axis - 1] = strides[axis] * self.shape[axis] as isize + 1;
        }
        self.laid_out(&strides, 0, gap)
    }

    fn laid_out(&self, strides: &[isize], offset: usize, gap: f64) -> Self {
        let moved = Self { strides: strides.into(), offset, ..self.clone() };
        let len = moved.positions().max().unwrap_or(offset) + 4;
        with_element!(self.dtype(), T => {
            let mut stored = vec![<T as Cast>::from_f64(gap); len];
            for (position, element) in moved.positions().zip(self.elements::<T>()) {
                stored[position] = element;
            }
            Self { storage: Self::vector(&stored).storage, ..moved }
        })
    }

    /// The same storage with two axes exchanged.
    pub(crate) fn swapped(&self, first: usize, second: usize) -> Self {
        let mut swapped = self.clone();
        swapped.shape.swap(first, second);
        swapped.strides.swap(first, second);
        swapped
    }

    /// The first row `rows` times over, by a stride of zero.
    pub(crate) fn first_row_repeated(&self, rows: usize) -> Self {
        let mut repeated = self.clone();
        (repeated.shape[0], repeated.strides[0]) = (rows, 0);
        repeated
    }

    fn elements<T: Element>(&self) -> Vec<T> {
        let stored = self.storage.to_vec::<T>().unwrap();
        self.positions().map(|position| stored[position]).collect()
    }

    fn positions(&self) -> impl Iterator<Item = usize> {
        let mut positions = vec![self.offset as isize];
        for (&length, &stride) in self.shape.iter().zip(&self.strides) {
            let along = |start| (0..length as isize).map(move |index| start + index * stride);
            positions = positions.into_iter().flat_map(along).collect();
        }
        positions.into_iter().map(|position| position as usize)
    }
}

impl From<Tensor> for Array {
    fn from(tensor: Tensor) -> Self {
        let (shape, strides) = (tensor.shape().into(), tensor.view().strides().into());
        Self { storage: Arc::new(tensor), shape, strides, offset: 0 }
    }
}

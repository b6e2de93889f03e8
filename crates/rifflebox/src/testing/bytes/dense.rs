//! Row-major arrays as plain bytes.

use half::{bf16, f16};

use crate::DType::{self, *};

#[derive(Clone)]
pub(crate) struct Bytes {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) data: Vec<u8>,
}

impl Bytes {
    pub(crate) fn zeros(dtype: DType, shape: &[usize]) -> Self {
        let data = vec![0; shape.iter().product::<usize>() * dtype.size()];
        Self { dtype, shape: shape.into(), data }
    }

    /// Values that the type cannot hold wrap around.
    pub(crate) fn from_integers(
        dtype: DType,
        shape: &[usize],
        values: impl IntoIterator<Item = i128>,
    ) -> Self {
        let mut array = Self::zeros(dtype, shape);
        let mut values = values.into_iter();
        for element in array.data.chunks_mut(dtype.size()) {
            element.copy_from_slice(&values.next().unwrap().to_le_bytes()[..dtype.size()]);
        }
        array
    }

    pub(crate) fn from_floats(
        dtype: DType,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let bits = |value: f64| match dtype {
            F16 => f16::from_f32(value as f32).to_bits().into(),
            BF16 => bf16::from_f32(value as f32).to_bits().into(),
            F32 => (value as f32).to_bits().into(),
            _ => value.to_bits().into(),
        };
        Self::from_integers(dtype, shape, values.into_iter().map(bits))
    }

    pub(crate) fn integers(&self) -> impl Iterator<Item = i128> {
        let (size, largest) = (self.dtype.size(), *Self::range_of(self.dtype).end());
        let values = self.data.chunks(size).map(|element| i128::from(bits(element)));
        values.map(move |value| if value > largest { value - (1 << (8 * size)) } else { value })
    }

    pub(crate) fn floats(&self) -> impl Iterator<Item = f64> {
        self.data.chunks(self.dtype.size()).map(|element| Self::float(self.dtype, element))
    }

    pub(crate) fn float(dtype: DType, element: &[u8]) -> f64 {
        match dtype {
            F16 => f16::from_bits(bits(element) as u16).into(),
            BF16 => bf16::from_bits(bits(element) as u16).into(),
            F32 => f32::from_bits(bits(element) as u32).into(),
            _ => f64::from_bits(bits(element)),
        }
    }

    /// The values of an integer type.
    pub(crate) fn range_of(dtype: DType) -> std::ops::RangeInclusive<i128> {
        let count = 1 << (8 * dtype.size());
        if matches!(dtype, I8 | I16 | I32 | I64) {
            -count / 2..=count / 2 - 1
        } else {
            0..=count - 1
        }
    }

    /// The number of slices before `axis`, and the bytes that one index along it covers.
    pub(crate) fn around(&self, axis: usize) -> (usize, usize) {
        let count = |axes: &[usize]| axes.iter().product::<usize>();
        (count(&self.shape[..axis]), count(&self.shape[axis + 1..]) * self.dtype.size())
    }

    /// The axis that a negative number stands for.
    pub(crate) fn axis(&self, axis: isize) -> usize {
        axis.rem_euclid(self.shape.len() as isize) as usize
    }
}

fn bits(element: &[u8]) -> u64 {
    element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

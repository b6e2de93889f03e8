//! Row-major arrays as plain bytes.

use half::{bf16, f16};

use crate::DType::{self, *};

#[derive(Clone)]
pub(crate) struct Bytes {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) data: Vec<u8>,
}

/// An element, ordered as its type is: -0 equals +0, and NaN compares with nothing.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub(crate) fn is_nan(self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }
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

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The element at a position in row-major order.
    pub(crate) fn at(&self, position: usize) -> &[u8] {
        &self.data[position * self.dtype.size()..][..self.dtype.size()]
    }

    pub(crate) fn set(&mut self, position: usize, element: &[u8]) {
        self.data[position * element.len()..][..element.len()].copy_from_slice(element);
    }

    pub(crate) fn number(&self, position: usize) -> Number {
        let (element, spare) = (self.at(position), 64 - 8 * self.dtype.size());
        match self.dtype {
            F16 | BF16 | F32 | F64 => Number::Float(Self::float(self.dtype, element)),
            I8 | I16 | I32 | I64 => {
                Number::Integer(((bits(element) as i64) << spare >> spare).into())
            }
            _ => Number::Integer(bits(element).into()),
        }
    }

    /// The position here of each element of the array of `shape` that this broadcasts to.
    pub(crate) fn broadcast_positions(&self, shape: &[usize]) -> Vec<usize> {
        let own = std::iter::repeat_n(&1, shape.len() - self.shape.len()).chain(&self.shape);
        own.zip(shape).fold(vec![0], |outer, (&own, &len)| {
            let mut positions = Vec::with_capacity(outer.len() * len);
            for start in outer {
                positions.extend((0..len).map(|index| start * own + index.min(own - 1)));
            }
            positions
        })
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

    /// The first position of each slice along `axis`, and the step from one to the next within it.
    pub(crate) fn slices(&self, axis: usize) -> (impl Iterator<Item = usize> + use<>, usize) {
        let (outer, bytes) = self.around(axis);
        let (len, step) = (self.shape[axis], bytes / self.dtype.size());
        ((0..outer).flat_map(move |outer| (0..step).map(move |at| outer * len * step + at)), step)
    }

    /// The axis that a negative number stands for.
    pub(crate) fn axis(&self, axis: isize) -> usize {
        axis.rem_euclid(self.shape.len() as isize) as usize
    }
}

fn bits(element: &[u8]) -> u64 {
    match *element {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => u64::from_le_bytes(element.try_into().unwrap()),
    }
}

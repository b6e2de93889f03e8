//! The host's side of `keys.cuh` and `slices.cuh`.

use half::{bf16, f16};

use super::{Extreme, Slices};
use crate::DType;
use crate::cuda::{DevicePointer, ELEMENT, PRELUDE, Source, WALK, Walk, source};
use crate::primitives::copy::cuda::staging::common_alignment;

pub(crate) const KEYS: Source = source!("keys.cuh");
pub(crate) const HEADERS: &[Source] = &[PRELUDE, WALK, ELEMENT, KEYS, source!("slices.cuh")];

kernel_struct! {
    /// `Order` of the kernels.
    #[derive(Clone, Copy)]
    pub(crate) struct Order {
        factor: u64,
        mask: u64,
    }
}

impl Order {
    /// With `nan_end`, the end of the order at which NaN lies.
    pub(crate) fn new(dtype: DType, extreme: Extreme, nan_end: Extreme) -> Self {
        let bits = 8 * dtype.size();
        let ones = u64::MAX >> (64 - bits);
        let top_bit = 1 << (bits - 1);
        let (one, sign) = match dtype {
            DType::F16 => (f16::ONE.to_bits().into(), 0),
            DType::BF16 => (bf16::ONE.to_bits().into(), 0),
            DType::F32 => (1f32.to_bits().into(), 0),
            DType::F64 => (1f64.to_bits(), 0),
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => (0, top_bit),
            _ => (0, 0),
        };
        let (factor, mask) = match extreme {
            Extreme::Largest => (one, sign),
            Extreme::Smallest if dtype.is_float() && nan_end == extreme => (one | top_bit, sign),
            Extreme::Smallest => (one, sign ^ ones),
        };
        let repeats = u64::MAX / ones;
        Self { factor: factor * repeats, mask: mask * repeats }
    }
}

/// The size of a `Key`. A `Rank` has twice that.
pub(crate) fn key_bytes(dtype: DType) -> usize {
    dtype.size().max(size_of::<u32>())
}

kernel_struct! {
    /// `Slices` of the kernels.
    pub(crate) struct SlicesArgument {
        x: DevicePointer,
        values: DevicePointer,
        indices: DevicePointer,
        order: Order,
        count: u64,
        walk: Walk<3>,
    }
}

impl Slices {
    pub(crate) fn argument(&self, nan_end: Extreme) -> SlicesArgument {
        SlicesArgument {
            x: DevicePointer::new(self.x),
            values: DevicePointer::new(self.values),
            indices: DevicePointer::new(self.indices),
            order: Order::new(self.dtype, self.extreme, nan_end),
            count: self.count() as u64,
            walk: Walk::new(self.axes.iter().copied()),
        }
    }

    /// What divides the address of every slice in `x`, up to the size of a vector.
    pub(crate) fn alignment(&self) -> usize {
        let steps = self.axes.iter().map(|axis| axis.steps[0].cast_unsigned());
        common_alignment(steps.chain([self.x.addr()]))
    }

    /// Whether neighbouring slices are closer together than elements that are `step` apart.
    pub(crate) fn interleave(&self, step: isize) -> bool {
        let between = self.axes.last().map(|axis| axis.steps[0].unsigned_abs());
        between.is_some_and(|between| (1..step.unsigned_abs()).contains(&between))
    }
}

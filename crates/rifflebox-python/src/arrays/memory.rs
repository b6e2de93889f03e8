//! The description of an array's memory, which is the same for every library.

use std::fmt;

use dlpark::ffi::DLDevice;
use rifflebox::DType;
use smallvec::SmallVec;

pub(super) type PerAxis<T> = SmallVec<[T; 6]>;

/// Where an array's elements are.
pub(super) struct Memory {
    /// The element at index zero.
    pub(super) data: *mut u8,
    /// Opaque unless the core knows the type, in this byte order.
    pub(super) dtype: DType,
    pub(super) shape: PerAxis<usize>,
    /// In elements, or in bytes if `is_bytewise`.
    pub(super) strides: PerAxis<isize>,
    /// Whether some stride is not whole elements: see [`bytewise`](super::bytewise).
    pub(super) is_bytewise: bool,
    pub(super) place: Place,
}

impl Memory {
    pub(super) fn row_major(data: *mut u8, dtype: DType, shape: &[usize], place: Place) -> Self {
        let (shape, strides) = (PerAxis::from_slice(shape), row_major_strides(shape));
        Self { data, dtype, shape, strides, is_bytewise: false, place }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The strides in bytes.
    pub(super) fn steps(&self) -> impl Iterator<Item = isize> {
        let unit = if self.is_bytewise { 1 } else { self.dtype.size() as isize };
        self.strides.iter().map(move |stride| stride.saturating_mul(unit))
    }

    pub(super) fn bytes(&self) -> usize {
        self.shape.iter().copied().fold(self.dtype.size(), usize::saturating_mul)
    }
}

/// In elements. An empty axis counts as one, as it does for PyTorch.
#[inline]
pub(super) fn row_major_strides(shape: &[usize]) -> PerAxis<isize> {
    let mut strides = PerAxis::from_elem(1_isize, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1) as isize);
    }
    strides
}

/// A device, without a stream.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Cpu,
    Cuda(usize),
}

impl Place {
    #[inline]
    pub(super) fn exchanged_as(device: DLDevice) -> Option<Self> {
        rifflebox_ffi::dlpack::gpu_of(device).map(|gpu| gpu.map_or(Self::Cpu, Self::Cuda))
    }

    pub(super) fn dlpack(self) -> DLDevice {
        match self {
            Self::Cpu => DLDevice::CPU,
            Self::Cuda(ordinal) => DLDevice::cuda(ordinal as i32),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => formatter.write_str("cpu"),
            Self::Cuda(ordinal) => write!(formatter, "cuda:{ordinal}"),
        }
    }
}

//! Pointers and arrays as kernels receive them.

use crate::{DType, View, ViewMut};

/// An address on the GPU. The default is null.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub(crate) struct DevicePointer(u64);

impl DevicePointer {
    pub(crate) fn new(pointer: *const u8) -> Self {
        Self(pointer.addr() as u64)
    }

    pub(crate) fn as_ptr(self) -> *const u8 {
        std::ptr::without_provenance(self.0 as usize)
    }

    pub(crate) fn add_bytes(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes as u64))
    }
}

kernel_struct! {
    /// `Array` of `prelude.cuh`: a strided vector or matrix. The default stands for an absent one.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct ArrayArgument {
        data: DevicePointer,
        row_stride: i64,
        column_stride: i64,
        dtype: u32,
    }
}

impl ArrayArgument {
    pub(crate) fn input(view: &View<'_>) -> Self {
        Self::from_raw_parts(view.data(), view.dtype(), view.matrix_strides())
    }

    pub(crate) fn from_raw_parts(data: *const u8, dtype: DType, strides: [isize; 2]) -> Self {
        let [row_stride, column_stride] = strides.map(|stride| stride as i64);
        Self { data: DevicePointer::new(data), row_stride, column_stride, dtype: dtype.number() }
    }

    /// For an array of any rank, whose offsets the kernel has from a `Walk`.
    pub(crate) fn walked(view: &View<'_>) -> Self {
        Self::from_raw_parts(view.data(), view.dtype(), [0, 0])
    }

    pub(crate) fn output(view: &mut ViewMut<'_>) -> Self {
        Self::input(view.layout())
    }
}

kernel_struct! {
    /// `Stack` of `stack.cuh`: strided vectors or matrices along a first axis.
    #[derive(Clone, Copy)]
    pub(crate) struct StackArgument {
        first: ArrayArgument,
        /// In bytes.
        step: i64,
    }
}

impl StackArgument {
    /// The stack must not be empty.
    pub(crate) fn input(view: &View<'_>) -> Self {
        Self { first: ArrayArgument::input(&view.at(0)), step: view.step(0) as i64 }
    }

    pub(crate) fn output(view: &mut ViewMut<'_>) -> Self {
        Self::input(view.layout())
    }
}

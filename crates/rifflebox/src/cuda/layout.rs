//! How the data that the host shares with kernels lies in memory.

use std::sync::atomic::AtomicU64;

use super::DevicePointer;

/// A number, a pointer, an array of such data, or a struct from `kernel_struct!`.
pub(crate) trait KernelData {
    const LAYOUT: &'static Layout;
}

#[derive(Hash, PartialEq)]
pub(crate) struct Layout {
    pub(super) size: usize,
    pub(super) align: usize,
    pub(super) parts: Parts,
}

#[derive(Hash, PartialEq)]
pub(crate) enum Parts {
    None,
    Elements(&'static Layout),
    Fields(&'static [Field]),
    /// The kernels declare these among the fields of the enclosing struct.
    Flattened(&'static [Field]),
}

/// A name, an offset, and what lies there.
pub(super) type Field = (&'static str, usize, &'static Layout);

impl Layout {
    pub(crate) const fn of<T>(parts: Parts) -> Self {
        Self { size: size_of::<T>(), align: align_of::<T>(), parts }
    }
}

/// The name of a type in the kernels, and the layout that it must have.
pub(crate) type Twin = (&'static str, &'static Layout);

/// Says that the kernels call `T` by this name.
pub(crate) const fn twin<T: KernelData>(name: &'static str) -> Twin {
    (name, T::LAYOUT)
}

impl<T: KernelData, const N: usize> KernelData for [T; N] {
    const LAYOUT: &'static Layout = &Layout::of::<Self>(Parts::Elements(T::LAYOUT));
}

macro_rules! without_parts {
    ($($type:ty),*) => {$(
        impl KernelData for $type {
            const LAYOUT: &'static Layout = &Layout::of::<Self>(Parts::None);
        }
    )*};
}
without_parts!(bool, u16, i32, u32, i64, u64, f32, f64, AtomicU64, DevicePointer);

//! Element types, as run-time values and as Rust types.

use std::fmt;

use half::{bf16, f16};

/// A Rust type that arrays can hold: `bool`, the integers of 8 to 64 bits, `f32`, `f64`, and
/// the `half` crate's `f16` and `bf16`, which this crate re-exports. An array of numbers, such as
/// a pixel `[u8; 3]` or a complex `[f32; 2]`, is one [opaque](DType::Opaque) element. Only its
/// size is kept, so `[f32; 2]` and `[u8; 8]` are the same type to every operator.
pub trait Element: Copy + Send + Sync + 'static + sealed::Sealed {
    /// This type as a run-time value.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}

    /// A type of which every bit pattern is a value, so that any bytes may be read as one.
    pub trait Plain: super::Element {}
}

macro_rules! plain {
    ($($rust:ty),*) => {$(impl sealed::Plain for $rust {})*};
}
plain!(u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64);

impl<T: sealed::Plain, const N: usize> sealed::Sealed for [T; N] {}
impl<T: sealed::Plain, const N: usize> Element for [T; N] {
    const DTYPE: DType = DType::Opaque(size_of::<Self>());
}

macro_rules! element_types {
    ($($variant:ident $rust:ident $name:literal),* $(,)?) => {
        /// The type of an array's elements. It displays as NumPy names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($rust), "`")] $variant,)*
            /// This many bytes with no alignment and no meaning here, such as a complex number or
            /// a fixed-width string. Only the operators that rearrange take them.
            Opaque(usize),
        }

        impl DType {
            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$rust>(),)*
                    Self::Opaque(size) => size,
                }
            }

            /// The position in `DType` of `cuda/prelude.cuh`, which has the order of this list.
            #[cfg(feature = "cuda")]
            pub(crate) fn number(self) -> u32 {
                [$(Self::$variant),*].iter().take_while(|&&listed| listed != self).count() as u32
            }
        }

        impl fmt::Display for DType {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => formatter.pad($name),)*
                    Self::Opaque(size) => formatter.pad(&format!("{size}-byte opaque")),
                }
            }
        }

        $(
            impl sealed::Sealed for $rust {}
            impl Element for $rust {
                const DTYPE: DType = DType::$variant;
            }
        )*
    };
}

element_types! {
    Bool bool "bool",
    U8 u8 "uint8",
    U16 u16 "uint16",
    U32 u32 "uint32",
    U64 u64 "uint64",
    I8 i8 "int8",
    I16 i16 "int16",
    I32 i32 "int32",
    I64 i64 "int64",
    F16 f16 "float16",
    BF16 bf16 "bfloat16",
    F32 f32 "float32",
    F64 f64 "float64",
}

impl DType {
    pub(crate) fn alignment(self) -> usize {
        if let Self::Opaque(_) = self { 1 } else { self.size() }
    }

    pub(crate) fn is_integer(self) -> bool {
        use DType::*;
        matches!(self, U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64)
    }

    /// Whether this is a float whose every value is also an `f32`.
    pub(crate) fn is_narrow_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32)
    }

    /// What boxes and scores of this type are worked in.
    pub(crate) fn working_type(self) -> Self {
        if self.is_narrow_float() { Self::F32 } else { Self::F64 }
    }

    /// Whether this is `f16`, `bf16`, `f32` or `f64`.
    pub fn is_float(self) -> bool {
        self.is_narrow_float() || self == Self::F64
    }

    pub(crate) fn is_number(self) -> bool {
        self.is_integer() || self.is_float()
    }
}

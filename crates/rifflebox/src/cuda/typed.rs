//! The host's side of `element.cuh`.

use super::{Program, Source, source};
use crate::DType::{self, BF16, F16, F32, F64, U8, U16, U32, U64};

pub(crate) const ELEMENT: Source = source!("element.cuh");

/// The widest load or store of a thread, in bytes.
pub(crate) const VECTOR: usize = 16;

const TYPES: [DType; 8] = [U8, U16, U32, U64, F16, BF16, F32, F64];

/// Kernels that are compiled for each type of element on its first use. Declare it as a `static`.
pub(crate) struct TypedProgram(pub(crate) [Program; TYPES.len()]);

/// A [`TypedProgram`] from the fields of a [`Program`]. Its `constants` name Rust constants, which
/// the kernels get under the same names.
macro_rules! typed_program {
    (main: $main:expr, headers: $headers:expr, constants: $constants:tt, twins: $twins:expr,) => {
        $crate::cuda::typed_program!($main, $headers, $constants, $twins, 0 1 2 3 4 5 6 7)
    };
    ($main:expr, $headers:expr, $constants:tt, $twins:expr, $($number:literal)*) => {
        $crate::cuda::TypedProgram([$($crate::cuda::Program {
            main: $main,
            headers: $headers,
            constants: $crate::cuda::typed_program!($number, $constants),
            twins: $twins,
        }),*])
    };
    ($number:literal, [$($constant:ident),* $(,)?]) => {
        &[("ELEMENT", $number), $((stringify!($constant), $constant as u32)),*]
    };
}
pub(crate) use typed_program;

impl TypedProgram {
    /// `dtype` is not opaque. Bools and integers of one size share a program.
    pub(crate) fn of(&'static self, dtype: DType) -> &'static Program {
        let listed = TYPES.iter().position(|&listed| listed == dtype);
        &self.0[listed.unwrap_or(dtype.size().ilog2() as usize)]
    }

    #[cfg(test)]
    pub(crate) fn assert_compiles(&'static self, is_taken: impl Fn(DType) -> bool) {
        let taken = TYPES.into_iter().filter(|&dtype| is_taken(dtype));
        taken.for_each(|dtype| self.of(dtype).assert_compiles());
    }
}

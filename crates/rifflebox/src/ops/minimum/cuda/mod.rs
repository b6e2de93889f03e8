//! `minimum` and `maximum` on a GPU.

use super::Pairs;
use crate::Result;
use crate::cuda::{Stream, TypedProgram, source, typed_program};
use crate::primitives::order::cuda::{KEYS, Nans, Order};
use crate::primitives::packs::{Arrays, ELEMENTS_PER_THREAD, HEADERS, THREADS, VECTORS_PER_THREAD};

static PROGRAM: TypedProgram = typed_program! {
    main: source!("kernels.cu"),
    headers: &[HEADERS, &[KEYS]],
    constants: [
        ("THREADS", THREADS as u32),
        ("VECTORS_PER_THREAD", VECTORS_PER_THREAD as u32),
        ("ELEMENTS_PER_THREAD", ELEMENTS_PER_THREAD as u32),
    ],
};

/// # Safety
///
/// On the stream's GPU, the operands must be readable, and `out` writable.
pub(super) unsafe fn choose(pairs: &Pairs, stream: &Stream) -> Result<()> {
    let &Pairs { a, b, out, dtype, extreme, ref axes } = pairs;
    let arrays = Arrays { data: [a, b, out], inputs: 2, size: dtype.size() };
    let order = Order::new(dtype, extreme, Nans::First);
    // SAFETY: the kernels take an order, and the caller vouches for the memory.
    unsafe { arrays.visit(axes, PROGRAM.of(dtype), order, &stream.queue()?) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles(|_| true);
    }
}

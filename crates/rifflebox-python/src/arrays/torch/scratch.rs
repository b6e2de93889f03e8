//! GPU scratch from PyTorch's caching allocator, so that its accounting and graph capture see it.

use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::intern;
use pyo3::prelude::*;
use rifflebox::DType;
use rifflebox::cuda::{Allocator, Stream};
use smallvec::SmallVec;

use super::Torch;
use super::exchange::{Exchange, ManagedTensor};

/// The allocator of one call, which the core uses on the calling thread, without the GIL.
pub(super) struct Scratch {
    source: Source,
    lent: Mutex<SmallVec<[Block; 1]>>,
}

pub(super) enum Source {
    Exchange { exchange: Exchange, ordinal: usize },
    Python { torch: &'static Torch, device: Py<PyAny> },
}

struct Block {
    address: usize,
    owner: Owner,
}

enum Owner {
    Exchange(ManagedTensor),
    Python(Py<PyAny>),
}

impl Scratch {
    pub(super) fn new(source: Source) -> Self {
        Self { source, lent: Mutex::default() }
    }

    fn new_block(&self, bytes: usize) -> Option<Block> {
        match &self.source {
            Source::Exchange { exchange, ordinal } => {
                let tensor = exchange.allocate(*ordinal, bytes)?;
                let address = tensor.data().expose_provenance();
                Some(Block { address, owner: Owner::Exchange(tensor) })
            }
            Source::Python { torch, device } => Python::attach(|py| {
                let tensor = torch
                    .empty(&torch.dtype_object(py, DType::U8).ok()?, &[bytes], device.bind(py))
                    .ok()?;
                let address = tensor.call_method0(intern!(py, "data_ptr")).ok()?.extract().ok()?;
                Some(Block { address, owner: Owner::Python(tensor.unbind()) })
            }),
        }
    }

    fn lent(&self) -> MutexGuard<'_, SmallVec<[Block; 1]>> {
        self.lent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: PyTorch aligns new tensors to at least 256 bytes. It allocates for the calling thread's
// current stream, which is the call's, and hands a freed block only to later work on that stream.
unsafe impl Allocator for Scratch {
    fn allocate(&self, _: &Stream, bytes: usize) -> Option<NonNull<u8>> {
        let block = self.new_block(bytes)?;
        let memory = NonNull::new(ptr::with_exposed_provenance_mut(block.address))?;
        self.lent().push(block);
        Some(memory)
    }

    unsafe fn free(&self, _: &Stream, memory: NonNull<u8>, _bytes: usize) {
        let mut lent = self.lent();
        let position = lent.iter().position(|block| block.address == memory.addr().get());
        let block = position.map(|position| lent.swap_remove(position));
        drop(lent);
        match block.map(|block| block.owner) {
            Some(Owner::Exchange(tensor)) => drop(tensor),
            // Without the GIL, PyO3 would put off the release.
            Some(Owner::Python(tensor)) => Python::attach(|py| tensor.drop_ref(py)),
            None => {}
        }
    }
}

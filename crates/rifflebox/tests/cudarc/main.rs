//! cudarc's slices and streams, on a GPU.

mod ordering;
#[path = "../../src/testing/skip.rs"]
mod skip;
mod slices;
mod streams;

use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::CudaContext;
// `skip` looks for these in the crate's root.
use rifflebox::{Result, cuda};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Runs one test at a time, since one that waits for the whole GPU would hide another's race.
fn on_gpu(test: impl FnOnce(Arc<CudaContext>) -> Outcome) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    if skip::gpu().is_some() {
        test(CudaContext::new(0).unwrap()).unwrap();
    }
}

//! Python's signal handlers, such as Ctrl-C's, run during a long call. If one raises, the call stops.

use std::cell::{Cell, OnceCell};

use pyo3::prelude::*;

/// Runs `work` without the GIL.
pub(crate) fn detach<T: Send>(py: Python<'_>, work: impl Send + FnOnce() -> T) -> PyResult<T> {
    // No other thread runs handlers, so none need wait for the GIL to look.
    if !is_main_thread(py)? {
        return Ok(py.detach(work));
    }
    py.detach(|| {
        let raised = OnceCell::new();
        let should_stop = || {
            let error = Python::try_attach(|py| py.check_signals().err()).flatten();
            error.map(|error| raised.set(error)).is_some()
        };
        let result = rifflebox::interruptible(&should_stop, work);
        raised.into_inner().map_or(Ok(result), Err)
    })
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    thread_local! {
        static IS_MAIN: Cell<Option<bool>> = const { Cell::new(None) };
    }
    if let Some(is_main) = IS_MAIN.get() {
        return Ok(is_main);
    }
    let threading = py.import("threading")?;
    let main = threading.call_method0("main_thread")?.getattr("ident")?;
    let is_main = main.eq(threading.call_method0("get_ident")?)?;
    IS_MAIN.set(Some(is_main));
    Ok(is_main)
}

//! Reports that kernels write straight into pinned host memory, and waiting for them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::context::MAILBOX_BYTES;
use super::{DevicePointer, Queue};
use crate::Result;

/// After this, the host waits for the stream instead. That notices a failed kernel, and lets the
/// thread sleep if the program has asked for that.
const LONGEST_SPIN: Duration = Duration::from_micros(500);

kernel_struct! {
    /// `EarlyReport` of `prelude.cuh`.
    pub(crate) struct EarlyReport<T> {
        is_published: AtomicU64,
        report: T,
    }
}

impl Queue {
    /// Lets `enqueue` queue kernels that fill a zeroed `T` at an address, waits, and returns it.
    ///
    /// # Safety
    ///
    /// When `enqueue` succeeds, the work that it queued must leave a valid `T` there.
    pub(crate) unsafe fn wait_for_report<T>(
        &self,
        enqueue: impl FnOnce(DevicePointer) -> Result<()>,
    ) -> Result<T> {
        // SAFETY: the caller vouches for the report, and the whole stream is waited for.
        unsafe { self.report(enqueue, |_| false) }
    }

    /// As [`Self::wait_for_report`], but the address is that of an `EarlyReport<T>`, and the kernels
    /// after the one that publishes it need not have finished.
    ///
    /// # Safety
    ///
    /// When `enqueue` succeeds, the work that it queued must publish a valid `T`, and write nothing
    /// to the address after that.
    pub(crate) unsafe fn wait_for_early_report<T>(
        &self,
        enqueue: impl FnOnce(DevicePointer) -> Result<()>,
    ) -> Result<T> {
        let arrives = |early: *const EarlyReport<T>| {
            // SAFETY: the mailbox is alive, and the GPU writes this word in one piece.
            let (is_published, start) = (unsafe { &(*early).is_published }, Instant::now());
            while is_published.load(Ordering::Acquire) == 0 {
                if start.elapsed() > LONGEST_SPIN {
                    return false;
                }
                std::hint::spin_loop();
            }
            true
        };
        // SAFETY: the caller vouches for the report, which is complete once it is published.
        unsafe { self.report(enqueue, arrives) }.map(|early| early.report)
    }

    /// # Safety
    ///
    /// As for [`Self::wait_for_report`]. If `arrives` is true, the report must be final by then.
    unsafe fn report<T>(
        &self,
        enqueue: impl FnOnce(DevicePointer) -> Result<()>,
        arrives: impl FnOnce(*const T) -> bool,
    ) -> Result<T> {
        const { assert!(size_of::<T>() <= MAILBOX_BYTES) };
        let mailbox = self.context.take_mailbox()?;
        // SAFETY: no kernel uses an idle mailbox, which has room for a `T`.
        unsafe { mailbox.cast::<T>().write_bytes(0, 1) };
        let queued = enqueue(DevicePointer::new(mailbox.cast()));
        if queued.is_err() || !arrives(mailbox.cast()) {
            // If the wait fails the mailbox is leaked, as a kernel might still write to it.
            self.wait()?;
        }
        // SAFETY: the report is final.
        let report = queued.map(|()| unsafe { mailbox.cast::<T>().read_volatile() });
        self.context.return_mailbox(mailbox);
        report
    }
}

//! Shows on a terminal how far a long job has come.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// A job that ends sooner shows nothing.
const QUIET_PERIOD: Duration = Duration::from_millis(500);
const REDRAW_PERIOD: Duration = Duration::from_millis(100);

static JOB_START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// One step of a job. Its line is erased when this is dropped.
pub(crate) struct Progress {
    done: Arc<AtomicUsize>,
    /// Dropping the sender ends the thread.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// A bar that fills as `total` is reached.
    pub(crate) fn bar(step: &'static str, total: usize) -> Self {
        Self::start(step, Some(total))
    }

    /// A spinner and a clock, for a step that cannot say how far it is.
    pub(crate) fn spinner(step: &'static str) -> Self {
        Self::start(step, None)
    }

    fn start(step: &'static str, total: Option<usize>) -> Self {
        LazyLock::force(&JOB_START);
        let done = Arc::new(AtomicUsize::new(0));
        let start_painter = || {
            let ((running, ended), done) = (mpsc::channel(), done.clone());
            let thread = thread::Builder::new().spawn(move || paint(step, total, &done, &ended));
            Some((running, thread.ok()?))
        };
        let painter = io::stderr().is_terminal().then(start_painter).flatten();
        Self { done, painter }
    }

    /// Cheap enough to call for every row.
    pub(crate) fn advance(&mut self, amount: usize) {
        self.done.store(self.done.load(Relaxed) + amount, Relaxed);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.painter.take() {
            drop(running);
            _ = thread.join();
        }
    }
}

fn paint(step: &'static str, total: Option<usize>, done: &AtomicUsize, ended: &Receiver<()>) {
    let runs_after = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    if !runs_after(QUIET_PERIOD.saturating_sub(JOB_START.elapsed())) {
        return;
    }
    let template = match total {
        Some(_) => "{msg} {bar:40} {percent}% {elapsed}",
        None => "{msg} {spinner} {elapsed}",
    };
    let bar = ProgressBar::new(total.unwrap_or(0) as u64)
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_message(step)
        .with_elapsed(JOB_START.elapsed());
    while runs_after(REDRAW_PERIOD) {
        bar.update(|state| state.set_pos(done.load(Relaxed) as u64));
    }
    bar.finish_and_clear();
}

//! Running one check on every SIMD level, on several threads and on the GPU.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fearless_simd::Level;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Verdict;
use crate::{Device, cpu};

/// A test stops at this many failures: enough to show a pattern, few enough to read.
const MAX_FAILURES: usize = 12;

/// A number of threads that divides no work evenly.
const SEVERAL: usize = 3;

struct CpuBackend {
    name: String,
    level: Level,
    threads: Threads,
}

enum Threads {
    /// This many of the library's own, as a call from Python or an ordinary thread gets.
    Private(usize),
    /// The pool that the call is made in.
    Callers(ThreadPool),
}

impl CpuBackend {
    /// Every level on one thread, and the best on several of each kind of pool.
    fn all() -> Vec<Self> {
        let levels = cpu::supported_levels();
        let backend = |(name, level): (&str, Level), threads: Threads| {
            let name = match &threads {
                Threads::Private(count) => format!("{name} x{count}"),
                Threads::Callers(pool) => {
                    format!("{name} x{} in rayon", pool.current_num_threads())
                }
            };
            Self { name, level, threads }
        };
        let pool = ThreadPoolBuilder::new().num_threads(SEVERAL).build().unwrap();
        let serial = levels.iter().map(|&level| backend(level, Threads::Private(1)));
        let parallel = [Threads::Private(SEVERAL), Threads::Callers(pool)];
        serial.chain(parallel.map(|threads| backend(levels[0], threads))).collect()
    }

    fn run<R: Send>(&self, body: impl FnOnce() -> R + Send) -> R {
        let at_level = || cpu::with_level(self.level, body);
        match &self.threads {
            Threads::Private(count) => cpu::with_threads(*count, at_level),
            Threads::Callers(pool) => pool.install(at_level),
        }
    }
}

/// The CPU, and the GPU if there is one.
pub(crate) fn devices() -> Vec<Device> {
    [Device::Cpu].into_iter().chain(gpu_device()).collect()
}

fn gpu_device() -> Option<Device> {
    #[cfg(feature = "cuda")]
    return super::gpu().map(Device::Cuda);
    #[cfg(not(feature = "cuda"))]
    None
}

/// Runs checks on backends, and fails the test with all of their failures when it is dropped.
pub(crate) struct Report {
    cpus: Vec<CpuBackend>,
    gpu: Option<Device>,
    /// While this is set, only the GPU runs checks.
    pub(super) rests_cpus: bool,
    cases: usize,
    failures: Vec<String>,
}

impl Report {
    pub(crate) fn on_every_backend() -> Self {
        Self::new(CpuBackend::all(), gpu_device())
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn on_stream(stream: crate::cuda::Stream) -> Self {
        Self::new(Vec::new(), Some(Device::Cuda(stream)))
    }

    fn new(cpus: Vec<CpuBackend>, gpu: Option<Device>) -> Self {
        Self { cpus, gpu, rests_cpus: false, cases: 0, failures: Vec::new() }
    }

    pub(super) fn has_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    /// Runs `check` once for each backend. It must put its operands on the device that it is given.
    pub(crate) fn check(&mut self, case: impl Display, check: impl Fn(&Device) -> Verdict + Sync) {
        self.check_erased(&case, &check);
    }

    /// Compiled once, and not for each test.
    fn check_erased(&mut self, case: &dyn Display, check: &(dyn Fn(&Device) -> Verdict + Sync)) {
        let caught = |device: &Device| {
            catch_unwind(AssertUnwindSafe(|| check(device))).unwrap_or(Err("panicked".into()))
        };
        let cpus = if self.rests_cpus { &[] } else { &self.cpus[..] };
        let on_cpus = cpus.iter().map(|cpu| (cpu.name.as_str(), cpu.run(|| caught(&Device::Cpu))));
        let verdicts = on_cpus.chain(self.gpu.iter().map(|device| ("gpu", caught(device))));
        let faults: Vec<_> =
            verdicts.filter_map(|(backend, verdict)| Some((backend, verdict.err()?))).collect();
        for alike in faults.chunk_by(|a, b| a.1 == b.1) {
            let backends: Vec<_> = alike.iter().map(|fault| fault.0).collect();
            self.failures.push(format!("[{}] {case}\n    {}", backends.join(", "), alike[0].1));
        }
        self.cases += 1;
        if self.failures.len() >= MAX_FAILURES {
            self.fail();
        }
    }

    fn fail(&mut self) -> ! {
        let failures = std::mem::take(&mut self.failures);
        eprintln!("{} failures in {} cases:\n{}", failures.len(), self.cases, failures.join("\n"));
        // Unlike `panic!`, this does not bury the list under a backtrace.
        resume_unwind(Box::new(()))
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.failures.iter().for_each(|failure| eprintln!("{failure}"));
        } else if !self.failures.is_empty() {
            self.fail();
        } else {
            assert!(self.cases > 0, "nothing was checked");
        }
    }
}

#[test]
fn checks_run_on_the_private_pool_and_on_a_callers() {
    use std::sync::{Barrier, Mutex};

    let threads_that_work = || {
        cpu::with_workers(usize::MAX, |workers| {
            let (together, names) = (Barrier::new(workers.count()), Mutex::new(Vec::new()));
            workers.for_each(0..workers.count(), |_| {
                together.wait();
                names.lock().unwrap().extend(std::thread::current().name().map(str::to_owned));
            });
            let names = names.into_inner().unwrap();
            (workers.count(), names.iter().filter(|name| name.starts_with("rifflebox-")).count())
        })
    };
    let mut found: Vec<_> =
        CpuBackend::all().iter().map(|cpu| cpu.run(threads_that_work)).collect();
    found.dedup();
    assert_eq!(found, [(1, 0), (SEVERAL, SEVERAL - 1), (SEVERAL, 0)]);
}

//! Running one check on every SIMD level, on several threads and on the GPU.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fearless_simd::Level;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Verdict;
use crate::{Device, cpu};

/// A test stops at this many failures: enough to show a pattern, few enough to read.
const MAX_FAILURES: usize = 12;

struct CpuBackend {
    name: String,
    level: Level,
    pool: ThreadPool,
}

impl CpuBackend {
    /// Every level on one thread, and the best on a number that divides no work evenly.
    fn all() -> Vec<Self> {
        let levels = cpu::supported_levels();
        let choices = levels.iter().map(|level| (level, 1)).chain([(&levels[0], 3)]);
        let backend = |(&(name, level), threads)| Self {
            name: format!("{name} x{threads}"),
            level,
            pool: ThreadPoolBuilder::new().num_threads(threads).build().unwrap(),
        };
        choices.map(backend).collect()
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
        let caught = |device: &Device| {
            catch_unwind(AssertUnwindSafe(|| check(device))).unwrap_or(Err("panicked".into()))
        };
        let cpus = if self.rests_cpus { &[] } else { &self.cpus[..] };
        let on_cpus = cpus.iter().map(|CpuBackend { name, level, pool }| {
            (name.as_str(), pool.install(|| cpu::with_level(*level, || caught(&Device::Cpu))))
        });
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

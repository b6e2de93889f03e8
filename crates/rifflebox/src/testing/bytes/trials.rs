//! Comparing calls with their references.

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use super::call::exact;
use super::operands::Operands;
use super::{Bytes, Call, Layout};
use crate::DType::{self, *};
use crate::Device;
use crate::cpu::Stores;
use crate::testing::{FLOATS, Report};

/// The allocating form runs the code of the `_into` form, so only this much goes through both.
const BOTH_FORMS_BYTES: usize = 100_000;
const BOTH_FORMS_RESULTS: usize = 200;

/// A [`Report`], and seeded random choices for its cases.
pub(crate) struct Trials {
    pub(super) report: Report,
    pub(crate) rng: SmallRng,
}

impl Trials {
    pub(crate) fn on_every_backend() -> Self {
        Self { report: Report::on_every_backend(), rng: SmallRng::seed_from_u64(1) }
    }

    /// For `compute-sanitizer`. Without a GPU, this checks the cases themselves on the CPU.
    pub(crate) fn on_the_gpu_if_any() -> Self {
        Self::on_the_gpu().unwrap_or_else(Self::on_every_backend)
    }

    /// For sizes at which only a GPU changes its route.
    pub(crate) fn on_the_gpu() -> Option<Self> {
        #[cfg(feature = "cuda")]
        if let Some(report) = crate::testing::gpu().map(Report::on_stream) {
            return Some(Self { report, rng: SmallRng::seed_from_u64(1) });
        }
        None
    }

    /// Checks every form of `call`. The inputs, and the outputs, take their layouts in turn.
    pub(crate) fn check(
        &mut self,
        call: &dyn Call,
        arrays: Vec<Bytes>,
        input_layouts: &[Layout],
        output_layouts: &[Layout],
    ) {
        self.check_update(call, arrays, &[], input_layouts, output_layouts);
    }

    /// As [`Self::check`] if `old` is empty. Otherwise the outputs start as `old`, and only the
    /// `_into` form runs.
    pub(crate) fn check_update(
        &mut self,
        call: &dyn Call,
        mut arrays: Vec<Bytes>,
        old: &[Bytes],
        input_layouts: &[Layout],
        output_layouts: &[Layout],
    ) {
        let inputs = Operands::new(&arrays, input_layouts, false, &mut self.rng);
        inputs.read(&mut arrays);
        arrays.extend_from_slice(old);
        let expected = call.reference(&arrays);
        let outputs = Operands::new(&expected.results, output_layouts, true, &mut self.rng);
        let blanks = if old.is_empty() { outputs.poisoned() } else { outputs.holding(old) };
        let bytes: usize = expected.results.iter().map(|result| result.data.len()).sum();
        let is_small = bytes <= BOTH_FORMS_BYTES && expected.results.len() <= BOTH_FORMS_RESULTS;
        let case = std::fmt::from_fn(|formatter| {
            write!(formatter, "{:.200} of{inputs}\n    into{outputs}", format!("{call:?}"))
        });
        self.report.check(case, |device| {
            let (read, written) = (inputs.to(device), blanks.to(device));
            let views = inputs.views(&read);
            if old.is_empty() {
                let specs = call.specs(&views)?;
                expected.same_specs(specs.iter().map(|spec| (spec.dtype(), spec.shape())))?;
            }
            expected.outcome(call, call.filling(&views, blanks.views_mut(&written)))?;
            outputs.expect("output", &written, expected.leeway)?;
            if matches!(device, Device::Cpu) && Stores::for_footprint(bytes, 0) == Stores::Cached {
                let written = blanks.to(device);
                let fill = || call.filling(&views, blanks.views_mut(&written));
                expected.outcome(call, Stores::Streaming.force(fill))?;
                outputs.expect("streamed output", &written, expected.leeway)?;
            }
            if is_small
                && old.is_empty()
                && let Some(results) = expected.outcome(call, call.allocating(&views))?
            {
                expected.same_tensors(results)?;
            }
            inputs.expect("input", &read, exact)
        });
    }

    /// For cases too large to repeat on every backend. Runs `case` for one of the types, aligned or
    /// not. A GPU, whose kernels differ in both, also runs it for all the others.
    pub(crate) fn in_turn(&mut self, dtypes: &[DType], case: impl Fn(&mut Self, DType, Layout)) {
        let both = |&dtype| [(dtype, Layout::Dense), (dtype, Layout::Shifted)];
        let mut variants: Vec<_> = dtypes.iter().flat_map(both).collect();
        variants.shuffle(&mut self.rng);
        variants.truncate(if self.report.has_gpu() { usize::MAX } else { 1 });
        for (dtype, layout) in variants {
            case(self, dtype, layout);
            self.report.rests_cpus = true;
        }
        self.report.rests_cpus = false;
    }

    /// [`Self::in_turn`] for an integer of each size, and each float.
    pub(crate) fn each_kind(&mut self, case: impl Fn(&mut Self, DType, Layout)) {
        let integers = [[U8, I8], [U16, I16], [U32, I32], [U64, I64]].map(|pair| self.pick(&pair));
        self.in_turn(&[integers, FLOATS].concat(), case);
    }
}

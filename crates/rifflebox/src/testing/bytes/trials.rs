//! Comparing calls with their references.

use std::fmt::Debug;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, RngCore, SeedableRng};

use super::operands::{Leeway, Operands, contents, same_run};
use super::{Bytes, Layout};
use crate::DType::{self, *};
use crate::cpu::Stores;
use crate::testing::{FLOATS, INTEGERS, Report, Verdict, refused};
use crate::{Device, ErrorKind, Result, Tensor, TensorSpec, View, ViewMut};

/// The allocating form runs the code of the `_into` form, so only this much goes through both.
const BOTH_FORMS_BYTES: usize = 100_000;
const BOTH_FORMS_RESULTS: usize = 200;

/// An operator and its options.
pub(crate) trait Call: Debug + Sync {
    fn name(&self) -> &str;
    /// In an update, what the outputs held before follows the inputs.
    fn reference(&self, inputs: &[Bytes]) -> Expected;
    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>>;
    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>>;
    fn filling(&self, inputs: &[View<'_>], out: Vec<ViewMut<'_>>) -> Result<()>;

    /// The operand that a message compares an operand with, counting the outputs last.
    fn model_of(&self, _operand: usize) -> usize {
        0
    }
}

pub(crate) struct Expected {
    pub(super) results: Vec<Bytes>,
    leeway: Leeway,
    error: Option<(ErrorKind, String, usize)>,
}

impl Expected {
    pub(crate) fn exactly(results: Vec<Bytes>) -> Self {
        Self { results, leeway: exact, error: None }
    }

    /// Also accepts an element if `leeway(dtype, found, expected)` holds.
    pub(crate) fn or(self, leeway: Leeway) -> Self {
        Self { leeway, ..self }
    }

    /// Also accepts one NaN for another.
    pub(crate) fn or_any_nan(self) -> Self {
        self.or(both_nan)
    }

    /// An error about the value at `position`. The outputs' elements are then unspecified.
    pub(crate) fn failing(self, kind: ErrorKind, message: String, position: usize) -> Self {
        Self { error: Some((kind, message, position)), ..self.or(|_, _, _| true) }
    }

    fn outcome<T>(&self, call: &impl Call, result: Result<T>) -> Result<Option<T>, String> {
        let Some((kind, message, position)) = &self.error else { return Ok(Some(result?)) };
        refused(result, *kind, &format!("{}: {message}", call.name()), Some(*position))
            .map(|()| None)
    }

    fn same_specs<'a>(&'a self, found: impl Iterator<Item = (DType, &'a [usize])>) -> Verdict {
        let is_same = found.eq(self.results.iter().map(|result| (result.dtype, &result.shape[..])));
        if is_same { Ok(()) } else { Err("the results have other types or shapes".into()) }
    }

    fn same_tensors(&self, found: Vec<Tensor>) -> Verdict {
        self.same_specs(found.iter().map(|tensor| (tensor.dtype(), tensor.shape())))?;
        found.into_iter().zip(&self.results).enumerate().try_for_each(
            |(number, (found, result))| {
                same_run(
                    result.dtype,
                    0,
                    &contents(&found.into_bytes())?,
                    &result.data,
                    self.leeway,
                )
                .map_err(|fault| format!("new tensor {number}: {fault}"))
            },
        )
    }
}

pub(super) fn exact(_: DType, _: &[u8], _: &[u8]) -> bool {
    false
}

pub(crate) fn both_nan(dtype: DType, a: &[u8], b: &[u8]) -> bool {
    dtype.is_float() && Bytes::float(dtype, a).is_nan() && Bytes::float(dtype, b).is_nan()
}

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
        #[cfg(feature = "cuda")]
        if let Some(report) = crate::testing::gpu().map(Report::on_stream) {
            return Self { report, rng: SmallRng::seed_from_u64(1) };
        }
        Self::on_every_backend()
    }

    /// Checks every form of `call`. The inputs, and the outputs, take their layouts in turn.
    pub(crate) fn check(
        &mut self,
        call: &impl Call,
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
        call: &impl Call,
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
            if matches!(device, Device::Cpu) && Stores::for_output(bytes) == Stores::Cached {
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

    pub(crate) fn noise(&mut self, dtype: DType, shape: &[usize]) -> Bytes {
        let mut array = Bytes::zeros(dtype, shape);
        self.rng.fill_bytes(&mut array.data);
        if dtype == Bool {
            array.data.iter_mut().for_each(|byte| *byte &= 1);
        }
        array
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }

    pub(crate) fn any_dtype(&mut self) -> DType {
        let opaque = [0, 1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 100, 5000].map(Opaque);
        self.pick(&[&[Bool][..], &INTEGERS, &FLOATS, &opaque].concat())
    }

    /// Mostly low, and at times up to `limit`.
    pub(crate) fn any_rank(&mut self, least: usize, limit: usize) -> usize {
        let most = self.pick(&[3, 3, 4, 4, 6, 10, limit]).min(limit);
        if self.rng.random_ratio(1, 40) { limit } else { self.rng.random_range(least..=most) }
    }

    /// A shape of at most `limit` elements, which may be none.
    pub(crate) fn any_shape(&mut self, rank: usize, limit: usize) -> Vec<usize> {
        let mut room = limit.max(1);
        let mut shape = vec![0; rank];
        for len in shape.iter_mut().skip(self.rng.random_ratio(1, 20).into()) {
            let most = self.pick(&[1, 3, 5, 9, 20, 70, 300]).min(room);
            *len = self.rng.random_range(1..=most);
            room /= *len;
        }
        shape.shuffle(&mut self.rng);
        shape
    }

    /// Layouts for the outputs of a call whose input has `layout`. Most are contiguous.
    pub(crate) fn output_layouts<const N: usize>(&mut self, layout: Layout) -> [Layout; N] {
        match layout {
            Layout::Dense | Layout::Shifted if self.rng.random_ratio(7, 8) => [layout; N],
            _ => [(); N].map(|()| self.pick(&[Layout::Dense, Layout::Any])),
        }
    }

    /// The axis, counted from either end.
    pub(crate) fn spelling(&mut self, axis: usize, rank: usize) -> isize {
        axis as isize - self.pick(&[0, rank]) as isize
    }
}

//! `invert_permutation` against its reference, on every backend.

use rand::Rng;
use rand::seq::SliceRandom;

use super::{
    PermutationOptions, invert_permutation, invert_permutation_into, invert_permutation_spec,
    reference,
};
use crate::DType::{self, *};
use crate::ErrorKind::{Memory, Type, Value};
use crate::testing::bytes::Layout::{self, *};
use crate::testing::bytes::{Bytes, Call, Expected, Trials, around_powers_of_two, huge};
use crate::testing::{INTEGERS, devices};
use crate::{Result, Tensor, TensorSpec, View, ViewMut};

#[derive(Debug)]
struct Invert(PermutationOptions);

impl Call for Invert {
    fn name(&self) -> &str {
        "invert_permutation"
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        let p = &inputs[0];
        let (position, message) = match reference::invert_permutation(p) {
            Ok(inverse) => return Expected::exactly(vec![inverse]),
            Err(fault) => fault,
        };
        // Any value will do, but one must be written. An output starts as the complement of what
        // is expected, which 32 bits are unlikely to be by chance.
        let anything =
            Expected::exactly(vec![Bytes { data: vec![0x5a; p.data.len()], ..p.clone() }])
                .or(|_, found, _| found.len() < 4 || found.iter().any(|&byte| byte != !0x5a));
        if self.0.check { anything.failing(Value, message, position) } else { anything }
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        Ok(vec![invert_permutation_spec(&inputs[0], &self.0)?])
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        Ok(vec![invert_permutation(&inputs[0], &self.0)?])
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        invert_permutation_into(&inputs[0], &self.0, &mut out[0])
    }
}

const BOTH: &[bool] = &[true, false];

/// Runs the call with each of `checks`.
fn check(trials: &mut Trials, dtype: DType, p: &[i64], layouts: [Layout; 2], checks: &[bool]) {
    let p = Bytes::from_integers(dtype, &[p.len()], p.iter().map(|&value| value.into()));
    for &check in checks {
        let call = Invert(PermutationOptions::new().check(check));
        trials.check(&call, vec![p.clone()], &layouts[..1], &layouts[1..]);
    }
}

fn shuffled(trials: &mut Trials, len: usize) -> Vec<i64> {
    let mut p: Vec<_> = (0..len as i64).collect();
    p.shuffle(&mut trials.rng);
    p
}

/// Replaces some values with repeats, or with ones that are just or far out of range.
fn spoiled(trials: &mut Trials, mut p: Vec<i64>, faults: usize) -> Vec<i64> {
    for _ in 0..faults {
        let [position, other] = [(); 2].map(|()| trials.rng.random_range(0..p.len()));
        let (len, old) = (p.len() as i64, p[position]);
        let far = [len, -1, i64::MIN, i64::MAX, old ^ (1 << 32), old.wrapping_sub(len)];
        p[position] = if trials.rng.random() { p[other] } else { trials.pick(&far) };
    }
    p
}

/// Past the range of a narrow type, the values wrap around and are faults.
#[test]
fn every_type_up_to_its_range_and_beyond() {
    let trials = &mut Trials::on_every_backend();
    for dtype in INTEGERS {
        let limit = if dtype.size() == 1 { 1024 } else { 65_536 };
        for len in [0, 1, 2, 1000].into_iter().chain(around_powers_of_two(limit)) {
            let (p, identity) = (shuffled(trials, len), Vec::from_iter(0..len as i64));
            check(trials, dtype, &p, [Dense; 2], BOTH);
            if len < 5000 {
                check(trials, dtype, &p, [Any; 2], BOTH);
                check(trials, dtype, &identity, [Shifted; 2], &[true]);
                check(
                    trials,
                    dtype,
                    &Vec::from_iter(identity.into_iter().rev()),
                    [Dense, Any],
                    &[true],
                );
            }
        }
    }
}

#[test]
fn the_first_fault_is_named() {
    let trials = &mut Trials::on_every_backend();
    for round in 0..800 {
        let most = if round % 40 == 0 { 100_000 } else { trials.pick(&[3, 20, 127, 3000]) };
        let (len, faults) = (trials.rng.random_range(1..=most), trials.pick(&[1, 1, 2, 3, 50]));
        let (p, dtype) = (shuffled(trials, len), trials.pick(&INTEGERS));
        let (p, layouts) = (spoiled(trials, p, faults), trials.pick(&[[Dense; 2], [Any; 2]]));
        check(trials, dtype, &p, layouts, BOTH);
    }
}

#[test]
fn enough_values_for_threads() {
    let trials = &mut Trials::on_every_backend();
    let p = shuffled(trials, 300_001);
    check(trials, U64, &p, [Stepped, Reversed], BOTH);
    check(trials, U32, &p, [Reversed, Stepped], BOTH);
    let p = shuffled(trials, 1 << 20);
    check(trials, I32, &p, [Shifted; 2], BOTH);
    check(trials, I64, &p, [Dense; 2], BOTH);
    check_faults(trials, 600_003);
}

#[test]
fn more_values_than_a_gpu_caches() {
    let Some(trials) = &mut Trials::on_the_gpu() else { return };
    let p = shuffled(trials, 4_500_001);
    check(trials, I64, &p, [Dense; 2], &[false]);
    let p = shuffled(trials, 11_000_001);
    check(trials, I32, &p, [Dense; 2], &[true]);
    check(trials, U32, &Vec::from_iter((0..9_000_000).rev()), [Stepped, Reversed], &[true]);
    check_faults(trials, 9_000_003);
}

fn check_faults(trials: &mut Trials, len: usize) {
    // A large step scatters the values, and 1,009 does not divide the length.
    let good: Vec<_> = (0..len as i64).map(|position| position * 1009 % len as i64).collect();
    let mut p = good.clone();
    p[len - 1] = p[0];
    check(trials, I32, &p, [Dense; 2], BOTH);
    p[len - 2] = len as i64;
    check(trials, U32, &p, [Shifted; 2], &[true]);
    let p = spoiled(trials, good, 1000);
    check(trials, I64, &p, [Dense; 2], &[true]);
    // These overfill any share of the range that a method sets aside for them.
    let p: Vec<_> = (0..len as i64).map(|position| position % 70_000).collect();
    check(trials, I32, &p, [Dense; 2], BOTH);
}

#[test]
fn sanitize_small_large_and_faulty_permutations() {
    let trials = &mut Trials::on_the_gpu_if_any();
    for (dtype, len) in INTEGERS.into_iter().zip([256, 5001, 70_001, 1, 300, 33, 1025, 20_000]) {
        let p = shuffled(trials, len);
        check(trials, dtype, &p, [Shifted; 2], BOTH);
        let p = spoiled(trials, p, 4);
        check(trials, dtype, &p, [Reversed, Stepped], BOTH);
    }
    // This is more than the cache of an H100 holds.
    let Some(trials) = &mut Trials::on_the_gpu() else { return };
    let mut p = shuffled(trials, 11_000_001);
    check(trials, I32, &p, [Shifted; 2], &[true]);
    p[..300_000].fill(7);
    check(trials, I32, &p, [Shifted; 2], &[false]);
}

#[test]
fn refusals() {
    let trials = &mut Trials::on_every_backend();
    let call = Invert(PermutationOptions::new());
    let table: [(_, &[usize], _, _); 6] = [
        (F32, &[0], Type, "p is float32, but must hold integers"),
        (Bool, &[1], Type, "p is bool, but must hold integers"),
        (Opaque(4), &[1], Type, "p is 4-byte opaque, but must hold integers"),
        (I64, &[], Value, "p has shape [], but must be a vector"),
        (I64, &[1, 1], Value, "p has shape [1, 1], but must be a vector"),
        (I64, &[1 << 57], Memory, "cannot allocate"),
    ];
    for (dtype, shape, kind, message) in table {
        trials.refuses(&call, &[(dtype, shape)], kind, message, None);
    }
    trials.refuses_wrong_operands(&call, &[("p", Bytes::from_integers(I32, &[3], 0..))], "out");
}

/// A rotation that also reorders each 8 neighbours. `len` is a multiple of 8.
fn check_by_rule(len: usize) {
    let rotated =
        |value: usize, by: usize| if value + by < len { value + by } else { value + by - len };
    let shift = len / 3;
    for device in devices() {
        let p = huge::filled(&[len], &device, |position, _| rotated(position ^ 5, shift) as u32);
        let inverse = invert_permutation(&p.view(), &PermutationOptions::new()).unwrap();
        huge::assert_follows(&inverse, &[len], |value, _| (rotated(value, len - shift) ^ 5) as u32);
    }
}

#[test]
fn a_rotation_by_rule() {
    check_by_rule(100_000);
}

#[test]
#[ignore = "needs 18 GB, and scratch memory"]
fn huge_permutation() {
    check_by_rule((1 << 31) + 1000);
}

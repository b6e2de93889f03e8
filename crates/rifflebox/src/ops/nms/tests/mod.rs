//! `nms` against its reference, on every backend.

mod bad_boxes;
mod case;
mod errors;
mod geometry;
#[cfg(feature = "cuda")]
mod gpu;
mod groups;
mod layouts;
mod recorded;
mod scores;
mod sizes;
mod variants;

pub(super) use case::Case;

use crate::testing::Report;

/// Enough boxes for the CPU's tree and threads, and for more than one block of any GPU kernel.
const MANY: usize = 6000;

/// Few enough boxes for the reference to compare every pair.
const FEW: usize = 300;

/// Compares each case with the reference, on every backend.
fn check_all(cases: impl IntoIterator<Item = Case>) {
    let mut report = Report::on_every_backend();
    cases.into_iter().for_each(|case| case.check(&mut report));
}

//! Both sides of every size at which a backend changes its method.

use super::{Case, check_all};
use crate::testing::scenes::{APART, CROWDED, SPARSE};
use crate::testing::{Report, Style};
use crate::{DType, Device};

/// Each size, less one and plus one.
fn around(sizes: &[usize]) -> impl Iterator<Item = usize> {
    sizes.iter().flat_map(|&size| [size - 1, size, size + 1])
}

fn check_switches(case: impl Fn(usize, Style) -> Case) {
    let mut sizes = crate::boxes::cpu::SWITCH_SIZES.to_vec();
    #[cfg(feature = "cuda")]
    sizes.extend(crate::boxes::cuda::SWITCH_SIZES);
    sizes.sort_unstable();
    sizes.dedup();
    let case = &case;
    check_all(around(&sizes).flat_map(|count| Style::KERNELS.map(|style| case(count, style))));
}

#[test]
fn switches_in_a_crowd() {
    check_switches(|count, style| Case::new(CROWDED, count, style));
}

#[test]
fn switches_where_nearly_all_are_kept() {
    check_switches(|count, style| Case::new(SPARSE, count, style));
}

#[test]
fn switches_with_groups() {
    check_switches(|count, style| Case::new(CROWDED, count, style).in_groups(3));
}

/// Exactly so many boxes are kept, and copies of them, from the last to the first, come after.
#[test]
fn switches_that_count_kept_boxes() {
    let mut report = Report::on_every_backend();
    for kept in around(crate::boxes::cpu::SWITCH_SIZES) {
        let mut rects = APART.rects(kept, Style::F32);
        rects.extend(rects.clone().iter().rev());
        let case = Case::sorted("apart, twice", Style::F32.write(&rects));
        case.expect(&Vec::from_iter(0..kept), &mut report);
    }
}

#[test]
fn every_count_from_empty_and_single_to_seventy() {
    let cases =
        (0..=70).flat_map(|count| Style::KERNELS.map(|style| Case::new(CROWDED, count, style)));
    check_all(
        cases.flat_map(|case| [case.in_groups(2), Case { scores: None, ..case.clone() }, case]),
    );
}

#[test]
fn backends_agree_on_a_million_boxes() {
    // Scores of 16 bits tie in long runs.
    let case =
        Case::new(CROWDED, 1_000_000, Style::F32).scored(DType::F16, |dice| dice.between(0.0, 1.0));
    let kept = case.run(&Device::Cpu).unwrap();
    assert!((100_000..900_000).contains(&kept.len()), "kept {}", kept.len());
    case.expect(&kept, &mut Report::on_every_backend());
}

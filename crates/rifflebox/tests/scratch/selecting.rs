//! The operators that select values.

use rifflebox::{
    PairwiseBackwardOptions, ReduceOptions, SelectBackwardOptions, TopkOptions, f16, max_into,
    maximum_backward_into, maximum_into, select_backward_into, topk_into,
};

use crate::allowance::{LAYOUTS, LEN, assert_within, dense_mut, len_of, uniform_indices};
use crate::alone;

/// Large shapes, and small ones that broadcast against them.
const PAIRS: [[&[usize]; 2]; 8] = [
    [&[2048, 2048], &[2048, 2048]],
    [&[2048, 2048], &[]],
    [&[2048, 2048], &[2048]],
    [&[2048, 2048], &[2048, 1]],
    [&[2, LEN / 2], &[LEN / 2]],
    [&[LEN / 4, 4], &[LEN / 4, 1]],
    [&[16, 64, 4096], &[64, 1]],
    [&[2048, 1], &[2048]],
];

fn random_values() -> Vec<f32> {
    uniform_indices(2 * LEN, 1 << 24).into_iter().map(|value| value as f32).collect()
}

fn broadcast([large, small]: [&[usize]; 2]) -> Vec<usize> {
    let small = std::iter::repeat_n(&1, large.len() - small.len()).chain(small);
    large.iter().zip(small).map(|(a, b)| *a.max(b)).collect()
}

#[test]
fn maximum_needs_at_most_its_inputs() {
    let _turn = alone();
    let (data, mut out) = (vec![0f32; 2 * LEN], vec![0f32; LEN]);
    for shapes in PAIRS {
        let mut out = dense_mut(&mut out, &broadcast(shapes));
        for layout in LAYOUTS {
            let [a, b] = shapes.map(|shape| layout.view(&data, shape));
            assert_within(layout.allowance(&[&a, &b]), &format!("{shapes:?}, {layout:?}"), || {
                maximum_into(&a, &b, &mut out)
            });
        }
    }
}

/// The sums of `f16` are twice its size, so it needs the most.
#[test]
fn maximum_backward_needs_at_most_its_inputs() {
    let _turn = alone();
    let (data, mut memory) = (vec![f16::ZERO; 2 * LEN], vec![f16::ZERO; 2 * LEN]);
    for shapes in PAIRS {
        let (of_a, of_b) = memory.split_at_mut(LEN);
        let (mut of_a, mut of_b) = (dense_mut(of_a, shapes[0]), dense_mut(of_b, shapes[1]));
        for layout in LAYOUTS {
            let [grad, a, b] =
                [&broadcast(shapes), shapes[0], shapes[1]].map(|shape| layout.view(&data, shape));
            let (allowance, case) =
                (layout.allowance(&[&grad, &a, &b]), format!("{shapes:?}, {layout:?}"));
            assert_within(allowance, &case, || {
                let out = (Some(&mut of_a), Some(&mut of_b));
                maximum_backward_into(&grad, &a, &b, &PairwiseBackwardOptions::default(), out)
            });
        }
    }
}

#[test]
fn max_needs_at_most_its_input() {
    let _turn = alone();
    let (data, mut values, mut indices) = (random_values(), vec![0f32; LEN], vec![0i64; LEN]);
    for shape in [
        [1, LEN, 1],
        [LEN / 4, 4, 1],
        [1, 2, LEN / 2],
        [1, 2048, 2048],
        [8, 64, 8192],
        [1, LEN / 4, 4],
    ] {
        let searches =
            [(ReduceOptions::new(1), vec![shape[0], shape[2]]), (ReduceOptions::flat(), vec![])];
        for (options, kept) in searches {
            let (mut values, mut indices) =
                (dense_mut(&mut values, &kept), dense_mut(&mut indices, &kept));
            for layout in LAYOUTS {
                let (x, case) =
                    (layout.view(&data, &shape), format!("{shape:?} to {kept:?}, {layout:?}"));
                assert_within(layout.allowance(&[&x]), &case, || {
                    max_into(&x, &options, (&mut values, &mut indices))
                });
            }
        }
    }
}

#[test]
fn topk_may_add_32_bytes_an_element_for_a_large_k() {
    const LARGE_K: usize = 2049;
    let _turn = alone();
    let (mut values, mut indices) = (vec![0f32; LEN], vec![0i64; LEN]);
    let rising = (0..2 * LEN).map(|value| value as f32).collect();
    let kinds = [("random", random_values()), ("rising", rising), ("equal", vec![0.0; 2 * LEN])];
    // The number of rows, their length, and `k`.
    #[rustfmt::skip]
    let table = [
        [1, LEN, 50], [1, LEN, 2048], [32, LEN / 32, 300], [LEN / 128, 64, 8],
        [1, LEN / 4, LARGE_K], [1, LEN / 8, LEN / 16], [4, LEN / 32, LEN / 32],
    ];
    for [rows, len, k] in table {
        let (mut values, mut indices) =
            (dense_mut(&mut values, &[rows, k]), dense_mut(&mut indices, &[rows, k]));
        let extra = if k >= LARGE_K { 32 * rows * len } else { 0 };
        for (kind, data) in &kinds {
            for layout in LAYOUTS {
                let x = layout.view(data, &[rows, len]);
                let case = format!("{k} of {:?}, {kind}, {layout:?}", x.shape());
                assert_within(layout.allowance(&[&x]).map(|bytes| bytes + extra), &case, || {
                    topk_into(&x, k, &TopkOptions::default(), (&mut values, &mut indices))
                });
            }
        }
    }
}

#[test]
fn select_backward_needs_at_most_its_inputs() {
    let _turn = alone();
    let (data, mut out) = (vec![0f32; 2 * LEN], vec![0f32; LEN]);
    let table = [
        ([1, LEN, 1], 1),
        ([LEN / 2, 2, 1], 1),
        ([1, 2, LEN / 2], 1),
        ([8, 64, 8192], 1),
        ([LEN / 64, 64, 1], 32),
        ([1, LEN, 1], LEN / 2),
    ];
    for (shape @ [before, size, after], k) in table {
        let (selected, mut out) = ([before, k, after], dense_mut(&mut out, &shape));
        let draws = uniform_indices(2 * len_of(&selected), size / k);
        for layout in LAYOUTS {
            // Each of a slice's indices is from a stretch of its own, so that none repeats.
            let step = layout.view(&draws, &selected).strides()[1] as usize;
            let stretch = |place: usize| (place / step % k * (size / k)) as i32;
            let values =
                Vec::from_iter(draws.iter().enumerate().map(|(at, draw)| stretch(at) + draw));
            let (grad, indices) = (layout.view(&data, &selected), layout.view(&values, &selected));
            let case = format!("{k} into {shape:?}, {layout:?}");
            assert_within(layout.allowance(&[&grad, &indices]), &case, || {
                select_backward_into(
                    &grad,
                    &indices,
                    size,
                    &SelectBackwardOptions::new(1),
                    &mut out,
                )
            });
        }
    }
}

//! The largest class score of each anchor of a tile, which stays in the cache while the classes go by.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use crate::Element;
use crate::boxes::geometry::{Real, larger};
use crate::cpu::Matrix;

/// The anchors of a tile. With `f32`, all that it keeps fits a first-level cache of 32 kB.
pub(super) const TILE: usize = 1024;

/// Reading this many classes in one step saves most loads and stores of the best so far.
pub(super) const CLASSES_PER_STEP: usize = 4;

/// Takes in the step that starts at the class `first`. `key` is given a stored score and its
/// anchor's factor. An anchor's entry in `steps` is the first class of the step that has its best
/// key. With `MULTI_LABEL`, it has a bit for each step with a key above `screen` instead, starting
/// over after 32 steps, and a NaN spoils no others.
#[inline(always)]
pub(super) fn improve<R: Real, const MULTI_LABEL: bool>(
    (best, steps, factors): (&mut [R], &mut [u32], &[R]),
    rows: [&[R]; CLASSES_PER_STEP],
    (first, screen): (u32, R),
    key: impl Fn(R, R) -> R,
) {
    let len = best.len();
    let (steps, factors, [a, b, c, d]) = (&mut steps[..len], &factors[..len], rows);
    let (a, b, c, d) = (&a[..len], &b[..len], &c[..len], &d[..len]);
    // Steps only rise. If the compiler saw that zero keeps one, it would make a masked store, which
    // is very slow on AMD's Zen.
    let zero = black_box(0);
    let bit = 1 << (first / CLASSES_PER_STEP as u32 % u32::BITS);
    for index in 0..len {
        let (factor, old) = (factors[index], best[index]);
        let (a, b) = (key(a[index], factor), key(b[index], factor));
        let (c, d) = (key(c[index], factor), key(d[index], factor));
        // `larger` passes over a NaN on its left, and keeps one on its right.
        if MULTI_LABEL {
            let largest = larger(d, larger(c, larger(b, larger(a, R::NEG_INFINITY))));
            steps[index] |= select_unpredictable(largest > screen, bit, zero);
            best[index] = larger(largest, old);
            continue;
        }
        let new = larger(d, larger(c, larger(b, larger(a, old))));
        let is_spoiled = (a.is_nan() | b.is_nan()) | (c.is_nan() | d.is_nan());
        steps[index] = steps[index].max(select_unpredictable(new > old, first, zero));
        best[index] = select_unpredictable(is_spoiled, R::NAN, new);
    }
}

/// Fills `best` for the first columns, without widening the scores. `None` unless they are
/// of this type, and side by side along one axis.
#[inline(always)]
pub(super) fn of_integers<T: Element + Ord + Into<i64>, R: Real>(
    scores: &Matrix<'_>,
    classes: Range<usize>,
    best: &mut [R],
) -> Option<()> {
    let columns = 0..best.len();
    if let Some(start) = scores.borrow::<T>(classes.start, columns.clone()) {
        let maxima = &mut [start[0]; TILE][..best.len()];
        maxima.copy_from_slice(start);
        for class in classes.start + 1..classes.end {
            for (maximum, &score) in
                maxima.iter_mut().zip(scores.borrow::<T>(class, columns.clone())?)
            {
                *maximum = score.max(*maximum);
            }
        }
        for (best, maximum) in best.iter_mut().zip(maxima) {
            *best = R::from_i64((*maximum).into());
        }
        return Some(());
    }
    for (best, column) in best.iter_mut().zip(columns) {
        let row = scores.transposed().borrow::<T>(column, classes.clone())?;
        let mut maximum = row[0];
        for &score in row {
            maximum = maximum.max(score);
        }
        *best = R::from_i64(maximum.into());
    }
    Some(())
}

/// The first class with the largest key. `None` if a key is NaN.
#[inline(always)]
pub(super) fn first_largest<R: Real>(stored: &[R], key_of: impl Fn(R) -> R) -> Option<usize> {
    // A NaN stays, as in `improve`.
    let take = |key: R, best: R| if key.is_nan() { key } else { larger(key, best) };
    let ((whole, rest), mut lanes) = (stored.as_chunks::<8>(), [R::NEG_INFINITY; 8]);
    for some in whole {
        lanes = std::array::from_fn(|lane| take(key_of(some[lane]), lanes[lane]));
    }
    let keys = lanes.into_iter().chain(rest.iter().copied().map(&key_of));
    let best = keys.fold(R::NEG_INFINITY, |best, key| take(key, best));
    stored.iter().position(|&stored| key_of(stored) == best)
}

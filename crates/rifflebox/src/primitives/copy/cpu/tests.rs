//! The edges between threads, which the operators' tests meet only in large arrays.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::cpu::{LINE, supported_levels};

/// Checks that the shares of `copy` give each byte of its target the byte of its source that
/// `origins` names, and that no two of them write the same one.
pub(crate) fn check_shares(
    case: &str,
    origins: &[usize],
    copy: impl Fn(*const u8, *mut u8, Share, Mode),
) {
    let mut rng = SmallRng::seed_from_u64(1);
    let source: Vec<u8> = origins.iter().map(|_| rng.random_range(1..=255)).collect();
    for (name, level) in supported_levels() {
        for stores in [Stores::Cached, Stores::Streaming] {
            for (count, skew) in [(1, 16), (2, 0), (7, 61), (40, 40)] {
                let len = origins.len() + 2 * LINE;
                let mut expected = vec![0; len];
                let bytes = expected[skew..].iter_mut();
                bytes.zip(origins).for_each(|(byte, &at)| *byte = source[at]);
                let (mut found, mut written) = (vec![0; len], 0);
                for share in Share::all(count, 1) {
                    let mut room = vec![0u8; len + LINE];
                    let first_line = room.as_ptr().addr().wrapping_neg() % LINE;
                    let own = &mut room[first_line..][..len];
                    copy(source.as_ptr(), own[skew..].as_mut_ptr(), share, Mode { level, stores });
                    written += own.iter().filter(|&&byte| byte != 0).count();
                    found.iter_mut().zip(own).for_each(|(byte, own)| *byte |= *own);
                }
                let case = format!("{case}: {name}, {stores:?}, {count} shares");
                assert!(found == expected, "{case}: wrong bytes");
                assert_eq!(written, origins.len(), "{case}: bytes written");
            }
        }
    }
}

/// The axes of a transposition between dense arrays, in the target's order.
fn axes(size: usize, shape: &[usize], order: &[usize]) -> Vec<Axis<2>> {
    let bytes = |lens: &mut dyn Iterator<Item = usize>| (size * lens.product::<usize>()) as isize;
    let axis = |(place, &axis): (usize, &usize)| {
        let source = bytes(&mut shape[axis + 1..].iter().copied());
        let target = bytes(&mut order[place + 1..].iter().map(|&axis| shape[axis]));
        Axis { len: shape[axis], steps: [source, target] }
    };
    order.iter().enumerate().map(axis).collect()
}

fn check_transposition(size: usize, shape: &[usize], order: &[usize]) {
    let (axes, mut origins) = (axes(size, shape, order), Vec::new());
    for_each_offset(&axes, 0..shape.iter().product(), |[source, _]| {
        origins.extend(source as usize..source as usize + size);
    });
    let case = format!("{size}-byte {shape:?} by {order:?}");
    check_shares(&case, &origins, |source, target, share, mode| {
        let plan = CopyPlan::new(source, target, size, axes.iter().copied()).unwrap();
        // SAFETY: the plan fills both buffers.
        unsafe { copy_share(&plan, share, mode) };
    });
}

#[test]
fn each_byte_belongs_to_one_share() {
    let table: [(&[usize], &[usize]); 14] = [
        (&[3, 5], &[1, 0]),
        (&[1001], &[0]),
        (&[131, 149], &[1, 0]),
        (&[2, 3001, 3], &[0, 2, 1]),
        (&[2, 3, 3001], &[0, 2, 1]),
        (&[2001, 7], &[1, 0]),
        (&[7, 2001], &[1, 0]),
        (&[1001, 3, 3], &[0, 2, 1]),
        (&[9, 11, 150], &[1, 0, 2]),
        (&[5, 6, 7, 8, 9], &[4, 2, 0, 3, 1]),
        // Too few rows for a tile, and small matrices.
        (&[19, 301, 2], &[2, 1, 0]),
        (&[2, 3, 301, 2], &[3, 1, 2, 0]),
        (&[2, 21, 50, 7], &[0, 3, 2, 1]),
        (&[40, 2, 79], &[0, 2, 1]),
    ];
    for (shape, order) in table {
        for size in [1, 2, 3, 4, 8, 16] {
            check_transposition(size, shape, order);
        }
    }
}

/// Chunks begin and end anywhere in the short axis, and the widest rows are cut into windows.
#[test]
fn reverses_a_long_axis_between_short_ones() {
    for (size, rows) in [(1, 2), (1, 13), (1, 32), (2, 3), (4, 2), (4, 7), (8, 3)] {
        for width in [64, 88, 512, 600].map(|bytes| bytes / size) {
            check_transposition(size, &[width, 19, rows], &[2, 1, 0]);
        }
        check_transposition(size, &[2, 9, 11, 3, 17, rows], &[0, 3, 5, 4, 2, 1]);
    }
    // Several bands, pixels, and an odd run.
    for (size, shape) in [(2, [33, 1500, 3]), (1, [600, 3, 2]), (1, [2000, 5, 2]), (3, [400, 2, 2])]
    {
        check_transposition(size, &shape, &[2, 1, 0]);
    }
}

#[test]
fn routes() {
    use Stores::{Cached, Streaming};
    let table: [(&[usize], &[usize], _, _); 6] = [
        (&[1 << 20], &[0], Cached, Route::LongRuns),
        (&[384, 384, 368], &[1, 0, 2], Cached, Route::LongRuns),
        (&[384, 384, 368], &[1, 0, 2], Streaming, Route::Blocks),
        (&[384, 64, 2144], &[1, 0, 2], Streaming, Route::LongRuns),
        (&[1024, 1024], &[1, 0], Cached, Route::Blocks),
        (&[8, 8], &[1, 0], Cached, Route::FewRuns),
    ];
    for (shape, order, stores, route) in table {
        let plan = CopyPlan::new(std::ptr::null(), std::ptr::null_mut(), 4, axes(4, shape, order));
        assert_eq!(Route::choose(&plan.unwrap(), stores), route, "{shape:?}, {stores:?}");
    }
}

#[test]
fn a_tall_matrix_has_shorter_bands_for_more_shares() {
    let plan =
        CopyPlan::new(std::ptr::null(), std::ptr::null_mut(), 4, axes(4, &[190, 2100], &[1, 0]));
    let band = |shares| Blocking::new(plan.as_ref().unwrap(), Stores::Streaming, shares).band;
    assert!(band(1) > band(7) && band(7) > band(128));
    check_transposition(4, &[190, 2100], &[1, 0]);
}

#[test]
fn fills_rows_that_repeat_an_element() {
    for (size, len) in
        [1, 2, 4, 8].into_iter().flat_map(|size| [4, 9, 32, 33, 70].map(|len| (size, len)))
    {
        let origins: Vec<_> =
            (0..45 * len * size).map(|at| at / (len * size) * size + at % size).collect();
        let axes = [
            Axis { len: 45, steps: [size as isize, (len * size) as isize] },
            Axis { len, steps: [0, size as isize] },
        ];
        check_shares(&format!("{len} of {size} bytes"), &origins, |source, target, share, mode| {
            // SAFETY: the plan reads the start of one buffer, and fills the other.
            unsafe { copy_share(&CopyPlan::new(source, target, size, axes).unwrap(), share, mode) };
        });
    }
}

#[test]
fn writes_blocks_in_every_way() {
    let table: [(usize, &[usize], &[usize]); 10] = [
        // Rows of whole lines, in several bands.
        (4, &[144, 1030], &[1, 0]),
        (1, &[576, 70], &[1, 0]),
        // Several matrices, with rows and columns of several axes.
        (8, &[3, 24, 9, 5, 7], &[0, 4, 3, 2, 1]),
        (2, &[2, 40, 17, 3, 11], &[4, 0, 3, 2, 1]),
        // Runs that skip the buffer, in rows that are apart, ragged and joined.
        (128, &[19, 21], &[1, 0]),
        (130, &[11, 3, 5, 4], &[3, 2, 1, 0]),
        (200, &[3, 150], &[1, 0]),
        (1000, &[17, 16], &[1, 0]),
        // The longest run in blocks, and runs that the pipeline cuts.
        (LONG_READ_BYTES - 1, &[2, 129], &[1, 0]),
        (2 * LONG_READ_BYTES + 1, &[3, 4], &[1, 0]),
    ];
    for (size, shape, order) in table {
        check_transposition(size, shape, order);
    }
}

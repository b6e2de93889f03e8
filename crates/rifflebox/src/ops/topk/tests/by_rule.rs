//! Arrays too large for the reference.

use crate::testing::bytes::huge;
use crate::testing::devices;
use crate::{TopkOptions, topk};

const LEVEL: u8 = 7;

/// Ranks one level vector as rows of each width and `k`. A few elements in its second half stand
/// out, none of them among the first `k` of a row.
fn check_by_rule(len: usize, table: [(usize, usize); 5]) {
    let best_first = [(len - 9, 255), (len - 1, 255), (len / 2 + 100, 200), (len - 70, 9)];
    let element = |position, _| match position < len / 2 {
        true => LEVEL,
        false => best_first.iter().find(|item| item.0 == position).map_or(LEVEL, |item| item.1),
    };
    for device in devices() {
        let vector = huge::filled(&[len], &device, element);
        for (width, k) in table {
            let placed = best_first.map(|(at, value)| (at / width, (value, at % width)));
            let ranked = |row, place: usize| {
                let odd = || placed.iter().filter(|item| item.0 == row).map(|item| item.1);
                odd().nth(place).unwrap_or_else(|| (LEVEL, place - odd().count()))
            };
            let (x, shape) = (huge::matrix(&vector, [len / width, width], false), [len / width, k]);
            let (values, indices) = topk(&x, k, &TopkOptions::default()).unwrap();
            huge::assert_follows(&values, &shape, |row, place| ranked(row, place).0);
            huge::assert_follows(&indices, &shape, |row, place| ranked(row, place).1 as i64);
        }
    }
}

#[test]
fn rows_by_rule() {
    let len = (1 << 20) - 1;
    check_by_rule(len, [(len, 6), (len, 3000), (25_575, 2100), (1025, 50), (165, 2)]);
}

/// The first row is as long as any may be, and the third case has too many results to sort at once.
#[test]
#[ignore = "needs 6 GB"]
fn huge_rows_and_indices() {
    let len = u32::MAX as usize;
    check_by_rule(len, [(len, 6), (len, 3000), (17 * 65_537, 5000), (65_537, 50), (255, 2)]);
}

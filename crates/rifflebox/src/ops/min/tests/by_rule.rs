//! Arrays too large for the reference.

use crate::testing::bytes::huge;
use crate::testing::devices;
use crate::{DType, ReduceOptions, Tensor, View, argmin, max, min};

const LEVEL: u8 = 7;

/// Searches one level vector of a little more than `2 * half` elements, as a whole and as rows and
/// columns. A few elements after the first `half` stand out.
fn check_by_rule(half: usize) {
    let len = 2 * half + (1 << 16);
    let odd = [
        (half + 5, 200),
        (half + 12, 1),
        (len - 4096 - 1, 255),
        (len - 70, 0),
        (len - 9, 0),
        (len - 1, 255),
    ];
    let element = |position, _| match position < half {
        true => LEVEL,
        false => odd.iter().find(|item| item.0 == position).map_or(LEVEL, |item| item.1),
    };
    // The width of the matrix, and the axis. `None` is all of its transpose.
    let table = [
        (len, Some(1)),
        (len / 2, Some(1)),
        (2, Some(0)),
        (4096, Some(0)),
        (4096, Some(1)),
        (64, Some(1)),
        (len / 64, Some(0)),
        (4096, None),
    ];
    for device in devices() {
        let vector = huge::filled(&[len], &device, element);
        for (turn, (width, axis)) in table.into_iter().enumerate() {
            let (rows, is_max) = (len / width, turn % 2 == 0);
            // The slice of each odd element, and its index there.
            let placed = odd.map(|(at, value)| match (axis, at / width, at % width) {
                (Some(1), row, column) => (row, column, value),
                (Some(_), row, column) => (column, row, value),
                (None, row, column) => (0, column * rows + row, value),
            });
            let winner = |slice| {
                let rivals = placed.iter().filter(|item| item.0 == slice);
                let rivals =
                    rivals.map(|&(_, index, value)| (value, index as i64)).chain([(LEVEL, 0)]);
                rivals
                    .min_by_key(|&(value, index)| (if is_max { !value } else { value }, index))
                    .unwrap()
            };
            let x = huge::matrix(&vector, [rows, width], axis.is_none());
            let options = ReduceOptions { axis, keepdims: true };
            let (values, indices) =
                if is_max { max(&x, &options) } else { min(&x, &options) }.unwrap();
            let shape = axis.map_or([1, 1], |axis| [[1, width], [rows, 1]][axis as usize]);
            huge::assert_follows(&values, &shape, |row, column| winner(row + column).0);
            huge::assert_follows(&indices, &shape, |row, column| winner(row + column).1);
        }
    }
}

#[test]
fn rows_and_columns_by_rule() {
    check_by_rule(1 << 17);
}

#[test]
#[ignore = "needs 6 GB"]
fn huge_rows_columns_and_indices() {
    check_by_rule(1 << 31);
}

/// Visiting each repetition would take years.
#[test]
fn a_few_elements_repeated_without_end() {
    for device in devices() {
        let few = Tensor::from_slice(&[5u8, 2, 2], &[3], &device).unwrap();
        // SAFETY: the view repeats the elements of the tensor.
        let x = unsafe {
            View::from_raw_parts(few.view().data(), DType::U8, &[3, 1 << 58], &[1, 0], &device)
        }
        .unwrap();
        let indices = |options| argmin(&x, &options).unwrap().to_vec::<i64>().unwrap();
        assert_eq!(indices(ReduceOptions::flat()), [1 << 58]);
        assert_eq!(indices(ReduceOptions::new(1)), [0; 3]);
    }
}

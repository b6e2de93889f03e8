//! The edges between threads, parts and bands.

use super::super::{Direction, Strip};
use super::cutting::{Route, SEGMENT_BYTES};
use super::*;
use crate::cpu::tuning::LONG_RUN_BYTES;
use crate::primitives::copy::cpu::tests::check_shares;

/// The pieces lie one after another on their side.
fn check(direction: Direction, rows: usize, widths: &[usize]) {
    let total: usize = widths.iter().sum();
    let starts = widths.iter().scan(0, |end, width| Some(std::mem::replace(end, *end + width)));
    let columns: Vec<_> = starts.zip(widths.iter().copied()).collect();
    let mut origins = vec![0; rows * total];
    for (row, &(start, width)) in (0..rows).flat_map(|row| [row].into_iter().cycle().zip(&columns))
    {
        for byte in 0..width {
            let [source, target] = direction.order(rows * start + row * width, row * total + start);
            origins[target + byte] = source + byte;
        }
    }
    let case = format!("{direction:?}, {rows} rows of {widths:?}");
    check_shares(&case, &origins, |source, target, share, mode| {
        let [pieces, whole] = direction.order(source.cast_mut(), target);
        let strip = |&(start, width): &(usize, usize)| Strip {
            data: pieces.wrapping_add(rows * start),
            row_step: width as isize,
            start,
            width,
        };
        let strips = columns.iter().map(strip).collect();
        let strips = Strips { direction, whole, rows, row_step: total as isize, strips };
        // SAFETY: the strips fill both buffers.
        unsafe { bands::copy(&Cutting::new(&strips).unwrap(), share, mode) };
    });
}

#[test]
fn each_byte_belongs_to_one_share() {
    let table: [(usize, &[usize]); 14] = [
        (5001, &[1; 3]),
        (3001, &[1; 7]),
        (1001, &[4; 17]),
        (1001, &[16, 4, 4]),
        (301, &[2; 8]),
        (301, &[8; 3]),
        (301, &[1; 40]),
        (70, &[1; 4200]),
        (101, &[254, 122]),
        (67, &[4; 1100]),
        (9, &[LONG_RUN_BYTES - 1, LONG_RUN_BYTES, LONG_RUN_BYTES + 1]),
        (9, &[3000, 1, 2, 5000, 70]),
        (1, &[100; 300]),
        (2, &[SEGMENT_BYTES + 1, 3]),
    ];
    for (rows, widths) in table {
        check(Direction::Join, rows, widths);
        check(Direction::Cut, rows, widths);
    }
}

#[test]
fn routes() {
    let table: [(&[usize], &[Route]); 4] = [
        (&[1, 1, 1], &[Route::Alike]),
        (&[16, 4, 4], &[Route::Mixed]),
        (&[4096, 4096], &[Route::Wide, Route::Wide]),
        (&[4096, 4, 4], &[Route::Wide, Route::Alike]),
    ];
    for (widths, routes) in table {
        let (whole, mut end) = (std::ptr::null_mut(), 0);
        let strip = |&width: &usize| {
            end += width;
            Strip { data: whole, row_step: width as isize, start: end - width, width }
        };
        let (strips, direction) = (widths.iter().map(strip).collect(), Direction::Join);
        let strips = Strips { direction, whole, rows: 100, row_step: end as isize, strips };
        let parts = Cutting::new(&strips).unwrap().parts;
        assert!(parts.iter().map(|part| &part.route).eq(routes), "{widths:?}");
    }
}

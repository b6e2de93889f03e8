//! What only a GPU has: streams, its own memory, and limits on a grid.

use super::Case;
use super::layouts::one_of_each_form;
use crate::testing::scenes::SMALL_IMAGE;
use crate::testing::{Report, Style, gpu, refused, same_elements};
use crate::{BoxIouOptions, Device, ErrorKind, box_iou};

/// Launches every kernel on little data, for `compute-sanitizer`.
#[test]
fn sanitize_matrix_narrow_and_aligned() {
    let Some(mut report) = gpu().map(Report::on_stream) else { return };
    one_of_each_form().for_each(|case| case.check(&mut report));
}

/// The second axis of a grid ends at 65,535 blocks.
#[test]
fn more_tiles_than_a_grid_is_high() {
    let Some(mut report) = gpu().map(Report::on_stream) else { return };
    let mut case = Case::new(SMALL_IMAGE, [1, 1], Style::F32);
    case.b.array = case.b.array.first_row_repeated(65_537 * 256);
    let ones = vec![1.0; case.b.count()];
    report.check(&case, |device| same_elements(&case.run(device)?, &ones, |j| format!("[0, {j}]")));
}

#[test]
fn the_stream_survives_running_out_of_memory() {
    let Some(mut report) = gpu().map(Report::on_stream) else { return };
    let mut vast = Case::new(SMALL_IMAGE, [1, 1], Style::F32);
    vast.a.array = vast.a.array.first_row_repeated(1 << 20);
    vast.b = vast.a.clone();
    let message = "box_iou: cannot allocate 4398046511104 bytes on cuda:0";
    report.check(&vast, |device| refused(vast.run(device), ErrorKind::Memory, message, None));
    Case::new(SMALL_IMAGE, [70, 70], Style::F32).check(&mut report);
}

#[test]
fn operands_must_share_a_device_and_a_stream() {
    let (Some(here), Some(there)) = (gpu().map(Device::Cuda), gpu().map(Device::Cuda)) else {
        return;
    };
    let boxes = SMALL_IMAGE.boxes(3, Style::F32).array;
    let table = [
        (Device::Cpu, "box_iou: b is on cpu, but a is on cuda:0"),
        (there, "box_iou: b and a are on different streams of cuda:0"),
    ];
    for (device, message) in table {
        let overlaps =
            box_iou(&boxes.to(&here).view(), &boxes.to(&device).view(), &BoxIouOptions::new());
        refused(overlaps, ErrorKind::Value, message, None).unwrap();
    }
}

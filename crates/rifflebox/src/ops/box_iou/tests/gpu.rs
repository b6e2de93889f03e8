//! What only a GPU has: streams, and limits on a grid.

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
fn more_tiles_along_either_axis_than_a_grid_is_high() {
    let Some(mut report) = gpu().map(Report::on_stream) else { return };
    for shape in [[65_537 * 64, 32], [1, 65_537 * 256]] {
        let mut case = Case::new(SMALL_IMAGE, shape.map(|count| count.min(32)), Style::F32);
        let tile = case.run(&Device::Cpu).unwrap();
        let long = if shape[0] > shape[1] { &mut case.a } else { &mut case.b };
        long.array = long.array.first_row_repeated(shape[0].max(shape[1]));
        let period = if shape[0] > shape[1] { &tile[..32] } else { &tile[..1] };
        let expected = period.repeat(shape[0] * shape[1] / period.len());
        report.check(&case, |device| {
            same_elements(&case.run(device)?, &expected, |i| {
                format!("element {:?}", case.rows_at(i))
            })
        });
    }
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

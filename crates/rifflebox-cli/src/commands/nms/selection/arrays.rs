//! Detections as views on a device.

use rifflebox::{BoxFormat, Device, View};

use crate::detections::Detections;
use crate::operand::Operand;

pub(super) struct Arrays<'a> {
    pub(super) box_format: BoxFormat,
    pub(super) boxes: View<'a>,
    pub(super) scores: Option<View<'a>>,
    pub(super) groups: Option<View<'a>>,
}

pub(super) fn on_device<T>(
    detections: &Detections,
    device: &Device,
    work: impl FnOnce(&Arrays) -> rifflebox::Result<T>,
) -> rifflebox::Result<T> {
    let Detections { box_format, boxes, scores, groups, .. } = detections;
    let (count, width) = (detections.count(), box_format.columns());
    let boxes = Operand::new(boxes, &[count, width], &[width as isize, 1], device)?;
    let scores =
        scores.as_ref().map(|all| Operand::new(all, &[count], &[1], device)).transpose()?;
    let groups =
        groups.as_ref().map(|all| Operand::new(all, &[count], &[1], device)).transpose()?;
    work(&Arrays {
        box_format: *box_format,
        boxes: boxes.view(),
        scores: scores.as_ref().map(Operand::view),
        groups: groups.as_ref().map(Operand::view),
    })
}

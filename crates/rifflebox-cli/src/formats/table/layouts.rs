//! The sets of columns that make a box.

use rifflebox::BoxFormat::{self, Cxcywh, Cxcywha, Quad, Xywh, Xyxy};

use crate::formats::names::Role::{self, *};

pub(super) struct Layout {
    pub(super) box_format: BoxFormat,
    pub(super) roles: &'static [Role],
}

pub(super) const CORNERS: Layout = Layout { box_format: Xyxy, roles: &[Left, Top, Right, Bottom] };
pub(super) const ROTATED: Layout =
    Layout { box_format: Cxcywha, roles: &[CentreX, CentreY, Width, Height, Angle] };
const QUAD: Layout =
    Layout { box_format: Quad, roles: &[Left, Top, Right, Bottom, X3, Y3, X4, Y4] };
const QUAD_FROM_ZERO: Layout =
    Layout { box_format: Quad, roles: &[X0, Y0, Left, Top, Right, Bottom, X3, Y3] };

/// Layouts that the header alone decides.
pub(super) const EVIDENT_LAYOUTS: [Layout; 6] = [
    CORNERS,
    Layout { box_format: Xywh, roles: &[X, Y, Width, Height] },
    Layout { box_format: Cxcywh, roles: &[CentreX, CentreY, Width, Height] },
    ROTATED,
    QUAD,
    QUAD_FROM_ZERO,
];

/// Beside two corners, a width and a height are often the image's, so this comes second.
pub(super) const CORNER_AND_SIZE: Layout =
    Layout { box_format: Xywh, roles: &[Left, Top, Width, Height] };

/// As PyMuPDF and matplotlib name two corners. Beside another box, `x0,y0` may be a tile's origin.
pub(super) const CORNERS_FROM_ZERO: Layout =
    Layout { box_format: Xyxy, roles: &[X0, Y0, Left, Top] };

/// Layouts that only `--box-format` selects.
pub(super) const CENTRED_ON_X_AND_Y: [Layout; 2] = [
    Layout { box_format: Cxcywh, roles: &[X, Y, Width, Height] },
    Layout { box_format: Cxcywha, roles: &[X, Y, Width, Height, Angle] },
];

/// The format of a box whose columns are `names`, in this order, if they leave no doubt.
pub(super) fn format_shown_by(names: &[String]) -> Option<BoxFormat> {
    if names.len() == Cxcywha.columns() {
        return Some(Cxcywha);
    }
    if names.len() == Quad.columns() {
        return Some(Quad);
    }
    let roles: Vec<_> = names.iter().map(|name| Role::of(name)).collect::<Option<_>>()?;
    let mut layouts = EVIDENT_LAYOUTS.iter().chain([&CORNERS_FROM_ZERO, &CORNER_AND_SIZE]);
    layouts.find(|layout| layout.roles == roles).map(|layout| layout.box_format)
}

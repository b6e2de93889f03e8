//! Points in text: a JSON or Python list, however nested, or well-known text (WKT).

use crate::formats::edits::Edits;

const WKT_SHAPES: [&str; 5] = ["POLYGON", "MULTIPOLYGON", "LINESTRING", "POINT", "MULTIPOINT"];

pub(super) fn is_wkt(text: &[u8]) -> bool {
    without_shape(text).is_some()
}

fn without_shape(text: &[u8]) -> Option<&[u8]> {
    WKT_SHAPES.iter().find_map(|shape| text.strip_prefix(shape.as_bytes()))
}

fn is_bracket(byte: &u8) -> bool {
    b"[]()".contains(byte)
}

/// A number as it is spelled, and its value.
pub(in crate::formats) type Number<'a> = (&'a [u8], f64);

/// The numbers of each innermost list. `None` if there is anything else.
pub(in crate::formats) fn lists(text: &[u8]) -> Option<Vec<Vec<Number<'_>>>> {
    let pieces = without_shape(text).unwrap_or(text).split(is_bracket).map(|list| {
        let fields = list.split(|&byte| byte == b',' || byte.is_ascii_whitespace());
        let filled = fields.filter(|field| !field.is_empty());
        filled.map(|field| Some((field, fast_float2::parse(field).ok()?))).collect()
    });
    pieces.collect()
}

/// Replaces each point, which is the first two of `stride` numbers. `None` if `text` is not such
/// points, or `new_point` gives up on one.
pub(super) fn map(
    text: &[u8],
    stride: usize,
    new_point: impl Fn([f64; 2]) -> Option<[f64; 2]>,
) -> Option<Vec<u8>> {
    let mut edits = Edits::default();
    for list in lists(text)? {
        if list.len() % stride != 0 {
            return None;
        }
        for point in list.chunks(stride) {
            // COCO's mark for a keypoint that is not there.
            if stride > 2 && point.iter().all(|&(_, number)| number == 0.0) {
                continue;
            }
            edits.renumber([point[0].0, point[1].0], new_point([point[0].1, point[1].1])?);
        }
    }
    Some(edits.applied_to(text))
}

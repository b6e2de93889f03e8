//! A sort key that brings boxes of like size, proportions and position together.
//!
//! From the top, it holds a class of size, a class of aspect ratio, and the Z-order number of the
//! box's cell in a grid that is scaled to those classes. As nothing in it depends on the other
//! boxes, outliers and mixed sizes do no harm. It steers only speed: the tree's bounds are exact.

use crate::primitives::boxes::screen::Outline;

/// Alternating bits, so that small cell numbers of either sign leave the high bits constant.
const CELL_OFFSET: u32 = 0x155_5555;
const CELL_BITS: u32 = 26;

/// Neighbouring classes of aspect ratio differ 16-fold. There are this many on each side of square.
const ASPECT_CLASSES: i32 = 5;

#[inline(always)]
pub(super) fn placement_key(outline: &Outline) -> u64 {
    // A float's bits are close to its base-2 logarithm, here with 8 bits of fraction.
    let log2 = |length: f32| (length.to_bits() >> 15 & 0xffff) as i32 - (127 << 8);
    let (log_width, log_height) = (log2(outline.x2 - outline.x1), log2(outline.y2 - outline.y1));
    let size = (log_width + log_height) >> 10;
    let aspect = ((log_width - log_height + 512) >> 10).clamp(-ASPECT_CLASSES, ASPECT_CLASSES);
    let cell = |low: f32, high: f32, exponent: i32| {
        let per_unit = f32::from_bits(((127 - exponent).clamp(1, 254) as u32) << 23);
        let cell = ((low * 0.5 + high * 0.5) * per_unit) as i32;
        spread((cell as u32).wrapping_add(CELL_OFFSET) & ((1 << CELL_BITS) - 1))
    };
    let x = cell(outline.x1, outline.x2, 2 * (size + aspect) - 1);
    let y = cell(outline.y1, outline.y2, 2 * (size - aspect) - 1);
    let class = ((size + 0x52) as u64) << 4 | (aspect + ASPECT_CLASSES) as u64;
    class << (2 * CELL_BITS) | y << 1 | x
}

/// Moves each bit to twice its position.
#[inline(always)]
fn spread(bits: u32) -> u64 {
    let mut bits = u64::from(bits);
    bits = (bits | bits << 16) & 0x0000_ffff_0000_ffff;
    bits = (bits | bits << 8) & 0x00ff_00ff_00ff_00ff;
    bits = (bits | bits << 4) & 0x0f0f_0f0f_0f0f_0f0f;
    bits = (bits | bits << 2) & 0x3333_3333_3333_3333;
    (bits | bits << 1) & 0x5555_5555_5555_5555
}

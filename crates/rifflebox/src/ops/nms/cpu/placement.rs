//! A sort key that brings boxes of like size, proportions and position together.
//!
//! From the top, it holds a class of size, a class of aspect ratio, and the Z-order number of the
//! box's cell in a grid that is scaled to those classes. As nothing in it depends on the other
//! boxes, outliers and mixed sizes do no harm. It steers only speed: the tree's bounds are exact.

use crate::primitives::boxes::screen::{Block, LANES, Outline};

/// Alternating bits, so that small cell numbers of either sign leave the high bits constant.
const CELL_OFFSET: u32 = 0x155_5555;
const CELL_BITS: u32 = 26;

/// Neighbouring classes of aspect ratio differ 16-fold. There are this many on each side of square.
const ASPECT_CLASSES: i32 = 5;

const ROUNDER: f32 = (3 << 22) as f32;

const ORDINARY: Outline = Outline { x1: 0.0, y1: 0.0, x2: 32.0, y2: 32.0, area: 1024.0 };

/// The work on a lane is in 32 bits and has no branches, so that the loop vectorises.
#[inline(always)]
pub(super) fn placement_keys(outlines: &Block) -> [u64; LANES] {
    let (mut highs, mut lows) = ([0; LANES], [0; LANES]);
    for lane in 0..LANES {
        (highs[lane], lows[lane]) = halves_of_key(outlines.get(lane));
    }
    std::array::from_fn(|lane| u64::from(highs[lane]) << 32 | u64::from(lows[lane]))
}

#[inline(always)]
fn halves_of_key(outline: Outline) -> (u32, u32) {
    // Any place will do for these, but an ordinary one adds no varying bits to the sort.
    let outline = if outline.is_empty() { ORDINARY } else { outline };
    // A float's bits are close to its base-2 logarithm, here with 8 bits of fraction.
    let log2 = |length: f32| (length.to_bits() >> 15 & 0xffff) as i32 - (127 << 8);
    let (log_width, log_height) = (log2(outline.x2 - outline.x1), log2(outline.y2 - outline.y1));
    let size = (log_width + log_height) >> 10;
    let aspect = ((log_width - log_height + 512) >> 10).clamp(-ASPECT_CLASSES, ASPECT_CLASSES);
    let cell = |low: f32, high: f32, exponent: i32| {
        let per_unit = f32::from_bits(((127 - exponent).clamp(1, 254) as u32) << 23);
        // Adding this leaves the nearest integer in the low bits.
        let rounded = (low * 0.5 + high * 0.5) * per_unit + ROUNDER;
        rounded.to_bits().wrapping_sub(ROUNDER.to_bits()).wrapping_add(CELL_OFFSET)
            & ((1 << CELL_BITS) - 1)
    };
    let x = cell(outline.x1, outline.x2, 2 * (size + aspect) - 1);
    let y = cell(outline.y1, outline.y2, 2 * (size - aspect) - 1);
    let class = ((size + 0x52) as u32) << 4 | (aspect + ASPECT_CLASSES) as u32;
    (
        class << (2 * CELL_BITS - 32) | interleave(x >> 16, y >> 16),
        interleave(x & 0xffff, y & 0xffff),
    )
}

/// Of two 16-bit numbers.
#[inline(always)]
fn interleave(even: u32, odd: u32) -> u32 {
    let swapped = |bits: u32, mask: u32, distance: u32| {
        let differing = (bits ^ bits >> distance) & mask;
        bits ^ differing ^ differing << distance
    };
    let bits = swapped(odd << 16 | even, 0x0000_ff00, 8);
    swapped(swapped(swapped(bits, 0x00f0_00f0, 4), 0x0c0c_0c0c, 2), 0x2222_2222, 1)
}

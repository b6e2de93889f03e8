//! A sort key that brings boxes of like size, proportions and position together.
//!
//! From the top, it holds a class of size, a class of aspect ratio, the place of the box's cell on
//! a curve through a grid that is scaled to those classes, and a finer size for crowded cells. As
//! nothing in it depends on the other boxes, outliers and mixed sizes do no harm. It steers only
//! speed: the tree's bounds are exact. It is below 2^63.
//!
//! The curve is Hilbert's within patches of cells, where it halves the nodes that a search visits,
//! and Z-order among patches, which is cheaper to work out.

use crate::boxes::geometry::screen::{Block, LANES, Outline};

/// The bits of a cell's coordinate that place it within its patch, and that name the patch.
const CELL_BITS: u32 = 15;
const PATCH_BITS: u32 = 10;

/// Alternating bits, so that small cell numbers of either sign leave the high bits constant.
const CELL_OFFSET: u32 = 0xaa_aaaa;

/// Neighbouring classes of aspect ratio differ 64-fold. There are this many on each side of square.
const ASPECT_CLASSES: i32 = 4;

/// Adding this to a float leaves the nearest integer in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

const ORDINARY: Outline = Outline { x1: 0.0, y1: 0.0, x2: 32.0, y2: 32.0, area: 1024.0 };

/// The work on a lane is in 16 or 32 bits and has no branches, so that the loops vectorise.
#[inline(always)]
pub(super) fn placement_keys(outlines: &Block) -> [u64; LANES] {
    let (mut highs, mut lows) = ([0; LANES], [0; LANES]);
    let (mut xs, mut ys) = ([0; LANES], [0; LANES]);
    for lane in 0..LANES {
        (highs[lane], [xs[lane], ys[lane]], lows[lane]) = parts_of_key(outlines.get(lane));
    }
    let places = hilbert(xs, ys);
    std::array::from_fn(|lane| {
        u64::from(highs[lane]) << 32 | u64::from(places[lane] << 2 | lows[lane])
    })
}

/// Its classes with its patch, its cell, and its finer size.
#[inline(always)]
fn parts_of_key(outline: Outline) -> (u32, [u16; 2], u32) {
    // Any place will do for these, but an ordinary one adds no varying bits to the sort.
    let outline = if outline.is_empty() { ORDINARY } else { outline };
    // A float's bits are close to its base-2 logarithm, here with 8 bits of fraction.
    let log2 = |length: f32| (length.to_bits() >> 15 & 0xffff) as i32 - (127 << 8);
    let (log_width, log_height) = (log2(outline.x2 - outline.x1), log2(outline.y2 - outline.y1));
    let (size, fine_size) = ((log_width + log_height) >> 10, (log_width + log_height) >> 8 & 3);
    // This rounds a sixth of the logarithm, and 43 / 256 is near enough.
    let aspect =
        (((log_width - log_height) * 43 + 0x8000) >> 16).clamp(-ASPECT_CLASSES, ASPECT_CLASSES);
    let cell = |low: f32, high: f32, exponent: i32| {
        let per_unit = f32::from_bits(((127 - exponent).clamp(1, 254) as u32) << 23);
        let rounded = (low * 0.5 + high * 0.5) * per_unit + ROUNDER;
        let cell = rounded.to_bits().wrapping_sub(ROUNDER.to_bits()).wrapping_add(CELL_OFFSET);
        (cell >> CELL_BITS & ((1 << PATCH_BITS) - 1), cell & ((1 << CELL_BITS) - 1))
    };
    let (patch_x, x) = cell(outline.x1, outline.x2, 2 * size + 3 * aspect);
    let (patch_y, y) = cell(outline.y1, outline.y2, 2 * size - 3 * aspect);
    let class = ((size + 0x42) as u32).min(0x7f) << 4 | (aspect + ASPECT_CLASSES) as u32;
    (
        class << (2 * PATCH_BITS) | interleave(patch_x, patch_y),
        [x as u16, y as u16],
        fine_size as u32,
    )
}

/// Cells' places on the curve through their patch.
///
/// Each bit of the coordinates picks a quadrant, which decides whether the bits below are swapped
/// and mirrored. A round passes those two flags down by one bit, for all bits at once.
#[inline(always)]
fn hilbert(xs: [u16; LANES], ys: [u16; LANES]) -> [u32; LANES] {
    let (mut swaps, mut mirrors) = ([0; LANES], [0; LANES]);
    for _ in 1..CELL_BITS {
        for lane in 0..LANES {
            let (differ, swapped, mirrored) = (xs[lane] ^ ys[lane], swaps[lane], mirrors[lane]);
            let (agree, seen) = (differ ^ ((1 << CELL_BITS) - 1), xs[lane] ^ mirrored);
            swaps[lane] = (seen ^ agree & !swapped) >> 1;
            mirrors[lane] = (mirrored ^ differ & (seen ^ swapped)) >> 1;
        }
    }
    let mut places = [0; LANES];
    for lane in 0..LANES {
        let differ = xs[lane] ^ ys[lane];
        let upper = xs[lane] ^ mirrors[lane] ^ differ & swaps[lane];
        places[lane] = interleave(differ.into(), upper.into());
    }
    places
}

/// Of two 16-bit numbers.
#[inline(always)]
fn interleave(even: u32, odd: u32) -> u32 {
    let exchanged = |bits: u32, mask: u32, distance: u32| {
        let differing = (bits ^ bits >> distance) & mask;
        bits ^ differing ^ differing << distance
    };
    let bits = exchanged(odd << 16 | even, 0x0000_ff00, 8);
    exchanged(exchanged(exchanged(bits, 0x00f0_00f0, 4), 0x0c0c_0c0c, 2), 0x2222_2222, 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_curve_steps_from_each_cell_to_a_neighbour() {
        for corner in [0, 0x2a00, 0x7f00] {
            let side = corner..corner + 256u16;
            let mut cells: Vec<_> =
                side.clone().flat_map(|x| side.clone().map(move |y| (x, y))).collect();
            cells.sort_by_cached_key(|&(x, y)| super::hilbert([x; 16], [y; 16])[0]);
            assert!(cells.is_sorted_by(|a, b| a.0.abs_diff(b.0) + a.1.abs_diff(b.1) == 1));
        }
    }
}

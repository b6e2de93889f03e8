//! The ranking on the CPU: the choice between its two routes.

mod filter;
mod lengthwise;
mod shortlist;
mod side_by_side;

use super::Ranking;
use crate::Result;
use crate::cpu::{self, with_workers};
use crate::primitives::order::Extreme;
use crate::primitives::order::cpu::{INDICES, Key, Layout, Order, VALUES, X, lanes, with_key};

/// Side by side, an element costs `k` steps that the lanes share. A shortlist costs about this
/// many for a slice, and this many more for each of the `k`.
const LIST_STEPS: (usize, usize) = (128, 16);

#[derive(Debug, PartialEq, Eq)]
enum Route {
    /// Each lane ranks a short slice. On Zen 3, that finds 8 of 64 five times as fast.
    SideBySide,
    /// Each slice has a shortlist.
    Lengthwise,
}

impl Route {
    fn choose(slices: usize, len: usize, k: usize, lanes: usize) -> Self {
        let is_short = len <= side_by_side::MOST_ROWS
            && k * (len - k / 2) <= lanes.min(4 * slices) * (LIST_STEPS.0 + LIST_STEPS.1 * k);
        if is_short { Self::SideBySide } else { Self::Lengthwise }
    }
}

/// # Safety
///
/// The plan's elements must be readable in `x`, and writable and apart in the results.
pub(super) unsafe fn rank(plan: &Ranking) -> Result<()> {
    // SAFETY: the caller vouches for the plan, and the key is as wide as an element.
    unsafe { with_key!(plan.slices.dtype, rank_by(plan)) }
}

/// What both routes need of a call.
struct Job<'a, K> {
    plan: &'a Ranking,
    level: fearless_simd::Level,
    order: Order<K>,
}

/// # Safety
///
/// As for [`rank`], with elements as wide as `K`.
unsafe fn rank_by<K: Key>(plan: &Ranking) -> Result<()> {
    let &Ranking { ref slices, k, steps, .. } = plan;
    // Of a repeated element, the first `k` win.
    let len = if steps[X] == 0 { k } else { plan.len };
    let size = size_of::<K>();
    let layout = Layout { x: slices.x, axes: &slices.axes, len, step: steps[X], size };
    let order = Order::<K>::new(slices.dtype, slices.extreme, Extreme::Largest);
    let job = Job { plan, level: cpu::level(), order };

    let (count, lanes) = (slices.count(), lanes::<K>(job.level));
    // SAFETY: the layout is that of the plan.
    with_workers(count.saturating_mul(len * size / 8 + 16 * k), |workers| unsafe {
        match Route::choose(count, len, k, lanes) {
            Route::SideBySide => side_by_side::rank(&job, &layout, workers),
            Route::Lengthwise => lengthwise::rank(&job, &layout, workers),
        }
    })
}

/// Where the results of one slice go.
#[derive(Clone, Copy)]
struct Destination {
    values: *mut u8,
    indices: *mut u8,
    steps: [isize; 3],
}

impl Destination {
    /// With the offsets of a tile, and those of the slice in it.
    #[inline(always)]
    fn new(plan: &Ranking, tile: [isize; 3], slice: [isize; 3]) -> Self {
        Self {
            values: plan.slices.values.wrapping_offset(tile[VALUES] + slice[VALUES]),
            indices: plan.slices.indices.wrapping_offset(tile[INDICES] + slice[INDICES]),
            steps: plan.steps,
        }
    }

    /// # Safety
    ///
    /// The place must be below `k`, and the slice's results writable by this thread alone.
    #[inline(always)]
    unsafe fn put<K>(self, place: usize, bits: K, position: u32) {
        let offset = |array: usize| place as isize * self.steps[array];
        // SAFETY: the caller vouches for the place.
        unsafe {
            self.values.offset(offset(VALUES)).cast::<K>().write(bits);
            self.indices.offset(offset(INDICES)).cast::<i64>().write(position.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Route::{self, *};

    #[test]
    fn routes() {
        for (len, k, route) in [(64, 8, SideBySide), (256, 100, Lengthwise), (1000, 1, Lengthwise)]
        {
            assert_eq!(Route::choose(1000, len, k, 8), route, "{k} of {len}");
        }
    }
}

//! Which algorithm decides the boxes of one group.

use super::{handful, sweep};
use crate::boxes::geometry::Shape;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// A lone box is kept.
    Alone,
    /// Without greed, each box searches a tree for a better one.
    Fast,
    /// Each kept box is screened against all others.
    Handful,
    /// The same on outlines that are rounded to bytes. The tree takes over if that is losing time.
    Sweep,
    /// Threads climb from box to better box in a tree.
    Climb,
}

impl Route {
    #[inline]
    pub(super) fn choose<B: Shape>(count: usize, greedy: bool, threads: usize) -> Self {
        match count {
            0 | 1 => Self::Alone,
            _ if !greedy => Self::Fast,
            ..=handful::MAX_COUNT => Self::Handful,
            _ if sweep::suits::<B>(count, threads) => Self::Sweep,
            _ => Self::Climb,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Route::{self, *};
    use crate::boxes::geometry::{Rotated, Upright};

    #[test]
    fn routes() {
        // The boxes, whether NMS is greedy, the threads, and the routes if upright and if rotated.
        let table = [
            (1, false, 1, [Alone, Alone]),
            (1000, false, 1, [Fast, Fast]),
            (100, true, 16, [Handful, Handful]),
            (1000, true, 16, [Sweep, Sweep]),
            (10_000, true, 1, [Sweep, Sweep]),
            (10_000, true, 16, [Sweep, Climb]),
            (100_000, true, 1, [Climb, Climb]),
        ];
        for (count, greedy, threads, routes) in table {
            let found = [Route::choose::<Upright<f32>>, Route::choose::<Rotated>]
                .map(|choose| choose(count, greedy, threads));
            assert_eq!(found, routes, "{count} boxes on {threads} threads");
        }
    }
}

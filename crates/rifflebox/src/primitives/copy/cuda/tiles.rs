//! The launch of `tiles.cuh`.

use super::PROGRAM;
use super::staging::{Bounds, SECTOR, THREADS, common_alignment, kernel_for_unit};
use super::tile_layout::TileLayout;
use super::tile_shape::{MAX_UNITS, Side, TileShape};
use crate::Result;
use crate::cuda::{
    DevicePointer, Divisor, MAX_AXES, MAX_SHARED_BYTES, Queue, SmallDivisor, VECTOR, walk_factors,
};
use crate::primitives::copy::{CopyPlan, SOURCE, TARGET};
use crate::tensor::{Axis, PerAxis};

/// The most axes that a tile can extend along.
pub(super) const MAX_TERMS: usize = MAX_UNITS.ilog2() as usize;

/// On an H100, the 57 published cases are 0.2% slower with 12 or 20 KB.
const TILE_BYTES: usize = 16 << 10;

/// Single bytes take more instructions, and a larger tile spreads the fixed ones: 3 to 9% faster.
const BYTE_TILE_BYTES: usize = 28_000;

/// Runs of this length are copied as fast without tiles.
const LONG_RUN: usize = 512;

/// A smaller tile would leave most of a block idle.
const LEAST_TILE_BYTES: usize = 2048;

kernel_struct! {
    /// `Terms` of the kernel.
    struct Terms {
        count: u32,
        terms: [Term; MAX_TERMS],
    }
}

kernel_struct! {
    #[derive(Clone, Copy, Default)]
    struct Term {
        divisor: SmallDivisor,
        global: i64,
        shared: u32,
    }
}

impl Terms {
    /// For axes with steps in global and in shared memory, innermost first.
    fn new(axes: impl Iterator<Item = Axis<2>>) -> Self {
        let mut terms = Self { count: 1, terms: Default::default() };
        let mut inner = 1;
        for (len, [global, shared]) in walk_factors(axes) {
            let term = Term { divisor: SmallDivisor::new(inner), global, shared: shared as u32 };
            if inner == 1 {
                terms.terms[0] = term;
            } else if [global, shared] != [0; 2] {
                terms.terms[terms.count as usize] = term;
                terms.count += 1;
            }
            inner *= len;
        }
        terms
    }
}

kernel_struct! {
    #[derive(Clone, Copy, Default)]
    struct GridAxis {
        tiles: Divisor,
        steps: [i64; 2],
        last_tile: [i64; 2],
        overlaps: u32,
    }
}

kernel_struct! {
    pub(super) struct Job {
        source: DevicePointer,
        target: DevicePointer,
        bounds: Bounds,
        source_runs: u32,
        source_run_bytes: u32,
        source_vectors: SmallDivisor,
        first_unit: u32,
        target_runs: u32,
        target_run_bytes: u32,
        target_vectors: SmallDivisor,
        has_edges: u32,
        grid_rank: u32,
        to_source_run: Terms,
        to_target_run: Terms,
        to_unit: Terms,
        grid: [GridAxis; MAX_AXES],
    }
}

/// A copy that gains from tiles.
pub(super) struct Tiles<'a> {
    plan: &'a CopyPlan,
    pub(super) shape: TileShape,
    pub(super) layout: TileLayout,
}

impl<'a> Tiles<'a> {
    pub(super) fn new(plan: &'a CopyPlan) -> Option<Self> {
        let &CopyPlan { source, target, ref axes, run } = plan;
        if plan.bytes() < LEAST_TILE_BYTES || run >= LONG_RUN {
            return None;
        }
        let steps = axes.iter().flat_map(|axis| axis.steps).map(isize::cast_unsigned);
        let unit = common_alignment(steps.chain([source.addr(), target.addr(), run]));
        let along_run = (run > unit).then_some(Axis { len: run / unit, steps: [unit as isize; 2] });
        let axes = along_run.into_iter().chain(axes.iter().rev().copied());
        let mut bytes = if unit == 1 { BYTE_TILE_BYTES } else { TILE_BYTES };
        loop {
            let mut shape = TileShape::new(axes.clone(), unit, bytes);
            let is_worthwhile = shape.units() * unit >= LEAST_TILE_BYTES
                && shape.run_units(SOURCE) > 1
                && shape.run_units(TARGET) * unit >= SECTOR;
            if !is_worthwhile {
                return None;
            }
            if shape.splits_sectors(target) {
                shape.overlap_at_sectors();
            }
            let layout = TileLayout::new(&shape, source);
            if layout.bytes <= MAX_SHARED_BYTES {
                return Some(Self { plan, shape, layout });
            }
            bytes /= 2;
        }
    }

    /// # Safety
    ///
    /// As for [`CopyPlan::execute`].
    pub(super) unsafe fn copy(&self, queue: &Queue) -> Result<()> {
        let Self { plan, shape, layout } = self;
        let sides = &shape.sides;
        let terms = |places: &[usize], global: &dyn Fn(&Side) -> isize| {
            Terms::new(places.iter().filter(|&&place| sides[place].extent > 1).map(|&place| Axis {
                len: sides[place].extent,
                steps: [global(&sides[place]), layout.steps[place]],
            }))
        };
        let along_target = shape.run(TARGET);
        let mut across_target: PerAxis<_> = (along_target.len()..sides.len()).collect();
        across_target.sort_by_key(|&place| sides[place].distance(SOURCE));

        let target_run_bytes = shape.run_units(TARGET) * shape.unit;
        let target_runs = shape.units() / shape.run_units(TARGET);
        let vectors = target_run_bytes / SECTOR * (SECTOR / VECTOR);
        let source_runs: usize = layout.across_runs.iter().map(|&at| sides[at].extent).product();
        let in_source = plan.axes.iter().map(|axis| (axis.len, axis.steps[SOURCE]));
        let mut job = Job {
            source: DevicePointer::new(plan.source.wrapping_sub(layout.first_unit)),
            target: DevicePointer::new(plan.target),
            bounds: Bounds::new(plan.source, plan.run, in_source),
            source_runs: source_runs as u32,
            source_run_bytes: layout.run_bytes as u32,
            source_vectors: SmallDivisor::new(layout.run_vectors),
            first_unit: layout.first_unit as u32,
            target_runs: target_runs as u32,
            target_run_bytes: target_run_bytes as u32,
            target_vectors: SmallDivisor::new(vectors),
            has_edges: shape.splits_sectors(plan.target).into(),
            grid_rank: 0,
            to_source_run: terms(&layout.across_runs, &|side| side.steps[SOURCE]),
            to_target_run: terms(&across_target, &|side| side.steps[TARGET]),
            to_unit: terms(along_target, &|_| 0),
            grid: [GridAxis::default(); MAX_AXES],
        };
        let mut blocks = 1;
        for side in self.grid_order() {
            let offsets = |index: usize| side.steps.map(|step| index as i64 * step as i64);
            job.grid[job.grid_rank as usize] = GridAxis {
                tiles: Divisor::new(side.tiles()),
                steps: offsets(side.advance()),
                last_tile: offsets(side.len - side.extent),
                overlaps: (side.overlap > 0).into(),
            };
            job.grid_rank += 1;
            blocks *= side.tiles();
        }
        let name = kernel_for_unit!("tiles", shape.unit);
        // SAFETY: every tile lies within the plan, for which the caller vouches.
        unsafe { queue.launch_early(&PROGRAM, name, blocks, THREADS, layout.bytes, &job) }
    }

    /// The sides that have several tiles, from the one along which blocks follow each other.
    ///
    /// They go in the target's order, so that blocks that run together write long stretches. The
    /// source's innermost comes second, so that they also find each other's lines in the cache.
    fn grid_order(&self) -> PerAxis<Side> {
        let sides = self.shape.sides.iter().copied();
        let mut order: PerAxis<_> = sides.filter(|side| !side.is_whole()).collect();
        let jump = |&place: &usize| order[place].extent * order[place].distance(SOURCE);
        if let Some(innermost) = (1..order.len()).min_by_key(jump) {
            order[1..=innermost].rotate_right(1);
        }
        order
    }
}

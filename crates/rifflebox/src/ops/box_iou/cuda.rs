//! The launches of `kernels.cu`.

use super::Problem;
use crate::boxes::geometry::cuda::{GeometryArgument, ShapePrograms, program_per_shape};
use crate::cuda::{ArrayArgument, Stream, WARP_QUEUE, source};
use crate::{Error, Result, ViewMut};

const TILE_ROWS: u32 = 64;
const TILE_COLUMNS: u32 = 256;

/// With fewer columns than a warp has lanes, tiles would leave most threads idle.
const NARROWEST_TILED: u32 = 32;

const PAIR_BLOCKS_PER_MULTIPROCESSOR: u32 = 16;

static PROGRAMS: ShapePrograms =
    program_per_shape!(source!("kernels.cu"), [&[WARP_QUEUE]], [TILE_COLUMNS, TILE_ROWS], [Job]);

kernel_struct! {
    struct Job {
        a: ArrayArgument,
        b: ArrayArgument,
        out: ArrayArgument,
        geometry: GeometryArgument,
        height: u32,
        width: u32,
    }
}

pub(super) fn solve(problem: &Problem<'_>, stream: &Stream, out: &mut ViewMut<'_>) -> Result<()> {
    let [height, width] = problem.counts().map(|count| count as u32);
    let job = Job {
        a: ArrayArgument::input(problem.a),
        b: ArrayArgument::input(problem.b),
        out: ArrayArgument::output(out),
        geometry: (&problem.geometry).into(),
        height,
        width: if problem.aligned { 0 } else { width },
    };
    let queue = stream.queue()?;
    let (name, blocks) = if job.width < NARROWEST_TILED {
        let needed = height.saturating_mul(job.width.max(1)).div_ceil(TILE_COLUMNS);
        (c"pairs", needed.min(PAIR_BLOCKS_PER_MULTIPROCESSOR * queue.multiprocessors()))
    } else {
        let tiles = height.div_ceil(TILE_ROWS).checked_mul(width.div_ceil(TILE_COLUMNS));
        let too_large = || Error::value(format!("{height} x {width} pairs exceed one launch"));
        (c"tiles", tiles.ok_or_else(too_large)?)
    };
    let program = problem.geometry.choose(&PROGRAMS);
    // SAFETY: the kernels stay within `height` and `width`, which the checks matched to the arrays.
    unsafe { queue.launch(program, name, [blocks, 1], TILE_COLUMNS, &job) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS.iter().for_each(|program| program.assert_compiles());
    }
}

//! The launches of `kernels.cu`.

use super::super::Problem;
use super::RUN;
use crate::boxes::geometry::cuda::{GeometryArgument, ShapePrograms, program_per_shape};
use crate::boxes::geometry::{BoxWriter, Geometry};
use crate::cuda::{ArrayArgument, DeviceBuffer, DevicePointer, Stream, WARP_QUEUE, source};
use crate::{DType, Result, View};

/// The boxes whose sums a block of `add_runs` makes.
const TILE_BOXES: u32 = 32;

/// That for upright `f32` boxes is never compiled.
static PROGRAMS: ShapePrograms =
    program_per_shape!(source!("kernels.cu"), [&[WARP_QUEUE]], [RUN, TILE_BOXES], [Job]);

kernel_struct! {
    /// `Side` of `kernels.cu`, which describes the fields.
    struct Side {
        boxes: ArrayArgument,
        out: BoxWriter,
        sums: DevicePointer,
        count: u32,
    }
}

kernel_struct! {
    struct Job {
        sides: [Side; 2],
        grad: ArrayArgument,
        geometry: GeometryArgument,
        tiles_of_a: u32,
    }
}

pub(super) fn solve(
    problem: &Problem<'_>,
    grad: &View<'_>,
    stream: &Stream,
    out: [Option<BoxWriter>; 2],
) -> Result<()> {
    let (counts, queue) = (problem.counts(), stream.queue()?);
    let program = Geometry { working_type: DType::F64, ..problem.geometry }.choose(&PROGRAMS);
    let mut job = Job {
        sides: [0, 1].map(|side| Side {
            boxes: ArrayArgument::input([problem.a, problem.b][side]),
            out: out[side].unwrap_or_default(),
            sums: DevicePointer::default(),
            count: counts[side] as u32,
        }),
        grad: ArrayArgument::input(grad),
        geometry: (&problem.geometry).into(),
        tiles_of_a: 0,
    };
    let per_box = counts[0].max(counts[1]).div_ceil(RUN as usize) as u32;
    if problem.aligned {
        // SAFETY: the kernel stays within the counts, which the checks matched to the arrays.
        return unsafe { queue.launch(program, c"aligned", [per_box, 1], RUN, &job) };
    }
    let runs = [0, 1].map(|side| out[side].map_or(0, |_| counts[1 - side].div_ceil(RUN as usize)));
    let row_bytes = size_of::<f64>() * problem.geometry.format.columns();
    let (_scratch, ()) = DeviceBuffer::carved(stream, |carver| {
        for (side, runs) in job.sides.iter_mut().zip(runs) {
            side.sums = carver.take(runs * side.count as usize * row_bytes);
        }
    })?;
    let tiles = [0, 1].map(|side| runs[side] * counts[side].div_ceil(TILE_BOXES as usize));
    job.tiles_of_a = tiles[0] as u32;
    queue.compile_ahead(program, &[c"add_sums"]);
    // SAFETY: as above, and the first kernel fills the sums that the second reads.
    unsafe {
        queue.launch_row(program, c"add_runs", tiles[0] + tiles[1], RUN, &job)?;
        queue.launch(program, c"add_sums", [per_box, 2], RUN, &job)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS[1..].iter().for_each(|program| program.assert_compiles());
    }
}

//! The scratch memory and the launches of `kernels.cu`.

use super::{Decay, Problem};
use crate::boxes::cuda::job::{Job, Report, nms_programs};
use crate::boxes::cuda::many::build_tree;
use crate::boxes::geometry::cuda::ShapePrograms;
use crate::cuda::{
    ArrayArgument, Carver, DeviceBuffer, DevicePointer, Queue, Stream, WARP, source,
};
use crate::primitives::sort::cuda::{Sorted, Sorter};
use crate::{Result, ViewMut};

const THREADS: u32 = 256;

/// On an H100, twice as many gain 2% on one large component, and lose 15% on many small ones.
const PICK_THREADS: u32 = 512;

/// The nodes that crowded boxes join, by their groups' tags.
const CROWDS: u32 = 256;

/// Its one run, with room for summaries, and for rounding a share up to whole sections.
const RUNS_OF_A_BLOCK: u32 = 3;

/// The size of `Run`.
const RUN_BYTES: usize = 32;

static PROGRAMS: ShapePrograms = nms_programs!(
    source!("kernels.cu"),
    [source!("components.cuh"), source!("decay.cuh")],
    [CROWDS, PICK_THREADS, RUNS_OF_A_BLOCK, THREADS],
    [SoftJob]
);

kernel_struct! {
    struct SoftJob {
        nms: Job,
        out_scores: ArrayArgument,
        decay: Decay,
        scratch: Scratch,
    }
}

kernel_struct! {
    @flattened
    #[derive(Default)]
    struct Scratch {
        components: DevicePointer,
        tree_labels: DevicePointer,
        tree_slots: DevicePointer,
        labels: DevicePointer,
        shapes: DevicePointer,
        scores: DevicePointer,
        rows: DevicePointer,
        groups: DevicePointer,
        runs: DevicePointer,
        picked_rows: DevicePointer,
        picked_scores: DevicePointer,
        pick_words: DevicePointer,
        pick_order: DevicePointer,
    }
}

pub(super) fn solve(
    problem: &Problem<'_>,
    stream: &Stream,
    rows: &mut ViewMut<'_>,
    scores: &mut ViewMut<'_>,
) -> Result<usize> {
    let (nms, queue) = (&problem.nms, stream.queue()?);
    queue.expect_no_capture("the length of its result depends on the data")?;
    let program = nms.geometry.choose(&PROGRAMS);
    queue.compile_ahead(program, &[c"pick", c"link", c"label", c"write_picks"]);
    let enqueue = |report| {
        let (_buffer, (scratch, [by_component, by_standing])) =
            DeviceBuffer::carved(stream, |carver| carve(problem, &queue, carver))?;
        let (out_scores, decay) = (ArrayArgument::output(scores), problem.decay);
        let mut job = SoftJob { nms: Job::new(nms, rows, report), out_scores, decay, scratch };
        let _tree = build_tree(nms, &mut job.nms, stream, &queue)?;
        let blocks_for = |threads: usize| threads.div_ceil(THREADS as usize).max(1);
        // SAFETY: the scratch has room for every box. Each kernel waits for those before it, and
        // reads only what they wrote or what is cleared.
        unsafe {
            let launch =
                |name, blocks, threads| queue.launch_early(program, name, blocks, threads, 0, &job);
            launch(c"link", blocks_for(nms.count * WARP), THREADS)?;
            launch(c"label", blocks_for(nms.count), THREADS)?;
            by_component.launch(&queue)?;
            launch(c"pick", nms.count.div_ceil(WARP), PICK_THREADS)?;
            by_standing.launch(&queue)?;
            launch(c"write_picks", blocks_for(nms.max_output), THREADS)
        }
    };
    // SAFETY: `write_picks` ends with `finish`.
    unsafe { Report::wait(nms, &queue, enqueue) }
}

/// Returns the two sorts too.
fn carve(problem: &Problem<'_>, queue: &Queue, carver: &mut Carver) -> (Scratch, [Sorter; 2]) {
    let (nms, count) = (&problem.nms, problem.nms.count);
    let [mut by_component, mut by_standing] = [(); 2].map(|()| Sorter::new(count as u32, queue));
    let mut scratch =
        Scratch { components: carver.take(4 * (CROWDS as usize + count)), ..Scratch::default() };
    let of_labels = by_component.control(1, carver);
    let of_picks = by_standing.control(if problem.decay.rounds_to_f32 { 2 } else { 3 }, carver);
    carver.zero_taken();

    let mut by_slot = |bytes: usize| carver.take(bytes * count);
    [scratch.tree_slots, scratch.labels, scratch.rows, scratch.picked_rows] =
        [4; 4].map(&mut by_slot);
    [scratch.scores, scratch.picked_scores] = [8; 2].map(&mut by_slot);
    scratch.groups = by_slot(nms.groups.map_or(0, |_| 8));
    scratch.shapes = by_slot(nms.geometry.shape_bytes());
    scratch.runs = carver.take(RUNS_OF_A_BLOCK as usize * count.div_ceil(WARP) * RUN_BYTES);
    // The second sort, which is the larger, reuses the memory of the first.
    scratch.pick_order = scratch.tree_slots;
    let ordered = Sorted { order: scratch.tree_slots, ..Sorted::default() };
    let labelled = Sorted { sorted_words: scratch.labels, ..ordered };
    scratch.tree_labels = by_component.add(of_labels, labelled, &mut carver.clone());
    scratch.pick_words = by_standing.add(of_picks, ordered, carver);
    (scratch, [by_component, by_standing])
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAMS.iter().for_each(|program| program.assert_compiles());
    }
}

//! The launches of `runs.cuh`.

use super::PROGRAM;
use super::staging::{Bounds, Segmenting, THREADS, common_alignment, kernel_for_unit};
use crate::Result;
use crate::cuda::{DevicePointer, Divisor, Queue, VECTOR, Walk};
use crate::primitives::indices::Indices;
use crate::primitives::indices::cuda::Lookup;
use crate::tensor::{Axes, Axis};

pub(super) const UNITS_PER_THREAD: u32 = 4;
/// The tables from which a thread takes a unit for one look at its index.
pub(super) const REPEATS: usize = 8;
/// Longer tables crowd each other out of the first-level cache: on an H100, 12,777 rows are a fifth
/// slower.
const MOST_REPEATED_ROWS: usize = 6 << 10;
/// Longer runs spend little on their index anyway.
const MOST_REPEATED_BYTES: usize = 256;

/// On an H100, segments take half the time at 63 units of a run, and 1.7 times as long at 3.
const LEAST_UNITS_FOR_SEGMENTS: usize = 16;

/// At the offsets `[source, target, index]` of each step along `axes`, `run` bytes are copied.
pub(crate) struct RunCopy<'a> {
    pub(crate) source: *const u8,
    pub(crate) target: *mut u8,
    /// With steps in bytes, in the order of the walk. None is empty.
    pub(crate) axes: &'a Axes<3>,
    pub(crate) run: usize,
    pub(crate) rows: Option<Rows<'a>>,
}

/// Makes each run come from the row of the source that its index names, or else be zeros.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(crate) indices: &'a Indices<'a>,
    pub(crate) step: isize,
    /// Null, or a flag to raise for an index that is out of range.
    pub(crate) alarm: DevicePointer,
}

kernel_struct! {
    pub(super) struct Job {
        source: DevicePointer,
        target: DevicePointer,
        bounds: Bounds,
        lookup: Lookup,
        row_step: i64,
        count: u64,
        walk: Walk<3>,
        period: u64,
        period_steps: [i64; 2],
        run_bytes: u64,
        segments_per_run: Divisor,
        segment_bytes: u32,
        segments_per_block: u32,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Route {
    /// A thread moves a few units of up to a vector.
    Units,
    /// It reads one index for the same unit of several tables, which lie along this axis.
    Repeated(Axis<3>),
    /// Long runs that are not aligned are shifted in shared memory.
    Segments,
}

impl Route {
    /// `unit` is the widest access that every run allows, and `rows` are those that indices name.
    fn choose(axes: &[Axis<3>], run: usize, unit: usize, rows: Option<usize>) -> Self {
        let is_ragged = unit < VECTOR && run / unit >= LEAST_UNITS_FOR_SEGMENTS;
        let may_repeat = rows.is_some_and(|rows| rows <= MOST_REPEATED_ROWS)
            && run < MOST_REPEATED_BYTES
            && (unit >= 4 || !is_ragged);
        match axes.first() {
            Some(&axis) if may_repeat && axis.steps[2] == 0 && axis.len >= REPEATS => {
                Self::Repeated(axis)
            }
            _ if is_ragged => Self::Segments,
            _ => Self::Units,
        }
    }
}

impl RunCopy<'_> {
    /// # Safety
    ///
    /// On the queue's GPU, the indices and all rows of the source must be readable, with the bytes
    /// between them, and the target writable and apart from both.
    pub(crate) unsafe fn copy(&self, queue: &Queue) -> Result<()> {
        let Self { source, target, axes, run, rows } = *self;
        let (size, row_step) = rows.map_or((1, 0), |rows| (rows.indices.size, rows.step));
        let steps = axes.iter().flat_map(|axis| [axis.steps[0], axis.steps[1]]).chain([row_step]);
        let unit = common_alignment(steps.map(isize::cast_unsigned).chain([
            source.addr(),
            target.addr(),
            run,
        ]));
        let route = Route::choose(axes, run, unit, rows.map(|_| size));
        let segmenting = Segmenting::new(run);
        let item_bytes = if let Route::Segments = route { segmenting.bytes } else { unit };

        let step = item_bytes as isize;
        let along_run = Axis { len: run.div_ceil(item_bytes), steps: [step, step, 0] };
        let in_indices = |&axis| rows.map_or(axis, |rows| rows.indices.in_elements(axis, 2));
        let walked = axes.iter().map(in_indices).chain((along_run.len > 1).then_some(along_run));
        let count: usize = walked.clone().map(|axis| axis.len).product();
        let in_source = axes.iter().map(|axis| (axis.len, axis.steps[0]));
        let (period, period_steps) = match route {
            Route::Repeated(tables) => {
                let apart = tables.len.div_ceil(REPEATS);
                (count / tables.len * apart, [0, 1].map(|n| tables.steps[n] as i64 * apart as i64))
            }
            _ => (0, [0; 2]),
        };
        let job = Job {
            source: DevicePointer::new(source),
            target: DevicePointer::new(target),
            bounds: Bounds::new(source, run, in_source.chain([(size, row_step)])),
            lookup: rows.map(|rows| Lookup::new(rows.indices, rows.alarm)).unwrap_or_default(),
            row_step: row_step as i64,
            count: count as u64,
            walk: Walk::new(walked),
            period: period as u64,
            period_steps,
            run_bytes: run as u64,
            segments_per_run: Divisor::new(segmenting.per_run),
            segment_bytes: segmenting.bytes as u32,
            segments_per_block: segmenting.per_block as u32,
        };
        let (name, blocks, shared_bytes) = match route {
            Route::Segments => {
                (c"segments", count.div_ceil(segmenting.per_block), segmenting.shared_bytes())
            }
            Route::Repeated(_) => {
                (kernel_for_unit!("repeated", unit), period.div_ceil(THREADS as usize), 0)
            }
            Route::Units => {
                let per_block = (THREADS * UNITS_PER_THREAD) as usize;
                (kernel_for_unit!("units", unit), count.div_ceil(per_block), 0)
            }
        };
        // SAFETY: the job walks the runs, for which the caller vouches, and tests every index.
        unsafe { queue.launch_early(&PROGRAM, name, blocks, THREADS, shared_bytes, &job) }
    }
}

#[cfg(test)]
mod tests {
    use super::Route::*;
    use super::*;

    #[test]
    fn routes() {
        let tables = Axis { len: 100, steps: [4000, 400, 0] };
        let table = [
            (4096, 16, None, Units),
            (12, 4, None, Units),
            (1028, 4, None, Segments),
            (4, 4, Some(1000), Repeated(tables)),
            (4, 4, Some(50_257), Units),
        ];
        for (run, unit, rows, route) in table {
            assert_eq!(Route::choose(&[tables], run, unit, rows), route, "{run} of {rows:?}");
        }
    }
}

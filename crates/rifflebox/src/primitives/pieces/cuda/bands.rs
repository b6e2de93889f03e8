//! Grouping narrow strips, and the launch of `bands.cuh`.

use super::{MAX_JOB_BYTES, PROGRAM};
use crate::Result;
use crate::cuda::{DevicePointer, MAX_SHARED_BYTES, Queue, VECTOR};
use crate::primitives::copy::cuda::staging::{
    FREE_GAP, SECTOR, THREADS, common_alignment, kernel_for_unit, odd_pitch,
};
use crate::primitives::pieces::{Direction, Strip, Strips};

pub(super) const MAX_BANDED: usize = 120;

/// The stretch of a row that one launch covers. A band of it has at least a few rows.
const MAX_WIDTH: usize = 2048;

/// With the table and the padding, this stays within a block's shared memory. On an H100, 24 KB is
/// up to 20% slower.
const BAND_BYTES: usize = 32 << 10;

/// The least that a team of threads takes in turn. One or four are 10 to 20% slower for 100 pieces.
const PIECES_PER_TEAM: usize = 2;

/// A batch is as fast for strips of whole sectors from this width.
const WIDE: usize = 128;

/// A group below this size costs less as a part of a batch than as a launch of its own.
const LAUNCH_BYTES: usize = 256 << 10;

/// The same for wide strips, of which a group holds few and a batch copies nearly as fast.
const WIDE_LAUNCH_BYTES: usize = 16 << 20;

kernel_struct! {
    /// `Columns` of the kernels.
    #[derive(Clone, Copy, Default)]
    struct Columns {
        data: DevicePointer,
        row_step: i64,
        width: u32,
        start: u32,
        offset: u32,
        pitch: u32,
    }
}

impl Columns {
    fn new(data: *const u8, row_step: isize, start: usize, width: usize) -> Self {
        // Rows that lie close together are staged as one run, unless they would crowd the banks.
        let pitch = match usize::try_from(row_step) {
            Ok(0) => 0,
            Ok(step) if step <= width + FREE_GAP && step % (2 * VECTOR) != 0 => step,
            _ => {
                let alignment = common_alignment([data.addr(), row_step.cast_unsigned()]);
                odd_pitch(width.next_multiple_of(alignment) + VECTOR - alignment, row_step)
            }
        };
        let [width, start, pitch] = [width, start, pitch].map(|bytes| bytes as u32);
        Self {
            data: DevicePointer::new(data),
            row_step: row_step as i64,
            width,
            start,
            offset: 0,
            pitch,
        }
    }
}

kernel_struct! {
    pub(super) struct Job {
        rows: u64,
        band_rows: u32,
        count: u32,
        team_size: u32,
        table_offset: u32,
        whole: Columns,
        pieces: [Columns; MAX_BANDED],
    }
}

const _: () = assert!(size_of::<Job>() <= MAX_JOB_BYTES);

fn end(strip: &Strip) -> usize {
    strip.start + strip.width
}

fn width(group: &[Strip]) -> usize {
    end(&group[group.len() - 1]) - group[0].start
}

/// Cuts the strips into groups of neighbours that fit a launch, and single wider ones.
pub(super) fn groups(strips: &Strips) -> impl Iterator<Item = &[Strip]> {
    // A gap may be read, but not written.
    let gap = if strips.direction == Direction::Cut { FREE_GAP } else { 0 };
    let mut rest = strips.strips.as_slice();
    std::iter::from_fn(move || {
        let start = rest.first()?.start;
        let joins = |pair: &&[Strip]| {
            pair[1].start <= end(&pair[0]) + gap && end(&pair[1]) - start <= MAX_WIDTH
        };
        let len = 1 + rest.windows(2).take(MAX_BANDED - 1).take_while(joins).count();
        rest.split_off(..len)
    })
}

pub(super) fn is_worth_a_launch(strips: &Strips, group: &[Strip]) -> bool {
    let is_awkward = |strip: &Strip| strip.width < WIDE || !strip.width.is_multiple_of(SECTOR);
    let is_wide = group.iter().all(|strip| strip.width >= WIDE);
    let least_bytes = if is_wide { WIDE_LAUNCH_BYTES } else { LAUNCH_BYTES };
    strips.rows > 1
        && width(group) <= MAX_WIDTH
        && (group.len() == strips.strips.len() || strips.rows * width(group) >= least_bytes)
        && group.iter().any(is_awkward)
}

/// # Safety
///
/// As for [`super::copy`]. The group is [worth a launch](is_worth_a_launch).
pub(super) unsafe fn copy(strips: &Strips, group: &[Strip], queue: &Queue) -> Result<()> {
    let (start, width) = (group[0].start, width(group));
    let whole = strips.whole.wrapping_add(start);
    let teams = (group.len() / PIECES_PER_TEAM + 1).next_power_of_two() / 2;
    let mut job = Job {
        rows: strips.rows as u64,
        band_rows: 0,
        count: group.len() as u32,
        team_size: THREADS / teams.max(1) as u32,
        table_offset: 0,
        whole: Columns::new(whole, strips.row_step, 0, width),
        pieces: [Columns::default(); MAX_BANDED],
    };
    for (columns, strip) in job.pieces.iter_mut().zip(group) {
        *columns = Columns::new(strip.data, strip.row_step, strip.start - start, strip.width);
    }
    let of_strip = |strip: &Strip| {
        [strip.data.addr(), strip.row_step.cast_unsigned(), strip.start - start, strip.width]
    };
    let of_whole = [whole.addr(), strips.row_step.cast_unsigned()];
    let unit = common_alignment(group.iter().flat_map(of_strip).chain(of_whole));

    let (name, staged, table_bytes) = match strips.direction {
        Direction::Join => {
            (kernel_for_unit!("join", unit), &mut job.pieces[..group.len()], 4 * width / unit)
        }
        Direction::Cut => (kernel_for_unit!("cut", unit), std::slice::from_mut(&mut job.whole), 0),
    };
    let row_bytes: usize = staged.iter().map(|columns| columns.pitch as usize).sum();
    let fitting = BAND_BYTES / row_bytes.max(width);
    // Bands of a multiple of 32 rows start at a sector in every dense array.
    let band_rows = if fitting < 32 { 1 << fitting.ilog2() } else { fitting / 32 * 32 };
    let mut offset = 0;
    for columns in staged {
        columns.offset = offset as u32;
        let bytes = (band_rows - 1) * columns.pitch as usize + columns.width as usize;
        offset += odd_pitch(bytes + VECTOR - 1, 0);
    }
    (job.band_rows, job.table_offset) = (band_rows as u32, offset as u32);
    let blocks = strips.rows.div_ceil(band_rows);
    debug_assert!(offset + table_bytes <= MAX_SHARED_BYTES);
    // SAFETY: the job describes the strips, for which the caller vouches.
    unsafe { queue.launch_early(&PROGRAM, name, blocks, THREADS, offset + table_bytes, &job) }
}

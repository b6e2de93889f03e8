//! One thread's walk over tiles.
//!
//! ```text
//! for each tile:
//!     fill the buffers of staged inputs
//!     for each chunk of each stretch:
//!         run the kernel, which prefetches a later chunk of the direct operands
//!         stream out the chunk of each large output
//!     empty the buffers of staged outputs
//! ```
//!
//! Short stretches go to the kernel together, as the rows of one, and a chunk is then some rows.

use std::array;
use std::ops::Range;

use super::blocks::Room;
use super::stage::Stage;
use super::tiling::{Access, CHUNK_BLOCKS};
use super::{Blocks, Kernel, Operand, Role, Tile, Tiling};
use crate::Result;
use crate::cpu::{LINE, Runs, Stores, Writer};
use crate::primitives::copy::cpu::Mode;
use crate::tensor::{Axes, Axis, for_each_offset, volume};

/// Dropping it completes the outputs.
pub(crate) struct Walker<'k, const N: usize> {
    kernel: Kernel<'k, N>,
    mode: Mode,
    stages: [Stage; N],
    /// With a lane for each operand.
    writer: Writer,
    /// The offsets of the stretches in a tile.
    stretches: Vec<[isize; N]>,
    /// What the last [`Self::walk`] was given, and its plan.
    known: Option<([Operand; N], Axes<N>, Tiling<N>)>,
}

impl<'k, const N: usize> Walker<'k, N> {
    pub(crate) fn new(kernel: Kernel<'k, N>, mode: Mode) -> Self {
        let writer = Writer::new(mode.level, mode.stores, N);
        Self {
            kernel,
            mode,
            stages: array::from_fn(|_| Stage::default()),
            writer,
            known: None,
            stretches: Vec::new(),
        }
    }

    /// Walks one of a series of small jobs, whose operands differ only in being moved by `origin`.
    /// It ends by prefetching the job at `next_origin`.
    ///
    /// # Safety
    ///
    /// As for [`run`](super::run), until the walker is dropped.
    pub(crate) unsafe fn walk(
        &mut self,
        operands: [Operand; N],
        axes: &[Axis<N>],
        origin: [isize; N],
        next_origin: [isize; N],
    ) -> Result<()> {
        let known = self.known.take().filter(|known| known.0 == operands && *known.1 == *axes);
        let known = known.unwrap_or_else(|| (operands, axes.into(), Tiling::new(operands, axes)));
        // SAFETY: the caller vouches for the job.
        unsafe { self.walk_tiles(&known.2, 0..known.2.grid.count(), origin, next_origin) }?;
        self.known = Some(known);
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Self::walk`], of these tiles.
    pub(super) unsafe fn walk_tiles(
        &mut self,
        tiling: &Tiling<N>,
        tiles: Range<usize>,
        origin: [isize; N],
        next_origin: [isize; N],
    ) -> Result<()> {
        let count = tiling.grid.count();
        let tile_at = |index: usize| {
            let (mut tile, by) =
                (tiling.grid.tile(index), if index < count { origin } else { next_origin });
            tile.offsets = array::from_fn(|n| tile.offsets[n] + by[n]);
            tile
        };
        let mut tile = tile_at(tiles.start);
        for index in tiles {
            let next = tile_at(index + 1);
            // SAFETY: the caller vouches for the tile.
            unsafe { self.walk_tile(tiling, tile, next.offsets) }?;
            tile = next;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Self::walk`] of `tile`.
    unsafe fn walk_tile(
        &mut self,
        tiling: &Tiling<N>,
        mut tile: Tile<N>,
        next: [isize; N],
    ) -> Result<()> {
        let &Tiling { operands, accesses, split, .. } = tiling;
        let mut starts = array::from_fn(|n| operands[n].data.wrapping_offset(tile.offsets[n]));
        let to_next = array::from_fn(|n| next[n] - tile.offsets[n]);
        for n in (0..N).filter(|&n| accesses[n] == Access::Staged) {
            let (stage, operand) =
                (&mut self.stages[n], Operand { data: starts[n], ..operands[n] });
            // SAFETY: the caller vouches for the tile.
            starts[n] = unsafe { stage.enter(self.mode.level, operand, n, &mut tile.axes, split) }?;
        }
        let (mut outer, inner) = tile.axes.split_at(split);
        let (len, mut rows) = (volume(inner), None);
        if tiling.has_rows_of(len)
            && let Some(axis) = outer.iter().rposition(|axis| axis.len > 1)
        {
            (outer, rows) = (&outer[..axis], Some(outer[axis]));
        }
        self.stretches.clear();
        for_each_offset(outer, 0..volume(outer), |offsets| self.stretches.push(offsets));
        // SAFETY: the stretches are those of the tile or of its stages, and cover it.
        unsafe {
            self.walk_stretches(tiling, starts, rows, len, to_next)?;
            self.stages.iter_mut().for_each(|stage| stage.leave(self.mode.level));
        }

        Ok(())
    }

    /// # Safety
    ///
    /// From `starts`, each row of each stretch must have `len` elements that allow the role of their
    /// operand, or one if that is repeated. If there are `rows`, the tiling must allow them.
    unsafe fn walk_stretches(
        &mut self,
        tiling: &Tiling<N>,
        starts: [*mut u8; N],
        rows: Option<Axis<N>>,
        len: usize,
        to_next: [isize; N],
    ) -> Result<()> {
        let Self { kernel, mode, stages, writer, stretches, .. } = self;
        let &Tiling { ref operands, accesses, block, may_revisit, .. } = tiling;
        let is_direct = |n: usize| accesses[n] == Access::Direct && operands[n].role != Role::Skip;
        let is_dense = |n: usize| accesses[n] == Access::Staged || is_direct(n);
        let sizes: [_; N] = array::from_fn(|n| if is_dense(n) { operands[n].size } else { 0 });
        let repeated =
            array::from_fn(|n| if accesses[n] == Access::Repeated { operands[n].size } else { 0 });
        // Chunks are counted in units, which are rows or else elements.
        let units = rows.unwrap_or(Axis { len, steps: sizes.map(|size| size as isize) });
        let (unit_len, least_chunk) = if rows.is_some() { (len, 1) } else { (1, block) };
        let lead = (CHUNK_BLOCKS * block).div_ceil(unit_len);
        let mut streamed = [None; N];
        // Short runs fill whole lines only if each goes on where the last one ended.
        let has_whole_lines = |n: usize| match stretches[..] {
            _ if units.steps[n] != (unit_len * sizes[n]) as isize => false,
            _ if units.len >= lead => true,
            [first, second, ..] => second[n] - first[n] == units.len as isize * units.steps[n],
            _ => false,
        };
        let streams = mode.stores == Stores::Streaming;
        for n in (0..N).filter(|&n| streams && is_direct(n) && has_whole_lines(n)) {
            if operands[n].role == Role::Write {
                streamed[n] = Some(stages[n].room(CHUNK_BLOCKS * 2 * LINE)?);
            }
        }
        let chunk = match streamed.iter().any(Option::is_some) {
            true if units.len >= lead => CHUNK_BLOCKS * block / unit_len,
            // The last part of a stretch prefetches the next one.
            false if units.len >= 2 * lead => (units.len - lead).next_multiple_of(least_chunk),
            _ => units.len,
        };
        let fetched: [_; N] = array::from_fn(|n| is_direct(n) && streamed[n].is_none());
        // The stretch that is prefetched once this one is.
        let skipped = lead.div_ceil(units.len).min(stretches.len());
        let (steps, mut rooms) = (sizes.map(|size| size * block), [Room::ZEROS; N]);
        let rooms = &raw mut rooms;

        for (index, offsets) in stretches.iter().enumerate() {
            let mut places: [_; N] = array::from_fn(|n| match operands[n].role {
                // A prefetch of null would walk the page tables each time.
                Role::Skip => rooms.cast(),
                _ => starts[n].wrapping_offset(offsets[n]),
            });
            let to_later: [_; N] = array::from_fn(|n| match stretches.get(index + skipped) {
                Some(later) => later[n] - offsets[n],
                None => stretches[index + skipped - stretches.len()][n] + to_next[n] - offsets[n],
            });
            let mut done = 0;
            while done < units.len {
                let part = chunk.min(units.len - done);
                let ahead_of = |n: usize| match fetched[n] {
                    false => 0,
                    true if part == units.len => to_later[n],
                    true if done + lead < units.len => lead as isize * units.steps[n],
                    true => to_later[n] - (units.len - lead) as isize * units.steps[n],
                };
                let (row_count, row_len) = if rows.is_some() { (part, len) } else { (1, part) };
                let (count, rest) = (row_len >> block.trailing_zeros(), row_len & (block - 1));
                let overlaps = rest > 0 && count > 0 && may_revisit;
                let blocks = Blocks {
                    starts: array::from_fn(|n| streamed[n].unwrap_or(places[n])),
                    steps,
                    repeated,
                    rooms,
                    ahead: array::from_fn(ahead_of),
                    count,
                    overlap: overlaps.then(|| sizes.map(|size| (block - rest) * size)),
                    rows: Axis { len: row_count, steps: units.steps },
                };

                kernel(mode.level, &blocks);
                // SAFETY: the rest and the run are in the stretch, or in a buffer for a chunk of it.
                // Where there are rows, they leave no rest.
                unsafe {
                    if rest > 0 && !overlaps {
                        blocks.run_rest(rest, operands, |rest| kernel(mode.level, rest));
                    }
                    for n in 0..N {
                        let bytes = part as isize * units.steps[n];
                        if let Some(buffer) = streamed[n] {
                            writer.write(n, Runs::one(buffer, places[n], bytes as usize));
                        }
                        places[n] = places[n].wrapping_offset(bytes);
                    }
                }
                done += part;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::level;
    use crate::primitives::lockstep::tiling::STRETCH_COST_BYTES;

    fn assert_streams_rows(len: usize, [input_pitch, output_pitch]: [usize; 2]) {
        const ROWS: usize = 100;
        // SAFETY: both operands hold bytes, and the second is writable.
        let invert =
            |_, blocks: &Blocks<2>| unsafe { blocks.map_into(1, |[x, _]: [*const u8; 2]| !*x) };
        let mode = Mode { level: level(), stores: Stores::Streaming };
        let mut input: Vec<u8> = (0..ROWS * input_pitch).map(|at| (at % 251) as u8).collect();
        let mut found = vec![0; ROWS * output_pitch];
        let operands = [(&mut input, Role::Read), (&mut found, Role::Write)]
            .map(|(bytes, role)| Operand { data: bytes.as_mut_ptr(), size: 1, role });
        let steps = [input_pitch as isize, output_pitch as isize];
        let axes = [Axis { len: ROWS, steps }, Axis { len, steps: [1; 2] }];
        let mut walker = Walker::new(&invert, mode);
        // SAFETY: the rows are in both vectors, and the walker is dropped before they are read.
        unsafe { walker.walk(operands, &axes, [0; 2], [0; 2]) }.unwrap();
        drop(walker);
        let expected = input.chunks(input_pitch).flat_map(|row| {
            (0..output_pitch).map(|column| if column < len { !row[column] } else { 0 })
        });
        assert!(expected.eq(found), "rows of {len}");
    }

    #[test]
    fn streams_rows_that_begin_and_end_anywhere_in_a_line() {
        let pitch = 2 * CHUNK_BLOCKS * LINE + 1;
        for len in [CHUNK_BLOCKS * LINE, pitch - 70, pitch - 1, pitch] {
            assert_streams_rows(len, [pitch; 2]);
        }
    }

    /// The output is a row plus a column, or else has those added to it.
    #[test]
    fn short_rows_meet_their_own_element_of_a_column_and_are_updated_once() {
        const ROWS: usize = 150;
        for len in [LINE - 1, LINE, LINE + 1, 3 * LINE, 700, CHUNK_BLOCKS * LINE - 1] {
            for (role, stores, pitch) in [
                (Role::Write, Stores::Streaming, len),
                (Role::Write, Stores::Streaming, len + 3),
                (Role::Write, Stores::Cached, len),
                (Role::Update, Stores::Streaming, len),
            ] {
                // SAFETY: every operand holds bytes, and the last is readable and writable.
                let add = |_, blocks: &Blocks<3>| unsafe {
                    blocks.for_each(|[row, column, out]| {
                        for at in 0..LINE {
                            let before = if role == Role::Update { *out.add(at) } else { 0 };
                            *out.add(at) = before + *row.add(at) + *column.add(at);
                        }
                    });
                };
                let mut row: Vec<u8> = (0..len).map(|at| (at % 101) as u8).collect();
                let mut column: Vec<u8> = (0..ROWS as u8).collect();
                let mut found = vec![1; ROWS * pitch];
                let operands =
                    [(&mut row, Role::Read), (&mut column, Role::Read), (&mut found, role)]
                        .map(|(bytes, role)| Operand { data: bytes.as_mut_ptr(), size: 1, role });
                let axes = [
                    Axis { len: ROWS, steps: [0, 1, pitch as isize] },
                    Axis { len, steps: [1, 0, 1] },
                ];
                let mut walker = Walker::new(&add, Mode { level: level(), stores });
                // SAFETY: the axes walk the vectors, and the walker is dropped before they are read.
                unsafe { walker.walk(operands, &axes, [0; 3], [0; 3]) }.unwrap();
                drop(walker);
                let expected = (0..ROWS * pitch).map(|at| match row.get(at % pitch) {
                    Some(term) => term + column[at / pitch] + u8::from(role == Role::Update),
                    None => 1,
                });
                assert!(expected.eq(found), "{role:?} of rows of {len}, {pitch} apart");
            }
        }
    }

    #[test]
    fn streams_short_rows_that_follow_each_other() {
        for len in [STRETCH_COST_BYTES + 1, 1024, 1100, CHUNK_BLOCKS * LINE - 1] {
            assert_streams_rows(len, [len + 9, len]);
        }
    }
}

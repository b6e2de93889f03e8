//! Finding the pairs. Each group of `b` has a tree, and `a` is put in the same order of places.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Simd, dispatch};

use super::{Find, Run, Scenes};
use crate::boxes::cpu::{Candidate, Frontier, Groups, Leaf, Tree, arrange, padded};
use crate::boxes::geometry::screen::{LANES, greatest, set_lanes};
use crate::boxes::geometry::{Overlap, Shape};
use crate::cpu::{Workers, check_interrupt, collected, filled_vec, read_vector, vec_with_capacity};
use crate::ops::overlapping_pairs::too_many;
use crate::{Result, View};

/// The most boxes of `a` that a thread takes at a time.
const PIECE: usize = 512;

/// The search asks whether memory could hold it all each time that its bytes pass a multiple of this.
const BYTES_BETWEEN_QUESTIONS: usize = 1 << 28;

/// Gives the finds of each task.
pub(super) fn search<B: Shape>(
    scenes: &Scenes<B>,
    [mut of_a, mut of_b]: [Vec<Candidate>; 2],
    groups: [Option<&View<'_>>; 2],
    workers: Workers<'_>,
) -> Result<Vec<Vec<Find>>> {
    let [labels_a, labels_b] = groups.map(|groups| groups.map_or(Ok(Vec::new()), read_vector));
    let (labels_a, labels_b, trees) = (labels_a?, labels_b?, Mutex::new(Vec::new()));
    let label = |labels: &[i64], of: &Candidate| labels.get(of.position as usize).copied();
    let groups_b = Groups::sort(&mut of_b, groups[1], workers)?;
    groups_b.try_for_each(&mut of_b, workers, |_, members, workers| {
        let tree = (label(&labels_b, &members[0]), Tree::new(&scenes.b, members, workers)?);
        trees.lock().unwrap_or_else(PoisonError::into_inner).push(tree);
        Ok(())
    })?;
    let mut trees = trees.into_inner().unwrap_or_else(PoisonError::into_inner);
    trees.sort_unstable_by_key(|(label, _)| *label);
    let tree_for = |members: &[Candidate]| {
        let place = trees.binary_search_by_key(&label(&labels_a, &members[0]), |(label, _)| *label);
        place.ok().map(|place| &trees[place].1)
    };

    let groups_a = Groups::sort(&mut of_a, groups[0], workers)?;
    groups_a.try_for_each(&mut of_a, workers, |_, members, workers| {
        if let Some(tree) = tree_for(members).filter(|_| members.len() > LANES) {
            members.copy_from_slice(&arrange(&scenes.a, &tree.frame, members, workers)?);
        }
        Ok(())
    })?;

    let piece = workers.piece_len(of_a.len()).min(PIECE);
    let (mut finds, tally) = (collected(of_a.chunks(piece).map(|_| Vec::new()))?, Tally::default());
    workers.try_for_each(of_a.chunks(piece).zip(&mut finds), |(members, finds)| {
        let (mut frontier, mut entries) = (Frontier::default(), Vec::new());
        members.iter().for_each(|member| scenes.a.prefetch(member.position));
        for members in members.chunk_by(|a, b| label(&labels_a, a) == label(&labels_a, b)) {
            let Some(tree) = tree_for(members) else { continue };
            for members in members.chunks(LANES) {
                let find = dispatch!(scenes.b.level, simd => {
                    let own = Leaf::new(&scenes.a, &padded(members), &tree.frame);
                    let entries = scenes.find(simd, &own, tree, &mut frontier, &mut entries)?;
                    Find::new(simd, own.rows, entries)
                })?;
                if !find.list.is_empty() {
                    tally.add(&find, 2 * size_of::<i64>() + scenes.geometry.working_type.size())?;
                    finds.push(find);
                }
            }
        }
        Result::<()>::Ok(())
    })?;
    Ok(finds)
}

/// A row of `b`, above a bit for each lane of `a` that it makes a pair with.
type Entry = u64;

impl<B: Shape> Scenes<B> {
    /// The entries of the boxes in `own`, in any order, at the start of `room`.
    #[inline(always)]
    fn find<'r, S: Simd>(
        &self,
        simd: S,
        own: &Leaf,
        tree: &Tree,
        frontier: &mut Frontier,
        room: &'r mut Vec<Entry>,
    ) -> Result<&'r mut [Entry]> {
        let (screen, boxes) = (&self.b.screen, &own.outlines);
        let are_sure = !self.b.suspects_need_confirming() && self.geometry.overlap != Overlap::Iof;
        let probe = screen.probe_of_set(&boxes.union(simd), greatest(simd, &boxes.area));
        let leaves = tree.search_together(simd, screen, boxes, &probe, frontier);
        if room.len() < leaves.len() * LANES {
            *room = filled_vec(0, leaves.len() * LANES)?;
        }
        let mut len = 0;
        check_interrupt(LANES * super::NANOS_PER_BOX)?;
        for &leaf in leaves {
            let Leaf { outlines, rows, .. } = &tree.leaves[leaf as usize];
            for lane in set_lanes(probe.passing(simd, outlines, &outlines.area)) {
                let other = rows[lane];
                // Both the screen and a sure overlap are the same with the sides changed.
                let mut lanes = self.b.suspects_in(simd, &outlines.get(lane), boxes);
                for lane in set_lanes(if are_sure { 0 } else { lanes }) {
                    let is_pair = self.overlap(own.rows[lane], other) > self.threshold;
                    lanes ^= u32::from(!is_pair) << lane;
                }
                room[len] = Entry::from(other) << LANES | Entry::from(lanes);
                len += usize::from(lanes != 0);
            }
            self.b.check_interrupt(LANES)?;
        }
        Ok(&mut room[..len])
    }
}

impl Find {
    #[inline(always)]
    fn new<S: Simd>(simd: S, rows: [u32; LANES], entries: &mut [Entry]) -> Result<Self> {
        entries.sort_unstable();
        let (mut list, mut counts) =
            (vec_with_capacity(entries.len().div_ceil(LANES))?, [0; LANES]);
        for entries in entries.chunks(LANES) {
            let mut run = Run::default();
            for (place, &entry) in entries.iter().enumerate() {
                (run.others[place], run.lanes[place]) = ((entry >> LANES) as u32, entry as u16);
            }
            for (lane, count) in counts.iter_mut().enumerate() {
                *count += run.places_of(simd, lane).count_ones();
            }
            list.push(run);
        }
        Ok(Self { rows, counts, list })
    }
}

/// What all threads have found so far.
#[derive(Default)]
struct Tally {
    pairs: AtomicUsize,
    /// Of the results and the lists.
    bytes: AtomicUsize,
}

impl Tally {
    /// Fails once memory could not hold that much, which may be long before the end of the search.
    fn add(&self, find: &Find, pair_bytes: usize) -> Result<()> {
        let pairs: usize = find.counts.iter().map(|&count| count as usize).sum();
        let bytes = pairs * pair_bytes + size_of_val(&find.list[..]);
        let pairs = self.pairs.fetch_add(pairs, Relaxed) + pairs;
        let before = self.bytes.fetch_add(bytes, Relaxed);
        if before % BYTES_BETWEEN_QUESTIONS + bytes < BYTES_BETWEEN_QUESTIONS {
            return Ok(());
        }
        let room = vec_with_capacity::<u8>(before.saturating_add(bytes));
        room.map(|room| drop(std::hint::black_box(room))).map_err(|_| too_many(pairs))
    }
}

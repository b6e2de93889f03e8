//! The picks of one group. A pick lists its neighbours first, and then takes each step for all of
//! them, so that their loads overlap and their factors share vectors.

use fearless_simd::Simd;

use super::Pick;
use super::tournament::{Standing, Tournament};
use crate::Result;
use crate::boxes::cpu::{Frontier, Scene, Tree};
use crate::boxes::geometry::screen::{LANES, reduce, set_lanes};
use crate::boxes::geometry::{Shape, larger};
use crate::cpu::{filled_vec, prefetch, vec_with_capacity};
use crate::ops::soft_nms::Problem;

/// The score of a box that is picked or gone. No other has it, as it is above no threshold.
const CLOSED: f64 = f64::NEG_INFINITY;

/// Factors are worked out this many at a time, which hides the latency of the series.
const FACTORS: usize = 16;

pub(super) struct Group<'a, B> {
    problem: &'a Problem<'a>,
    scene: &'a Scene<B>,
    tree: Tree,
    /// By leaf: the scores so far, and a bit for each box that is not closed.
    scores: Vec<[f64; LANES]>,
    open: Vec<u16>,
    tournament: Tournament,
    frontier: Frontier,
    /// The slots of a pick's neighbours, and what it multiplies each by.
    neighbours: Vec<u32>,
    factors: Vec<f64>,
}

impl<'a, B: Shape> Group<'a, B> {
    pub(super) fn new(
        problem: &'a Problem<'a>,
        scene: &'a Scene<B>,
        (tree, count): (Tree, usize),
        scores_by_row: &[f64],
    ) -> Result<Self> {
        let mut scores = filled_vec([CLOSED; LANES], tree.leaves.len())?;
        let mut open = filled_vec(0, tree.leaves.len())?;
        for slot in 0..count {
            let (leaf, lane) = (slot / LANES, slot % LANES);
            scores[leaf][lane] = scores_by_row[tree.leaves[leaf].rows[lane] as usize];
            open[leaf] |= 1 << lane;
        }
        let tournament =
            Tournament::new((0..open.len()).map(|leaf| best_in(&tree, &scores, leaf)))?;
        let most = count.next_multiple_of(FACTORS);
        let (neighbours, factors) = (vec_with_capacity(most)?, vec_with_capacity(most)?);
        Ok(Self {
            problem,
            scene,
            tree,
            scores,
            open,
            tournament,
            frontier: Frontier::default(),
            neighbours,
            factors,
        })
    }

    /// Fills `picks` from the start, as far as there are boxes.
    #[inline(always)]
    pub(super) fn pick_into<S: Simd>(&mut self, simd: S, picks: &mut [Pick]) -> Result<()> {
        let mut worst = None;
        for pick in picks {
            let Some(standing) = self.tournament.winner() else { break };
            let worst = worst.get_or_insert(standing);
            if worst.beats(&standing) {
                *worst = standing;
            }
            *pick = Pick { standing, worst: *worst };

            let (leaf, lane) = (standing.slot as usize / LANES, standing.slot as usize % LANES);
            self.scores[leaf][lane] = CLOSED;
            self.open[leaf] &= !(1 << lane);
            self.find_neighbours(simd, leaf, lane)?;
            self.work_out_factors(standing.row);
            self.lower_neighbours(leaf);
            self.review(leaf);
        }
        Ok(())
    }

    #[inline(always)]
    fn find_neighbours<S: Simd>(&mut self, simd: S, leaf: usize, lane: usize) -> Result<()> {
        let (scene, leaves) = (self.scene, &self.tree.leaves);
        let query = leaves[leaf].outlines.get(lane);
        let found = self.tree.search(simd, &scene.screen.probe(&query), &mut self.frontier);
        let blocks = found.iter().map(|&leaf| (leaf as usize, &leaves[leaf as usize].outlines));
        self.neighbours.clear();
        scene.find_suspects(
            simd,
            &query,
            blocks,
            #[inline(always)]
            |leaf, suspects| {
                prefetch(&self.scores[leaf]);
                for lane in set_lanes(suspects & u32::from(self.open[leaf])) {
                    scene.prefetch(leaves[leaf].rows[lane]);
                    self.neighbours.push((leaf * LANES + lane) as u32);
                }
            },
        );
        scene.check_interrupt(found.len())
    }

    #[inline(always)]
    fn work_out_factors(&mut self, pick: u32) {
        let judge = self.scene.judge(pick);
        self.factors.clear();
        self.factors.resize(self.neighbours.len().next_multiple_of(FACTORS), 0.0);
        for (iou, &slot) in self.factors.iter_mut().zip(&self.neighbours) {
            let row = self.tree.leaves[slot as usize / LANES].rows[slot as usize % LANES];
            *iou = judge.overlap(row);
        }
        let (decay, threshold) = (self.problem.decay, self.problem.nms.threshold);
        for iou in &mut self.factors {
            let factor = decay.factor(*iou);
            *iou = if *iou > threshold { factor } else { 1.0 };
        }
    }

    #[inline(always)]
    fn lower_neighbours(&mut self, own_leaf: usize) {
        let floor = self.problem.nms.score_threshold.unwrap_or(CLOSED);
        for (&slot, &factor) in self.neighbours.iter().zip(&self.factors) {
            let (leaf, lane) = (slot as usize / LANES, slot as usize % LANES);
            let score = self.problem.decay.apply(factor, self.scores[leaf][lane]);
            let stays = score > floor;
            self.scores[leaf][lane] = std::hint::select_unpredictable(stays, score, CLOSED);
            self.open[leaf] &= !(u16::from(!stays) << lane);
        }
        // Only a leaf whose best box has changed has a new best, unless negative scores have risen.
        let mut reviewed = own_leaf;
        for index in 0..self.neighbours.len() {
            let slot = self.neighbours[index];
            let leaf = slot as usize / LANES;
            if (self.tournament.entry(leaf).slot == slot) | (floor < 0.0) && leaf != reviewed {
                self.review(leaf);
                reviewed = leaf;
            }
        }
    }

    #[inline(always)]
    fn review(&mut self, leaf: usize) {
        self.tournament.set(leaf, best_in(&self.tree, &self.scores, leaf));
        if self.open[leaf] == 0 {
            self.tree.retire(leaf);
        }
    }
}

#[inline(always)]
fn best_in(tree: &Tree, scores: &[[f64; LANES]], leaf: usize) -> Standing {
    let (scores, rows) = (&scores[leaf], &tree.leaves[leaf].rows);
    let best = reduce(*scores, larger);
    if best == CLOSED {
        return Standing::NOBODY;
    }
    let mut tied = [u32::MAX; LANES];
    for lane in 0..LANES {
        tied[lane] = if scores[lane] == best { rows[lane] } else { u32::MAX };
    }
    let row = reduce(tied, u32::min);
    let lane: usize = (0..LANES).map(|lane| usize::from(rows[lane] == row) * lane).sum();
    Standing { score: scores[lane], row, slot: (leaf * LANES + lane) as u32 }
}

//! Putting boxes in the order of their placement keys, as far as leaves can tell.
//!
//! Keys from a sample cut the order into buckets of about equal size, which fit the cache. Threads
//! first take pieces of the boxes and sort each by bucket. Then they take buckets, collect those
//! from all pieces, and spread them by their highest digits until runs are as short as a leaf.

use std::mem::MaybeUninit;

use fearless_simd::dispatch;

use super::placement::placement_keys;
use super::scene::{Candidate, Scene, padded};
use crate::Result;
use crate::boxes::geometry::screen::LANES;
use crate::boxes::geometry::{Frame, Shape, sample};
use crate::cpu::{Workers, filled_vec, vec_with_capacity};

/// Buckets are meant to hold from half as many boxes as this, up to this many.
pub(super) const BUCKET: usize = 4096;
const MOST_BUCKETS: usize = 1024;
const SAMPLES_PER_BUCKET: usize = 8;

/// A piece has about this many boxes for each bucket, so that those fill several cache lines.
const BOXES_PER_RUN: usize = 32;

/// Runs of up to this many boxes stay as they are.
const SHORT_RUN: usize = 24;
const MAX_DIGIT_BITS: u32 = 12;

#[derive(Clone, Copy, Default)]
struct Placed {
    key: u64,
    candidate: Candidate,
}

pub(crate) fn arrange<B: Shape>(
    scene: &Scene<B>,
    frame: &Frame,
    candidates: &[Candidate],
    workers: Workers<'_>,
) -> Result<Vec<Candidate>> {
    let count = candidates.len();
    let buckets = count.div_ceil(BUCKET).next_power_of_two().min(MOST_BUCKETS);
    let mut arranged = vec_with_capacity(count)?;
    let room = &mut arranged.spare_capacity_mut()[..count];
    if buckets == 1 {
        spread_into(place(scene, frame, candidates)?, room)?;
    } else {
        let sampled = Vec::from_iter(sample(candidates, buckets * SAMPLES_PER_BUCKET).copied());
        let mut keys = Vec::from_iter(place(scene, frame, &sampled)?.iter().map(|item| item.key));
        keys.sort_unstable();
        let limits = Vec::from_iter(keys.into_iter().step_by(SAMPLES_PER_BUCKET).skip(1));
        let pieces = Pieces::new(scene, frame, candidates, &limits, workers)?;
        pieces.spread_into(room, workers)?;
    }
    // SAFETY: either arm has written all of `room`.
    unsafe { arranged.set_len(count) };
    Ok(arranged)
}

fn place<B: Shape>(
    scene: &Scene<B>,
    frame: &Frame,
    candidates: &[Candidate],
) -> Result<Vec<Placed>> {
    let mut placed = vec_with_capacity(candidates.len())?;
    dispatch!(scene.level, _simd => {
        for members in candidates.chunks(LANES) {
            let keys = placement_keys(&scene.outlines(&padded(members), frame));
            placed.extend(members.iter().zip(keys).map(|(&candidate, key)| Placed { key, candidate }));
        }
    });
    Ok(placed)
}

/// The boxes, each piece of them in the order of buckets.
struct Pieces {
    placed: Vec<Placed>,
    len: usize,
    buckets: usize,
    /// For each piece, where each bucket's run ends within it.
    ends: Vec<u32>,
}

impl Pieces {
    /// `limits` are the last keys of all buckets but one, whose number is a power of two.
    fn new<B: Shape>(
        scene: &Scene<B>,
        frame: &Frame,
        candidates: &[Candidate],
        limits: &[u64],
        workers: Workers<'_>,
    ) -> Result<Self> {
        let (count, buckets) = (candidates.len(), limits.len() + 1);
        let len = (buckets * BOXES_PER_RUN).max(BUCKET / 2);
        let mut placed = vec_with_capacity(count)?;
        let mut ends = filled_vec(0, count.div_ceil(len) * buckets)?;
        let rooms = placed.spare_capacity_mut()[..count].chunks_mut(len);
        let pieces = candidates.chunks(len).zip(rooms.zip(ends.chunks_mut(buckets)));
        workers.try_for_each(pieces.enumerate(), |(index, (members, (room, ends)))| {
            // Later pieces pass a limit on a tie, so that a crowd of equal keys is cut up too.
            let (mut own_limits, passed) =
                ([0; MOST_BUCKETS], index * buckets / count.div_ceil(len));
            for (bucket, (own, limit)) in own_limits.iter_mut().zip(limits).enumerate() {
                *own = limit.saturating_sub(u64::from(bucket < passed));
            }
            let items = place(scene, frame, members)?;
            let found = buckets_of(&items, &own_limits, buckets)?;
            let bucketed = items.iter().zip(&found).map(|(item, &bucket)| (item, bucket.into()));
            scatter(bucketed, ends, |place, item| _ = room[place].write(item));
            Result::<()>::Ok(())
        })?;
        // SAFETY: every piece has succeeded, and a scatter writes each place.
        unsafe { placed.set_len(count) };
        Ok(Self { placed, len, buckets, ends })
    }

    fn runs(&self, bucket: usize) -> impl Iterator<Item = &[Placed]> {
        self.placed.chunks(self.len).zip(self.ends.chunks(self.buckets)).map(
            move |(piece, ends)| {
                let start = bucket.checked_sub(1).map_or(0, |before| ends[before]);
                &piece[start as usize..ends[bucket] as usize]
            },
        )
    }

    fn spread_into(
        &self,
        mut room: &mut [MaybeUninit<Candidate>],
        workers: Workers<'_>,
    ) -> Result<()> {
        let (mut ends, mut start) = (vec![0; self.buckets], 0);
        for of_piece in self.ends.chunks(self.buckets) {
            ends.iter_mut().zip(of_piece).for_each(|(end, part)| *end += part);
        }
        let rooms = ends.into_iter().map(move |end| {
            let len = (end - std::mem::replace(&mut start, end)) as usize;
            room.split_off_mut(..len).expect("the buckets fit")
        });
        workers.try_for_each(rooms.enumerate(), |(bucket, room)| {
            let mut items = vec_with_capacity(room.len())?;
            self.runs(bucket).for_each(|run| items.extend_from_slice(run));
            spread_into(items, room)
        })
    }
}

/// By binary searches, eight side by side.
fn buckets_of(items: &[Placed], limits: &[u64; MOST_BUCKETS], buckets: usize) -> Result<Vec<u16>> {
    let mut found = vec_with_capacity(items.len().next_multiple_of(8))?;
    for items in items.chunks(8) {
        let (mut places, mut step) = ([0; 8], buckets / 2);
        let keys: [u64; 8] = std::array::from_fn(|lane| items.get(lane).map_or(0, |item| item.key));
        while step > 0 {
            for (place, key) in places.iter_mut().zip(keys) {
                // Only the sign of a difference is sure not to become a branch.
                let limit = limits[(*place + step - 1) % MOST_BUCKETS];
                *place += (limit.wrapping_sub(key).cast_signed() >> 63) as usize & step;
            }
            step /= 2;
        }
        found.extend(places.map(|place| place as u16));
    }
    Ok(found)
}

/// Writes all of `room`, which is as long as `items`.
fn spread_into(mut items: Vec<Placed>, room: &mut [MaybeUninit<Candidate>]) -> Result<()> {
    assert_eq!(items.len(), room.len());
    let mut spread = filled_vec(Placed::default(), items.len())?;
    spread_by_digits(&mut items, &mut spread, room);
    Ok(())
}

fn spread_by_digits(
    items: &mut [Placed],
    spare: &mut [Placed],
    room: &mut [MaybeUninit<Candidate>],
) {
    let keys = items.iter().map(|item| item.key);
    let (least, most) =
        keys.fold((u64::MAX, 0), |(least, most), key| (key.min(least), key.max(most)));
    if items.len() <= SHORT_RUN || least == most {
        return room
            .iter_mut()
            .zip(items)
            .for_each(|(place, item)| _ = place.write(item.candidate));
    }
    let bits = (items.len().ilog2() + 1).min(MAX_DIGIT_BITS);
    let shift = ((most - least).ilog2() + 1).saturating_sub(bits);
    let mut ends =
        smallvec::SmallVec::<[u32; 128]>::from_elem(0, ((most - least) >> shift) as usize + 1);
    let digits = items.iter().map(|item| (item, ((item.key - least) >> shift) as usize));
    scatter(digits, &mut ends, |place, item| spare[place] = item);
    room.iter_mut().zip(&*spare).for_each(|(place, item)| _ = place.write(item.candidate));
    let mut start = 0;
    for &end in if shift > 0 { &ends[..] } else { &[] } {
        let run = std::mem::replace(&mut start, end as usize)..end as usize;
        if run.len() > SHORT_RUN {
            spread_by_digits(&mut spare[run.clone()], &mut items[run.clone()], &mut room[run]);
        }
    }
}

/// Gives each item its place in the order of their digits. `ends` has a zero for each digit, and is
/// left with where that digit's run ends.
#[inline(always)]
pub(super) fn scatter<'a, T: Copy + 'a>(
    items: impl Iterator<Item = (&'a T, usize)> + Clone,
    ends: &mut [u32],
    mut put: impl FnMut(usize, T),
) {
    items.clone().for_each(|(_, digit)| ends[digit] += 1);
    let mut start = 0;
    for end in &mut *ends {
        start += std::mem::replace(end, start);
    }
    for (item, digit) in items {
        put(ends[digit] as usize, *item);
        ends[digit] += 1;
    }
}

//! `detect` on the CPU: scan an image's scores for candidates, decode their boxes, and run NMS.

mod decode;
mod maxima;
mod run;
mod scan;
mod shortlist;

use std::iter::repeat;
use std::sync::{Mutex, PoisonError};

use decode::{LANES, decode};
use fearless_simd::{Level, dispatch};
use shortlist::{Candidate, Shortlist};

use super::census::Census;
use super::{Detections, Problem};
use crate::boxes::cpu::{NANOS_PER_BOX, select};
use crate::boxes::geometry::{Real, Upright};
use crate::cpu::{
    self, Workers, blocks, collected, filled_vec, with_workers, write_padded, write_rows,
};
use crate::{DType, Result, View, ViewMut};

/// About how many scores one thread scans in a nanosecond.
const SCORES_PER_NANO: usize = 4;

/// With fewer anchors, a task would read only a few cache lines of each class.
const SHORTEST_PIECE: usize = 256;

/// About what a box channel costs to decode, if it is a bin.
const NANOS_PER_BIN: usize = 2;

pub(super) fn solve(problem: &Problem<'_>, out: Detections<&mut ViewMut<'_>>) -> Result<()> {
    let solve_image = match (problem.geometry.working_type, problem.options.angle) {
        (DType::F32, None) => solve_image::<f32, 4>,
        (DType::F32, Some(_)) => solve_image::<f32, 5>,
        (_, None) => solve_image::<f64, 4>,
        (_, Some(_)) => solve_image::<f64, 5>,
    };
    let outputs = (out.boxes.parts().zip(out.scores.parts()))
        .zip(out.classes.parts().zip(out.anchors.parts()).zip(out.counts.parts()))
        .map(|((boxes, scores), ((classes, anchors), counts))| Detections {
            boxes,
            scores,
            classes,
            anchors,
            counts,
        });
    let (level, census) = (cpu::level(), Mutex::new(Census::default()));
    with_workers(problem.images.saturating_mul(scan_nanos(problem)), |workers| {
        workers.try_for_each(outputs.enumerate(), |(image, out)| {
            let found =
                solve_image(problem, level, image, out, workers.for_one_of(problem.images))?;
            census.lock().unwrap_or_else(PoisonError::into_inner).join(found);
            Result::<()>::Ok(())
        })
    })?;
    census.into_inner().unwrap_or_else(PoisonError::into_inner).expect_plausible(problem)
}

fn scan_nanos(problem: &Problem<'_>) -> usize {
    problem.anchors * problem.classes / SCORES_PER_NANO
}

fn solve_image<R: Real, const COLUMNS: usize>(
    problem: &Problem<'_>,
    level: Level,
    image: usize,
    mut out: Detections<ViewMut<'_>>,
    workers: Workers<'_>,
) -> Result<Census> {
    cpu::check_interrupt(scan_nanos(problem))?;
    let (candidates, census) = best_candidates::<R>(problem, level, image, workers)?;
    let count = candidates.len();
    let boxes = decode_all::<R, COLUMNS>(problem, level, image, &candidates, workers)?;
    let scores = collected(candidates.iter().map(|candidate| candidate.score))?;
    let classes = collected(candidates.iter().map(|candidate| candidate.class))?;
    let arrays = [
        &View::new(boxes.as_flattened(), &[count, COLUMNS])?,
        &View::new(&scores, &[count])?,
        &View::new(&classes, &[count])?,
    ];
    let kept =
        select(&problem.suppression(count, arrays), workers.for_nanos(count * NANOS_PER_BOX))?;

    let rows = kept.iter().map(|candidate| candidate.position as usize);
    let final_box = |row: usize| {
        let mut numbers = boxes[row];
        // It leaves a rotated box as it is.
        Upright::to_corners(numbers.as_chunks_mut().0, problem.geometry.format);
        numbers
    };
    write_rows(&mut out.boxes, rows.clone().map(final_box).chain(repeat([R::ZERO; COLUMNS])));
    write_padded(&mut out.scores, rows.clone().map(|row| scores[row]), R::ZERO);
    write_padded(&mut out.classes, rows.clone().map(|row| i64::from(classes[row])), -1);
    write_padded(&mut out.anchors, rows.map(|row| i64::from(candidates[row].anchor)), -1);
    write_rows(&mut out.counts, [[kept.len() as i64]]);
    Ok(census)
}

fn decode_all<R: Real, const COLUMNS: usize>(
    problem: &Problem<'_>,
    level: Level,
    image: usize,
    candidates: &[Candidate<R>],
    workers: Workers<'_>,
) -> Result<Vec<[R; COLUMNS]>> {
    let mut anchors = collected(candidates.iter().map(|candidate| candidate.anchor))?;
    anchors.dedup();
    let mut boxes = filled_vec([R::ZERO; COLUMNS], candidates.len())?;
    let nanos = anchors.len().saturating_mul(problem.box_channels() * NANOS_PER_BIN);
    // Threads that have just scanned are awake, and worth it for far less.
    let workers = workers.for_nanos(nanos.saturating_mul(8).min(scan_nanos(problem)).max(nanos));
    let piece = workers.piece_len(anchors.len()).next_multiple_of(LANES);
    workers.try_for_each(
        boxes.chunks_mut(piece).zip(anchors.chunks(piece)),
        |(boxes, anchors)| {
            let mut sides = filled_vec([R::ZERO; LANES], problem.box_channels())?;
            let mut room = filled_vec(R::ZERO, sides.len())?;
            dispatch!(level, _simd => {
                for (boxes, anchors) in boxes.chunks_mut(LANES).zip(anchors.chunks(LANES)) {
                    decode(problem, (image, anchors), boxes, (&mut sides, &mut room));
                }
            });
            Result::<()>::Ok(())
        },
    )?;
    // From the back, each anchor's box goes to all of its candidates.
    let mut source = anchors.len();
    for place in (0..candidates.len()).rev() {
        let next = candidates.get(place + 1).map(|next| next.anchor);
        source -= usize::from(next != Some(candidates[place].anchor));
        boxes[place] = boxes[source];
    }
    Ok(boxes)
}

/// At most `max_candidates`, in the order of anchor and class.
fn best_candidates<R: Real>(
    problem: &Problem<'_>,
    level: Level,
    image: usize,
    workers: Workers<'_>,
) -> Result<(Vec<Candidate<R>>, Census)> {
    let new_list =
        || Shortlist::new(problem.options.max_candidates, R::from_f64(problem.thresholds.lowest));
    let workers = workers.for_nanos(scan_nanos(problem));
    let piece = workers.piece_len(problem.anchors).max(SHORTEST_PIECE);
    let mut pieces: Vec<_> = blocks(0..problem.anchors, piece)
        .map(|anchors| (anchors, new_list(), Census::default()))
        .collect();
    workers.try_for_each(pieces.iter_mut(), |(anchors, list, census)| {
        scan::scan(problem, level, image, anchors.clone(), list, census)
    })?;
    let mut census = Census::default();
    pieces.iter().for_each(|piece| census.join(piece.2));
    let mut lists = pieces.into_iter().map(|(_, list, _)| list);
    let mut all = lists.next().unwrap_or_else(new_list);
    for list in lists {
        for Candidate { score, anchor, class } in list.finish()? {
            all.offer(score, anchor as usize, class as usize)?;
        }
    }
    Ok((all.finish()?, census))
}

//! `detect` on the CPU: scan an image's scores for candidates, fetch their boxes, and run NMS.

mod scan;
mod shortlist;

use std::iter::repeat;
use std::sync::{Mutex, PoisonError};

use fearless_simd::Level;
use shortlist::{Candidate, Shortlist};

use super::census::Census;
use super::{BOX_CHANNELS, Detections, HeadLayout, Problem};
use crate::boxes::cpu::{NANOS_PER_BOX, select};
use crate::boxes::geometry::{Real, Upright};
use crate::cpu::{
    self, Matrix, Workers, vec_with_capacity, with_workers, write_padded, write_rows,
};
use crate::{DType, Result, View, ViewMut};

/// About how many scores one thread scans in a nanosecond.
const SCORES_PER_NANO: usize = 4;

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
            let head = Matrix::new(&problem.head.at(image));
            let is_by_channel = problem.layout == HeadLayout::ChannelsFirst;
            let head = if is_by_channel { head } else { head.transposed() };
            let found =
                solve_image(problem, level, &head, out, workers.for_one_of(problem.images))?;
            census.lock().unwrap_or_else(PoisonError::into_inner).join(found);
            Result::<()>::Ok(())
        })
    })?;
    census.into_inner().unwrap_or_else(PoisonError::into_inner).expect_plausible(problem)
}

fn scan_nanos(problem: &Problem<'_>) -> usize {
    problem.anchors * problem.classes / SCORES_PER_NANO
}

/// `head` has a row for each channel.
fn solve_image<R: Real, const COLUMNS: usize>(
    problem: &Problem<'_>,
    level: Level,
    head: &Matrix<'_>,
    mut out: Detections<ViewMut<'_>>,
    workers: Workers<'_>,
) -> Result<Census> {
    let (candidates, census) = best_candidates::<R>(problem, level, head, workers)?;
    let count = candidates.len();
    let (mut boxes, mut scores, mut classes) =
        (vec_with_capacity(count)?, vec_with_capacity(count)?, vec_with_capacity(count)?);
    for candidate in &candidates {
        boxes.push(std::array::from_fn::<R, COLUMNS, _>(|column| {
            let channel = if column < BOX_CHANNELS { column } else { problem.channels - 1 };
            head.read(channel, candidate.anchor as usize, &mut [R::ZERO])[0]
        }));
        scores.push(candidate.score);
        classes.push(candidate.class);
    }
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

/// At most `max_candidates`, in the order of anchor and class.
fn best_candidates<R: Real>(
    problem: &Problem<'_>,
    level: Level,
    head: &Matrix<'_>,
    workers: Workers<'_>,
) -> Result<(Vec<Candidate<R>>, Census)> {
    let new_list =
        || Shortlist::new(problem.options.max_candidates, R::from_f64(problem.score_threshold));
    let workers = workers.for_nanos(scan_nanos(problem));
    let mut pieces: Vec<_> = workers
        .pieces(problem.anchors)
        .map(|piece| (piece, new_list(), Census::default()))
        .collect();
    workers.try_for_each(pieces.iter_mut(), |(anchors, list, census)| {
        scan::scan(problem, level, head, anchors.clone(), list, census)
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

//! NMS as the contract words it.

use super::tests::Case;
use crate::boxes::geometry::reference::{Row, generous_bounds, is_bad, upright_overlap};
use crate::testing::{Array, Style};
use crate::{BoxIouOptions, DType, Overlap, box_iou};

/// Up to this many boxes, every pair is compared.
const ALL_PAIRS_UP_TO: usize = 600;

/// The kept rows, with bad boxes dropped.
pub(super) fn nms(case: &Case) -> Vec<usize> {
    let (style, rows) = (case.boxes.style, case.boxes.rows());
    let groups = case.groups.as_ref().map_or(vec![0; rows.len()], Array::integers);
    let ranking = ranking(case, &rows);
    let neighbours = Neighbours::among(&ranking, &rows, style);

    let mut is_open = vec![true; rows.len()];
    let mut kept = Vec::new();
    for best in ranking {
        if std::mem::take(&mut is_open[best]) {
            kept.push(best);
        } else if case.greedy {
            continue;
        }
        let rivals: Vec<usize> = neighbours
            .of(best)
            .filter(|&row| is_open[row] && groups[row] == groups[best])
            .collect();
        let overlaps = overlaps(rows[best], rivals.iter().map(|&row| rows[row]), style);
        for (row, overlap) in rivals.into_iter().zip(overlaps) {
            is_open[row] = overlap <= style.round(case.threshold);
        }
    }
    kept.truncate(case.max_output.unwrap_or(usize::MAX));
    kept
}

/// What `box_iou(kept, box)` gives for each of `boxes`.
pub(super) fn overlaps(kept: Row, boxes: impl Iterator<Item = Row>, style: Style) -> Vec<f64> {
    if !style.is_rotated() {
        return boxes.map(|row| upright_overlap(kept, row, style)).collect();
    }
    // The last bit of a rotated overlap is the library's to choose, and NMS is defined by it.
    let boxes: Vec<f64> = boxes.flat_map(|row| row.into_iter().take(style.columns())).collect();
    if boxes.is_empty() {
        return Vec::new();
    }
    let (a, b) = (style.boxes(&kept[..style.columns()]).array, style.boxes(&boxes).array);
    let options = style.box_iou_options(BoxIouOptions::new());
    Array::from(box_iou(&a.view(), &b.view(), &options).unwrap()).values()
}

/// The good rows that pass the score threshold, best first.
fn ranking(case: &Case, rows: &[Row]) -> Vec<usize> {
    let mut ranking: Vec<usize> =
        (0..rows.len()).filter(|&row| !is_bad(rows[row], case.boxes.style)).collect();
    let Some(scores) = &case.scores else { return ranking };
    let floor = case.score_threshold.map(|floor| match scores.dtype() {
        DType::F16 | DType::BF16 | DType::F32 => f64::from(floor as f32),
        _ => floor,
    });
    let scores = scores.values();
    ranking.retain(|&row| !scores[row].is_nan() && floor.is_none_or(|floor| scores[row] > floor));
    ranking.sort_by(|&a, &b| scores[b].partial_cmp(&scores[a]).unwrap());
    ranking
}

/// Spares a large scene the pairs whose bounds don't meet.
struct Neighbours {
    bounds: Vec<[f64; 4]>,
    /// Rows and their bounds, from left to right.
    sorted: Vec<(usize, [f64; 4])>,
    /// How far to the right `sorted[..=i]` reach.
    reach: Vec<f64>,
}

impl Neighbours {
    fn among(ranking: &[usize], rows: &[Row], style: Style) -> Self {
        let bounds: Vec<_> =
            match rows.len() <= ALL_PAIRS_UP_TO || style.overlap == Overlap::ProbIou {
                true => vec![[f64::MIN, f64::MIN, f64::MAX, f64::MAX]; rows.len()],
                false => rows.iter().map(|&row| generous_bounds(row, style)).collect(),
            };
        let mut sorted: Vec<_> = ranking.iter().map(|&row| (row, bounds[row])).collect();
        sorted.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
        let reach = sorted.iter().scan(f64::MIN, |reach, (_, [_, _, right, _])| {
            *reach = right.max(*reach);
            Some(*reach)
        });
        Self { bounds, reach: reach.collect(), sorted }
    }

    fn of(&self, row: usize) -> impl Iterator<Item = usize> {
        let [left, top, right, bottom] = self.bounds[row];
        self.sorted[self.reach.partition_point(|&reach| reach < left)..]
            .iter()
            .take_while(move |(_, other)| other[0] <= right)
            .filter(move |(_, other)| (other[2] >= left) & (other[1] <= bottom) & (other[3] >= top))
            .map(|&(row, _)| row)
    }
}

//! Tells YOLO text from other files. The hard case is DOTA's, which also has ten fields:
//!
//! ```text
//! CLASS X1    Y1 X2 Y2 X3 Y3 X4 Y4 SCORE
//! IMAGE SCORE X1 Y1 X2 Y2 X3 Y3 X4 Y4
//! ```

use std::cmp::Ordering;

use crate::formats::csv::parse_number;
use crate::formats::dota;
use crate::formats::lines::{LINES_SAMPLED, fields, filled_lines, is_pixel, is_probability};

const FEWEST_NUMBERS: usize = 4;
const DOTA_NUMBERS: usize = 9;
/// How far rounding may put a corner off, as a share of the box's size.
const CORNER_TOLERANCE: f64 = 0.02;

/// A line whose fields after the first are all numbers.
struct Sample {
    starts_with_class_number: bool,
    numbers: Vec<f64>,
}

impl Sample {
    fn of(line: &[u8]) -> Option<Self> {
        let mut fields = fields(line);
        let first = fields.next()?;
        // `000012` is an image's name.
        let starts_with_class_number = !matches!(first, [b'0', b'0'..=b'9', ..])
            && fast_float2::parse(first).is_ok_and(|number: f64| number.fract() == 0.0);
        let numbers: Vec<_> = fields.map(parse_number).collect::<Option<_>>()?;
        (numbers.len() >= FEWEST_NUMBERS).then_some(Self { starts_with_class_number, numbers })
    }
}

pub(in crate::formats) fn recognises(bytes: &[u8]) -> bool {
    let lines: Vec<_> = filled_lines(bytes).take(LINES_SAMPLED).collect();
    // Tabs and numbers under a header are CSV.
    if lines.iter().any(|line| super::is_header(line)) {
        return false;
    }
    let mut samples: Vec<_> = lines.iter().filter_map(|line| Sample::of(line)).collect();
    let Some(count) = samples.first().map(|first| first.numbers.len()) else { return false };
    samples.retain(|sample| sample.numbers.len() == count);
    let has_classes = samples.iter().all(|sample| sample.starts_with_class_number);
    let all = |holds: fn(&[f64]) -> bool| samples.iter().all(|sample| holds(&sample.numbers));
    if count < DOTA_NUMBERS {
        let may_be_dota = !all(|numbers| numbers.last().copied().is_some_and(is_probability));
        return has_classes && !(may_be_dota && dota::looks_upright(bytes));
    }

    // Oriented boxes are rectangles, which a shift by one field does not leave them.
    let fits = |skipped: usize| {
        samples.iter().filter(|sample| is_parallelogram(&sample.numbers[skipped..][..8])).count()
    };
    let is_in_fractions = all(|numbers| !numbers[..8].iter().copied().any(is_pixel));
    let has_score_last =
        all(|numbers| is_probability(numbers[8])) && !all(|numbers| is_probability(numbers[0]));
    match fits(0).cmp(&fits(1)) {
        Ordering::Greater => is_in_fractions || has_score_last,
        Ordering::Equal => has_classes && (is_in_fractions || has_score_last),
        Ordering::Less => false,
    }
}

/// Fractions of an image's sides turn a rectangle into a parallelogram.
fn is_parallelogram(corners: &[f64]) -> bool {
    [0, 1].into_iter().all(|axis| {
        let [a, b, c, d] = [0, 2, 4, 6].map(|corner| corners[corner + axis]);
        (a + c - b - d).abs() < CORNER_TOLERANCE * (a - c).abs().max((b - d).abs())
    })
}

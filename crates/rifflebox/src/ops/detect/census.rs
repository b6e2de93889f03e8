//! Telling when a head is not what the options say.
//!
//! Its channels are then read as something that they are not, and NMS would still give boxes. So
//! the pass over the scores also looks at each anchor that passes the threshold.

use super::extents::final_boxes_hint;
use super::{BOX_NUMBERS, DetectOptions, Encoding, Problem};
use crate::boxes::geometry::{Real, larger};
use crate::{Error, Result};

/// A sigmoid in half precision, or a quantised one, can come out slightly above one.
const HIGHEST_PROBABILITY: f64 = 1.001;

/// Undecoded centres are offsets within a cell, and their sizes are above those of a picture
/// whose coordinates run from 0 to 1.
const OFFSET_REACH: f64 = 2.0;
const LARGEST_NORMALISED_SIZE: f64 = 1.5;

kernel_struct! {
    /// It is also `Census` of the kernels, whose `take_census` is the twin of [`Self::add`].
    #[derive(Clone, Copy, Default)]
    pub(super) struct Census {
        passing: u64,
        /// Those with a negative size, or that look undecoded.
        odd: u64,
        /// The highest score that is no probability, or zero.
        excess: f32,
    }
}

impl Census {
    /// Counts an anchor that passes, by its best score. `numbers` gives its box, before decoding.
    #[inline(always)]
    pub(super) fn add<R: Real>(
        &mut self,
        score: R,
        options: &DetectOptions,
        numbers: impl FnOnce() -> [R; BOX_NUMBERS],
    ) {
        self.passing += 1;
        if score.into() > HIGHEST_PROBABILITY {
            self.excess = larger(self.excess, score.into() as f32);
        }
        // Any numbers are a box in these encodings.
        if options.encoding == Encoding::Yolox || options.bins > 1 {
            return;
        }
        let [a, b, c, d] = numbers();
        let [x, y, width, height] = match options.encoding {
            Encoding::Xyxy => [(a + c) * R::HALF, (b + d) * R::HALF, c - a, d - b],
            Encoding::Ltrb => [R::INFINITY, R::INFINITY, a + c, b + d],
            _ => [a, b, c, d],
        }
        .map(Into::<f64>::into);
        let is_undecoded = (x.abs() <= OFFSET_REACH)
            & (y.abs() <= OFFSET_REACH)
            & ((width > LARGEST_NORMALISED_SIZE) | (height > LARGEST_NORMALISED_SIZE));
        self.odd += u64::from((width < 0.0) | (height < 0.0) | is_undecoded);
    }

    pub(super) fn join(&mut self, other: Self) {
        self.passing += other.passing;
        self.odd += other.odd;
        self.excess = larger(self.excess, other.excess);
    }

    pub(super) fn expect_plausible(self, problem: &Problem<'_>) -> Result<()> {
        let (Self { passing, odd, excess }, shape) = (self, problem.head.levels[0].shape());
        let cause = if excess > 0.0 {
            format!(
                "gives a score of {excess}, but scores must be probabilities: check layout, \
                 objectness, logits and quantization, and pass num_classes if masks or keypoints \
                 follow the classes"
            )
        } else if odd >= 2 && odd > passing / 2 {
            format!(
                "has {passing} candidates, and {odd} have a negative size or lie at the origin as \
                 undecoded offsets do, if encoding is \"{}\": check encoding, layout and \
                 quantization",
                problem.options.encoding
            )
        } else {
            return Ok(());
        };
        Err(Error::value(format!(
            "head of shape {shape:?}, read as \"{}\" with {} class{}, {cause}{}",
            problem.layout,
            problem.classes,
            if problem.classes == 1 { "" } else { "es" },
            final_boxes_hint(problem.head),
        )))
    }
}

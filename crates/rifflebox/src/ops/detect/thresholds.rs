//! What a score must be above: exactly, and as a loose test before the sigmoid.

use super::DetectOptions;
use crate::Result;
use crate::boxes::geometry::Geometry;
use crate::cpu::filled_vec;

/// All are rounded to the working type.
pub(super) struct Thresholds {
    /// For each class, unless all are the same. A class that is not wanted has infinity.
    pub(super) by_class: Option<Vec<f64>>,
    pub(super) lowest: f64,
    /// With logits, a score can be above `lowest` only if its class's and its objectness's are above
    /// this, or this is -∞.
    pub(super) lowest_logit: f64,
}

impl Thresholds {
    pub(super) fn new(
        options: &DetectOptions,
        classes: usize,
        geometry: &Geometry,
    ) -> Result<Self> {
        let (mut lowest, mut by_class) = (geometry.round(options.score_threshold), None);
        if options.class_thresholds.is_some() || options.classes.is_some() {
            let mut thresholds = filled_vec(f64::INFINITY, classes)?;
            let own = options.class_thresholds.as_ref();
            let mut want = |class: usize| {
                thresholds[class] = own.map_or(lowest, |all| geometry.round(all[class]));
            };
            match &options.classes {
                Some(wanted) => wanted.iter().copied().for_each(&mut want),
                None => (0..classes).for_each(&mut want),
            }
            lowest = thresholds.iter().copied().fold(f64::INFINITY, f64::min);
            by_class = Some(thresholds);
        }
        // Lowered by far more than the error of the sigmoid.
        let loose = lowest.clamp(0.0, 1.0) * (1.0 - 1e-5);
        let logit = || geometry.round((loose / (1.0 - loose)).ln() - 1e-3);
        let lowest_logit = if options.logits { logit() } else { f64::NEG_INFINITY };
        Ok(Self { by_class, lowest, lowest_logit })
    }
}

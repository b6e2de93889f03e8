//! What a pick does to a score. `cuda/decay.cuh` performs the same operations in the same order.

use crate::boxes::geometry::Real;

kernel_struct! {
    /// It is `Decay` of `decay.cuh` too.
    #[derive(Clone, Copy)]
    pub(super) struct Decay {
        pub(super) sigma: f64,
        pub(super) is_gaussian: bool,
        pub(super) rounds_to_f32: bool,
    }
}

impl Decay {
    /// What a pick with this overlap multiplies a score by.
    #[inline(always)]
    pub(super) fn factor(&self, iou: f64) -> f64 {
        if self.is_gaussian { (-(iou * iou) / self.sigma).shared_exp() } else { 1.0 - iou }
    }

    #[inline(always)]
    pub(super) fn apply(&self, factor: f64, score: f64) -> f64 {
        let product = score * factor;
        if self.rounds_to_f32 { f64::from(product as f32) } else { product }
    }
}

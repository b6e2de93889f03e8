//! Instance masks from prototypes: the contract of `instance_masks`, and what it shares with
//! `instance_crops`.
//!
//! Both paint the same pixels, and only those inside a box. They differ in where the pixels go.

mod cpu;
mod crops;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
mod problem;
#[cfg(test)]
mod reference;
mod sampling;
#[cfg(test)]
mod tests;

pub use crops::{Crops, instance_crops, instance_crops_into, instance_crops_spec};

use self::problem::{Inputs, Problem};
use crate::ops::forms::{forms, setters};
use crate::tensor::{Output, new_result};
use crate::{Device, Result, Tensor, TensorSpec, View, ViewMut};

/// The options of [`instance_masks`] and [`instance_crops`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MaskOptions {
    region: Option<[f64; 4]>,
    threshold: f64,
}

impl MaskOptions {
    /// The picture covers all of the prototypes, and a pixel is set where its logit is above zero.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The part of the prototypes that the picture covers, as x1, y1, x2, y2 in their cells.
        /// Under a letterbox, that is all but the padding.
        region: [f64; 4] => Some(region),
        /// A pixel is set where its logit is strictly above this, once it is rounded to `f32`.
        threshold: f64,
    }
}

forms! {
    "instance_masks" (
        prototypes: &View<'_>,
        weights: &View<'_>,
        boxes: &View<'_>,
        size: [usize; 2],
        options: &MaskOptions,
    ) {
        let problem = Problem::checked(Inputs { prototypes, weights, boxes }, size, options)?;
        let spec = problem.inputs.masks_spec(size);
    }

    /// The mask of each of `N` objects on a picture of `size` (height, width), as
    /// `[N, height, width]` of `bool`.
    ///
    /// `prototypes` is `[K, h, w]`, `weights` is `[N, K]`, and `boxes` is `[N, 4]`, as xyxy in the
    /// picture's pixels. Each holds integers or floats of any type. `N` and `K` are below 2^31, `h`
    /// and `w` are from 1 to 2^24, and the sides of the picture are at most 2^24.
    ///
    /// - Pixel (x, y) is set when `x1 <= x < x2`, `y1 <= y < y2`, and its logit is above the
    ///   threshold. So a flipped box, or one with a NaN, has an empty mask.
    /// - The logit is the weighted sum of the prototypes, sampled bilinearly at the pixel's centre.
    ///   Beyond the centres of the outermost cells, it has their values.
    /// - The arithmetic is in `f32`: the sum in the order of the prototypes, then the blend along
    ///   x, then that along y. A NaN logit is not above any threshold.
    ///
    /// A GPU call never waits for its stream.
    ///
    /// ```
    /// use rifflebox::{MaskOptions, View, instance_masks};
    ///
    /// // One prototype of two cells, which falls through zero in the middle of the picture.
    /// let prototypes = View::new(&[1.0f32, -1.0], &[1, 1, 2])?;
    /// let weights = View::new(&[1.0f32], &[1, 1])?;
    /// let boxes = View::new(&[1, 0, 4, 1], &[1, 4])?;
    /// let masks = instance_masks(&prototypes, &weights, &boxes, [1, 4], &MaskOptions::new())?;
    /// assert_eq!(masks.as_slice::<bool>()?, [false, true, false, false]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn instance_masks(..) -> Result<Tensor> {
        // SAFETY: `solve` writes every element.
        unsafe { new_result(&spec, prototypes.device(), |out| solve(&problem, out)) }
    }

    /// [`instance_masks`] into `out`, which must be as [`instance_masks_spec`] says.
    pub fn instance_masks_into(.., out: &mut ViewMut<'_>) -> Result<()> {
        solve(&problem, Output::one(out, &spec, problem.inputs.named())?)
    }

    /// The type and shape of the result of [`instance_masks`]. Checks everything.
    pub fn instance_masks_spec(..) -> Result<TensorSpec> {
        Ok(spec)
    }
}

fn solve(problem: &Problem<'_>, mut out: Output<'_>) -> Result<()> {
    if out.layout().len() == 0 {
        return Ok(());
    }
    // The backends clear a row-major result themselves, in the way that is fastest for them.
    let is_row_major = is_row_major(out.layout());
    if !is_row_major {
        crate::primitives::copy::fill_zeros(&mut out)?;
    }
    match problem.device() {
        Device::Cpu => cpu::masks(problem, &mut out, is_row_major),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => cuda::masks(problem, stream, &mut out, is_row_major),
    }
}

fn is_row_major(masks: &View<'_>) -> bool {
    let shape = masks.shape();
    let steps = [shape[1] * shape[2], shape[2], 1];
    (0..3).all(|axis| shape[axis] == 1 || masks.step(axis) == steps[axis] as isize)
}

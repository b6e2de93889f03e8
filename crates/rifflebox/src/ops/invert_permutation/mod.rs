//! The inverse of a permutation: the contract and its checks.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use crate::ops::forms::forms;
use crate::primitives::indices::search_on_cpu;
use crate::tensor::{Expect, Output, Shaped, new_result};
use crate::{Device, Error, Result, Tensor, TensorSpec, View, ViewMut};

/// The options of [`invert_permutation`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PermutationOptions {
    check: bool,
}

impl PermutationOptions {
    /// Checks that the input is a permutation.
    pub fn new() -> Self {
        Self { check: true }
    }

    /// With `false`, an input that is no permutation gives unspecified values instead of an error,
    /// and a GPU call does not wait for its stream.
    pub fn check(mut self, check: bool) -> Self {
        self.check = check;
        self
    }
}

impl Default for PermutationOptions {
    fn default() -> Self {
        Self::new()
    }
}

forms! {
    "invert_permutation" (p: &View<'_>, options: &PermutationOptions) {
        let spec = spec(p)?;
    }

    /// The vector, of the type of `p`, for which `result[p[i]] == i`.
    ///
    /// `p` is a vector of `n` integers that holds each of 0 to `n - 1` once. Otherwise the error
    /// names the first value that is out of that range or repeats an earlier one, and has its
    /// [`position`](Error::position). An empty vector is its own inverse.
    ///
    /// On a GPU the call waits for its stream, unless [`PermutationOptions::check`] is turned off.
    ///
    /// ```
    /// use rifflebox::{PermutationOptions, View, invert_permutation};
    ///
    /// let p = View::new(&[2, 0, 1], &[3])?;
    /// let inverse = invert_permutation(&p, &PermutationOptions::new())?;
    /// assert_eq!(inverse.as_slice::<i32>()?, [1, 2, 0]);
    /// # Ok::<(), rifflebox::Error>(())
    /// ```
    pub fn invert_permutation(..) -> Result<Tensor> {
        // SAFETY: `solve` writes every element.
        unsafe { new_result(&spec, p.device(), |out| solve(p, options, out)) }
    }

    /// [`invert_permutation`] into `out`, which must be as [`invert_permutation_spec`] says. After
    /// an error about a value, the contents of `out` are unspecified.
    pub fn invert_permutation_into(.., out: &mut ViewMut<'_>) -> Result<()> {
        solve(p, options, Output::one(out, &spec, [("p", p)])?)
    }

    /// The type and shape of the result of [`invert_permutation`]. Checks everything but the
    /// values.
    pub fn invert_permutation_spec(..) -> Result<TensorSpec> {
        Ok(spec)
    }
}

fn spec<A: Shaped>(p: &A) -> Result<TensorSpec<A::Length>> {
    p.expect_integers("p")?;
    if p.shape().len() != 1 {
        return Err(Error::value(format!("p has shape {:?}, but must be a vector", p.shape())));
    }
    Ok(TensorSpec::new(p.dtype(), p.shape()))
}

/// Without an error, every element of `out` is written, even if `p` is no permutation.
fn solve(p: &View<'_>, options: &PermutationOptions, mut out: Output<'_>) -> Result<()> {
    if p.len() == 0 {
        return Ok(());
    }
    let has_holes = match p.device() {
        Device::Cpu => cpu::invert(p, &mut out),
        #[cfg(feature = "cuda")]
        Device::Cuda(stream) => cuda::invert(p, options.check, stream, &mut out)?,
    };
    if !(options.check && has_holes) {
        return Ok(());
    }
    let Some((position, value)) = search_on_cpu(p, cpu::first_fault)? else { return Ok(()) };
    let why = match p.len() as i128 {
        len if (0..len).contains(&value) => "which repeats an earlier value".into(),
        len => format!("but a permutation of length {len} has values from 0 to {}", len - 1),
    };
    Err(Error::value(format!("p[{position}] is {value}, {why}")).at(position))
}

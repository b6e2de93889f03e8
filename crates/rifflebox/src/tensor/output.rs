//! The outputs that kernels may write, and the only two ways to get one: check a caller's view, or
//! allocate a new tensor.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use crate::{Device, Error, Result, Tensor, TensorSpec, View, ViewMut};

/// A view with the type and shape of a result, on the device of the call's inputs. It shares no
/// memory with those or with another output.
pub(crate) struct Output<'a>(ViewMut<'a>);

impl<'a> Output<'a> {
    /// Checks that `out`, which errors call `name`, can take the result `spec` of these inputs.
    #[inline]
    pub(crate) fn checked<'v>(
        name: impl Display,
        out: &'a mut ViewMut<'_>,
        spec: &TensorSpec,
        inputs: impl IntoIterator<Item = (impl Display, &'v View<'v>)>,
    ) -> Result<Self> {
        if out.dtype() != spec.dtype() {
            let (found, needed) = (out.dtype(), spec.dtype());
            return Err(Error::dtype(format!("{name} is {found}, but the result is {needed}")));
        }
        if out.shape() != spec.shape() {
            let (found, needed) = (out.shape(), spec.shape());
            return Err(Error::value(format!(
                "{name} has shape {found:?}, but must have {needed:?}"
            )));
        }
        for (other, input) in inputs {
            out.device().expect_same(&name, &other, input.device())?;
            expect_apart((&name, out.layout()), (&other, input))?;
        }
        Ok(Self(out.reborrow()))
    }

    /// [`Self::checked`] for the only result.
    #[inline]
    pub(crate) fn one<'v>(
        out: &'a mut ViewMut<'_>,
        spec: &TensorSpec,
        inputs: impl IntoIterator<Item = (impl Display, &'v View<'v>)>,
    ) -> Result<Self> {
        Self::checked("out", out, spec, inputs)
    }

    /// [`Self::checked`] for several named results.
    pub(crate) fn all<'v, const N: usize>(
        outs: [(&'static str, &'a mut ViewMut<'_>); N],
        specs: &[TensorSpec; N],
        inputs: impl IntoIterator<Item = (impl Display, &'v View<'v>)> + Clone,
    ) -> Result<[Self; N]> {
        let mut checked = [const { None::<(&str, Self)> }; N];
        for (place, (name, out)) in outs.into_iter().enumerate() {
            let out = Self::checked(name, out, &specs[place], inputs.clone())?;
            for (other, earlier) in checked.iter().flatten() {
                expect_apart((name, out.layout()), (other, earlier.layout()))?;
            }
            checked[place] = Some((name, out));
        }
        Ok(checked.map(|out| out.expect("each has been checked").1))
    }

    /// [`Self::checked`] for two results.
    pub(crate) fn pair<'v>(
        out: (&'a mut ViewMut<'_>, &'a mut ViewMut<'_>),
        specs: &[TensorSpec; 2],
        inputs: impl IntoIterator<Item = (&'static str, &'v View<'v>)> + Clone,
    ) -> Result<[Self; 2]> {
        let wanted = Self::wanted((Some(out.0), Some(out.1)), specs, inputs)?;
        Ok(wanted.map(|out| out.expect("both are wanted")))
    }

    /// [`Self::pair`], where either result may be skipped.
    pub(crate) fn wanted<'v>(
        out: (Option<&'a mut ViewMut<'_>>, Option<&'a mut ViewMut<'_>>),
        specs: &[TensorSpec; 2],
        inputs: impl IntoIterator<Item = (&'static str, &'v View<'v>)> + Clone,
    ) -> Result<[Option<Self>; 2]> {
        let first = out.0.map(|out| Self::checked("out[0]", out, &specs[0], inputs.clone()));
        let first = first.transpose()?;
        let second = out.1.map(|out| Self::checked("out[1]", out, &specs[1], inputs));
        let second = second.transpose()?;
        if let (Some(first), Some(second)) = (&first, &second) {
            expect_apart(("out[1]", second.layout()), ("out[0]", first.layout()))?;
        }
        Ok([first, second])
    }

    /// [`Self::checked`] for a list of any length, whose items may be skipped.
    pub(crate) fn list<'v>(
        outs: &'a mut [Option<ViewMut<'_>>],
        spec: impl Fn(usize) -> TensorSpec,
        inputs: impl IntoIterator<Item = (&'static str, &'v View<'v>)> + Clone,
    ) -> Result<Vec<Option<Self>>> {
        let name = |place| std::fmt::from_fn(move |text| write!(text, "out[{place}]"));
        let mut checked = crate::cpu::vec_with_capacity(outs.len())?;
        let mut ranges = crate::cpu::vec_with_capacity(outs.len())?;
        for (place, out) in outs.iter_mut().enumerate() {
            let check = |out| Self::checked(name(place), out, &spec(place), inputs.clone());
            let out = out.as_mut().map(check).transpose()?;
            ranges.extend(out.as_ref().map(|out| (out.layout().addresses(), place)));
            checked.push(out);
        }
        ranges.retain(|(range, _)| !range.is_empty());
        ranges.sort_unstable_by_key(|(range, place)| (range.start, *place));
        match ranges.windows(2).find(|pair| pair[1].0.start < pair[0].0.end) {
            Some([(_, a), (_, b)]) => Err(shares_memory(name(*a.max(b)), name(*a.min(b)))),
            _ => Ok(checked),
        }
    }

    /// All of a tensor that was allocated for this result.
    pub(crate) fn of_new(tensor: &'a mut Tensor) -> Self {
        Self(tensor.view_mut())
    }
}

fn expect_apart(out: (impl Display, &View<'_>), other: (impl Display, &View<'_>)) -> Result<()> {
    let (written, read) = (out.1.addresses(), other.1.addresses());
    match read.start.max(written.start) < read.end.min(written.end) {
        true => Err(shares_memory(out.0, other.0)),
        false => Ok(()),
    }
}

fn shares_memory(out: impl Display, other: impl Display) -> Error {
    Error::value(format!("{out} shares memory with {other}"))
}

impl<'a> Deref for Output<'a> {
    type Target = ViewMut<'a>;

    fn deref(&self) -> &ViewMut<'a> {
        &self.0
    }
}

impl DerefMut for Output<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The allocating form of an operator: new tensors, and what `solve` returns when it has filled them.
///
/// # Safety
///
/// Unless it fails, `solve` must write every element that is not cut off afterwards, and it may
/// read none before that.
pub(crate) unsafe fn new_results<T, const N: usize>(
    specs: &[TensorSpec; N],
    device: &Device,
    solve: impl FnOnce([Output<'_>; N]) -> Result<T>,
) -> Result<([Tensor; N], T)> {
    let mut results = [const { None }; N];
    for (result, spec) in results.iter_mut().zip(specs) {
        // SAFETY: the tensors are written, or else dropped.
        *result = Some(unsafe { Tensor::uninit(spec, device) }?);
    }
    let mut results = results.map(|result| result.expect("each has been allocated"));
    let returned = solve(results.each_mut().map(Output::of_new))?;
    Ok((results, returned))
}

/// [`new_results`] for the only result.
///
/// # Safety
///
/// As for `new_results`.
pub(crate) unsafe fn new_result(
    spec: &TensorSpec,
    device: &Device,
    solve: impl FnOnce(Output<'_>) -> Result<()>,
) -> Result<Tensor> {
    // SAFETY: the tensor is written, or else dropped.
    let mut result = unsafe { Tensor::uninit(spec, device) }?;
    solve(Output::of_new(&mut result))?;
    Ok(result)
}

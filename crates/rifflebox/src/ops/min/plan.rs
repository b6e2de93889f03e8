//! A call as a search of each slice of `x`.

use std::ops::Range;
use std::ptr::null_mut;

use super::{ReduceOptions, cpu};
use crate::primitives::order::{Extreme, Slices};
use crate::tensor::{
    Axes, Axis, Expect, Length, Output, PerAxis, Shaped, in_memory_order, resolve_axis,
};
use crate::{Device, Error, Result, TensorSpec, View};

/// The axes that a call searches, once its shape and type are known to be right.
pub(super) struct Searched {
    searched: Range<usize>,
    keepdims: bool,
}

pub(super) struct Search {
    pub(super) slices: Slices,
    /// The axes of one slice in memory order, with steps in bytes and in the index that is
    /// reported. Those that only repeat are left out, since the first of equal values wins. So
    /// there may be none, and there are several only if there is a single slice.
    pub(super) within: Axes<2>,
}

impl Searched {
    pub(super) fn checked(x: &impl Shaped, options: &ReduceOptions) -> Result<Self> {
        x.expect_ordered("x")?;
        let shape = x.shape();
        let searched = match options.axis {
            Some(axis) => resolve_axis(axis, shape.len(), "x").map(|axis| axis..axis + 1)?,
            None => 0..shape.len(),
        };
        if let Some(axis) = searched.clone().find(|&axis| shape[axis].known() == Some(0)) {
            return Err(Error::value(format!("x has shape {shape:?}, and axis {axis} is empty")));
        }
        Ok(Self { searched, keepdims: options.keepdims })
    }

    /// How many axes of the results stand for the searched ones.
    fn kept_dims(&self) -> usize {
        if self.keepdims { self.searched.len() } else { 0 }
    }

    pub(super) fn specs<A: Shaped>(&self, x: &A) -> [TensorSpec<A::Length>; 2] {
        let ones = PerAxis::from_elem(1.into(), self.kept_dims());
        TensorSpec::replacing(x, self.searched.clone(), &ones).with_indices()
    }

    pub(super) fn solve(
        &self,
        x: &View<'_>,
        extreme: Extreme,
        mut values: Option<Output<'_>>,
        mut indices: Output<'_>,
    ) -> Result<()> {
        let searched = &self.searched;
        if x.len() == 0 {
            return Ok(());
        }
        let others = (0..searched.start).chain(searched.end..x.shape().len()).map(|axis| {
            let is_after = axis >= searched.end;
            let in_results = if is_after { axis - searched.len() + self.kept_dims() } else { axis };
            let step = |out: &Output<'_>| out.layout().step(in_results);
            let steps = [x.step(axis), values.as_ref().map_or(0, step), step(&indices)];
            Axis { len: x.shape()[axis], steps }
        });
        let slices = Slices {
            axes: in_memory_order(others, 0),
            x: x.data(),
            values: values.as_mut().map_or(null_mut(), |values| values.data()),
            indices: indices.data(),
            dtype: x.dtype(),
            extreme,
        };
        let mut positions: usize = x.shape()[searched.clone()].iter().product();
        let within = searched.clone().map(|axis| {
            positions /= x.shape()[axis];
            Axis { len: x.shape()[axis], steps: [x.step(axis), positions as isize] }
        });
        let within = in_memory_order(within.filter(|axis| axis.steps[0] != 0), 0);
        let search = Search { slices, within };
        // SAFETY: the search walks the elements of the views.
        unsafe {
            match x.device() {
                Device::Cpu => cpu::search(&search),
                #[cfg(feature = "cuda")]
                Device::Cuda(stream) => super::cuda::search(&search, stream),
            }
        }
    }
}

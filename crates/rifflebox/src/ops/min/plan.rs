//! A call as a search of each slice of `x`.

use std::ops::Range;

use super::cpu;
use crate::primitives::order::{Extreme, Slices};
use crate::tensor::{Axes, Axis, Output, in_memory_order};
use crate::{Device, Result, View};

pub(super) struct Search {
    pub(super) slices: Slices,
    /// The axes of one slice in memory order, with steps in bytes and in the index that is
    /// reported. Those that only repeat are left out, since the first of equal values wins. So
    /// there may be none, and there are several only if there is a single slice.
    pub(super) within: Axes<2>,
}

pub(super) fn solve(
    x: &View<'_>,
    searched: Range<usize>,
    extreme: Extreme,
    mut values: Option<Output<'_>>,
    mut indices: Output<'_>,
) -> Result<()> {
    if x.len() == 0 {
        return Ok(());
    }
    let slices = Slices::new(x, searched.clone(), extreme, values.as_deref_mut(), &mut indices);
    let mut positions: usize = x.shape()[searched.clone()].iter().product();
    let within = searched.map(|axis| {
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

//! The bytes that an array covers.
//!
//! The core checks an output against the memory that it is given. Where that is a copy or has an
//! axis of bytes, the same checks are made here on the caller's array, so that neither the rules
//! nor the messages depend on the layout.

use std::ops::Range;

use super::{Memory, Operand, PerAxis};
use crate::error::{Error, Result};

#[derive(Clone, PartialEq)]
pub(super) struct Footprint {
    addresses: Range<usize>,
    /// The length and step of each axis. A step that no index takes is zero.
    axes: PerAxis<(usize, isize)>,
    may_overlap_itself: bool,
}

impl Footprint {
    /// For elements of `size` bytes from `data`, along axes of a length and a step in bytes.
    pub(super) fn new(
        data: *mut u8,
        size: usize,
        axes: impl Iterator<Item = (usize, isize)>,
    ) -> Self {
        let axes: PerAxis<_> =
            axes.map(|(length, step)| (length, if length > 1 { step } else { 0 })).collect();
        if axes.iter().any(|&(length, _)| length == 0) {
            return Self { addresses: 0..0, axes, may_overlap_itself: false };
        }
        let mut taken: PerAxis<_> =
            axes.iter().copied().filter(|&(length, _)| length > 1).collect();
        taken.sort_unstable_by_key(|(_, step)| step.unsigned_abs());
        let (mut start, mut covered, mut may_overlap_itself) = (data.addr(), size, false);
        for (length, step) in taken {
            may_overlap_itself |= step.unsigned_abs() < covered;
            let span = step.unsigned_abs().saturating_mul(length - 1);
            start = start.saturating_sub(if step < 0 { span } else { 0 });
            covered = covered.saturating_add(span);
        }
        Self { addresses: start..start.saturating_add(covered), axes, may_overlap_itself }
    }

    pub(super) fn of(memory: &Memory) -> Self {
        let axes = memory.shape.iter().copied().zip(memory.steps());
        Self::new(memory.data, memory.dtype.size(), axes)
    }
}

/// Checks that no output overlaps itself, another or an input, if any is a copy or bytewise.
/// With `may_overwrite_input`, it may be all of an input, with each element at the same index.
pub(super) fn expect_apart<'a, 'py: 'a>(
    outputs: impl Iterator<Item = &'a Operand<'py>> + Clone,
    inputs: impl Iterator<Item = &'a Operand<'py>> + Clone,
    may_overwrite_input: bool,
) -> Result<()> {
    let mut arrays = outputs.clone().chain(inputs.clone()).map(|operand| &operand.array);
    if arrays.all(|array| array.original.is_none() && !array.memory.is_bytewise) {
        return Ok(());
    }
    let shared = |a, b| Err(Error::value(format!("{a} shares memory with {b}")));
    let mut written = Vec::new();
    for Operand { name, array, .. } in outputs {
        let footprint = array.footprint();
        let addresses = footprint.addresses.clone();
        if footprint.may_overlap_itself {
            return Err(Error::value(format!("{name} overlaps itself")));
        }
        for input in inputs.clone() {
            let read = input.array.footprint();
            if may_overwrite_input && read == footprint {
                continue;
            }
            let read = read.addresses;
            if read.start.max(addresses.start) < read.end.min(addresses.end) {
                return shared(*name, input.name);
            }
        }
        written.extend((!addresses.is_empty()).then_some((addresses, *name)));
    }
    written.sort_by_key(|(addresses, _)| addresses.start);
    match written.windows(2).find(|pair| pair[1].0.start < pair[0].0.end) {
        Some(pair) => shared(pair[1].1, pair[0].1),
        None => Ok(()),
    }
}

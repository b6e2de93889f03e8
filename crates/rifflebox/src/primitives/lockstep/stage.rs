//! The buffer that a tile of one operand passes through.

use fearless_simd::Level;

use super::{Operand, Role};
use crate::Result;
use crate::cpu::{HostBuffer, Stores};
use crate::primitives::copy::CopyPlan;
use crate::primitives::copy::cpu::{Mode, Share, copy_share};
use crate::tensor::{Axes, Axis};

#[derive(Default)]
pub(super) struct Stage {
    buffer: Option<HostBuffer>,
    capacity: usize,
    /// The copy that filled the buffer, if it need not be made again.
    held: Option<CopyPlan>,
    /// The copy that is due after the kernel.
    pending: Option<CopyPlan>,
}

impl Stage {
    /// A buffer of at least this size.
    pub(super) fn room(&mut self, bytes: usize) -> Result<*mut u8> {
        match &self.buffer {
            Some(buffer) if self.capacity >= bytes => Ok(buffer.data()),
            _ => {
                let data = self.buffer.insert(HostBuffer::new(bytes)?).data();
                (self.capacity, self.held) = (bytes, None);
                Ok(data)
            }
        }
    }

    /// Stands in for the tile of operand `n` that starts at its `data`. Returns the buffer, and
    /// changes the operand's steps to those in it, which are dense from the axis `split` on.
    ///
    /// # Safety
    ///
    /// The tile must allow the operand's role. What is only read may not change during the walk,
    /// except where it is exactly an output.
    pub(super) unsafe fn enter<const N: usize>(
        &mut self,
        level: Level,
        Operand { data, size, role }: Operand,
        n: usize,
        axes: &mut [Axis<N>],
        split: usize,
    ) -> Result<*mut u8> {
        let (mut bytes, mut copied) = (size, Axes::new());
        for (place, Axis { len, steps }) in axes.iter_mut().enumerate().rev() {
            if place >= split || steps[n] != 0 {
                copied.push(Axis { len: *len, steps: [steps[n], bytes as isize] });
                steps[n] = bytes as isize;
                bytes *= *len;
            }
        }
        let buffer = self.room(bytes)?;
        if role.reads() {
            let plan = CopyPlan::new(data, buffer, size, copied.iter().copied());
            if plan != self.held {
                // SAFETY: the caller vouches for the tile, and the buffer holds it.
                plan.iter().for_each(|plan| unsafe { copy(level, plan) });
            }
            self.held = plan.filter(|_| role == Role::Read);
        }
        if role.writes() {
            copied.iter_mut().for_each(|axis| axis.steps.reverse());
            self.pending = CopyPlan::new(buffer, data, size, copied);
        }
        Ok(buffer)
    }

    /// Copies what the kernel wrote to its place.
    ///
    /// # Safety
    ///
    /// As for [`Self::enter`], and the kernel must have been through the tile.
    pub(super) unsafe fn leave(&mut self, level: Level) {
        if let Some(plan) = self.pending.take() {
            // SAFETY: the caller vouches for the tile.
            unsafe { copy(level, &plan) };
        }
    }
}

/// # Safety
///
/// As for [`CopyPlan::execute`].
unsafe fn copy(level: Level, plan: &CopyPlan) {
    // SAFETY: the caller vouches for the plan.
    unsafe { copy_share(plan, Share::WHOLE, Mode { level, stores: Stores::Cached }) }
}

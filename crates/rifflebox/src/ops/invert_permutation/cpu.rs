//! `invert_permutation` on the CPU.

use super::Fault;
use crate::cpu::filled_vec;
use crate::primitives::indices::cpu::read;
use crate::{Result, View, ViewMut};

pub(super) fn invert(p: &View<'_>, check: bool, out: &mut ViewMut<'_>) -> Result<Option<Fault>> {
    let mut inverse = filled_vec(None, p.len())?;
    for position in 0..p.len() {
        // SAFETY: the position is in range.
        let value = unsafe { read(p.data().offset(position as isize * p.step(0)), p.dtype()) };
        match usize::try_from(value).ok().and_then(|value| inverse.get_mut(value)) {
            Some(slot @ None) => *slot = Some(position as u64),
            _ if check => return Ok(Some(Fault { position, value })),
            _ => {}
        }
    }
    let (data, step, size) = (out.data(), out.layout().step(0), out.dtype().size());
    for (value, position) in (0..).zip(inverse) {
        let bytes = position.unwrap_or(0).to_le_bytes();
        // SAFETY: `out` is as long as `p`.
        unsafe { data.offset(value * step).copy_from(bytes.as_ptr(), size) };
    }
    Ok(None)
}

//! `invert_permutation` as its definition.

use crate::testing::bytes::Bytes;

/// The inverse, or the position and the description of the first fault.
pub(super) fn invert_permutation(p: &Bytes) -> Result<Bytes, (usize, String)> {
    let len = p.shape[0];
    let mut inverse = vec![u32::MAX; len];
    for (position, value) in p.integers().enumerate() {
        let why = if !(0..len as i128).contains(&value) {
            format!("but a permutation of length {len} has values from 0 to {}", len - 1)
        } else if std::mem::replace(&mut inverse[value as usize], position as u32) != u32::MAX {
            "which repeats an earlier value".into()
        } else {
            continue;
        };
        return Err((position, format!("p[{position}] is {value}, {why}")));
    }
    Ok(Bytes::from_integers(p.dtype, &p.shape, inverse.into_iter().map(i128::from)))
}

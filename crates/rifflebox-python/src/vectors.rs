//! Vectors whose length the caller decides, so that a lack of memory must be an error.

use smallvec::SmallVec;

use crate::error::{Error, Result};

/// As `Vec::with_capacity`, but a lack of memory is an error.
pub(crate) fn with_capacity<T>(count: usize) -> Result<Vec<T>> {
    let mut room = Vec::new();
    room.try_reserve_exact(count).map_err(|_| no_room(count))?;
    Ok(room)
}

/// As `SmallVec::reserve_exact`, but a lack of memory is an error.
#[inline]
pub(crate) fn reserve<A: smallvec::Array>(items: &mut SmallVec<A>, count: usize) -> Result<()> {
    items.try_reserve_exact(count).map_err(|_| no_room(count))
}

fn no_room(count: usize) -> Error {
    Error::memory(format!("cannot allocate room for {count} items"))
}

/// As `Iterator::collect`, but it allocates once, by [`with_capacity`].
pub(crate) fn collect<T>(items: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut collected = with_capacity(items.size_hint().0)?;
    for item in items {
        collected.push(item?);
    }
    Ok(collected)
}

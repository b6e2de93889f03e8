//! Stable radix sorts of positions by unsigned keys. Both spend passes only on bits that vary.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(test)]
mod tests;

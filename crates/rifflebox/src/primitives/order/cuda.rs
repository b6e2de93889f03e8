//! The host's side of `keys.cuh`.

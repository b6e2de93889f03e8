//! One module for each file format. Each reads `Detections`, and writes back those that are kept.

pub(crate) mod csv;

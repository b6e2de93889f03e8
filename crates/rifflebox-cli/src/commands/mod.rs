//! One module for each command.

pub(crate) mod completions;
pub(crate) mod detect;
pub(crate) mod info;
pub(crate) mod nms;

//! Three adapters over the core's registry: for C and C++, for ONNX Runtime and for XLA.
//!
//! None knows an operator by name, and none links to its host. They are in the shared library
//! `librifflebox`, and in the Python package's native module.

pub mod c;
mod call;
pub mod dlpack;
mod error;
mod floats;
mod onnx;
pub mod text;
pub mod xla;

pub use error::panic_message;

//! NVIDIA GPUs, with no tie to a CUDA toolkit. This needs the feature `cuda`.
//!
//! The driver is loaded on first use. Kernels are compiled for the GPU at hand by NVRTC and kept
//! in a cache on disk. Where the driver or NVRTC is missing, calls return an error that says so.
//!
//! ```no_run
//! use rifflebox::{Device, NmsOptions, Tensor, cuda, nms};
//!
//! let device = Device::Cuda(cuda::Stream::new(0)?);
//! let boxes = Tensor::from_slice(&[0, 0, 10, 10, 1, 0, 11, 10], &[2, 4], &device)?;
//! let kept = nms(&boxes.view(), None, &NmsOptions::new(0.5))?;
//! assert_eq!(kept.to_vec::<i64>()?, [0]);
//! # Ok::<(), rifflebox::Error>(())
//! ```

mod array;
#[doc(hidden)]
pub mod bindings;
mod cache;
mod context;
mod driver;
mod kernels;
mod launch;
mod layout;
mod memory;
mod nvrtc;
mod program;
mod report;
mod stream;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod twin_checks;
mod typed;
mod walk;
mod workspace;

pub(crate) use array::{ArrayArgument, DevicePointer, StackArgument};
#[cfg(feature = "cudarc-0_19")]
pub(crate) use driver::failure;
pub use driver::{GpuInfo, gpus};
pub(crate) use launch::{MAX_SHARED_BYTES, WARP};
pub(crate) use layout::{KernelData, Layout, Parts, Twin, twin};
pub use memory::Allocator;
pub(crate) use memory::{Carver, DeviceBuffer};
pub use nvrtc::{NvrtcInfo, add_nvrtc_directory, nvrtc_info, problems};
pub(crate) use program::{Program, Source, source};
pub(crate) use report::EarlyReport;
pub(crate) use stream::Queue;
pub use stream::Stream;
pub(crate) use typed::{ELEMENT, TypedProgram, VECTOR, typed_program};
pub(crate) use walk::{Divisor, MAX_AXES, SmallDivisor, Walk, walk_factors};

pub(crate) const PRELUDE: Source = source!("prelude.cuh");
pub(crate) const STACK: Source = source!("stack.cuh");
pub(crate) const WALK: Source = source!("walk.cuh");
pub(crate) const WARP_QUEUE: Source = source!("warp_queue.cuh");

//! What CPU kernels stand on: memory, threads, SIMD dispatch and reading of strided numbers.

mod blocks;
mod board;
mod crew;
mod float;
mod interrupt;
mod memory;
mod payoff;
mod prefetch;
mod read;
mod read_ahead;
mod simd;
mod stream;
mod team;
mod territories;
mod threads;
pub(crate) mod tuning;
mod workers;
mod write;
mod writer;

pub(crate) use blocks::blocks;
pub(crate) use float::{Float, LANES, Wide, with_float};
pub(crate) use interrupt::check_interrupt;
pub use interrupt::interruptible;
pub use memory::advise_huge_pages;
pub(crate) use memory::{HostBuffer, collected, filled_vec, vec_with_capacity};
pub(crate) use prefetch::{prefetch, prefetch_bytes, prefetch_line, prefetch_near};
pub(crate) use read::{Matrix, Number, for_each_batch, read_vector, with_reader};
pub(crate) use read_ahead::ReadAhead;
pub(crate) use simd::level;
pub use simd::simd_level;
#[cfg(test)]
pub(crate) use simd::{supported_levels, with_level};
pub(crate) use stream::{Stores, stays_cached};
pub use team::{Team, borrow_threads, with_team};
pub(crate) use territories::nth_part;
#[cfg(test)]
pub(crate) use threads::with_threads;
pub use threads::{num_threads, set_num_threads};
pub(crate) use tuning::LINE;
pub(crate) use workers::{Workers, with_workers};
pub(crate) use write::{write_padded, write_rows};
pub(crate) use writer::{Runs, Writer};

//! The `rifflebox` binary.

use std::env;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: rifflebox_cli::Allocator = rifflebox_cli::Allocator;

fn main() -> ExitCode {
    rifflebox_cli::run(env::args_os().skip(1)).into()
}

//! The `rifflebox` program: the library's operators, applied to files.
//!
//! It is a library so that the binary and the Python package can both hold it.

mod collector;
mod commands;
mod detections;
mod device;
mod flags;
mod formats;
mod groups;
mod input;
mod interrupts;
mod memory;
mod messages;
mod operand;
mod output;
mod paths;
mod plot;
mod progress;
mod refusals;
mod text;
mod tiles;

use std::ffi::OsString;

use clap::Parser;
use clap_complete::Shell;

pub use memory::Allocator;

/// Exact non-maximum suppression of detector results, on the CPU or an NVIDIA GPU
#[derive(Parser)]
#[command(name = "rifflebox", bin_name = "rifflebox", no_binary_name = true)]
#[command(version, max_term_width = 100)]
enum Command {
    /// Keep the best of each set of overlapping boxes in CSV, JSON, GeoJSON, DOTA, YOLO or mAP results
    Nms(Box<commands::nms::Arguments>),
    /// Turn a detector's raw output (.npy) into a table of boxes
    Detect(Box<commands::detect::Arguments>),
    /// Show the SIMD level, threads, GPUs and NVRTC found
    Info,
    /// Print a script that lets a shell complete commands and flags
    Completions { shell: Shell },
}

/// Runs the program on the words that follow its name, and returns its exit status.
///
/// It takes charge of the process, which a signal or a lack of memory ends from within the call.
pub fn run(words: impl IntoIterator<Item = OsString>) -> u8 {
    memory::exit_when_exhausted();
    let outcome = match Command::try_parse_from(words) {
        Ok(Command::Nms(arguments)) => commands::nms::run(&arguments),
        Ok(Command::Detect(arguments)) => commands::detect::run(&arguments),
        Ok(Command::Info) => commands::info::run(),
        Ok(Command::Completions { shell }) => commands::completions::run(shell),
        Err(help_or_error) => {
            _ = help_or_error.print();
            return help_or_error.exit_code() as u8;
        }
    };
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            messages::report(format_args!("error: {error:#}"));
            1
        }
    }
}

//! The `rifflebox` program: the library's operators, applied to files.

mod collector;
mod commands;
mod detections;
mod device;
mod flags;
mod formats;
mod groups;
mod input;
mod interrupts;
mod messages;
mod operand;
mod output;
mod paths;
mod plot;
mod progress;
mod refusals;
mod text;
mod tiles;

use std::process::ExitCode;

use clap::Parser;

/// Exact non-maximum suppression of detector results, on the CPU or an NVIDIA GPU
#[derive(Parser)]
#[command(name = "rifflebox", version, max_term_width = 100)]
enum Command {
    /// Keep the best of each set of overlapping boxes in CSV, COCO, DOTA or YOLO results
    Nms(Box<commands::nms::Arguments>),
    /// Turn a detector's raw output (.npy) into a table of boxes
    Detect(Box<commands::detect::Arguments>),
    /// Show the SIMD level, threads, GPUs and NVRTC found
    Info,
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Nms(arguments) => commands::nms::run(&arguments),
        Command::Detect(arguments) => commands::detect::run(&arguments),
        Command::Info => commands::info::run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            messages::report(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

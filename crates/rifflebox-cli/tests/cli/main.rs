//! Tests that run the `rifflebox` program as a user does.

mod coco;
mod columns;
mod copies;
mod detect;
mod devices;
mod dota;
mod errors;
mod fuzz;
#[cfg(unix)]
mod interrupts;
mod labels;
mod methods;
mod npy;
mod options;
mod output;
mod plot;
#[cfg(target_os = "linux")]
mod progress;
mod raw_heads;
mod real_files;
mod spellings;
mod support;
mod tiles;
mod yolo;

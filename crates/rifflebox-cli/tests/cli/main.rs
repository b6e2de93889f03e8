//! Tests that run the `rifflebox` program as a user does.

mod coco;
mod columns;
mod copies;
mod detect;
mod devices;
mod dota;
mod errors;
mod fuzz;
mod geojson;
mod headerless;
#[cfg(unix)]
mod interrupts;
mod json;
mod labels;
#[cfg(target_os = "linux")]
mod memory;
mod methods;
mod npy;
mod options;
mod output;
mod packing;
mod plot;
#[cfg(target_os = "linux")]
mod progress;
mod raw_heads;
mod real_files;
mod spellings;
mod support;
mod tiles;
mod yolo;

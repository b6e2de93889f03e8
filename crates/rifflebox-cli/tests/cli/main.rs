//! Tests that run the `rifflebox` program as a user does.

mod columns;
mod devices;
mod errors;
mod options;
mod output;
mod real_files;
mod spellings;
mod support;

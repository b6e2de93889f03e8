//! The files of a head, and the arrays in them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use crate::formats::npy::Array;
use crate::input::Input;
use crate::messages::shortened;
use crate::refusals::reworded_with_files;

#[derive(Args)]
pub(super) struct FileArguments {
    /// A model's output: one file of [images, channels, anchors] or [channels, anchors], or a file
    /// of [images, channels, height, width] for each level; - is standard input
    ///
    /// The channels are the box, objectness if any, class scores, then extras such as masks, and
    /// last the angle if any.
    #[arg(value_name = "HEAD.npy", required = true)]
    levels: Vec<PathBuf>,

    /// The class scores, if they are apart from the boxes: a file for each HEAD.npy, laid out like it
    #[arg(long, value_name = "SCORES.npy", num_args = 1.., help_heading = "Head")]
    scores: Vec<PathBuf>,
}

impl FileArguments {
    /// The levels, and then their scores.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.levels.iter().chain(&self.scores).map(PathBuf::as_path)
    }

    pub(super) fn level_count(&self) -> usize {
        self.levels.len()
    }

    /// What messages call the head as a whole.
    pub(super) fn name(&self) -> String {
        shortened(self.paths().map(Input::name_of))
    }

    /// In the order of [`Self::paths`].
    pub(super) fn read(&self) -> Result<Vec<Array>> {
        let (levels, scores) = (self.levels.len(), self.scores.len());
        ensure!(
            scores == 0 || scores == levels,
            "--scores needs a file for each of the head's {levels}, but has {scores}"
        );
        let from_standard_input = self.paths().filter(|&path| path == "-").count();
        ensure!(from_standard_input <= 1, "only one file can be -, which is standard input");
        self.paths().map(read_batch).collect()
    }

    pub(super) fn reworded(&self, error: &rifflebox::Error) -> anyhow::Error {
        let mut files = vec![];
        for (argument, paths) in [("head", &self.levels), ("scores", &self.scores)] {
            for (place, name) in paths.iter().map(|path| Input::name_of(path)).enumerate() {
                // Without its verb, a bare name could be any mention of a head or of scores.
                if paths.len() == 1 {
                    let phrase = |verb| (format!("{argument} {verb}"), format!("{name} {verb}"));
                    files.extend(["has", "is"].map(phrase));
                }
                files.push((format!("{argument}[{place}]"), name));
            }
        }
        reworded_with_files(error, &self.name(), &files)
    }
}

/// An array of two axes is a batch of one image.
fn read_batch(path: &Path) -> Result<Array> {
    let mut array = Array::read(path)?;
    if array.shape.len() == 2 {
        array.shape.insert(0, 1);
        array.strides.insert(0, 0);
    }
    let (name, shape) = (Input::name_of(path), &array.shape);
    ensure!(
        matches!(shape.len(), 3 | 4),
        "{name}: its shape is {shape:?}, but a head has 2 or 3 axes, and a level 4"
    );
    Ok(array)
}

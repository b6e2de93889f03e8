//! Reading a file, a folder or standard input.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;

use crate::formats::foreign;
use crate::paths::{has_extension, has_unpacked_extension};
use crate::progress::Progress;

const GZIP_START: &[u8] = b"\x1f\x8b";

/// All of an input, held in memory so that parts of it can be written back unchanged.
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
}

impl Input {
    /// `-` stands for standard input. gzip is unpacked.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = if path == "-" {
            // No progress here: the program before this one may be showing its own.
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes).map(|_| bytes)
        } else {
            let _progress = Progress::spinner("loading");
            fs::read(path)
        };
        let name = Self::name_of(path);
        let bytes = bytes.and_then(unpack).with_context(|| format!("cannot read {name}"))?;
        foreign::expect_text(&bytes).context(name)?;
        Ok(Self { path: path.to_owned(), bytes })
    }

    /// The `.txt` and `.txt.gz` files of a folder, by name, without hidden ones such as macOS
    /// leaves in archives.
    pub(crate) fn read_text_files(folder: &Path) -> Result<Vec<Self>> {
        let mut paths: Vec<_> = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .with_context(|| format!("cannot read {}", folder.display()))?;
        paths.retain(|path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            has_unpacked_extension(path, "txt") && !name.starts_with(b".")
        });
        ensure!(!paths.is_empty(), "the folder {} holds no .txt files", folder.display());
        paths.sort();
        // Both would be read as one class, and so drop each other's boxes.
        let is_copy = |path: &&PathBuf| paths.binary_search(&path.with_extension("")).is_ok();
        if let Some(packed) = paths.iter().filter(|path| has_extension(path, "gz")).find(is_copy) {
            bail!("{} is in the folder unpacked too: remove one of the two", packed.display());
        }
        paths.iter().map(|path| Self::read(path)).collect()
    }

    /// What messages call it.
    pub(crate) fn name(&self) -> String {
        Self::name_of(&self.path)
    }

    pub(crate) fn name_of(path: &Path) -> String {
        if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
    }
}

fn unpack(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if !bytes.starts_with(GZIP_START) {
        return Ok(bytes);
    }
    let _progress = Progress::spinner("unpacking");
    let mut unpacked = vec![];
    match MultiGzDecoder::new(&bytes[..]).read_to_end(&mut unpacked) {
        Ok(_) => Ok(unpacked),
        Err(cause) => Err(io::Error::other(format!("its gzip data is damaged: {cause}"))),
    }
}

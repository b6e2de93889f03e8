//! Where paths lead.

use std::path::{Path, PathBuf};
use std::{fs, iter};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// The name without any `.gz`, whose extension says what the contents are. It may lack its folders.
pub(crate) fn unpacked_name(path: &Path) -> &Path {
    path.file_stem().filter(|_| has_extension(path, "gz")).map_or(path, Path::new)
}

pub(crate) fn has_unpacked_extension(path: &Path, extension: &str) -> bool {
    has_extension(unpacked_name(path), extension)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|&parent| parent != "").unwrap_or(Path::new("."))
}

/// Whether two paths lead to one file, which need not exist yet.
pub(crate) fn is_same_file(first: &Path, second: &Path) -> bool {
    let resolve = |path| {
        let target = link_chain(path).last()?;
        Some(fs::canonicalize(folder_of(&target)).ok()?.join(target.file_name()?))
    };
    resolve(first).is_some_and(|first| Some(first) == resolve(second))
}

/// `path`, and then whatever each symbolic link points to. The last need not exist.
pub(crate) fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS + 1)
}

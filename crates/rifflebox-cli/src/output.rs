//! Writing results, so that a file is either complete or untouched.

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::iter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const BUFFER_BYTES: usize = 1 << 16;
/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// Prints a line on standard error. Unlike `eprintln!`, it survives a closed pipe.
pub(crate) fn report(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

pub(crate) enum Output<'a> {
    Standard,
    Path(&'a Path),
}

impl<'a> Output<'a> {
    pub(crate) fn at(path: Option<&'a Path>) -> Self {
        // Opened by name, /dev/stdout would not share the position of a redirection.
        path.filter(|&path| path != "-" && path != "/dev/stdout").map_or(Self::Standard, Self::Path)
    }

    /// Sends what `fill` writes. A reader that stops early, such as `head`, is no error.
    pub(crate) fn write(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let (name, outcome) = match self {
            Self::Standard => ("standard output".into(), stream(io::stdout().lock(), fill)),
            Self::Path(path) => (path.to_string_lossy(), write_to_path(path, fill)),
        };
        match outcome {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome.with_context(|| format!("cannot write {name}")),
        }
    }
}

fn stream(sink: impl Write, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, sink);
    fill(&mut buffered)?;
    buffered.flush()
}

fn write_to_path(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // Opening changes nothing, and refuses a read-only file, which a rename would not.
    let existing = match File::options().append(true).open(path) {
        Ok(file) => {
            let metadata = file.metadata()?;
            if !metadata.is_file() || link_chain(path).any(|link| names_a_descriptor(&link)) {
                return stream(file, fill);
            }
            Some(metadata)
        }
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = link_chain(path).last().expect("the chain starts with the path");
    replace(&target, existing, fill)
}

/// `path`, and then whatever each symbolic link points to. The last need not exist.
fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS + 1)
}

/// Whoever holds an open descriptor would not see a file renamed over the one behind it.
fn names_a_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc")
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|&parent| parent != "").unwrap_or(Path::new("."))
}

fn replace(
    target: &Path,
    existing: Option<Metadata>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // `File::create_new` gives the permissions of any new file, where tempfile's own are private.
    let draft = tempfile::Builder::new()
        .prefix(".rifflebox-")
        .make_in(folder_of(target), |path| File::create_new(path))?;
    if let Some(existing) = existing {
        copy_access(&existing, draft.as_file())?;
    }
    stream(draft.as_file(), fill)?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
}

fn copy_access(from: &Metadata, to: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only a member may set the group, and only root the owner.
        _ = fchown(to, None, Some(from.gid()));
        _ = fchown(to, Some(from.uid()), None);
    }
    to.set_permissions(from.permissions())
}

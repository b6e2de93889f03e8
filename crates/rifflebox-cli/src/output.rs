//! Writing results, so that a file is either complete or untouched.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempPath;

use crate::interrupts;
use crate::paths::{folder_of, has_extension, link_chain};
use crate::progress::Progress;

const BUFFER_BYTES: usize = 1 << 16;

pub(crate) enum Output<'a> {
    Standard,
    Path(&'a Path),
}

impl<'a> Output<'a> {
    pub(crate) fn at(path: Option<&'a Path>) -> Self {
        // Opened by name, /dev/stdout would not share the position of a redirection.
        path.filter(|&path| path != "-" && path != "/dev/stdout").map_or(Self::Standard, Self::Path)
    }

    /// Finds a path that cannot be a file's before the work is done, not after.
    pub(crate) fn expect_a_place(&self) -> Result<()> {
        let Self::Path(path) = self else { return Ok(()) };
        let name = path.display();
        ensure!(!path.is_dir(), "cannot write {name}: it is a folder");
        let folder = folder_of(path);
        ensure!(folder.is_dir(), "cannot write {name}: there is no folder {}", folder.display());
        Ok(())
    }

    /// Sends what `fill` writes to a stream at once, or holds it back for a file until `publish`.
    /// A reader that stops early, such as `head`, is no error.
    pub(crate) fn draft(
        self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Draft> {
        let (name, outcome) = match self {
            Self::Standard => {
                ("standard output".into(), stream(io::stdout().lock(), fill).map(|()| Draft::Sent))
            }
            Self::Path(path) if has_extension(path, "gz") => {
                (path.to_string_lossy(), draft_for_path(path, |out| compress(out, fill)))
            }
            Self::Path(path) => (path.to_string_lossy(), draft_for_path(path, fill)),
        };
        match outcome {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Draft::Sent),
            outcome => outcome.with_context(|| format!("cannot write {name}")),
        }
    }
}

/// A folder that did not exist. Dropping it removes it again, unless files were published in it.
#[must_use]
pub(crate) struct NewFolder<'a>(&'a Path);

impl<'a> NewFolder<'a> {
    pub(crate) fn unless_present(path: &'a Path) -> Result<Option<Self>> {
        let mut unfinished = interrupts::unfinished();
        match fs::create_dir(path) {
            Ok(()) => {
                unfinished.push(path.to_owned());
                Ok(Some(Self(path)))
            }
            Err(_) if path.is_dir() => Ok(None),
            Err(error) => Err(error).context(format!("cannot make the folder {}", path.display())),
        }
    }
}

impl Drop for NewFolder<'_> {
    fn drop(&mut self) {
        _ = fs::remove_dir(self.0);
    }
}

/// A complete output. Dropping it leaves the file that it was meant for untouched.
#[must_use]
pub(crate) enum Draft {
    Sent,
    Waiting { temporary: TempPath, target: PathBuf },
}

/// Puts a command's files in place, now that all of them are complete.
pub(crate) fn publish(drafts: impl IntoIterator<Item = Draft>) -> Result<()> {
    // Held throughout, so that Ctrl-C does not leave some files replaced and others not.
    let mut unfinished = interrupts::unfinished();
    for draft in drafts {
        if let Draft::Waiting { temporary, target } = draft {
            let moved = temporary.persist(&target).map_err(|failure| failure.error);
            moved.with_context(|| format!("cannot write {}", target.display()))?;
        }
    }
    unfinished.clear();
    Ok(())
}

fn stream(sink: impl Write, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, sink);
    fill(&mut buffered)?;
    buffered.flush()
}

fn compress(
    sink: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut encoder = GzEncoder::new(sink, Compression::default());
    stream(&mut encoder, fill)?;
    encoder.try_finish()
}

fn draft_for_path(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<Draft> {
    // Opening changes nothing, and refuses a read-only file, which a rename would not.
    let existing = match File::options().append(true).open(path) {
        Ok(file) => {
            let metadata = file.metadata()?;
            if !metadata.is_file() || link_chain(path).any(|link| names_a_descriptor(&link)) {
                return stream(file, fill).map(|()| Draft::Sent);
            }
            Some(metadata)
        }
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = link_chain(path).last().expect("the chain starts with the path");
    draft_beside(target, existing, fill)
}

/// Whoever holds an open descriptor would not see a file renamed over the one behind it.
fn names_a_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc")
}

fn draft_beside(
    target: PathBuf,
    existing: Option<Metadata>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<Draft> {
    // Only here: a stream may end on the terminal, where a spinner would garble it.
    let _progress = Progress::spinner("writing");
    let mut unfinished = interrupts::unfinished();
    // `File::create_new` gives the permissions of any new file, where tempfile's own are private.
    let draft = tempfile::Builder::new()
        .prefix(".rifflebox-")
        .make_in(folder_of(&target), |path| File::create_new(path))?;
    unfinished.push(draft.path().to_owned());
    drop(unfinished);
    if let Some(existing) = existing {
        copy_access(&existing, draft.as_file())?;
    }
    stream(draft.as_file(), fill)?;
    draft.as_file().sync_all()?;
    Ok(Draft::Waiting { temporary: draft.into_temp_path(), target })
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

//! The disk cache of compiled kernels.
//!
//! A file is a CUBIN followed by its 128-bit checksum, and is named by a hash of all that went
//! into it. The cache is disposable: whatever goes wrong with it costs a compilation, no more.

use std::hash::Hash;
use std::io::Write;
use std::path::PathBuf;
use std::{env, fs, io};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::Program;

pub(super) struct Entry {
    /// `None` when there is no place for a cache.
    directory: Option<PathBuf>,
    name: String,
}

impl Entry {
    /// NVRTC's version is left out of the name, so that a hit need not load NVRTC.
    pub(super) fn new(program: &Program, architecture: u32, driver_major: u32) -> Self {
        let mut hasher = Xxh3::new();
        (program, program.options(architecture), driver_major).hash(&mut hasher);
        let name = format!("{}-sm{architecture}-{:032x}", program.main.name, hasher.digest128());
        Self { directory: directory(), name }
    }

    pub(super) fn read(&self) -> Option<Vec<u8>> {
        let file = fs::read(self.directory.as_ref()?.join(&self.name)).ok()?;
        let (cubin, checksum) = file.split_last_chunk()?;
        (xxh3_128(cubin).to_le_bytes() == *checksum).then(|| cubin.to_vec())
    }

    /// The file appears whole or not at all, so processes can share the cache.
    pub(super) fn write(&self, cubin: &[u8]) {
        let Some(directory) = &self.directory else { return };
        let attempt = || -> io::Result<()> {
            fs::create_dir_all(directory)?;
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(cubin)?;
            file.write_all(&xxh3_128(cubin).to_le_bytes())?;
            file.persist(directory.join(&self.name))?;
            Ok(())
        };
        _ = attempt();
    }
}

fn directory() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("RIFFLEBOX_CACHE_DIR").or_else(|| {
        let caches =
            variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(caches.join("rifflebox"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::Source;

    fn entry_in(directory: PathBuf) -> Entry {
        Entry { directory: Some(directory), name: "kernel".into() }
    }

    #[test]
    fn a_written_entry_reads_back_and_leaves_no_other_file() {
        let home = tempfile::tempdir().unwrap();
        let entry = entry_in(home.path().join("new"));
        assert_eq!(entry.read(), None);
        entry.write(b"first");
        entry.write(b"second");
        assert_eq!(entry.read().unwrap(), b"second");
        assert_eq!(fs::read_dir(home.path().join("new")).unwrap().count(), 1);
    }

    #[test]
    fn a_damaged_or_cut_entry_is_a_miss() {
        let home = tempfile::tempdir().unwrap();
        let (entry, path) = (entry_in(home.path().into()), home.path().join("kernel"));
        entry.write(b"machine code");
        let whole = fs::read(&path).unwrap();
        for position in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[position] ^= 1;
            for contents in [&damaged[..], &whole[..position]] {
                fs::write(&path, contents).unwrap();
                assert_eq!(entry.read(), None);
            }
        }
    }

    #[test]
    fn a_directory_that_cannot_be_made_is_a_miss() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let entry = entry_in(file.path().join("below"));
        entry.write(b"machine code");
        assert_eq!(entry.read(), None);
    }

    #[test]
    fn the_name_depends_on_all_that_shapes_the_code() {
        const MAIN: Source = Source { name: "a.cu", text: "" };
        const PLAIN: Program = Program { main: MAIN, headers: &[], constants: &[] };
        let entries = [
            Entry::new(&PLAIN, 90, 13),
            Entry::new(&PLAIN, 80, 13),
            Entry::new(&PLAIN, 90, 12),
            Entry::new(&Program { main: Source { text: ";", ..MAIN }, ..PLAIN }, 90, 13),
            Entry::new(&Program { headers: &[&[MAIN]], ..PLAIN }, 90, 13),
            Entry::new(&Program { constants: &[("N", 1)], ..PLAIN }, 90, 13),
        ];
        let names: std::collections::HashSet<_> = entries.iter().map(|entry| &entry.name).collect();
        assert_eq!(names.len(), entries.len());
    }
}

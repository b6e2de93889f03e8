//! The disk cache of compiled kernels.
//!
//! A file is a kernel's symbol with its NUL, its CUBIN, and a 128-bit checksum of both. It is named
//! by a hash of all that went into it. The cache is disposable: whatever goes wrong with it costs
//! a compilation, no more.

use std::ffi::CStr;
use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::Program;
use super::nvrtc::Compiled;

pub(super) struct Entry {
    /// `None` when there is no place for a cache.
    directory: Option<PathBuf>,
    name: String,
}

impl Entry {
    /// NVRTC's version is left out of the name, so that a hit need not load NVRTC.
    pub(super) fn new(
        program: &Program,
        kernel: &CStr,
        architecture: u32,
        driver_major: u32,
    ) -> Self {
        let mut hasher = Xxh3::new();
        (program, program.options(architecture), driver_major).hash(&mut hasher);
        let name =
            format!("{}-sm{architecture}-{:032x}", kernel.to_string_lossy(), hasher.digest128());
        Self { directory: directory(), name }
    }

    pub(super) fn read(&self) -> Option<Compiled> {
        let file = fs::read(self.directory.as_ref()?.join(&self.name)).ok()?;
        let (contents, checksum) = file.split_last_chunk()?;
        let symbol = CStr::from_bytes_until_nul(contents).ok()?;
        let cubin = contents[symbol.count_bytes() + 1..].to_vec();
        let is_whole = xxh3_128(contents).to_le_bytes() == *checksum;
        is_whole.then(|| Compiled { cubin, symbol: symbol.into() })
    }

    /// The file appears whole or not at all, so processes can share the cache.
    pub(super) fn write(&self, compiled: &Compiled) {
        let Some(directory) = &self.directory else { return };
        let contents = [compiled.symbol.as_bytes_with_nul(), &compiled.cubin].concat();
        let attempt = || -> io::Result<()> {
            fs::create_dir_all(directory)?;
            // With the usual permissions, a cache that one user fills can serve another.
            let create = |path: &Path| fs::File::create_new(path);
            let mut file = tempfile::Builder::new().make_in(directory, create)?;
            file.write_all(&contents)?;
            file.write_all(&xxh3_128(&contents).to_le_bytes())?;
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

    fn compiled(cubin: &[u8]) -> Compiled {
        Compiled { cubin: cubin.into(), symbol: c"symbol".into() }
    }

    #[test]
    fn a_written_entry_reads_back_and_leaves_no_other_file() {
        let home = tempfile::tempdir().unwrap();
        let entry = entry_in(home.path().join("new"));
        assert_eq!(entry.read(), None);
        entry.write(&compiled(b"first"));
        entry.write(&compiled(b"\0second"));
        assert_eq!(entry.read().unwrap(), compiled(b"\0second"));
        assert_eq!(fs::read_dir(home.path().join("new")).unwrap().count(), 1);
    }

    #[test]
    fn a_damaged_or_cut_entry_is_a_miss() {
        let home = tempfile::tempdir().unwrap();
        let (entry, path) = (entry_in(home.path().into()), home.path().join("kernel"));
        entry.write(&compiled(b"machine code"));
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
        entry.write(&compiled(b"machine code"));
        assert_eq!(entry.read(), None);
    }

    #[test]
    fn the_name_depends_on_all_that_shapes_the_code() {
        const MAIN: Source = Source { name: "a.cu", text: "" };
        const PLAIN: Program = Program { main: MAIN, headers: &[], constants: &[], twins: &[] };
        let entries = [
            Entry::new(&PLAIN, c"a", 90, 13),
            Entry::new(&PLAIN, c"b", 90, 13),
            Entry::new(&PLAIN, c"a", 80, 13),
            Entry::new(&PLAIN, c"a", 90, 12),
            Entry::new(&Program { main: Source { text: ";", ..MAIN }, ..PLAIN }, c"a", 90, 13),
            Entry::new(&Program { headers: &[&[MAIN]], ..PLAIN }, c"a", 90, 13),
            Entry::new(&Program { constants: &[("N", 1)], ..PLAIN }, c"a", 90, 13),
        ];
        let names: std::collections::HashSet<_> = entries.iter().map(|entry| &entry.name).collect();
        assert_eq!(names.len(), entries.len());
    }
}

//! Compiling whole programs in tests, which needs no GPU.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::{env, fs};

use xxhash_rust::xxh3::Xxh3;

use super::context::OLDEST_ARCHITECTURE;
use super::twin_checks::with_checks;
use super::{NvrtcInfo, Program, nvrtc, nvrtc_info};

thread_local! {
    /// How many variants of each source file this test has compiled.
    static VARIANTS: RefCell<HashMap<&'static str, usize>> = RefCell::default();
}

impl Program {
    /// Compiles every kernel, and checks the twins.
    ///
    /// A file's first variant is compiled for the oldest architecture that we claim and for the
    /// newest that this NVRTC knows. Its others, such as those for more types, take turns between
    /// the two. The optimiser, and what has compiled before, are left out.
    /// `RIFFLEBOX_COMPILE_ALL=1` leaves out nothing.
    pub(crate) fn assert_compiles(&self) {
        let checked = with_checks(self);
        if !crate::testing::has_nvrtc() {
            return;
        }
        let NvrtcInfo { version, path } = nvrtc_info().unwrap();
        let both = [OLDEST_ARCHITECTURE, if version >= (12, 9) { 121 } else { 90 }];
        let wants_all = env::var_os("RIFFLEBOX_COMPILE_ALL").is_some_and(|value| value == "1");
        let variant = VARIANTS.with_borrow_mut(|variants| {
            *variants.entry(self.main.text).and_modify(|seen| *seen += 1).or_default()
        });
        let architectures =
            if wants_all || variant == 0 { &both } else { &both[variant % 2..][..1] };
        let is_quick = !wants_all && version >= (12, 9);
        let options: &[_] = if is_quick { &["--Ofast-compile=max"] } else { &[] };
        let successes = env::current_exe().unwrap().parent().unwrap().with_file_name("compiled");
        for &architecture in architectures {
            let mut hasher = Xxh3::new();
            (&checked, checked.options(architecture), version, &path).hash(&mut hasher);
            let success = successes.join(format!("{:032x}", hasher.digest128()));
            if wants_all || !success.exists() {
                let compiled = nvrtc::compile(&checked, None, architecture, options);
                assert!(compiled.unwrap_or_else(|e| panic!("{e}")).cubin.starts_with(b"\x7fELF"));
                fs::create_dir_all(&successes).and_then(|()| fs::write(success, "")).unwrap();
            }
        }
    }
}

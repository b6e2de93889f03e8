//! CUDA source code, embedded in the library.

/// A `.cu` or `.cuh` file. Others include it by its bare name.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Source {
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
}

/// Embeds a file that lies beside the calling one.
macro_rules! source {
    ($name:literal) => {
        $crate::cuda::Source { name: $name, text: include_str!($name) }
    };
}
pub(crate) use source;

/// Kernels that are compiled together. Declare it as a `static`: its address identifies it.
#[derive(Hash)]
pub(crate) struct Program {
    pub(crate) main: Source,
    pub(crate) headers: &'static [&'static [Source]],
    /// Numbers that the host and the kernels share, which become preprocessor macros.
    pub(crate) constants: &'static [(&'static str, u32)],
}

impl Program {
    /// NVRTC's options. Fused multiply-adds would round differently from the CPU.
    pub(super) fn options(&self, architecture: u32) -> Vec<String> {
        let fixed = [
            format!("--gpu-architecture=sm_{architecture}"),
            "--std=c++17".into(),
            "--fmad=false".into(),
        ];
        let constants = self.constants.iter().map(|(name, value)| format!("-D{name}={value}u"));
        fixed.into_iter().chain(constants).collect()
    }

    /// Compiles for the oldest and the newest architecture that we claim. It needs no GPU.
    #[cfg(test)]
    pub(crate) fn assert_compiles(&self) {
        const NEWEST_ARCHITECTURE: u32 = 121;
        if !crate::testing::has_nvrtc() {
            return;
        }
        let mut architectures = vec![super::context::OLDEST_ARCHITECTURE];
        match super::nvrtc_info().unwrap().version >= (12, 9) {
            true => architectures.push(NEWEST_ARCHITECTURE),
            false => crate::testing::skip("the newest architecture, which needs NVRTC 12.9"),
        }
        for architecture in architectures {
            let cubin = super::nvrtc::compile(self, architecture).unwrap_or_else(|e| panic!("{e}"));
            assert!(cubin.starts_with(b"\x7fELF"));
        }
    }
}

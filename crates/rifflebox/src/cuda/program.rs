//! CUDA source code, embedded in the library.

use super::Twin;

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

/// A file of kernels and what they need. Declare it as a `static`: its address identifies it.
#[derive(Hash)]
pub(crate) struct Program {
    pub(crate) main: Source,
    pub(crate) headers: &'static [&'static [Source]],
    /// Numbers that the host and the kernels share, which become preprocessor macros.
    pub(crate) constants: &'static [(&'static str, u32)],
    /// The kernels' parameters, and any structs that they leave for the host. Compiling the
    /// program in a test checks their layouts, and those of the structs within them.
    pub(crate) twins: &'static [Twin],
}

impl Program {
    /// NVRTC's options. Fused multiply-adds would round differently from the CPU.
    pub(super) fn options(&self, architecture: u32) -> Vec<String> {
        let fixed = [
            format!("--gpu-architecture=sm_{architecture}"),
            "--std=c++17".into(),
            "--fmad=false".into(),
            // Up to 13.0, NVRTC would take a generic lambda for host code.
            "--device-as-default-execution-space".into(),
            // The limit is the whole process's, and overlapping compilations could leave it raised.
            "--modify-stack-limit=false".into(),
        ];
        let constants = self.constants.iter().map(|(name, value)| format!("-D{name}={value}u"));
        fixed.into_iter().chain(constants).collect()
    }
}

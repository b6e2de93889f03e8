//! `rifflebox info`: what this machine offers.

use anyhow::Result;
use rifflebox::cuda::{self, GpuInfo, NvrtcInfo};

use crate::output::{self, Output};

pub(crate) fn run() -> Result<()> {
    let mut facts = vec![
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
        ("SIMD", rifflebox::simd_level().to_owned()),
        ("threads", rifflebox::num_threads().to_string()),
    ];
    facts.extend(gpus().into_iter().map(|gpu| ("GPU", gpu)));
    facts.push(("NVRTC", nvrtc()));
    for problem in cuda::problems().iter().map(ToString::to_string) {
        // What is missing altogether has been said above.
        if !facts.iter().any(|(_, fact)| fact.ends_with(&problem)) {
            facts.push(("problem", problem));
        }
    }
    output::publish([Output::Standard.draft(|out| {
        facts.iter().try_for_each(|(name, fact)| writeln!(out, "{name:<8} {fact}"))
    })?])
}

fn gpus() -> Vec<String> {
    match cuda::gpus() {
        Ok(gpus) if gpus.is_empty() => vec!["none: the driver offers no GPU".to_owned()],
        Ok(gpus) => gpus.iter().map(describe_gpu).collect(),
        Err(cause) => vec![format!("none: {cause}")],
    }
}

fn describe_gpu(gpu: &GpuInfo) -> String {
    let GpuInfo { ordinal, name, compute_capability: (major, minor), memory_bytes, .. } = gpu;
    let gibibytes = *memory_bytes as f64 / f64::from(1 << 30);
    format!("cuda:{ordinal}, {name}, compute capability {major}.{minor}, {gibibytes:.1} GiB")
}

fn nvrtc() -> String {
    match cuda::nvrtc_info() {
        Ok(NvrtcInfo { version: (major, minor), path, .. }) => {
            format!("{major}.{minor}, {}", path.display())
        }
        Err(cause) => format!("none: {cause}"),
    }
}

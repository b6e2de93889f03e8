//! Where a command runs.

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use rifflebox::{Device, cuda};

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub(crate) struct DeviceArguments {
    /// Run on cpu, on cuda (the first GPU) or on cuda:N; the result is the same
    #[arg(long, default_value = "cpu", value_parser = parse_device)]
    device: Gpu,

    /// The most CPU threads to use [default: RIFFLEBOX_NUM_THREADS, or one for each core]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// The number of a GPU, or `None` for the CPU.
type Gpu = Option<usize>;

fn parse_device(name: &str) -> Result<Gpu> {
    let ordinal = name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok());
    match name {
        "cpu" => Ok(None),
        "cuda" => Ok(Some(0)),
        _ => ordinal.map(Some).context("it must be cpu, cuda or cuda:N"),
    }
}

impl DeviceArguments {
    pub(crate) fn open(&self) -> Result<Device> {
        if let Some(count) = self.threads {
            rifflebox::set_num_threads(count.into())?;
        }
        let Some(ordinal) = self.device else { return Ok(Device::Cpu) };
        let stream = cuda::Stream::new(ordinal);
        stream.map(Device::Cuda).with_context(|| format!("cannot use cuda:{ordinal}"))
    }
}

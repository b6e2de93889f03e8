//! `rifflebox completions`: a script for the shell.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Command;
use crate::output::{self, Output};

pub(crate) fn run(shell: Shell) -> Result<()> {
    // `generate` panics if it cannot write, as on a closed pipe.
    let mut script = vec![];
    clap_complete::generate(shell, &mut Command::command(), "rifflebox", &mut script);
    output::publish([Output::Standard.draft(|out| out.write_all(&script))?])
}

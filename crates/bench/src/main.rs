//! `lanework-bench`: measures the structures, soaks them, and replays traces through them.

mod everyday;
#[allow(non_camel_case_types, dead_code)]
mod ffi;
mod kernels;
mod measure;
mod output;
mod relational;
mod replay;
mod rows;
mod run;
mod search;
mod soak;
mod store;
mod sweep;
mod trace;
mod workload;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use lanework_core::Device;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// cpu, cuda or cuda:N [default: the best there is]
    #[arg(long, global = true)]
    device: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run benchmarks, check their answers, and print a table
    Run(run::Options),
    /// Time calls against the size of the batch and of the structure, with three kinds of keys
    Sweep(sweep::Options),
    /// Run seeded mixed work on every structure from several threads, and check every answer
    Soak(soak::Options),
    /// Run a text trace, and print one line for each line that reads
    Replay {
        /// The trace, or - for standard input
        trace: PathBuf,
    },
}

fn execute(arguments: Arguments) -> Result<()> {
    let device = arguments.device.map_or_else(Device::best, |name| name.parse())?;
    if let Some(reason) = device.why_not_gpu() {
        eprintln!("Running on the CPU: {reason}.");
    }
    match arguments.command {
        Command::Run(options) => run::run(&device, &options),
        Command::Sweep(options) => sweep::sweep(&device, &options),
        Command::Soak(options) => soak::soak(&device, &options),
        Command::Replay { trace } => replay::replay(&device, &trace, &mut io::stdout().lock()),
    }
}

fn main() -> ExitCode {
    match execute(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

//! The `lanework` program. It is a library only so that its tests can call its parsers, and has no stable interface.

mod commands;
mod files;
#[doc(hidden)]
pub mod formats;
mod lines;
mod terminal;

use std::ffi::OsString;
use std::io;

use anyhow::Result;
use bytesize::ByteSize;
use clap::{Parser, Subcommand};

use self::commands::{Context, export, generate, import, manage, pairs, search, serve};
#[doc(hidden)]
pub use self::{files::Opened, lines::read_ids};

const EXAMPLES: &str = "Try it:
  lanework generate sample.hex --bits 256 --rows 100000
  lanework import sample.index sample.hex
  head -3 sample.hex | lanework search sample.index - --format hex --k 5";

/// Exact nearest neighbours among hashes, fingerprints and embeddings, on a GPU or the CPU
#[derive(Parser)]
#[command(name = "lanework", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// cpu, cuda or cuda:N [default: the best there is]
    #[arg(long, global = true, display_order = 100)]
    device: Option<String>,
    /// The most device memory for the index's rows and ids, such as 8GiB. On the CPU, that is the host's [default: all]
    #[arg(long, global = true, value_name = "SIZE", display_order = 101)]
    memory_limit: Option<ByteSize>,
}

#[derive(Subcommand)]
enum Command {
    /// Make an empty index
    Create(manage::Create),
    /// Add a file's rows to an index, all or none. A missing index is created
    Import(import::Import),
    /// Print each query's matches: its number, the rank, the id and the distance
    Search(search::Find),
    /// Print each pair of rows that are near each other, once: the earlier id, the later id and the distance
    Pairs(pairs::Pairs),
    /// Write an index's rows to a file, in their order
    Export(export::Export),
    /// Delete rows by id
    Delete(manage::Delete),
    /// Check an index, and describe it
    Info(manage::Info),
    /// Give back the room of deleted and replaced rows
    Compact(manage::Compact),
    /// Cut a damaged index back to its last good batch, and save the rest beside it
    Repair(manage::Repair),
    /// Serve an index over HTTP. A missing one is created, for 64 bits under cosine
    Serve(serve::Serve),
    /// Write a file of random vectors to try things on
    Generate(generate::Generate),
}

fn execute(Arguments { command, device, memory_limit }: Arguments) -> Result<()> {
    let context = Context::new(device.map(|name| name.parse()).transpose()?, memory_limit.map(|size| size.0));
    match command {
        Command::Create(command) => command.run(&context),
        Command::Import(command) => command.run(&context),
        Command::Search(command) => command.run(&context),
        Command::Pairs(command) => command.run(&context),
        Command::Export(command) => command.run(&context),
        Command::Delete(command) => command.run(&context),
        Command::Info(command) => command.run(&context),
        Command::Compact(command) => command.run(&context),
        Command::Repair(command) => command.run(),
        Command::Serve(command) => command.run(context),
        Command::Generate(command) => command.run(),
    }
}

/// Runs a command line, which starts with the program's name, and gives its exit status.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match execute(Arguments::parse_from(arguments)) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            terminal::say(format_args!("error: {error:#}"));
            1
        }
        _ => 0,
    }
}

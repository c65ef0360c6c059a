//! `lanework-bench run`: chooses rows, and reports them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use lanework_core::Device;
use serde::Deserialize;

use crate::everyday::{self, Scale};
use crate::measure::{Figure, Timer};
use crate::output::{Failures, JsonLines, choose};
use crate::workload::{Unsigned, Workload};
use crate::{relational, rows, search, store};

const STANDARD_SIZE: u32 = 25;

#[derive(Args)]
pub struct Options {
    /// Run the rows whose names start with one of these [default: all]
    prefixes: Vec<String>,
    /// Also write the results to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Give the trees 2^N pairs and the hash maps four times that, and scale the rest alike. Any other N than the default is added to the rows' names
    #[arg(long, value_name = "N", default_value_t = STANDARD_SIZE, value_parser = value_parser!(u32).range(10..=30))]
    size: u32,
    /// Use 64-bit keys and values. This adds `_u64` to the rows' names, and leaves out the everyday, store, relational, topk and knn rows and vector.add, which have types of their own
    #[arg(long)]
    wide: bool,
    /// The timed runs of each row, after its warm-up. The everyday rows of small batches have at least 15
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(5..))]
    runs: u16,
    /// First run this program, from `cargo xtask peers`, and show its figures as baselines. May be repeated
    #[arg(long, value_name = "PROGRAM")]
    peer: Vec<PathBuf>,
}

/// A line that a peer's program prints.
#[derive(Deserialize)]
struct PeerFigure {
    name: String,
    peer: String,
    value: f64,
}

fn run_peer(program: &Path, options: &Options) -> Result<Vec<PeerFigure>> {
    let mut peer = Command::new(program);
    peer.args([options.size.to_string(), options.runs.to_string()])
        .args(&options.prefixes)
        .stderr(Stdio::inherit());
    let output = peer.output().with_context(|| format!("couldn't start {}", program.display()))?;
    ensure!(output.status.success(), "{} failed with {}", program.display(), output.status);
    let figures = serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>();
    figures.with_context(|| format!("{} didn't print figures", program.display()))
}

pub fn run(device: &Device, options: &Options) -> Result<()> {
    if options.wide { run_as::<u64>(device, options, "_u64") } else { run_as::<u32>(device, options, "") }
}

fn run_as<W: Unsigned>(device: &Device, options: &Options, width: &str) -> Result<()> {
    let workload = &Workload::<W>::new(Timer { device, runs: options.runs.into() }, 1 << options.size);
    let scale = &Scale::new(&workload.timer, workload.len);
    let mut all: Vec<(_, Box<dyn Fn() -> Result<Figure>>)> = Vec::new();
    // These have one width. They come first, while the other rows' data takes no memory.
    for &(name, row) in everyday::ROWS
        .iter()
        .chain(store::ROWS)
        .chain(relational::ROWS)
        .chain(search::ROWS)
        .filter(|_| !options.wide)
    {
        all.push((name, Box::new(move || row(scale))));
    }
    for (name, row) in rows::all::<W>() {
        all.push((name, Box::new(move || row(workload))));
    }
    let chosen = choose(all, &options.prefixes)?;
    let mut json = JsonLines::create(options.json.as_deref())?;

    let mut peer = Vec::new();
    for program in &options.peer {
        peer.extend(run_peer(program, options)?);
    }
    let mut failures = Failures::default();
    let size = if options.size == STANDARD_SIZE { String::new() } else { format!("@2^{}", options.size) };
    writeln!(io::stdout(), "{:<40}{:>10}  {:<5}{:>10}", device.name(), "value", "unit", "baseline")?;
    for (name, row) in chosen {
        let name = format!("{name}{}", if name.ends_with(width) { "" } else { width });
        let theirs =
            peer.iter().find(|figure| figure.name == name).map(|figure| (figure.peer.as_str(), figure.value));
        let name = name + &size;
        let Some(figure) = failures.attempt(&name, row)? else { continue };
        let baseline = theirs.or(figure.baseline);
        let beside = baseline.map_or_else(String::new, |(name, value)| format!("{value:>10.4}  {name}"));
        writeln!(io::stdout(), "{name:<40}{:>10.4}  {:<5}{beside}", figure.value, figure.unit)?;
        json.write(&name, device, &figure, baseline)?;
    }
    failures.finish()
}

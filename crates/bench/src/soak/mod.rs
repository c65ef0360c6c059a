//! `lanework-bench soak`: threads with streams of their own share every structure, and check each answer.

mod histories;
mod maps;
mod others;
mod relational;
mod rows;
mod script;
mod share;
mod store;
mod subjects;

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use fastrand::Rng;
use lanework_core::Device;
use lanework_core::raw::Meter;
use lanework_mvbtree::Store;

use self::subjects::{List, NarrowMap, Plain, Versioned, WideMap};

const ROUNDS: u64 = 10;
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Args)]
pub struct Options {
    /// Stop after this many operations, such as 1e10
    #[arg(long, default_value = "1e8", value_parser = parse_count)]
    operations: u64,
    /// The host threads
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=64))]
    threads: u32,
    /// Give each thread 2^N keys of each map
    #[arg(long, value_name = "N", default_value_t = 18, value_parser = value_parser!(u32).range(6..=24))]
    size: u32,
    /// Chooses the work. How the threads interleave still varies
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn parse_count(text: &str) -> Result<u64, String> {
    let count = text.parse::<f64>().ok().filter(|count| (1.0..=1e18).contains(count) && count.fract() == 0.0);
    count.map(|count| count as u64).ok_or_else(|| "give a whole number from 1 to 1e18".into())
}

/// One thread's work on one structure.
trait Exercise: Send {
    /// Makes a random batch and checks it. Returns its operations.
    fn step(&mut self, rng: &mut Rng) -> Result<u64>;

    /// Lets go of what it holds for a while, such as snapshots.
    fn rest(&mut self) {}

    /// Checks the whole structure, while all threads rest.
    fn audit(&self) -> Result<()> {
        Ok(())
    }
}

/// Where a thread stands among the others.
#[derive(Clone, Copy)]
struct Seat {
    thread: u32,
    threads: u32,
    keys_each: u32,
}

type Exercises = Vec<(&'static str, Box<dyn Exercise>)>;

/// Each thread's exercises, in the same order.
fn set_up(device: &Device, options: &Options) -> Result<Vec<Exercises>> {
    let (plain, versioned, list) = (Plain::new(device)?, Versioned::new(device)?, List::new(device)?);
    let (narrow, wide) = (NarrowMap::new(device)?, WideMap::new(device)?);
    let first = Seat { thread: 0, threads: options.threads, keys_each: 1 << options.size };
    let (pool, index) = (others::Pool::new(device, first)?, others::Index::shared(device)?);
    let (store, tables) = (Store::new(device), rows::Tables::new(device, first)?);
    let relations = relational::Relations::new(device, first)?;
    let for_thread = |thread| -> Result<Exercises> {
        let (stream, seat) = (device.new_stream()?, Seat { thread, ..first });
        Ok(vec![
            ("btree", maps::exercise(plain.on(&stream)?, seat)),
            ("mvbtree", maps::exercise(versioned.on(&stream)?, seat)),
            ("store", Box::new(store::Bank::new(store.on(&stream)?, seat)?)),
            ("cuckoo u32", maps::exercise(narrow.on(&stream)?, seat)),
            ("cuckoo u64", maps::exercise(wide.on(&stream)?, seat)),
            ("skiplist", maps::exercise(list.on(&stream)?, seat)),
            ("rows", Box::new(tables.on(&stream, seat)?)),
            ("relational", Box::new(relations.on(&stream)?)),
            ("histories", Box::new(histories::Histories::new(&stream, seat))),
            ("memtable", Box::new(others::MemTables(stream.clone(), seat))),
            ("slab", Box::new(pool.on(&stream)?)),
            ("select", Box::new(others::Selections(stream.clone(), seat))),
            ("vector", Box::new(others::Index::part_of(&index, seat))),
        ])
    };
    (0..options.threads).map(for_thread).collect()
}

/// What all threads have done of one exercise.
#[derive(Default)]
struct Count {
    operations: AtomicU64,
    microseconds: AtomicU64,
}

fn total(counts: &[Count]) -> u64 {
    counts.iter().map(|count| count.operations.load(Relaxed)).sum()
}

/// Runs all threads until the counts add up to `goal`, or one fails.
fn run_round(threads: &mut [(Exercises, Rng)], counts: &[Count], goal: u64) -> Result<()> {
    let goal = &AtomicU64::new(goal);
    let work = |(exercises, rng): &mut (Exercises, Rng)| {
        while total(counts) < goal.load(Relaxed) {
            let chosen = rng.usize(..exercises.len());
            let ((name, exercise), start) = (&mut exercises[chosen], Instant::now());
            let done = exercise.step(rng).inspect_err(|_| goal.store(0, Relaxed)).context(*name)?;
            counts[chosen].operations.fetch_add(done, Relaxed);
            counts[chosen].microseconds.fetch_add(start.elapsed().as_micros() as u64, Relaxed);
        }
        exercises.iter_mut().for_each(|(_, exercise)| exercise.rest());
        anyhow::Ok(())
    };
    thread::scope(|scope| {
        let (running, all_ended) = mpsc::channel::<()>();
        let spawn = |thread| {
            let running = running.clone();
            scope.spawn(move || (work(thread), running).0)
        };
        let workers: Vec<_> = threads.iter_mut().map(spawn).collect();
        drop(running);
        let mut seen = total(counts);
        while all_ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            if std::mem::replace(&mut seen, total(counts)) == seen {
                eprintln!("error: nothing has finished for {PATIENCE:?}, so a call hangs");
                // A thread that hangs can't be joined.
                std::process::exit(1);
            }
        }
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker doesn't panic"))
    })
}

pub fn soak(device: &Device, options: &Options) -> Result<()> {
    let ((device, meter), start) = (Meter::attach(device)?, Instant::now());
    let mut seeds = Rng::with_seed(options.seed);
    let mut threads: Vec<_> =
        set_up(&device, options)?.into_iter().map(|exercises| (exercises, seeds.fork())).collect();
    let names: Vec<_> = threads[0].0.iter().map(|&(name, _)| name).collect();
    let (counts, mut levels) = (Vec::from_iter(names.iter().map(|_| Count::default())), Vec::new());

    writeln!(io::stdout(), "{device}\n{:>16}{:>10}{:>16}", "operations", "seconds", "device bytes")?;
    for round in 1..=ROUNDS {
        run_round(&mut threads, &counts, options.operations.div_ceil(ROUNDS) * round)?;
        threads[0].0.iter().try_for_each(|(name, exercise)| exercise.audit().context(*name))?;
        levels.push(meter.bytes());
        writeln!(
            io::stdout(),
            "{:>16}{:>10.1}{:>16}",
            total(&counts),
            start.elapsed().as_secs_f64(),
            meter.bytes()
        )?;
    }
    for (name, count) in names.iter().zip(&counts) {
        let seconds = count.microseconds.load(Relaxed) as f64 / 1e6 / f64::from(options.threads);
        writeln!(io::stdout(), "{:>16}{seconds:>10.1}  {name}", count.operations.load(Relaxed))?;
    }
    writeln!(io::stdout(), "{}\n{}", histories::summary()?, maps::summary_of_replays())?;
    drop(threads);
    ensure!(meter.bytes() == 0, "{} bytes were not given back", meter.bytes());

    // Until each key has been used many times, the structures are still filling. Small ones also take many steps to meet their
    // worst case, such as snapshots on all threads at once.
    if (options.operations / u64::from(options.threads)) >> options.size < 500
        || options.operations < 10_000_000
    {
        return Ok(writeln!(
            io::stdout(),
            "No wrong answer. The run is too short to show that memory is level."
        )?);
    }
    let (earlier, later) = levels.split_at(levels.len() / 2);
    let [earlier, later] = [earlier, later].map(|levels| levels.iter().copied().max().unwrap_or(0));
    ensure!(later <= earlier + earlier / 4, "memory rose from {earlier} to {later} bytes");
    Ok(writeln!(io::stdout(), "No wrong answer, and memory is level.")?)
}

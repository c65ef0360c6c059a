//! What programs mostly do: batches of modest size, into a structure of `u64` pairs that is already large.
//!
//! Each row builds its own structure, so that none depends on those before it. Each run has keys of its own. Writes are
//! checked only after the last run, as a call between two runs could do upkeep that the next should pay for.

mod data;
mod filled;
mod map;
mod memory;
pub mod sweeps;
mod tree;

use anyhow::Result;

pub use self::data::{Batch, Draw, Keys, Selection, counted};
pub use self::filled::{Filled, Tree};
use self::filled::{Map, Structure};
use crate::measure::{Figure, Timer};

const LEAST_RUNS: usize = 15;

/// The sizes of the structures. Those in the rows' names are for the default `--size`.
pub struct Scale<'a> {
    pub timer: Timer<'a>,
    pub tree: usize,
    pub large_tree: usize,
    map: usize,
}

impl<'a> Scale<'a> {
    pub fn new(timer: &Timer<'a>, len: usize) -> Self {
        let timer = Timer { device: timer.device, runs: timer.runs.max(LEAST_RUNS) };
        Self { timer, tree: 2 * len, large_tree: 8 * len, map: 4 * len }
    }

    /// A batch is smaller than its name says only where the structures are scaled down too.
    pub fn batch(&self, len: usize) -> usize {
        len.min(self.tree / 64)
    }
}

pub type Row = fn(&Scale<'_>) -> Result<Figure>;

pub const ROWS: &[(&str, Row)] = &[
    ("everyday.tree_get_1k", |at| {
        get::<Tree>(&at.timer, at.tree, at.batch(1 << 10)).map(Figure::microseconds)
    }),
    ("everyday.tree_get_1m", |at| {
        get::<Tree>(&at.timer, at.tree, at.batch(1 << 20)).map(Figure::microseconds)
    }),
    ("everyday.tree_get_16m_large", |at| {
        get::<Tree>(&at.timer, at.large_tree, at.large_tree / 16).map(Figure::milliseconds)
    }),
    ("everyday.tree_insert_4k", |at| insert::<Tree>(&at.timer, at.tree, at.batch(1 << 12))),
    ("everyday.tree_insert_64k", |at| insert::<Tree>(&at.timer, at.tree, at.batch(1 << 16))),
    ("everyday.tree_insert_1m", |at| insert::<Tree>(&at.timer, at.tree, at.batch(1 << 20))),
    ("everyday.tree_insert_64k_large", |at| insert::<Tree>(&at.timer, at.large_tree, at.batch(1 << 16))),
    ("everyday.tree_erase_64k", |at| tree::erase(&at.timer, at.tree, at.batch(1 << 16))),
    ("everyday.tree_apply_4k", |at| tree::apply(&at.timer, at.tree, at.batch(1 << 12))),
    ("everyday.tree_commit_64k", |at| tree::commit(&at.timer, at.tree, at.batch(1 << 16))),
    ("everyday.tree_erase_range_100", |at| tree::erase_range(&at.timer, at.tree, at.batch(100))),
    ("everyday.tree_range_100k", |at| tree::range(&at.timer, at.tree, at.batch(100_000))),
    ("everyday.tree_window_64k", |at| tree::window(&at.timer, at.tree, at.batch(1 << 16))),
    ("everyday.tree_graph_4k", |at| tree::graph(&at.timer, at.tree, at.batch(1 << 12))),
    ("everyday.small_tree_bytes", |at| memory::small_trees(at.timer.device, at.batch(5000))),
    ("everyday.tree_peak_bytes", |at| memory::peak_of_build(at.timer.device, at.large_tree)),
    ("everyday.map_get_64k", |at| map::get_into(&at.timer, at.map, at.batch(1 << 16))),
    ("everyday.map_get_1m", |at| map::get_into(&at.timer, at.map, at.batch(1 << 20))),
    ("everyday.map_insert_64k", |at| insert::<Map>(&at.timer, at.map, at.batch(1 << 16))),
    ("everyday.map_insert_1m", |at| insert::<Map>(&at.timer, at.map, at.batch(1 << 20))),
    ("everyday.map_get_host", |at| map::get_from_host(&at.timer, at.map, at.map / 8)),
    ("everyday.upload", |at| memory::upload(&at.timer, at.map)),
];

/// In seconds. The call allocates its answers.
fn get<S: Structure>(timer: &Timer, built: usize, len: usize) -> Result<f64> {
    let mut filled = Filled::<S>::new(timer.device, Keys::Random, built, 0)?;
    timer.median(|| time_get(timer, &mut filled, len))
}

fn time_get<S: Structure>(timer: &Timer, filled: &mut Filled<S>, len: usize) -> Result<f64> {
    let batch = filled.held_batch(len)?;
    let (seconds, found) = timer.once(|| filled.structure.get(&batch))?;
    batch.check_found(&found).map(|()| seconds)
}

fn insert<S: Structure>(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let mut filled = Filled::<S>::new(timer.device, Keys::Random, built, timer.calls() * len)?;
    let seconds = timer.median(|| {
        let batch = filled.new_batch(len)?;
        Ok(timer.once(|| filled.structure.insert(&batch))?.0)
    })?;
    filled.check_writes(0).map(|()| Figure::microseconds(seconds))
}

//! A call's time against the size of its batch, and against the size of the tree. A cliff in either is a fault.

use anyhow::Result;
use lanework_core::Device;

use super::data::Keys;
use super::filled::{Filled, Map, Structure, Tree};
use super::{LEAST_RUNS, time_get, tree};
use crate::measure::{Figure, Timer};

/// Takes the kind of keys, the size that varies, and the time. Says whether the curve should go on.
pub type Report<'a> = &'a mut dyn FnMut(&str, usize, Figure) -> Result<bool>;
/// Takes `--size`.
pub type Curve = fn(&Device, u32, Report<'_>) -> Result<()>;

pub const CURVES: [(&str, Curve); 9] = [
    ("batch.tree_get", |device, size, report| by_batch::<Tree>(device, size, Call::Get, report)),
    ("batch.tree_insert", |device, size, report| by_batch::<Tree>(device, size, Call::Insert, report)),
    ("batch.tree_erase", |device, size, report| by_batch::<Tree>(device, size, Call::Erase, report)),
    ("batch.map_get", |device, size, report| by_batch::<Map>(device, size, Call::Get, report)),
    ("batch.map_insert", |device, size, report| by_batch::<Map>(device, size, Call::Insert, report)),
    ("batch.map_erase", |device, size, report| by_batch::<Map>(device, size, Call::Erase, report)),
    ("size.tree_insert_64k", |device, size, report| by_tree(device, size, insert, 1 << 16, report)),
    ("size.tree_erase_range_100", |device, size, report| {
        by_tree(device, size, tree::erase_range, 100, report)
    }),
    ("size.tree_range_100k", |device, size, report| by_tree(device, size, tree::range, 100_000, report)),
];

#[derive(Clone, Copy)]
enum Call {
    Get,
    Insert,
    Erase,
}

/// A structure that is built again before writes change it by more than a quarter.
struct Steady<'a, S> {
    device: &'a Device,
    keys: Keys,
    built: usize,
    filled: Option<Filled<'a, S>>,
}

impl<'a, S: Structure> Steady<'a, S> {
    fn ready_to_write(&mut self, len: usize) -> Result<&mut Filled<'a, S>> {
        let most = self.built / 4;
        let kept = self.filled.take().filter(|filled| len == 0 || filled.drawn + filled.added + len <= most);
        Ok(self
            .filled
            .insert(kept.map_or_else(|| Filled::new(self.device, self.keys, self.built, most), Ok)?))
    }

    /// Of the writes, it checks the last.
    fn time(&mut self, call: Call, len: usize) -> Result<Figure> {
        let timer = Timer { device: self.device, runs: if len <= 1 << 18 { LEAST_RUNS } else { 5 } };
        let mut calls_left = timer.calls();
        let seconds = timer.median(|| {
            calls_left -= 1;
            let is_insert = match call {
                Call::Get => return time_get(&timer, self.ready_to_write(0)?, len),
                Call::Insert => true,
                Call::Erase => false,
            };
            let filled = self.ready_to_write(len)?;
            let batch = if is_insert { filled.new_batch(len) } else { filled.held_batch(len) }?;
            let write = if is_insert { S::insert } else { S::erase };
            let (seconds, ()) = timer.once(|| write(&filled.structure, &batch))?;
            if calls_left == 0 {
                let found = filled.structure.get(&batch)?;
                batch.check_lookups(is_insert, found.values().view(), found.validity().view())?;
            }
            Ok(seconds)
        })?;
        Ok(Figure::microseconds(seconds))
    }
}

/// At the default size, the structure has 2^26 pairs, and batches go up to 2^24.
fn by_batch<S: Structure>(device: &Device, size: u32, call: Call, report: Report) -> Result<()> {
    let built = 1 << (size - 3);
    // Each power of two, and the point halfway to the next.
    let lens = (0..size).flat_map(|bits| [2 << bits, 3 << bits]).take_while(|&len| len <= built / 4);
    for (name, keys) in [("random", Keys::Random), ("ascending", Keys::Ascending), ("zipf", Keys::Zipf)] {
        let mut steady = Steady::<S> { device, keys, built, filled: None };
        for len in [1].into_iter().chain(lens.clone()) {
            if !report(name, len, steady.time(call, len)?)? {
                break;
            }
        }
    }
    Ok(())
}

fn insert(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    Steady::<Tree> { device: timer.device, keys: Keys::Random, built, filled: None }.time(Call::Insert, len)
}

/// At the default size, trees go from 2^19 pairs to 2^28. A call has fewer than `len` only in a smaller sweep.
fn by_tree(
    device: &Device,
    size: u32,
    row: fn(&Timer, usize, usize) -> Result<Figure>,
    len: usize,
    report: Report,
) -> Result<()> {
    let (timer, smallest) = (Timer { device, runs: LEAST_RUNS }, size.saturating_sub(10).max(9));
    let len = if smallest < 19 { len.min((1 << smallest) / 32) } else { len };
    for built in (smallest..size).map(|bits| 1 << bits) {
        if !report("random", built, row(&timer, built, len)?)? {
            break;
        }
    }
    Ok(())
}

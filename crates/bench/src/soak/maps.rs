//! The steps on maps that all threads share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use fastrand::Rng;
use lanework_btree::{Answer, Answers, MixedBatch};
use lanework_core::Rows;
use lanework_cuckoo::Reduction;
use lanework_mvbtree::Snapshot;

use super::script::{call, play};
use super::share::Share;
use super::subjects::{
    List, NarrowMap, Plain, Replay, Subject, Versioned, WideMap, narrow, narrow_all, widen, widen_all,
};
use super::{Exercise, Seat};
use crate::ffi::*;
use crate::workload::Unsigned;

/// Ranges and recorded calls cost the host more than other operations.
const MOST_SLOW_OPERATIONS: u32 = 1 << 14;

static REPLAYS: AtomicU64 = AtomicU64::new(0);
static REFUSED_REPLAYS: AtomicU64 = AtomicU64::new(0);

pub fn summary_of_replays() -> String {
    let (replays, refused) = (REPLAYS.load(Relaxed), REFUSED_REPLAYS.load(Relaxed));
    format!("The maps' graphs were replayed {replays} times. A write found no room in {refused} of them.")
}

pub struct Shared<S> {
    map: S,
    share: Share,
    /// Only a versioned tree has any.
    snapshots: Vec<(Snapshot<u32, u32>, Share)>,
    /// With the length of its batches. It is kept while the map grows and is compacted.
    graph: Option<(Replay, u32)>,
}

/// The steps that not every map has.
pub trait Steps: Subject {
    /// Whether the last of a batch's equal keys wins, and not just any.
    const LAST_WINS: bool = true;

    fn own_step(shared: &mut Shared<Self>, rng: &mut Rng) -> Result<usize>;
}

pub fn exercise<S: Steps>(map: S, seat: Seat) -> Box<dyn Exercise> {
    Box::new(Shared { map, share: Share::new(seat), snapshots: Vec::new(), graph: None })
}

impl<S: Steps> Exercise for Shared<S> {
    fn step(&mut self, rng: &mut Rng) -> Result<u64> {
        let done = match rng.u32(..9) {
            0 | 1 => self.insert(rng),
            2 | 3 => check_gets(&self.share, rng, |keys| self.map.find(keys)),
            4 => self.call_from_a_kernel(rng),
            5 => self.replay(rng),
            _ => S::own_step(self, rng),
        };
        done.map(|done| done as u64)
    }

    fn rest(&mut self) {
        self.snapshots.clear();
        self.graph = None;
    }

    fn audit(&self) -> Result<()> {
        Ok(self.map.pairs().map(drop)?)
    }
}

fn check_gets(
    share: &Share,
    rng: &mut Rng,
    get: impl FnOnce(&[u32]) -> lanework_core::Result<Vec<Option<u32>>>,
) -> Result<usize> {
    let keys = share.any_keys(rng);
    ensure!(get(&keys)?.into_iter().eq(keys.iter().map(|&key| share.get(key))), "a get gave a wrong answer");
    Ok(keys.len())
}

fn narrow_pairs<W: Unsigned>(pairs: Vec<(W, W)>) -> impl Iterator<Item = (u32, u32)> {
    pairs.into_iter().map(|(key, value)| (narrow(key), narrow(value)))
}

fn check_ranges<W: Unsigned>(
    share: &Share,
    rng: &mut Rng,
    range: impl FnOnce(&[W], &[W]) -> lanework_core::Result<Rows<W, W>>,
) -> Result<usize> {
    let own = if rng.u32(..8) == 0 { 512 } else { 2 };
    let len = share.batch_len(rng).min(MOST_SLOW_OPERATIONS).div_ceil(own);
    let from = share.distinct_keys(rng, len);
    let to: Vec<_> = from.iter().map(|&from| share.range_end(from, rng.u32(..=own))).collect();
    for (i, rows) in range(&widen_all(&from), &widen_all(&to))?.to_vec()?.into_iter().enumerate() {
        share.check_range(share, from[i], to[i], narrow_pairs(rows))?;
    }
    Ok(from.len())
}

impl<S: Steps> Shared<S> {
    fn pairs_to_write(&mut self, rng: &mut Rng) -> (Vec<u32>, Vec<u32>) {
        let keys = self.share.any_keys(rng);
        let values = keys.iter().map(|&key| self.share.fresh_value(key)).collect();
        (keys, values)
    }

    fn insert(&mut self, rng: &mut Rng) -> Result<usize> {
        let (keys, mut values) = self.pairs_to_write(rng);
        keys.iter().zip(&values).for_each(|(&key, &value)| _ = self.share.set(key, Some(value)));
        if !S::LAST_WINS {
            values = keys.iter().filter_map(|&key| self.share.get(key)).collect();
        }
        self.map.put(&keys, &values)?;
        Ok(keys.len())
    }

    fn erase<W: Unsigned>(
        &mut self,
        rng: &mut Rng,
        erase: impl FnOnce(&S, &[W]) -> lanework_core::Result<()>,
    ) -> Result<usize> {
        let keys = self.share.any_keys(rng);
        erase(&self.map, &widen_all(&keys))?;
        keys.iter().for_each(|&key| _ = self.share.set(key, None));
        Ok(keys.len())
    }

    /// Other threads may have taken the room that was reserved, so each write takes effect wholly or not at all.
    fn replay(&mut self, rng: &mut Rng) -> Result<usize> {
        let (replay, len) = match self.graph.take().filter(|_| rng.u32(..4) != 0) {
            Some(kept) => self.graph.insert(kept),
            None => {
                let len = self.share.batch_len(rng).min(4 * MOST_SLOW_OPERATIONS);
                self.graph.insert((self.map.capture(len as usize)?, len))
            }
        };
        let keys = self.share.distinct_keys(rng, *len);
        let values = Vec::from_iter(keys.iter().map(|&key| self.share.fresh_value(key)));
        let [erased, inserted] = replay(&keys, &values)?;

        let has_erased = S::CALLS.contains(&LW_CALL_ERASE) && erased.iter().all(Option::is_none);
        let before = keys.iter().map(|&key| self.share.get(key));
        ensure!(has_erased || erased.iter().copied().eq(before), "a replay erased only some of its keys");
        let has_inserted = inserted.iter().copied().eq(values.into_iter().map(Some));
        ensure!(has_inserted || inserted == erased, "a replay inserted only some of its pairs");
        keys.iter().zip(inserted).for_each(|(&key, value)| _ = self.share.set(key, value));

        let was_refused = !has_inserted || has_erased != S::CALLS.contains(&LW_CALL_ERASE);
        REPLAYS.fetch_add(1, Relaxed);
        REFUSED_REPLAYS.fetch_add(was_refused.into(), Relaxed);
        Ok(3 * keys.len())
    }

    /// Write scopes of several streams run together.
    fn call_from_a_kernel(&mut self, rng: &mut Rng) -> Result<usize> {
        let kinds: Vec<_> = S::CALLS
            .iter()
            .filter(|&kind| [LW_CALL_GET, LW_CALL_INSERT, LW_CALL_ERASE].contains(kind))
            .collect();
        let len = self.share.batch_len(rng).min(4 * MOST_SLOW_OPERATIONS);
        let keys = self.share.distinct_keys(rng, len);
        let calls: Vec<_> = keys
            .iter()
            .map(|&key| call(*kinds[rng.usize(..kinds.len())], key, self.share.fresh_value(key)))
            .collect();
        let script = lw_script { calls_each: 1, by_tiles: rng.u32(..2), are_apart: 0 };
        let (calls, rows) = play(&self.map, script, &calls, 1, calls.len())?;
        for (call, row) in calls.iter().zip(rows) {
            ensure!(call.rows != LW_CALL_REFUSED, "a call found no room, though its scope had made some");
            let before = match call.kind {
                LW_CALL_GET => self.share.get(call.key),
                kind => self.share.set(call.key, (kind == LW_CALL_INSERT).then_some(call.argument)),
            };
            ensure!(
                (call.rows == 1).then_some(row.value) == before,
                "{call:?} gave {row:?}, and not {before:?}"
            );
        }
        Ok(calls.len())
    }

    fn apply<W: Unsigned>(
        &mut self,
        rng: &mut Rng,
        apply: impl FnOnce(&S, &MixedBatch<W, W>) -> lanework_core::Result<Answers<W, W>>,
    ) -> Result<usize> {
        let (before, len, mut batch) = (self.share.clone(), self.share.batch_len(rng), MixedBatch::new());
        let keys = before.distinct_keys(rng, len);
        let range_end = |key| before.range_end(key, 1 + key % 2);
        for &key in &keys {
            match rng.u32(..16) {
                0 => batch.range(widen(key), widen(range_end(key))),
                1..=5 => batch.get(widen(key)),
                6..=10 => (self.share.set(key, None), batch.erase(widen(key))).1,
                _ => {
                    let value = self.share.fresh_value(key);
                    self.share.set(key, Some(value));
                    batch.insert(widen(key), widen(value))
                }
            };
        }
        for (&key, answer) in keys.iter().zip(apply(&self.map, &batch)?.to_vec()?) {
            match answer {
                Answer::Rows(rows) => {
                    self.share.check_range(&before, key, range_end(key), narrow_pairs(rows))?
                }
                other => {
                    ensure!(other == Answer::Value(before.get(key).map(widen)), "key {key} gave {other:?}")
                }
            }
        }
        Ok(keys.len())
    }
}

macro_rules! tree_step {
    ($shared:ident, $rng:ident) => {
        match $rng.u32(..64) {
            0 => Ok($shared.map.compact().map(|()| 1)?),
            1..=24 => $shared.erase($rng, |tree, keys| tree.erase(keys)),
            25..=52 => $shared.apply($rng, |tree, batch| tree.apply(batch)),
            _ => check_ranges(&$shared.share, $rng, |from, to| $shared.map.range(from, to)),
        }
    };
}

impl Steps for Plain {
    fn own_step(shared: &mut Shared<Self>, rng: &mut Rng) -> Result<usize> {
        tree_step!(shared, rng)
    }
}

impl Steps for Versioned {
    fn own_step(shared: &mut Shared<Self>, rng: &mut Rng) -> Result<usize> {
        match (rng.u32(..10), shared.snapshots.first()) {
            (0, _) => shared.snapshots = vec![(shared.map.snapshot()?, shared.share.clone())],
            (1, _) => shared.snapshots.clear(),
            (2 | 3, Some((snapshot, then))) => {
                return check_gets(then, rng, |keys| narrow_all(&snapshot.get(keys)?));
            }
            (4, Some((snapshot, then))) => {
                return check_ranges(then, rng, |from, to| snapshot.range(from, to));
            }
            _ => return tree_step!(shared, rng),
        }
        Ok(1)
    }
}

impl Steps for List {
    fn own_step(shared: &mut Shared<Self>, rng: &mut Rng) -> Result<usize> {
        check_ranges(&shared.share, rng, |from, to| shared.map.range(from, to))
    }
}

macro_rules! hash_map_steps {
    ($($map:ty),*) => {$(
        impl Steps for $map {
            const LAST_WINS: bool = false;

            fn own_step(shared: &mut Shared<Self>, rng: &mut Rng) -> Result<usize> {
                match rng.u32(..64) {
                    0 => return Ok(shared.map.compact().map(|()| 1)?),
                    1..=44 => return shared.erase(rng, |map, keys| map.erase(keys)),
                    _ => (),
                }
                let (keys, values) = shared.pairs_to_write(rng);
                let (Shared { map, share, .. }, columns) = (shared, [&keys, &values].map(|column| widen_all(column)));
                if rng.bool() {
                    map.insert_or_reduce(&columns[0], &columns[1], Reduction::Max)?;
                    keys.iter().zip(values).for_each(|(&key, value)| _ = share.set(key, share.get(key).max(Some(value))));
                    return Ok(keys.len());
                }
                // Any of a new key's elements may be the one that adds it.
                let answers = map.insert_if_absent(&columns[0], &columns[1])?.to_vec()?;
                for ((&key, value), _) in keys.iter().zip(values).zip(&answers).filter(|(_, (is_new, _))| *is_new) {
                    ensure!(share.set(key, Some(value)).is_none(), "key {key} was added twice");
                }
                let held = answers.iter().map(|&(_, value)| Some(narrow(value)));
                ensure!(held.eq(keys.iter().map(|&key| share.get(key))), "an insert gave a wrong value");
                Ok(keys.len())
            }
        }
    )*};
}

hash_map_steps!(NarrowMap, WideMap);

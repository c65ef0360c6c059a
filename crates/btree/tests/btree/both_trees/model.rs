//! Seeded random operations of every kind on one tree, compared with `BTreeMap` after each.

use std::collections::HashSet;

use fastrand::Rng;
use lanework_btree::{Answer, MixedBatch};
use lanework_core::{Device, Key, Result};
use lanework_testing::sized;

use super::oracle::{self, Model, Readable, Tree, decode, encode, encode_pair, encode_pairs};

pub fn run<T: Tree>(device: &Device, first_seed: u64) -> Result<()> {
    let seeds = if device.is_gpu() { sized(device, 1, 3) } else { 4 };
    for seed in first_seed..first_seed + seeds as u64 {
        println!("seed {seed}");
        let mut trial = Trial {
            tree: T::create(device)?,
            model: Model::new(),
            held: Vec::new(),
            random: Rng::with_seed(seed),
        };
        for _ in 0..if device.is_gpu() { sized(device, 12, 60) } else { 60 } {
            trial.step()?;
            trial.check()?;
        }
    }
    Ok(())
}

struct Trial<T: Tree> {
    tree: T,
    model: Model,
    held: Vec<(T::Snapshot, Model)>,
    random: Rng,
}

impl<T: Tree> Trial<T> {
    const SPAN: u64 = 30_000;

    /// The keys lie at both ends of the key space and around its middle, where signs change.
    fn key_at(&self, position: u64) -> u64 {
        let (greatest, third) = (encode(T::Key::GREATEST), Self::SPAN / 3);
        let offset = position % third;
        [offset, greatest / 2 - third / 2 + offset, greatest - third + 1 + offset]
            [(position / third).min(2) as usize]
    }

    /// Scattered, clustered, ascending, descending, or a few keys many times over.
    fn keys(&mut self) -> Vec<u64> {
        let count = [1, 7, 100, 1024, 1025, 3000, 9000][self.random.usize(..7)];
        let (start, shape) = (self.random.u64(..Self::SPAN), self.random.u8(..7));
        let positions: Vec<_> = (0..count)
            .map(|i| match shape {
                0 => start + self.random.u64(..500),
                1 => start + i,
                2 => start + count - i,
                3 => [0, 1, Self::SPAN - 2, Self::SPAN - 1, start][self.random.usize(..5)],
                _ => self.random.u64(..Self::SPAN),
            })
            .collect();
        positions.into_iter().map(|position| self.key_at(position % Self::SPAN)).collect()
    }

    fn value(&mut self) -> u64 {
        let greatest = encode(T::Value::GREATEST);
        [0, greatest, self.random.u64(..=greatest), self.random.u64(..=greatest)][self.random.usize(..4)]
    }

    fn step(&mut self) -> Result<()> {
        let keys = self.keys();
        match self.random.u8(..32) {
            0..10 => {
                let values: Vec<_> = keys.iter().map(|_| self.value()).collect();
                self.model.extend(keys.iter().copied().zip(values.iter().copied()));
                self.tree.insert(&keys, &values)
            }
            10..16 => {
                let erased: HashSet<_> = keys.iter().collect();
                self.model.retain(|key, _| !erased.contains(key));
                self.tree.erase(&keys)
            }
            16..20 => self.mix(keys),
            20..22 => {
                let (from, to) = (keys[0], keys[keys.len() - 1]);
                self.model.retain(|key, _| !(from..=to).contains(key));
                self.tree.erase_range(from, to)
            }
            22 => self.tree.compact(),
            23 if self.random.bool() => {
                self.model.clear();
                self.tree.clear()
            }
            23..29 if self.held.len() < 4 => {
                self.held.extend(self.tree.snapshot()?.map(|snapshot| (snapshot, self.model.clone())));
                Ok(())
            }
            _ => {
                if !self.held.is_empty() {
                    self.held.remove(self.random.usize(..self.held.len()));
                }
                Ok(())
            }
        }
    }

    /// Writes on distinct keys, then reads, each as a mixed batch, so that the answers are certain.
    fn mix(&mut self, mut keys: Vec<u64>) -> Result<()> {
        let mut seen = HashSet::new();
        keys.retain(|&key| seen.insert(key));
        let (mut writes, mut expected) = (MixedBatch::new(), Vec::new());
        for &key in &keys {
            let value = self.value();
            expected.push(Answer::Value(self.model.get(&key).copied()));
            match self.random.u8(..4) {
                0 => _ = writes.get(decode(key)),
                1 => _ = (writes.erase(decode(key)), self.model.remove(&key)),
                _ => _ = (writes.insert(decode(key), decode(value)), self.model.insert(key, value)),
            }
        }
        assert!(self.answers(&writes)? == expected, "mixed writes");

        let (mut reads, mut expected) = (MixedBatch::new(), Vec::new());
        for &key in keys.iter().take(300) {
            let end = self.end_after(key);
            let (from, to, rows) = (decode(key), decode(end), oracle::rows(&self.model, key, end));
            expected.push(match self.random.u8(..4) {
                0 => (reads.ceil(from), Answer::Entry(oracle::ceil(&self.model, key))).1,
                1 => (reads.floor(from), Answer::Entry(oracle::floor(&self.model, key))).1,
                2 => (reads.count(from, to), Answer::Count(rows.count() as u64)).1,
                _ => (reads.range(from, to), Answer::Rows(rows.collect())).1,
            });
        }
        assert!(self.answers(&reads)? == expected, "mixed reads");
        Ok(())
    }

    fn answers(&self, batch: &MixedBatch<T::Key, T::Value>) -> Result<Vec<Answer<u64, u64>>> {
        let encoded = self.tree.apply(batch)?.into_iter().map(|answer| match answer {
            Answer::Value(value) => Answer::Value(value.map(encode)),
            Answer::Entry(pair) => Answer::Entry(pair.map(encode_pair)),
            Answer::Count(count) => Answer::Count(count),
            Answer::Rows(rows) => Answer::Rows(encode_pairs(rows)),
            other => panic!("{other:?} answers nothing that was asked"),
        });
        Ok(encoded.collect())
    }

    /// Mostly near, at times before the start, and rarely far enough to take the parallel path.
    fn end_after(&mut self, key: u64) -> u64 {
        let end = match self.random.u8(..100) {
            0 => u64::MAX,
            1..10 => key.saturating_sub(1),
            _ => key.saturating_add(self.random.u64(..200)),
        };
        end.min(encode(T::Key::GREATEST))
    }

    fn check(&mut self) -> Result<()> {
        self.tree.validate()?;
        let mut keys = self.keys();
        keys.truncate(61);
        keys.extend([0, encode(T::Key::GREATEST)]);
        let (ends, limit) = (
            keys.iter().map(|&key| self.end_after(key)).collect::<Vec<_>>(),
            3usize.pow(self.random.u32(..9)) - 1,
        );
        self.tree.check(&self.model, &keys, &ends, limit)?;
        if !self.held.is_empty() {
            let mut picks = [(); 2].map(|()| self.random.usize(..self.held.len()));
            let (snapshot, model) = &self.held[picks[0]];
            snapshot.check(model, &keys, &ends, limit)?;
            picks.sort_unstable();
            self.tree.check_diff(&self.held[picks[0]], &self.held[picks[1]])?;
        }
        Ok(())
    }
}

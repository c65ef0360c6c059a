//! Seeded random calls of every kind, on a tree of any types and on its model.

use std::collections::HashSet;

use fastrand::Rng;
use lanework_btree::{Answer, Op};
use lanework_core::{Device, Result};
use lanework_testing::{is_under_sanitizer, sized};

use super::oracle::{self, Model, Operation, Readable, Tree};

/// The keys that an ordinary trial draws from.
pub const SPAN: usize = 30_000;

/// Each trial's seed, span and number of steps. A GPU's last has batches so large that it sorts them by radix.
pub fn trials(device: &Device, first_seed: u64, on_cpu: usize) -> impl Iterator<Item = (u64, usize, usize)> {
    let shapes = match device.is_gpu() {
        false => vec![(SPAN, 60); on_cpu],
        true if is_under_sanitizer() => vec![(SPAN, 12)],
        true => vec![(SPAN, 60), (SPAN, 60), (sized(device, SPAN, 20 * SPAN), 20)],
    };
    (first_seed..).zip(shapes).map(|(seed, (span, steps))| (seed, span, steps))
}

pub struct Caller {
    pub random: Rng,
    /// Any bits would nearly always give a long range of floats a NaN.
    has_small_values: bool,
}

impl Caller {
    pub fn new(seed: u64) -> Self {
        println!("seed {seed}");
        Self { random: Rng::with_seed(seed), has_small_values: seed % 2 == 1 }
    }

    /// Scattered, clustered, ascending, descending, or a few keys many times over.
    pub fn keys(&mut self, span: usize) -> Vec<usize> {
        let count = [1, 7, 100, 1024, 1025, span / 10, span * 3 / 10][self.random.usize(..7)];
        let (start, shape) = (self.random.usize(..span), self.random.u8(..7));
        let key = |i| match shape {
            0 => start + self.random.usize(..500),
            1 => start + i,
            2 => start + count - i,
            3 => [0, 1, span - 2, span - 1, start][self.random.usize(..5)],
            _ => self.random.usize(..span),
        };
        (0..count).map(key).map(|key| key % span).collect()
    }

    pub fn values(&mut self, tree: &dyn Tree, count: usize) -> Vec<u64> {
        let mut bits = || [0, u64::MAX, self.random.u64(..), self.random.u64(..)][self.random.usize(..4)];
        (0..count).map(|_| tree.value(bits(), self.has_small_values)).collect()
    }

    /// Any write but `compact`. After an error the model is as it was.
    pub fn write(&mut self, tree: &dyn Tree, model: &mut Model) -> Result<()> {
        let keys = self.keys(tree.span());
        let values = self.values(tree, keys.len());
        let before = Vec::from_iter(keys.iter().map(|key| model.get(key).copied()));
        match self.random.u8(..45) {
            kind @ 0..16 => {
                match kind < 12 {
                    true => tree.insert(&keys, &values)?,
                    false => assert!(tree.insert_returning(&keys, &values)? == before, "insert_returning"),
                }
                model.extend(keys.into_iter().zip(values));
            }
            16..21 => insert_if_absent(tree, model, &keys, &values)?,
            kind @ 21..32 => {
                match kind < 28 {
                    true => tree.erase(&keys)?,
                    false => assert!(tree.erase_returning(&keys)? == before, "erase_returning"),
                }
                keys.iter().for_each(|key| _ = model.remove(key));
            }
            32..40 => self.mix(tree, model, keys, values)?,
            40..44 => {
                let (from, to) = (keys[0], keys[keys.len() - 1]);
                tree.erase_range(from, to)?;
                model.retain(|key, _| !(from..=to).contains(key));
            }
            _ => tree.clear().map(|()| model.clear())?,
        }
        Ok(())
    }

    /// Writes on distinct keys, then reads, each as a mixed batch, so that the answers are certain.
    fn mix(
        &mut self,
        tree: &dyn Tree,
        model: &mut Model,
        mut keys: Vec<usize>,
        values: Vec<u64>,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        keys.retain(|&key| seen.insert(key));
        let mut kind = |kinds: [Op; 4]| kinds[self.random.usize(..4)];
        let writes: Vec<Operation> = (keys.iter().zip(values))
            .map(|(&key, value)| (kind([Op::GET, Op::ERASE, Op::INSERT, Op::INSERT]), key, value, 0))
            .collect();
        let kinds = [(); 300].map(|()| kind([Op::CEIL, Op::FLOOR, Op::COUNT, Op::RANGE]));
        let reads =
            kinds.into_iter().zip(keys).map(|(op, key)| (op, key, 0, self.end_after(key, tree.span())));
        for batch in [writes, reads.collect()] {
            for (answer, (op, key, value, end)) in tree.apply(&batch)?.into_iter().zip(batch) {
                let expected = match op {
                    Op::GET => Answer::Value(model.get(&key).copied()),
                    Op::INSERT => Answer::Value(model.insert(key, value)),
                    Op::ERASE => Answer::Value(model.remove(&key)),
                    Op::CEIL => Answer::Entry(oracle::ceil(model, key)),
                    Op::FLOOR => Answer::Entry(oracle::floor(model, key)),
                    Op::COUNT => Answer::Count(oracle::rows(model, key, end).count() as u64),
                    _ => Answer::Rows(oracle::rows(model, key, end).collect()),
                };
                assert!(answer == expected, "mixed {op:?} from {key} to {end}");
            }
        }
        Ok(())
    }

    /// Mostly near, at times before the start, and rarely far enough to take the parallel path.
    fn end_after(&mut self, key: usize, span: usize) -> usize {
        let end = match self.random.u8(..100) {
            0 => span,
            1..10 => key.saturating_sub(1),
            _ => key + self.random.usize(..200),
        };
        end.min(span - 1)
    }

    pub fn check(&mut self, source: &dyn Readable, model: &Model) -> Result<()> {
        let span = source.span();
        let mut keys = self.keys(span);
        keys.truncate(61);
        keys.extend([0, span - 1]);
        let ends = Vec::from_iter(keys.iter().map(|&key| self.end_after(key, span)));
        oracle::check_reads(source, model, &keys, &ends, 3u64.pow(self.random.u32(..9)) - 1)
    }
}

/// Of an absent key's elements the last gives the value, and exactly one that has that value is new.
pub fn insert_if_absent(tree: &dyn Tree, model: &mut Model, keys: &[usize], values: &[u64]) -> Result<()> {
    let answers = tree.insert_if_absent(keys, values)?;
    let pairs = keys.iter().copied().zip(values.iter().copied());
    let mut absent = Model::from_iter(pairs.clone().filter(|(key, _)| !model.contains_key(key)));
    model.extend(&absent);
    for ((key, value), (is_new, held)) in pairs.zip(answers) {
        assert_eq!(held, model[&key], "insert_if_absent's value for {key}");
        assert!(!is_new || absent.remove(&key) == Some(value), "{key} is not new");
    }
    assert!(absent.is_empty(), "no element added {:?}", absent.first_key_value());
    Ok(())
}

//! `BTreeMap` as the reference, and one interface over the things that are compared with it.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use lanework_btree::{Answer, MixedBatch};
use lanework_core::{Device, Key, Result, Word};

/// Stored keys, whose order the unit tests of `Key` tie to the real one, and the bits of values.
pub type Model = BTreeMap<u64, u64>;
pub type Pair = (u64, u64);

pub fn encode<T: Key>(value: T) -> u64 {
    value.to_stored().widen()
}

pub fn decode<T: Key>(stored: u64) -> T {
    T::from_stored(Word::narrow(stored))
}

pub fn decode_all<T: Key>(stored: &[u64]) -> Vec<T> {
    stored.iter().map(|&stored| decode(stored)).collect()
}

pub fn encode_pair<K: Key, V: Key>((key, value): (K, V)) -> Pair {
    (encode(key), encode(value))
}

pub fn encode_pairs<K: Key, V: Key>(pairs: Vec<(K, V)>) -> Vec<Pair> {
    pairs.into_iter().map(encode_pair).collect()
}

pub fn rows(model: &Model, from: u64, to: u64) -> impl DoubleEndedIterator<Item = Pair> {
    (from <= to).then(|| model.range(from..=to)).into_iter().flatten().map(|(&key, &value)| (key, value))
}

pub fn ceil(model: &Model, key: u64) -> Option<Pair> {
    model.range((Included(key), Unbounded)).next().map(|(&key, &value)| (key, value))
}

pub fn floor(model: &Model, key: u64) -> Option<Pair> {
    rows(model, 0, key).next_back()
}

pub trait Readable {
    /// Compares every kind of read with the model.
    fn check(&self, model: &Model, keys: &[u64], ends: &[u64], limit: usize) -> Result<()>;
}

pub trait Tree: Readable + Sized {
    type Key: Key;
    type Value: Key;
    type Snapshot: Readable;

    fn create(device: &Device) -> Result<Self>;
    fn insert(&self, keys: &[u64], values: &[u64]) -> Result<()>;
    fn erase(&self, keys: &[u64]) -> Result<()>;
    fn erase_range(&self, from: u64, to: u64) -> Result<()>;
    fn clear(&self) -> Result<()>;
    fn compact(&self) -> Result<()>;
    fn validate(&self) -> Result<()>;
    fn apply(
        &self,
        batch: &MixedBatch<Self::Key, Self::Value>,
    ) -> Result<Vec<Answer<Self::Key, Self::Value>>>;

    fn snapshot(&self) -> Result<Option<Self::Snapshot>> {
        Ok(None)
    }

    fn check_diff(&self, _older: &(Self::Snapshot, Model), _newer: &(Self::Snapshot, Model)) -> Result<()> {
        Ok(())
    }
}

macro_rules! readable {
    ($($source:ident),*) => {$(
        impl<K: Key, V: Key> Readable for $source<K, V> {
            fn check(&self, model: &Model, keys: &[u64], ends: &[u64], limit: usize) -> Result<()> {
                let (from, to) = (decode_all::<K>(keys), decode_all::<K>(ends));
                let (got, ceils, floors) = (self.get(&from)?.to_vec()?, self.ceil(&from)?.to_vec()?, self.floor(&from)?.to_vec()?);
                let (ranges, pages) = (self.range(&from, &to)?.to_vec()?, self.range_limited(&from, &to, limit as u64)?.to_vec()?);
                let counts = self.count(&from, &to)?.to_vec()?;
                for (i, (&key, &end)) in keys.iter().zip(ends).enumerate() {
                    let expected: Vec<_> = rows(model, key, end).collect();
                    assert_eq!(got[i].map(encode), model.get(&key).copied(), "get {key}");
                    assert_eq!(ceils[i].map(encode_pair), ceil(model, key), "ceil {key}");
                    assert_eq!(floors[i].map(encode_pair), floor(model, key), "floor {key}");
                    assert_eq!(counts[i], expected.len() as u64, "count {key} to {end}");
                    assert!(encode_pairs(ranges[i].clone()) == expected, "range {key} to {end}");
                    assert!(encode_pairs(pages[i].clone()) == expected[..limit.min(expected.len())], "page {key} to {end}");
                }
                assert_eq!(self.len()?, model.len() as u64);
                assert!(encode_pairs(self.export()?.to_vec()?).into_iter().eq(rows(model, 0, u64::MAX)), "export");
                Ok(())
            }
        }
    )*};
}

macro_rules! writes {
    () => {
        type Key = K;
        type Value = V;

        fn create(device: &Device) -> Result<Self> {
            Self::new(device)
        }

        fn insert(&self, keys: &[u64], values: &[u64]) -> Result<()> {
            self.insert(&decode_all::<K>(keys), &decode_all::<V>(values))
        }

        fn erase(&self, keys: &[u64]) -> Result<()> {
            self.erase(&decode_all::<K>(keys))
        }

        fn erase_range(&self, from: u64, to: u64) -> Result<()> {
            self.erase_range(decode(from), decode(to))
        }

        fn clear(&self) -> Result<()> {
            self.clear()
        }

        fn compact(&self) -> Result<()> {
            self.compact()
        }

        fn validate(&self) -> Result<()> {
            self.validate()
        }

        fn apply(&self, batch: &MixedBatch<K, V>) -> Result<Vec<Answer<K, V>>> {
            self.apply(batch)?.to_vec()
        }
    };
}

pub(crate) use {readable, writes};

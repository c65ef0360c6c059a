//! `BTreeMap` as the reference, and one interface over the things of all types that are compared with it.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use lanework_btree::{Answer, MixedBatch, Op};
use lanework_core::{Device, Result, Rows, Values};

use super::keys::{KeySpace, TestKey};
use super::values::{TestValue, decode, decode_all, encode};
use crate::Subject;

/// The ranks of keys, and encoded values.
pub type Model = BTreeMap<usize, u64>;
pub type Pair = (usize, u64);

/// A kind, a key, a value and a range's end.
pub type Operation = (Op, usize, u64, usize);

pub fn rows(model: &Model, from: usize, to: usize) -> impl DoubleEndedIterator<Item = Pair> {
    (from <= to).then(|| model.range(from..=to)).into_iter().flatten().map(|(&key, &value)| (key, value))
}

pub fn ceil(model: &Model, key: usize) -> Option<Pair> {
    rows(model, key, usize::MAX).next()
}

pub fn floor(model: &Model, key: usize) -> Option<Pair> {
    rows(model, 0, key).next_back()
}

pub enum Page {
    All,
    First(u64),
    Last(u64),
}

pub trait Readable: Any + Send + Sync {
    /// The number of keys that have a rank.
    fn span(&self) -> usize;
    fn on(&self, device: &Device) -> Result<Box<dyn Readable>>;
    fn get(&self, keys: &[usize]) -> Result<Vec<Option<u64>>>;
    fn contains(&self, keys: &[usize]) -> Result<Vec<bool>>;
    fn ceil(&self, keys: &[usize]) -> Result<Vec<Option<Pair>>>;
    fn floor(&self, keys: &[usize]) -> Result<Vec<Option<Pair>>>;
    fn range(&self, from: &[usize], to: &[usize], page: Page) -> Result<Vec<Vec<Pair>>>;
    fn count(&self, from: &[usize], to: &[usize]) -> Result<Vec<u64>>;
    /// Compares the sum, minimum and maximum of each range with those of its rows.
    fn check_folds(&self, from: &[usize], to: &[usize], rows: &[Vec<Pair>]) -> Result<()>;
    fn len(&self) -> Result<u64>;
    fn export(&self) -> Result<Vec<Pair>>;
}

pub trait Tree: Readable {
    /// A value that suits the tree: any bits, or a small number whose sums are exact.
    fn value(&self, bits: u64, is_small: bool) -> u64;
    fn insert(&self, keys: &[usize], values: &[u64]) -> Result<()>;
    fn insert_returning(&self, keys: &[usize], values: &[u64]) -> Result<Vec<Option<u64>>>;
    fn insert_if_absent(&self, keys: &[usize], values: &[u64]) -> Result<Vec<(bool, u64)>>;
    fn erase(&self, keys: &[usize]) -> Result<()>;
    fn erase_returning(&self, keys: &[usize]) -> Result<Vec<Option<u64>>>;
    fn erase_range(&self, from: usize, to: usize) -> Result<()>;
    fn apply(&self, operations: &[Operation]) -> Result<Vec<Answer<usize, u64>>>;
    fn clear(&self) -> Result<()>;
    fn compact(&self) -> Result<()>;
    fn validate(&self) -> Result<()>;
}

/// A tree or a snapshot, behind those interfaces.
pub struct Ranked<T, K> {
    pub typed: T,
    pub space: Arc<KeySpace<K>>,
}

pub fn new_tree<K: TestKey, V: TestValue>(device: &Device, span: usize) -> Result<Ranked<Subject<K, V>, K>> {
    Ok(Ranked { typed: Subject::new(device)?, space: Arc::new(KeySpace::new(span)) })
}

impl<K: TestKey> KeySpace<K> {
    pub fn pairs<V: TestValue>(&self, pairs: Vec<(K, V)>) -> Vec<Pair> {
        let mut last = 0;
        let ranked = pairs.into_iter().map(|(key, value)| {
            last = self.rank(&key, last);
            (last, encode(value))
        });
        ranked.collect()
    }

    pub fn entry<V: TestValue>(&self, entry: Option<(K, V)>) -> Option<Pair> {
        entry.map(|(key, value)| (self.rank(&key, 0), encode(value)))
    }

    pub fn rows<V: TestValue>(&self, rows: Rows<K, V>) -> Result<Vec<Vec<Pair>>> {
        Ok(rows.to_vec()?.into_iter().map(|pairs| self.pairs(pairs)).collect())
    }
}

pub fn encode_found<V: TestValue>(found: Values<V>) -> Result<Vec<Option<u64>>> {
    Ok(found.to_vec()?.into_iter().map(|value| value.map(encode)).collect())
}

/// Trees and snapshots have the same reads, but no trait for them.
macro_rules! readable {
    ($source:ident) => {
        impl<K: TestKey, V: TestValue> Readable for Ranked<$source<K, V>, K> {
            fn span(&self) -> usize {
                self.space.0.len()
            }

            fn on(&self, device: &Device) -> Result<Box<dyn Readable>> {
                Ok(Box::new(Self { typed: self.typed.on(device)?, space: self.space.clone() }))
            }

            fn get(&self, keys: &[usize]) -> Result<Vec<Option<u64>>> {
                encode_found(self.typed.get(K::batch(&self.space.keys(keys)))?)
            }

            fn contains(&self, keys: &[usize]) -> Result<Vec<bool>> {
                self.typed.contains(K::batch(&self.space.keys(keys)))?.to_vec()
            }

            fn ceil(&self, keys: &[usize]) -> Result<Vec<Option<Pair>>> {
                let found = self.typed.ceil(K::batch(&self.space.keys(keys)))?.to_vec()?;
                Ok(found.into_iter().map(|entry| self.space.entry(entry)).collect())
            }

            fn floor(&self, keys: &[usize]) -> Result<Vec<Option<Pair>>> {
                let found = self.typed.floor(K::batch(&self.space.keys(keys)))?.to_vec()?;
                Ok(found.into_iter().map(|entry| self.space.entry(entry)).collect())
            }

            fn range(&self, from: &[usize], to: &[usize], page: Page) -> Result<Vec<Vec<Pair>>> {
                let (from, to) = (self.space.keys(from), self.space.keys(to));
                let (from, to) = (K::batch(&from), K::batch(&to));
                self.space.rows(match page {
                    Page::All => self.typed.range(from, to)?,
                    Page::First(limit) => self.typed.range_limited(from, to, limit)?,
                    Page::Last(limit) => self.typed.range_descending(from, to, limit)?,
                })
            }

            fn count(&self, from: &[usize], to: &[usize]) -> Result<Vec<u64>> {
                self.typed.count(K::batch(&self.space.keys(from)), K::batch(&self.space.keys(to)))?.to_vec()
            }

            fn check_folds(&self, from: &[usize], to: &[usize], rows: &[Vec<Pair>]) -> Result<()> {
                let (from, to) = (self.space.keys(from), self.space.keys(to));
                let sums = self.typed.sum(K::batch(&from), K::batch(&to))?.to_vec()?;
                let least = self.typed.min(K::batch(&from), K::batch(&to))?.to_vec()?;
                let greatest = self.typed.max(K::batch(&from), K::batch(&to))?.to_vec()?;
                for (i, rows) in rows.iter().enumerate() {
                    let values = Vec::from_iter(
                        rows.iter().map(|&(_, value)| $crate::both_trees::values::decode(value)),
                    );
                    $crate::both_trees::values::check_folds::<V>(&values, sums[i], [least[i], greatest[i]]);
                }
                Ok(())
            }

            fn len(&self) -> Result<u64> {
                self.typed.len()
            }

            fn export(&self) -> Result<Vec<Pair>> {
                Ok(self.space.pairs(self.typed.export()?.to_vec()?))
            }
        }
    };
}

pub(crate) use readable;

self::readable!(Subject);

impl<K: TestKey, V: TestValue> Tree for Ranked<Subject<K, V>, K> {
    fn value(&self, bits: u64, is_small: bool) -> u64 {
        encode(if is_small { V::from_small(bits as i16) } else { decode(bits) })
    }

    fn insert(&self, keys: &[usize], values: &[u64]) -> Result<()> {
        self.typed.insert(K::batch(&self.space.keys(keys)), &decode_all::<V>(values))
    }

    fn insert_returning(&self, keys: &[usize], values: &[u64]) -> Result<Vec<Option<u64>>> {
        encode_found(self.typed.insert_returning(K::batch(&self.space.keys(keys)), &decode_all::<V>(values))?)
    }

    fn insert_if_absent(&self, keys: &[usize], values: &[u64]) -> Result<Vec<(bool, u64)>> {
        let found =
            self.typed.insert_if_absent(K::batch(&self.space.keys(keys)), &decode_all::<V>(values))?;
        Ok(found.to_vec()?.into_iter().map(|(is_new, value)| (is_new, encode(value))).collect())
    }

    fn erase(&self, keys: &[usize]) -> Result<()> {
        self.typed.erase(K::batch(&self.space.keys(keys)))
    }

    fn erase_returning(&self, keys: &[usize]) -> Result<Vec<Option<u64>>> {
        encode_found(self.typed.erase_returning(K::batch(&self.space.keys(keys)))?)
    }

    fn erase_range(&self, from: usize, to: usize) -> Result<()> {
        self.typed.erase_range(self.space.key(from), self.space.key(to))
    }

    fn apply(&self, operations: &[Operation]) -> Result<Vec<Answer<usize, u64>>> {
        let mut batch = MixedBatch::new();
        for &(op, key, value, end) in operations {
            let key = self.space.key(key);
            match op {
                Op::GET => batch.get(key),
                Op::INSERT => batch.insert(key, decode(value)),
                Op::ERASE => batch.erase(key),
                Op::CEIL => batch.ceil(key),
                Op::FLOOR => batch.floor(key),
                Op::COUNT => batch.count(key, self.space.key(end)),
                _ => batch.range(key, self.space.key(end)),
            };
        }
        let answers = self.typed.apply(&batch)?.to_vec()?.into_iter().map(|answer| match answer {
            Answer::Value(value) => Answer::Value(value.map(encode)),
            Answer::Entry(entry) => Answer::Entry(self.space.entry(entry)),
            Answer::Count(count) => Answer::Count(count),
            Answer::Rows(rows) => Answer::Rows(self.space.pairs(rows)),
            other => panic!("{other:?} answers nothing that was asked"),
        });
        Ok(answers.collect())
    }

    fn clear(&self) -> Result<()> {
        self.typed.clear()
    }

    fn compact(&self) -> Result<()> {
        self.typed.compact()
    }

    fn validate(&self) -> Result<()> {
        self.typed.validate()
    }
}

/// Compares every kind of read with the model.
pub fn check_reads(
    source: &dyn Readable,
    model: &Model,
    keys: &[usize],
    ends: &[usize],
    limit: u64,
) -> Result<()> {
    let (got, held) = (source.get(keys)?, source.contains(keys)?);
    let (ceils, floors, counts) = (source.ceil(keys)?, source.floor(keys)?, source.count(keys, ends)?);
    let ranges = source.range(keys, ends, Page::All)?;
    let (firsts, lasts) =
        (source.range(keys, ends, Page::First(limit))?, source.range(keys, ends, Page::Last(limit))?);
    for (i, (&key, &end)) in keys.iter().zip(ends).enumerate() {
        assert_eq!((got[i], held[i]), (model.get(&key).copied(), model.contains_key(&key)), "get {key}");
        assert_eq!(ceils[i], ceil(model, key), "ceil {key}");
        assert_eq!(floors[i], floor(model, key), "floor {key}");
        assert!(rows(model, key, end).eq(ranges[i].iter().copied()), "range {key} to {end}");
        assert_eq!(counts[i], ranges[i].len() as u64, "count {key} to {end}");
        assert!(ranges[i].iter().take(limit as usize).eq(&firsts[i]), "first {limit} from {key} to {end}");
        assert!(
            ranges[i].iter().rev().take(limit as usize).eq(&lasts[i]),
            "last {limit} from {key} to {end}"
        );
    }
    source.check_folds(keys, ends, &ranges)?;
    check_contents(source, model)
}

#[track_caller]
pub fn check_contents(source: &dyn Readable, model: &Model) -> Result<()> {
    assert_eq!(source.len()?, model.len() as u64);
    assert!(source.export()?.into_iter().eq(rows(model, 0, usize::MAX)), "export");
    Ok(())
}

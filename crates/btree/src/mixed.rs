//! The inputs and outputs of a mixed batch.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use lanework_core::raw::{Column, ColumnOf, RawKeys};
use lanework_core::{Buffer, Error, Keys, OrderedKey, Result, Rows, Value, Values, View};

use crate::ffi;
use crate::raw::RawOperations;

/// The kind of one operation in a mixed batch. It is one byte, so that a kernel can write a column of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Op(pub(crate) u8);

impl Op {
    /// Finds the key's value. Code 0.
    pub const GET: Self = Self(ffi::LW_OP_GET as u8);
    /// Inserts the key and value, or replaces the value, and finds the value before. Code 1.
    pub const INSERT: Self = Self(ffi::LW_OP_INSERT as u8);
    /// Erases the key, and finds the value before. Code 2.
    pub const ERASE: Self = Self(ffi::LW_OP_ERASE as u8);
    /// Finds the pair with the least key that is at least the key. Code 3.
    pub const CEIL: Self = Self(ffi::LW_OP_CEIL as u8);
    /// Finds the pair with the greatest key that is at most the key. Code 4.
    pub const FLOOR: Self = Self(ffi::LW_OP_FLOOR as u8);
    /// Counts the pairs from the key to the end, inclusive. Code 5.
    pub const COUNT: Self = Self(ffi::LW_OP_COUNT as u8);
    /// Lists the pairs from the key to the end, inclusive. Code 6.
    pub const RANGE: Self = Self(ffi::LW_OP_RANGE as u8);
    /// Takes a snapshot, in a versioned tree. Code 7.
    pub const SNAPSHOT: Self = Self(ffi::LW_OP_SNAPSHOT as u8);
}

/// The kinds of operation that a batch's columns and its tree allow, as a bit for each.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Allowed(u8);

impl Allowed {
    pub(crate) fn new(has_values: bool, has_ends: bool, is_versioned: bool) -> Self {
        let needs = [
            (Op::INSERT, has_values),
            (Op::COUNT, has_ends),
            (Op::RANGE, has_ends),
            (Op::SNAPSHOT, is_versioned),
        ];
        Self(needs.iter().fold(u8::MAX, |bits, (op, is_met)| bits & !(u8::from(!is_met) << op.0)))
    }

    pub(crate) fn bits(self) -> u64 {
        self.0.into()
    }

    pub(crate) fn has(self, op: Op) -> bool {
        self.0.checked_shr(op.0.into()).is_some_and(|bits| bits & 1 == 1)
    }

    pub(crate) fn check(self, op: Op) -> Result<()> {
        let fault = match op {
            _ if self.has(op) => return Ok(()),
            Op::INSERT => "inserts, but no column of values",
            Op::COUNT | Op::RANGE => "counts or ranges, but no column of ends",
            Op::SNAPSHOT => "snapshots, which only a versioned tree can take",
            _ => "operations whose code is none of `Op`'s",
        };
        Err(Error::InvalidInput(format!("the batch has {fault}")))
    }
}

/// A mixed batch as columns, on the host or the device. All columns have the same length.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Operations<'a, K, V> {
    ops: View<'a, Op>,
    keys: RawKeys<'a>,
    values: Option<View<'a, V>>,
    ends: Option<RawKeys<'a>>,
    key: PhantomData<fn() -> K>,
}

impl<'a, K: OrderedKey, V: Value> Operations<'a, K, V> {
    /// Each operation's kind and key.
    pub fn new(ops: impl Into<View<'a, Op>>, keys: impl Keys<'a, K>) -> Self {
        Self { ops: ops.into(), keys: keys.untyped(), values: None, ends: None, key: PhantomData }
    }

    /// Adds the column that inserts take their values from.
    pub fn values(self, values: impl Into<View<'a, V>>) -> Self {
        Self { values: Some(values.into()), ..self }
    }

    /// Adds the column that counts and ranges take their last keys from.
    pub fn ends(self, ends: impl Keys<'a, K>) -> Self {
        Self { ends: Some(ends.untyped()), ..self }
    }

    #[doc(hidden)]
    pub fn untyped(self) -> RawOperations<'a> {
        RawOperations {
            ops: self.ops,
            keys: self.keys,
            values: self.values.map(Column::of::<V>),
            ends: self.ends,
        }
    }
}

/// Builds a mixed batch on the host, one operation at a time.
#[derive(Debug, Clone)]
pub struct MixedBatch<K, V> {
    ops: Vec<Op>,
    keys: Vec<K>,
    values: Vec<V>,
    ends: Vec<K>,
}

impl<K, V> Default for MixedBatch<K, V> {
    fn default() -> Self {
        Self { ops: Vec::new(), keys: Vec::new(), values: Vec::new(), ends: Vec::new() }
    }
}

impl<K: OrderedKey, V: Value> MixedBatch<K, V> {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of operations.
    pub fn len(&self) -> usize {
        self.ops.len()
    }

    /// Whether there are no operations.
    pub fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    /// Adds an [`Op::GET`].
    pub fn get(&mut self, key: K) -> &mut Self {
        self.push(Op::GET, key, V::zeroed(), K::blank())
    }

    /// Adds an [`Op::INSERT`].
    pub fn insert(&mut self, key: K, value: V) -> &mut Self {
        self.push(Op::INSERT, key, value, K::blank())
    }

    /// Adds an [`Op::ERASE`].
    pub fn erase(&mut self, key: K) -> &mut Self {
        self.push(Op::ERASE, key, V::zeroed(), K::blank())
    }

    /// Adds an [`Op::CEIL`].
    pub fn ceil(&mut self, key: K) -> &mut Self {
        self.push(Op::CEIL, key, V::zeroed(), K::blank())
    }

    /// Adds an [`Op::FLOOR`].
    pub fn floor(&mut self, key: K) -> &mut Self {
        self.push(Op::FLOOR, key, V::zeroed(), K::blank())
    }

    /// Adds an [`Op::COUNT`].
    pub fn count(&mut self, from: K, to: K) -> &mut Self {
        self.push(Op::COUNT, from, V::zeroed(), to)
    }

    /// Adds an [`Op::RANGE`].
    pub fn range(&mut self, from: K, to: K) -> &mut Self {
        self.push(Op::RANGE, from, V::zeroed(), to)
    }

    /// Adds an [`Op::SNAPSHOT`].
    pub fn snapshot(&mut self) -> &mut Self {
        self.push(Op::SNAPSHOT, K::blank(), V::zeroed(), K::blank())
    }

    fn push(&mut self, op: Op, key: K, value: V, end: K) -> &mut Self {
        self.ops.push(op);
        self.keys.push(key);
        self.values.push(value);
        self.ends.push(end);
        self
    }
}

impl<'a, K: OrderedKey, V: Value> From<&'a MixedBatch<K, V>> for Operations<'a, K, V> {
    fn from(batch: &'a MixedBatch<K, V>) -> Self {
        let (ops, values) = ((&batch.ops).into(), Some((&batch.values).into()));
        Self { ops, keys: K::rows(&batch.keys), values, ends: Some(K::rows(&batch.ends)), key: PhantomData }
    }
}

/// The answer to one operation of a mixed batch.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer<K, V> {
    /// For a get, the value. For an insert or an erase, the value before it.
    Value(Option<V>),
    /// For a ceil or a floor.
    Entry(Option<(K, V)>),
    /// For a count.
    Count(u64),
    /// For a range.
    Rows(Vec<(K, V)>),
    /// For a snapshot, its version.
    Version(u64),
}

/// The answers to a mixed batch, as columns on the device with a place for every operation.
#[derive(Debug)]
pub struct Answers<K, V> {
    pub(crate) ops: Buffer<Op>,
    pub(crate) allowed: Allowed,
    pub(crate) values: Values<V>,
    pub(crate) keys: Option<ColumnOf<K>>,
    pub(crate) counts: Option<Buffer<u64>>,
    pub(crate) rows: Option<Rows<K, V>>,
}

impl<K: OrderedKey, V: Value> Answers<K, V> {
    /// The number of operations.
    pub fn len(&self) -> usize {
        self.ops.len()
    }

    /// Whether there were no operations.
    pub fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    /// The value that each get, insert, erase, ceil or floor found.
    pub fn values(&self) -> &Values<V> {
        &self.values
    }

    /// The key that each ceil or floor found, unless the batch is known to have had none.
    pub fn keys(&self) -> Option<&K::Column> {
        self.keys.as_ref().map(ColumnOf::get)
    }

    /// The size of each count or range, and the version of each snapshot, unless the batch is known to have had none.
    pub fn counts(&self) -> Option<&Buffer<u64>> {
        self.counts.as_ref()
    }

    /// The pairs of each range, if the batch had any.
    pub fn rows(&self) -> Option<&Rows<K, V>> {
        self.rows.as_ref()
    }

    /// Copies the answers to the host.
    ///
    /// # Errors
    /// If the batch changed nothing because its kinds, which were on the device, are not allowed.
    pub fn to_vec(&self) -> Result<Vec<Answer<K, V>>> {
        let ops = self.ops.to_vec()?;
        ops.iter().try_for_each(|&op| self.allowed.check(op))?;
        let values = self.values.to_vec()?;
        let keys = self.keys().map_or(Ok(Vec::new()), K::download)?;
        let counts = self.counts.as_ref().map_or(Ok(Vec::new()), Buffer::to_vec)?;
        let mut rows = self.rows.as_ref().map_or(Ok(Vec::new()), Rows::to_vec)?;
        let answers = ops.into_iter().enumerate().map(|(i, op)| match op {
            Op::CEIL | Op::FLOOR => Answer::Entry(values[i].map(|value| (keys[i].clone(), value))),
            Op::COUNT => Answer::Count(counts[i]),
            Op::RANGE => Answer::Rows(std::mem::take(&mut rows[i])),
            Op::SNAPSHOT => Answer::Version(counts[i]),
            _ => Answer::Value(values[i]),
        });
        Ok(answers.collect())
    }
}

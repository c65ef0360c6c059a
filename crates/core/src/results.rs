//! Results, in Arrow's layout. They stay on the device until `to_vec`, which waits for them.

use crate::raw::{ColumnOf, OwnedColumn};
use crate::{Buffer, OrderedKey, Result, Value, View};

fn is_set(bitmap: &[u8], i: usize) -> bool {
    bitmap[i / 8] >> (i % 8) & 1 == 1
}

/// A yes or a no, for each query.
#[derive(Debug)]
pub struct Mask {
    bits: Buffer<u8>,
    len: usize,
}

impl Mask {
    #[doc(hidden)]
    pub fn new(bits: Buffer<u8>, len: usize) -> Self {
        assert_eq!(bits.len(), len.div_ceil(8));
        Self { bits, len }
    }

    /// The number of queries.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A bit for each query, lowest first.
    pub fn bits(&self) -> &Buffer<u8> {
        &self.bits
    }

    /// Copies the answers to the host.
    pub fn to_vec(&self) -> Result<Vec<bool>> {
        let bits = self.bits.to_vec()?;
        Ok((0..self.len).map(|i| is_set(&bits, i)).collect())
    }
}

/// A value or nothing, for each query.
#[derive(Debug)]
pub struct Values<V> {
    values: Buffer<V>,
    validity: Buffer<u8>,
}

impl<V: Value> Values<V> {
    #[doc(hidden)]
    pub fn new(values: Buffer<V>, validity: Buffer<u8>) -> Self {
        assert_eq!(validity.len(), values.len().div_ceil(8));
        Self { values, validity }
    }

    /// The number of queries.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Each query's value, or zero where it has none.
    pub fn values(&self) -> &Buffer<V> {
        &self.values
    }

    /// A bit for each query, lowest first, that is set where it has a value.
    pub fn validity(&self) -> &Buffer<u8> {
        &self.validity
    }

    /// The values as the input of another call, with a null for each query that has none.
    pub fn view(&self) -> View<'_, V> {
        self.values.view().with_validity(&self.validity).expect("there is a bit for each")
    }

    /// Whether each query has a value.
    pub fn into_mask(self) -> Mask {
        Mask::new(self.validity, self.values.len())
    }

    /// Copies the answers to the host.
    pub fn to_vec(&self) -> Result<Vec<Option<V>>> {
        let (values, validity) = (self.values.to_vec()?, self.validity.to_vec()?);
        Ok(values.iter().enumerate().map(|(i, &value)| is_set(&validity, i).then_some(value)).collect())
    }
}

impl<'a, V: Value> From<&'a Values<V>> for View<'a, V> {
    fn from(values: &'a Values<V>) -> Self {
        values.view()
    }
}

/// What an `insert_if_absent` found, for each element of its batch.
#[derive(Debug)]
pub struct Inserted<V> {
    is_new: Mask,
    held: Buffer<V>,
}

impl<V: Value> Inserted<V> {
    #[doc(hidden)]
    pub fn new((is_new, held): (Mask, Option<OwnedColumn>)) -> Self {
        Self { is_new, held: held.expect("a set returns only the mask").typed() }
    }

    /// Whether the element added its key. Of equal keys in the batch, at most one did.
    pub fn is_new(&self) -> &Mask {
        &self.is_new
    }

    /// The value that the element's key now has or, in an index, its row.
    pub fn values(&self) -> &Buffer<V> {
        &self.held
    }

    /// Copies both answers to the host.
    pub fn to_vec(&self) -> Result<Vec<(bool, V)>> {
        Ok(self.is_new.to_vec()?.into_iter().zip(self.values().to_vec()?).collect())
    }
}

/// A pair or nothing, for each query.
#[derive(Debug)]
pub struct Entries<K, V> {
    keys: ColumnOf<K>,
    values: Values<V>,
}

impl<K: OrderedKey, V: Value> Entries<K, V> {
    #[doc(hidden)]
    pub fn new(keys: K::Column, values: Values<V>) -> Self {
        assert_eq!(K::untyped(&keys).len(), values.len());
        Self { keys: ColumnOf::new(keys), values }
    }

    /// The number of queries.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Each query's key, or zero where it has none.
    pub fn keys(&self) -> &K::Column {
        self.keys.get()
    }

    /// Each query's value, and whether it has a pair.
    pub fn values(&self) -> &Values<V> {
        &self.values
    }

    /// Copies the answers to the host.
    pub fn to_vec(&self) -> Result<Vec<Option<(K, V)>>> {
        Ok(K::download(self.keys())?
            .into_iter()
            .zip(self.values.to_vec()?)
            .map(|(key, value)| Some((key, value?)))
            .collect())
    }
}

/// Pairs, as a column of keys and a column of values.
#[derive(Debug)]
pub struct Pairs<K, V> {
    keys: ColumnOf<K>,
    values: Buffer<V>,
}

/// What [`Pairs`] can have as keys: any [`OrderedKey`] or [`Score`](crate::Score).
pub trait PairedKey: Sized {
    /// A column of them, on a device.
    type Column: std::fmt::Debug + Send + Sync + 'static;

    #[doc(hidden)]
    fn rows_in(column: &Self::Column) -> usize;
    #[doc(hidden)]
    fn column_to_vec(column: &Self::Column) -> Result<Vec<Self>>;
}

impl<K: OrderedKey> PairedKey for K {
    type Column = K::Column;

    fn rows_in(column: &K::Column) -> usize {
        K::untyped(column).len()
    }

    fn column_to_vec(column: &K::Column) -> Result<Vec<K>> {
        K::download(column)
    }
}

impl<K: PairedKey, V: Value> Pairs<K, V> {
    #[doc(hidden)]
    pub fn new(keys: K::Column, values: Buffer<V>) -> Self {
        assert_eq!(K::rows_in(&keys), values.len());
        Self { keys: ColumnOf::new(keys), values }
    }

    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The keys.
    pub fn keys(&self) -> &K::Column {
        self.keys.get()
    }

    /// The values.
    pub fn values(&self) -> &Buffer<V> {
        &self.values
    }

    /// Copies the pairs to the host.
    pub fn to_vec(&self) -> Result<Vec<(K, V)>> {
        Ok(K::column_to_vec(self.keys())?.into_iter().zip(self.values.to_vec()?).collect())
    }
}

/// A list of pairs, for each query.
#[derive(Debug)]
pub struct Rows<K, V> {
    offsets: Buffer<u64>,
    pairs: Pairs<K, V>,
}

impl<K: OrderedKey, V: Value> Rows<K, V> {
    #[doc(hidden)]
    pub fn new(offsets: Buffer<u64>, pairs: Pairs<K, V>) -> Self {
        assert!(!offsets.is_empty());
        Self { offsets, pairs }
    }

    /// The number of queries.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Query `i`'s list is the pairs from `offsets[i]` to before `offsets[i + 1]`.
    pub fn offsets(&self) -> &Buffer<u64> {
        &self.offsets
    }

    /// All the lists, end to end.
    pub fn pairs(&self) -> &Pairs<K, V> {
        &self.pairs
    }

    /// Gives up the offsets.
    pub fn into_pairs(self) -> Pairs<K, V> {
        self.pairs
    }

    /// Copies the lists to the host.
    pub fn to_vec(&self) -> Result<Vec<Vec<(K, V)>>> {
        let (offsets, pairs) = (self.offsets.to_vec()?, self.pairs.to_vec()?);
        Ok(offsets.windows(2).map(|bounds| pairs[bounds[0] as usize..bounds[1] as usize].to_vec()).collect())
    }
}

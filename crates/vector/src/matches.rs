use std::fmt;
use std::sync::Arc;

use lanework_core::Buffer;

use crate::store::Store;
use crate::{Id, Result, Vector};

/// A row that a search found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Match {
    /// The row's id.
    pub id: Id,
    /// Its distance from the query.
    pub distance: f64,
    /// Its vector, from [`Matches::to_vec_with_vectors`].
    pub vector: Option<Vector>,
}

/// A list of matches for each query, on the device. Later writes don't change it, and it keeps the rows' memory alive.
pub struct Matches {
    store: Arc<Store>,
    offsets: Buffer<u64>,
    rows: Buffer<u32>,
    distances: Buffer<f64>,
}

impl Matches {
    /// # Safety
    /// The rows are those of some version of the store.
    pub(crate) unsafe fn new(
        store: Arc<Store>,
        offsets: Buffer<u64>,
        rows: Buffer<u32>,
        distances: Buffer<f64>,
    ) -> Self {
        Self { store, offsets, rows, distances }
    }

    pub(crate) fn none(store: Arc<Store>, queries: usize) -> Result<Self> {
        let device = &store.device;
        Ok(Self {
            offsets: Buffer::zeroed(device, queries + 1)?,
            rows: Buffer::zeroed(device, 0)?,
            distances: Buffer::zeroed(device, 0)?,
            store,
        })
    }

    /// The number of queries.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Query `i`'s matches are those from `offsets[i]` to before `offsets[i + 1]`.
    pub fn offsets(&self) -> &Buffer<u64> {
        &self.offsets
    }

    /// The distances of all the matches, end to end.
    pub fn distances(&self) -> &Buffer<f64> {
        &self.distances
    }

    /// Copies the lists to the host.
    pub fn to_vec(&self) -> Result<Vec<Vec<Match>>> {
        self.collect(&[])
    }

    /// Copies the lists to the host, with each match's vector.
    pub fn to_vec_with_vectors(&self) -> Result<Vec<Vec<Match>>> {
        // SAFETY: a version's rows are written.
        self.collect(&unsafe { self.store.read_vectors(self.rows.view()) }?)
    }

    fn collect(&self, vectors: &[u8]) -> Result<Vec<Vec<Match>>> {
        // SAFETY: a version's rows are written.
        let ids = unsafe { self.store.read_ids(self.rows.view(), usize::MAX) }?;
        let (schema, distances) = (self.store.schema, self.distances.to_vec()?);
        let vector = |i| vectors.chunks(schema.row_bytes()).nth(i).map(|bytes| Vector::decode(schema, bytes));
        let list = |ends: &[u64]| {
            (ends[0] as usize..ends[1] as usize)
                .map(|i| Match { id: ids.id(i), distance: distances[i], vector: vector(i) })
                .collect()
        };
        Ok(self.offsets.to_vec()?.windows(2).map(list).collect())
    }
}

impl fmt::Debug for Matches {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Matches")
            .field("queries", &self.len())
            .field("matches", &self.rows.len())
            .finish()
    }
}

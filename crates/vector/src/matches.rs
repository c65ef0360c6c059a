use std::fmt;
use std::sync::Arc;

use lanework_core::Buffer;
use lanework_core::raw::Call;
use lanework_core::raw::ffi::{lw_failure, lw_queue};

use crate::ffi::lw_vector_answers;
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
    pub(crate) store: Arc<Store>,
    pub(crate) offsets: Buffer<u64>,
    /// Of some version of the store.
    pub(crate) rows: Buffer<u32>,
    pub(crate) distances: Buffer<f64>,
}

impl Matches {
    /// Runs one of the functions that give answers. The inner error is the count of a search that found too many.
    ///
    /// # Safety
    /// `search` is such a function, with valid arguments, for so many queries and some version of the store.
    pub(crate) unsafe fn unless_too_many(
        store: &Arc<Store>,
        queries: usize,
        search: impl FnOnce(*const lw_queue, *mut lw_vector_answers) -> lw_failure,
    ) -> Result<Result<Self, u64>> {
        let (call, mut answers) =
            (Call::new(&store.device, "VectorIndex::search")?, lw_vector_answers::default());
        // SAFETY: the caller vouches for the function, which fills the arrays that it gives.
        unsafe {
            call.run(|queue| search(queue, &mut answers))?;
            if answers.offsets.is_null() {
                return Ok(Err(answers.count));
            }
            Ok(Ok(Self {
                store: store.clone(),
                offsets: call.adopt(answers.offsets.cast(), queries + 1),
                rows: call.adopt(answers.rows.cast(), answers.count as usize),
                distances: call.adopt(answers.distances.cast(), answers.count as usize),
            }))
        }
    }

    /// Likewise, for a search with no limit on its matches.
    ///
    /// # Safety
    /// The same.
    pub(crate) unsafe fn from_call(
        store: &Arc<Store>,
        queries: usize,
        search: impl FnOnce(*const lw_queue, *mut lw_vector_answers) -> lw_failure,
    ) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { Self::unless_too_many(store, queries, search) }?.expect("there is no limit"))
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

    /// The ids of all the matches, end to end on the device, if all are numbers below 2^63. Waits to find that out.
    pub fn numbers(&self) -> Result<Option<Buffer<u64>>> {
        // SAFETY: a version's rows are written.
        unsafe { self.store.numbers_of(&self.rows) }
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

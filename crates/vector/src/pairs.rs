//! All pairs of rows within a radius. A block of rows at a time is the queries of a search over the rows from there on.

use std::fmt;

use lanework_core::Buffer;
use lanework_core::raw::Call;

use crate::ffi::lw_vector_search_batch;
use crate::search::Scope;
use crate::version::HostRowSet;
use crate::{Error, Id, Matches, Result, Search, VectorIndex};

/// A piece with more has only one first row.
const MOST_PAIRS: u64 = 1 << 22;

/// Two rows that are near each other.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Pair {
    /// The id of the row that was written earlier.
    pub first: Id,
    /// The other's.
    pub second: Id,
    /// Their distance.
    pub distance: f64,
}

/// The pieces of [`VectorIndex::pairs`]. It sees the index as it was at that call, and ends after an error.
pub struct Pairs {
    scope: Scope,
    allowed: HostRowSet,
    batch: Settings,
    next_row: u32,
    rows_left: u64,
    block_rows: usize,
    most_block_rows: usize,
}

/// A batch with no addresses in it.
struct Settings(lw_vector_search_batch);

// SAFETY: its pointers are null.
unsafe impl Send for Settings {}
// SAFETY: likewise.
unsafe impl Sync for Settings {}

/// Some pairs, on the device. They are sorted by their first rows, and then as a search's matches are.
pub struct PairPiece {
    firsts: Buffer<u32>,
    seconds: Matches,
}

impl Pairs {
    pub(crate) fn new(index: &VectorIndex, search: &Search<'_>) -> Result<Self> {
        if search.is_limited() {
            return Err(Error::InvalidInput(
                "pairs are found by a radius or a similarity, and take no k".into(),
            ));
        }
        let (batch, scope) = (search.start_batch(index.device(), index.schema())?, search.scope(index)?);
        // A block meets its own rows twice.
        let block_rows = (scope.count as usize / 16).next_multiple_of(128).clamp(512, 1 << 14);
        Ok(Self {
            allowed: scope.allowed.on_host()?,
            batch: Settings(batch),
            next_row: 0,
            rows_left: scope.count,
            block_rows,
            most_block_rows: block_rows,
            scope,
        })
    }

    /// `None` if the next block has no pairs, or so many that it must shrink.
    fn search_block(&mut self) -> Result<Option<PairPiece>> {
        let store = &self.scope.version.store;
        let rows = self.allowed.first_in(self.next_row..self.scope.version.rows as u32, self.block_rows);
        let picks = Buffer::from_slice(&store.device, &rows)?;
        let batch = lw_vector_search_batch {
            first_row: u64::from(rows[0] / 32 * 32),
            allowed_count: self.rows_left + 31,
            queries: store.matrix,
            picks: picks.as_ptr(),
            query_count: rows.len() as u64,
            most_matches: if rows.len() == 1 { u64::MAX } else { MOST_PAIRS },
            is_for_pairs: 1,
            ..self.scope.complete(self.batch.0)
        };
        let (search, repeat) = (store.functions.search.unwrap(), store.functions.repeat_picks.unwrap());
        // SAFETY: the picks are allowed rows of the version, so there is one from the first row on.
        let seconds = match unsafe {
            Matches::unless_too_many(store, rows.len(), |queue, answers| search(queue, &batch, answers))
        }? {
            Ok(seconds) => seconds,
            Err(count) => {
                self.block_rows = (rows.len() as u64 * MOST_PAIRS / count / 2).max(1) as usize;
                return Ok(None);
            }
        };
        let count = seconds.rows.len();
        (self.next_row, self.rows_left) = (rows[rows.len() - 1] + 1, self.rows_left - rows.len() as u64);
        if (count as u64) < MOST_PAIRS / 4 {
            self.block_rows = self.most_block_rows.min(2 * self.block_rows);
        }
        // SAFETY: the kernel writes a pick for each match.
        unsafe {
            let mut firsts = Buffer::uninitialized(&store.device, count)?;
            let (out, offsets) = (firsts.as_mut_ptr()?, seconds.offsets.as_ptr());
            Call::new(&store.device, "VectorIndex::pairs")?
                .run(|queue| repeat(queue, picks.as_ptr(), offsets, batch.query_count, count as u64, out))?;
            Ok((count != 0).then_some(PairPiece { firsts, seconds }))
        }
    }
}

impl Iterator for Pairs {
    type Item = Result<PairPiece>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.rows_left > 1 {
            if let Some(piece) = self.search_block().inspect_err(|_| self.rows_left = 0).transpose() {
                return Some(piece);
            }
        }
        None
    }
}

impl PairPiece {
    /// Each pair's distance.
    pub fn distances(&self) -> &Buffer<f64> {
        self.seconds.distances()
    }

    /// The first ids and the second ids, if all are numbers below 2^63. Waits to find that out.
    pub fn numbers(&self) -> Result<Option<(Buffer<u64>, Buffer<u64>)>> {
        // SAFETY: a version's rows are written.
        Ok(unsafe { self.seconds.store.numbers_of(&self.firsts) }?.zip(self.seconds.numbers()?))
    }

    /// Copies the pairs to the host.
    pub fn to_vec(&self) -> Result<Vec<Pair>> {
        // SAFETY: a version's rows are written.
        let ids_of = |rows: &Buffer<u32>| unsafe { self.seconds.store.read_ids(rows.view(), usize::MAX) };
        let (firsts, seconds) = (ids_of(&self.firsts)?, ids_of(&self.seconds.rows)?);
        let pair = |(i, distance)| Pair { first: firsts.id(i), second: seconds.id(i), distance };
        Ok(self.distances().to_vec()?.into_iter().enumerate().map(pair).collect())
    }
}

impl fmt::Debug for Pairs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pairs").field("rows_left", &self.rows_left).finish_non_exhaustive()
    }
}

impl fmt::Debug for PairPiece {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PairPiece").field("pairs", &self.firsts.len()).finish()
    }
}

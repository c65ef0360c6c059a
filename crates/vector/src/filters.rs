//! A filter for each query. A long list that several queries share gets a search of its own. All the others go together, and
//! their pairs get exact distances with no screen.

use std::sync::Arc;

use lanework_core::Buffer;

use crate::ffi::{lw_vector_list, lw_vector_listed_rows, lw_vector_search_batch};
use crate::id_columns::IdColumns;
use crate::search::Scope;
use crate::store::Store;
use crate::{Error, Id, Matches, Result, VectorIndex};

/// So many exact distances take about as long as the start of a search.
const MOST_LISTED_PAIRS: usize = 1 << 17;
/// A listed pair has a rank, and room to sort it.
const BYTES_PER_PAIR: u64 = 32;

pub(crate) struct Filters {
    /// All the lists, end to end.
    ids: IdColumns,
    ends: Vec<usize>,
    /// Missing if each query has its own.
    list_of_query: Option<Vec<usize>>,
}

/// Some queries and their rows, as `lw_vector_listed_rows` has them.
#[derive(Default)]
struct Listed {
    queries: Vec<u32>,
    rows: Vec<u32>,
    starts: Vec<u64>,
    ends: Vec<u64>,
    longest: u64,
}

impl Listed {
    fn pairs(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    fn add(&mut self, queries: &[u32], rows: &[u32]) {
        for &query in queries {
            self.queries.push(query);
            self.starts.push(self.rows.len() as u64);
            self.ends.push(self.pairs() + rows.len() as u64);
        }
        self.rows.extend(rows);
        self.longest = self.longest.max(rows.len() as u64);
    }
}

/// The searches that have run, and where each query's matches are in them.
struct Parts<'a> {
    store: &'a Arc<Store>,
    batch: lw_vector_search_batch,
    found: Vec<Matches>,
    lists: Vec<lw_vector_list>,
}

impl Parts<'_> {
    fn add(
        &mut self,
        queries: &[u32],
        search: impl FnOnce(lw_vector_search_batch) -> Result<Matches>,
    ) -> Result<()> {
        let picks = Buffer::from_slice(&self.store.device, queries)?;
        let found = search(lw_vector_search_batch {
            picks: picks.as_ptr(),
            query_count: picks.len() as u64,
            ..self.batch
        })?;
        for (place, &query) in queries.iter().enumerate() {
            self.lists[query as usize] = lw_vector_list {
                offsets: found.offsets.as_ptr().wrapping_add(place) as u64,
                rows: found.rows.as_ptr() as u64,
                distances: found.distances.as_ptr() as u64,
            };
        }
        self.found.push(found);
        Ok(())
    }

    /// # Safety
    /// The queries are the batch's, and the rows are written.
    unsafe fn add_listed(&mut self, listed: Listed) -> Result<()> {
        if listed.queries.is_empty() {
            return Ok(());
        }
        let (store, device) = (self.store, &self.store.device);
        let (rows, starts) =
            (Buffer::from_slice(device, &listed.rows)?, Buffer::from_slice(device, &listed.starts)?);
        let offsets = Buffer::from_slice(device, &[&[0], &listed.ends[..]].concat())?;
        let raw = lw_vector_listed_rows {
            rows: rows.as_ptr(),
            starts: starts.as_ptr(),
            offsets: offsets.as_ptr(),
            total: listed.pairs(),
            longest: listed.longest,
        };
        let search = store.functions.search_listed.unwrap();
        self.add(&listed.queries, |batch| {
            let batch = lw_vector_search_batch { stored: store.matrix, ..batch };
            // SAFETY: the lists are on the stream, and the caller vouches for what they hold.
            unsafe {
                Matches::from_call(store, listed.queries.len(), |queue, answers| {
                    search(queue, &batch, &raw, answers)
                })
            }
        })
    }

    fn merge(self) -> Result<Matches> {
        let (lists, merge) =
            (Buffer::from_slice(&self.store.device, &self.lists)?, self.store.functions.merge_lists.unwrap());
        // SAFETY: each list is null, or lies in matches that last until this is queued.
        unsafe {
            Matches::from_call(self.store, lists.len(), |queue, answers| {
                merge(queue, lists.as_ptr(), lists.len() as u64, answers)
            })
        }
    }
}

impl Filters {
    pub(crate) fn new(
        lists: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<Id>>>,
        list_of_query: Option<Vec<usize>>,
    ) -> Self {
        let (mut ids, mut ends) = (IdColumns::default(), Vec::new());
        for list in lists {
            ids.extend(list);
            ends.push(ids.len());
        }
        Self { ids, ends, list_of_query }
    }

    pub(crate) fn check(&self, queries: usize) -> Result<()> {
        let (lists, given) = (self.ends.len(), self.list_of_query.as_ref().map_or(self.ends.len(), Vec::len));
        if given != queries {
            return Err(Error::InvalidInput(format!("there are {queries} queries, but filters for {given}")));
        }
        match self.list_of_query.iter().flatten().enumerate().find(|&(_, &list)| list >= lists) {
            Some((query, list)) => {
                Err(Error::bad_row(query, format!("it names list {list}, and there are {lists}")))
            }
            None => Ok(()),
        }
    }

    /// # Safety
    /// The batch has queries for the index, on its stream, and [`check`](Self::check) has passed their count.
    pub(crate) unsafe fn search(
        &self,
        index: &VectorIndex,
        batch: lw_vector_search_batch,
    ) -> Result<Matches> {
        let (version, found) = index.find(&self.ids)?;
        let mut lists = vec![(Vec::new(), Vec::new()); self.ends.len()];
        for query in 0..batch.query_count as usize {
            lists[self.list_of_query.as_ref().map_or(query, |chosen| chosen[query])].0.push(query as u32);
        }
        found
            .into_iter()
            .for_each(|(position, row)| lists[self.ends.partition_point(|&end| end <= position)].1.push(row));

        let none = vec![lw_vector_list::default(); batch.query_count as usize];
        let (mut parts, mut listed) =
            (Parts { store: &version.store, batch, found: Vec::new(), lists: none }, Listed::default());
        // SAFETY: the queries are the batch's, and the rows are the version's. No search is of none.
        unsafe {
            for (queries, mut rows) in
                lists.into_iter().filter(|(queries, rows)| !queries.is_empty() && !rows.is_empty())
            {
                rows.sort_unstable();
                rows.dedup();
                if queries.len() * rows.len() > MOST_LISTED_PAIRS {
                    parts.add(&queries, |batch| Scope::of_rows(version.clone(), &rows)?.search(batch))?;
                    continue;
                }
                listed.add(&queries, &rows);
                if listed.pairs() * BYTES_PER_PAIR > batch.scratch_budget {
                    parts.add_listed(std::mem::take(&mut listed))?;
                }
            }
            parts.add_listed(listed)?;
        }
        parts.merge()
    }
}

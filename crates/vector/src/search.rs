use std::fmt;

use lanework_core::raw::scratch_budget;
use lanework_core::{Device, View};

use crate::ffi::{lw_vector_measure, lw_vector_search_batch};
use crate::filters::Filters;
use crate::given::Given;
use crate::id_columns::IdColumns;
use crate::version::{RowSet, Version};
use crate::{Element, Error, Id, Matches, Metric, Result, Schema, VectorIndex, Vectors};

const MOST_WEIGHT: f64 = 1000.0;

/// What to find for each query.
#[derive(Debug)]
#[must_use]
pub struct Search<'a> {
    k: Option<usize>,
    bound: Bound,
    tversky: Option<[f64; 2]>,
    among: Among<'a>,
}

#[derive(Debug, Clone, Copy)]
enum Bound {
    Radius(f64),
    Similarity(f64),
}

enum Among<'a> {
    All,
    Ids(IdColumns),
    Bitset(View<'a, u8>),
    Each(Filters),
}

/// The rows that a search looks at.
pub(crate) struct Scope {
    pub(crate) version: Version,
    pub(crate) allowed: RowSet,
    pub(crate) count: u64,
}

impl Scope {
    /// The rows are the version's, and differ.
    pub(crate) fn of_rows(version: Version, rows: &[u32]) -> Result<Self> {
        Ok(Self { allowed: RowSet::of(&version.store, rows)?, version, count: rows.len() as u64 })
    }

    /// Fills in the rows of a batch. It must last until that is queued.
    pub(crate) fn complete(&self, batch: lw_vector_search_batch) -> lw_vector_search_batch {
        lw_vector_search_batch {
            stored: self.version.store.matrix,
            end_row: self.version.rows,
            allowed: self.allowed.raw(),
            allowed_count: self.count,
            k: batch.k.min(self.count),
            ..batch
        }
    }

    /// # Safety
    /// The batch has queries for the store, on its stream. There is at least one, and at least one row.
    pub(crate) unsafe fn search(&self, batch: lw_vector_search_batch) -> Result<Matches> {
        let (store, batch) = (&self.version.store, self.complete(batch));
        let search = store.functions.search.unwrap();
        // SAFETY: the version's rows are written, and `k` of them are allowed.
        unsafe {
            Matches::from_call(store, batch.query_count as usize, |queue, answers| {
                search(queue, &batch, answers)
            })
        }
    }
}

impl<'a> Search<'a> {
    /// The most queries in one search.
    pub const MAX_QUERIES: usize = 1 << 24;

    /// The `k` nearest rows, or all if there are fewer.
    pub fn nearest(k: usize) -> Self {
        Self::within(f64::INFINITY).at_most(k)
    }

    /// Every row whose distance is at most `radius`.
    pub fn within(radius: f64) -> Self {
        Self { k: None, bound: Bound::Radius(radius), tversky: None, among: Among::All }
    }

    /// Every row within [`Metric::radius_of_similarity`].
    pub fn min_similarity(similarity: f64) -> Self {
        Self { bound: Bound::Similarity(similarity), ..Self::within(0.0) }
    }

    /// Keeps only the nearest `k` of the matches.
    pub fn at_most(self, k: usize) -> Self {
        Self { k: Some(k), ..self }
    }

    /// Looks only at the rows with these ids, in place of any earlier restriction. Such a search waits for a commit that is
    /// under way.
    pub fn among_ids(self, ids: impl IntoIterator<Item = impl Into<Id>>) -> Self {
        Self { among: Among::Ids(IdColumns::of(ids)), ..self }
    }

    /// Looks only at the rows whose ids are the numbers of the set bits, in place of any earlier restriction. Bit 0 is the
    /// lowest of the first byte, as in Arrow.
    pub fn among_bitset(self, bitset: impl Into<View<'a, u8>>) -> Self {
        Self { among: Among::Bitset(bitset.into()), ..self }
    }

    /// Gives each query a list of ids of its own, in place of any earlier restriction. Such a search waits for a commit that is
    /// under way.
    pub fn among_each(
        self,
        lists: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<Id>>>,
    ) -> Self {
        Self { among: Among::Each(Filters::new(lists, None)), ..self }
    }

    /// Likewise, where queries share lists, as a tenant's do. Query `i` looks at list number `list_of_query[i]`.
    pub fn among_shared(
        self,
        lists: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<Id>>>,
        list_of_query: impl IntoIterator<Item = usize>,
    ) -> Self {
        Self { among: Among::Each(Filters::new(lists, Some(list_of_query.into_iter().collect()))), ..self }
    }

    /// Measures bits by Tversky's similarity, in place of the index's metric: the bits in both, over those, `alpha` times the
    /// bits that only the query has, and `beta` times those that only the row has. Each weight is from 0 to 1,000.
    pub fn tversky(self, alpha: f64, beta: f64) -> Self {
        Self { tversky: Some([alpha, beta]), ..self }
    }

    fn measure(&self, schema: Schema) -> Result<(Metric, lw_vector_measure)> {
        match self.tversky {
            None => Ok((schema.metric(), schema.metric().measure())),
            Some(_) if schema.element() != Element::Bit => Err(Error::InvalidInput(
                "Tversky's similarity is for bits, and the index holds floats".into(),
            )),
            Some(weights @ [query_weight, row_weight])
                if weights.iter().all(|weight| (0.0..=MOST_WEIGHT).contains(weight)) =>
            {
                Ok((
                    Metric::Tanimoto,
                    lw_vector_measure { query_weight, row_weight, ..Metric::Tanimoto.measure() },
                ))
            }
            Some([alpha, beta]) => Err(Error::InvalidInput(format!(
                "Tversky's weights are from 0 to {MOST_WEIGHT}, not {alpha} and {beta}"
            ))),
        }
    }

    /// A batch with no rows or queries yet.
    pub(crate) fn start_batch(&self, device: &Device, schema: Schema) -> Result<lw_vector_search_batch> {
        let (metric, measure) = self.measure(schema)?;
        let radius = match self.bound {
            Bound::Radius(bound) | Bound::Similarity(bound) if bound.is_nan() => {
                return Err(Error::InvalidInput("a search's bound can't be NaN".into()));
            }
            Bound::Radius(radius) => radius,
            Bound::Similarity(least) => metric.radius_of_similarity(least)?,
        };
        Ok(lw_vector_search_batch {
            k: self.k.unwrap_or(0) as u64,
            radius,
            measure,
            scratch_budget: scratch_budget(device),
            most_matches: u64::MAX,
            ..Default::default()
        })
    }

    pub(crate) fn is_limited(&self) -> bool {
        self.k.is_some()
    }

    /// For a search whose queries all look at the same rows.
    pub(crate) fn scope(&self, index: &VectorIndex) -> Result<Scope> {
        match &self.among {
            Among::All => {
                let version = index.version();
                Ok(Scope { allowed: version.live.clone(), count: version.live_count, version })
            }
            Among::Bitset(bitset) => {
                let version = index.version();
                version.rows_in_bitset(*bitset).map(|(allowed, count)| Scope { version, allowed, count })
            }
            Among::Ids(ids) => {
                let (version, found) = index.find(ids)?;
                let mut rows: Vec<u32> = found.iter().map(|&(_, row)| row).collect();
                rows.sort_unstable();
                rows.dedup();
                Scope::of_rows(version, &rows)
            }
            Among::Each(_) => {
                Err(Error::InvalidInput("pairs have no queries, so they take one filter".into()))
            }
        }
    }

    pub(crate) fn run(&self, index: &VectorIndex, queries: &Vectors<'_>) -> Result<Matches> {
        let (device, schema) = (index.device(), index.schema());
        let (batch, count) = (self.start_batch(device, schema)?, check_query_count(queries.count(schema)?)?);
        if let Among::Each(filters) = &self.among {
            filters.check(count)?;
        }
        let given = (count != 0).then(|| Given::new(device, queries, schema, 0..count)).transpose()?;
        given.iter().try_for_each(Given::check)?;
        let Some(given) = given.filter(|_| self.k != Some(0)) else {
            return Matches::none(index.version().store, count);
        };
        let batch = lw_vector_search_batch { queries: given.matrix(), query_count: count as u64, ..batch };
        if let Among::Each(filters) = &self.among {
            // SAFETY: the batch has the queries, and the filters were checked against their count.
            return unsafe { filters.search(index, batch) };
        }
        let scope = self.scope(index)?;
        if scope.count == 0 {
            return Matches::none(scope.version.store, count);
        }
        // SAFETY: the batch has the queries.
        unsafe { scope.search(batch) }
    }
}

pub(crate) fn check_query_count(count: usize) -> Result<usize> {
    if count > Search::MAX_QUERIES {
        return Err(Error::InvalidInput(format!(
            "a search has at most {} queries, not {count}",
            Search::MAX_QUERIES
        )));
    }
    Ok(count)
}

impl fmt::Debug for Among<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => formatter.write_str("all rows"),
            Self::Ids(ids) => write!(formatter, "{} ids", ids.len()),
            Self::Bitset(bitset) => write!(formatter, "a bitset of {} bytes", bitset.len()),
            Self::Each(_) => formatter.write_str("a list of ids for each query"),
        }
    }
}

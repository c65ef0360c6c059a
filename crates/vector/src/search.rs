use std::fmt;

use lanework_core::View;
use lanework_core::raw::{Call, scratch_budget};

use crate::ffi::{lw_vector_answers, lw_vector_search_batch};
use crate::id_columns::IdColumns;
use crate::version::{RowSet, Version};
use crate::{Error, Id, Matches, Metric, Result, VectorIndex, Vectors};

/// What to find for each query.
#[derive(Debug)]
#[must_use]
pub struct Search<'a> {
    k: Option<usize>,
    bound: Bound,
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
        Self { k: None, bound: Bound::Radius(radius), among: Among::All }
    }

    /// Every row within [`Metric::radius_of_similarity`].
    pub fn min_similarity(similarity: f64) -> Self {
        Self { k: None, bound: Bound::Similarity(similarity), among: Among::All }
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

    fn radius(&self, metric: Metric) -> Result<f64> {
        match self.bound {
            Bound::Radius(bound) | Bound::Similarity(bound) if bound.is_nan() => {
                Err(Error::InvalidInput("a search's bound can't be NaN".into()))
            }
            Bound::Radius(radius) => Ok(radius),
            Bound::Similarity(least) => metric.radius_of_similarity(least),
        }
    }

    /// The version to search, the rows to look at, and how many those are.
    fn scope(&self, index: &VectorIndex) -> Result<(Version, RowSet, u64)> {
        match &self.among {
            Among::All => {
                let version = index.version();
                Ok((version.clone(), version.live, version.live_count))
            }
            Among::Bitset(bitset) => {
                let version = index.version();
                version.rows_in_bitset(*bitset).map(|(rows, count)| (version, rows, count))
            }
            Among::Ids(ids) => {
                let ((version, found), mut allowed) = (index.find(ids)?, RowSet::NONE);
                let mut rows: Vec<u32> = found.iter().map(|&(_, row)| row).collect();
                rows.sort_unstable();
                rows.dedup();
                allowed.set_bits(&version.store, &rows)?;
                Ok((version, allowed, rows.len() as u64))
            }
        }
    }

    pub(crate) fn run(&self, index: &VectorIndex, queries: &Vectors<'_>) -> Result<Matches> {
        let (device, schema) = (index.device(), index.schema().of_queries());
        let (radius, count) = (self.radius(schema.metric())?, queries.count(schema)?);
        if count > Self::MAX_QUERIES {
            return Err(Error::InvalidInput(format!(
                "a search has at most {} queries, not {count}",
                Self::MAX_QUERIES
            )));
        }
        let queries = queries.encode(device, schema, 0..count)?;
        let (version, allowed, allowed_count) = self.scope(index)?;
        if count == 0 || allowed_count == 0 || self.k == Some(0) {
            return Matches::none(version.store, count);
        }
        let queries = View::from(&*queries).resident_on(device)?;
        let batch = lw_vector_search_batch {
            stored: version.store.matrix,
            length: version.rows,
            allowed: allowed.raw(),
            queries: queries.as_ptr(),
            query_count: count as u64,
            k: self.k.map_or(0, |k| allowed_count.min(k as u64)),
            radius,
            scratch_budget: scratch_budget(device),
            metric: schema.metric() as u32,
        };
        let (queue, mut answers, search) = (
            Call::new(device, "VectorIndex::search")?,
            lw_vector_answers::default(),
            version.store.functions.search.unwrap(),
        );
        // SAFETY: the version's rows are written, and `k` of them are allowed. The call fills the answers, with those rows.
        unsafe {
            queue.run(|queue| search(queue, &batch, &mut answers))?;
            let matches = answers.count as usize;
            let offsets = queue.adopt(answers.offsets.cast(), count + 1);
            Ok(Matches::new(
                version.store,
                offsets,
                queue.adopt(answers.rows.cast(), matches),
                queue.adopt(answers.distances.cast(), matches),
            ))
        }
    }
}

impl fmt::Debug for Among<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => formatter.write_str("all rows"),
            Self::Ids(ids) => write!(formatter, "{} ids", ids.len()),
            Self::Bitset(bitset) => write!(formatter, "a bitset of {} bytes", bitset.len()),
        }
    }
}

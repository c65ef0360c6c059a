//! Queries that wait together share one pass over the rows. That pass finds the most that any of them wants, and each then
//! takes its own part.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use lanework_vector::{Id, Match, Search, Vector, VectorIndex, Vectors};

use crate::Limits;
use crate::metrics::Metrics;
use crate::refusal::{Refusal, Result};
use crate::worker::{self, Call};

/// A shared pass finds at most this for each query, so that one large `k` doesn't slow all the others.
const MOST_SHARED_K: usize = 2048;
/// The most that a shared pass brings to the host, in matches.
const MOST_SHARED_MATCHES: usize = 1 << 18;
/// The first `k` for a query that has only a radius. The few that fill it are run again.
const FIRST_K: usize = 256;
/// In all the vectors of a reply.
const MOST_ELEMENTS: usize = 1 << 23;

pub(crate) struct Query {
    /// At least one, and all fit for the index.
    pub(crate) vectors: Vec<Vector>,
    /// With one, the matches are within [`most_matches`].
    pub(crate) k: Option<usize>,
    pub(crate) radius: f64,
    pub(crate) among: Option<Vec<Id>>,
    pub(crate) with_vectors: bool,
}

pub(crate) type Answer = Vec<Vec<Match>>;
type Job = worker::Job<Query, Answer>;

/// The most in one reply.
pub(crate) fn most_matches(index: &VectorIndex, limits: Limits, with_vectors: bool) -> usize {
    if with_vectors { limits.matches.min(MOST_ELEMENTS / index.schema().width()) } else { limits.matches }
}

pub(crate) fn start(
    index: Arc<VectorIndex>,
    metrics: Arc<Metrics>,
    limits: Limits,
) -> io::Result<(Call<Query, Answer>, JoinHandle<()>)> {
    let searcher = Searcher { index, metrics, limits };
    Call::start("queries", limits.queue, move |jobs| searcher.answer_all(jobs))
}

struct Searcher {
    index: Arc<VectorIndex>,
    metrics: Arc<Metrics>,
    limits: Limits,
}

impl Searcher {
    fn most_matches(&self, query: &Query) -> usize {
        most_matches(&self.index, self.limits, query.with_vectors)
    }

    fn first_k(&self, query: &Query) -> usize {
        query.k.unwrap_or(FIRST_K.min(self.most_matches(query) / query.vectors.len() + 1))
    }

    fn answer_all(&self, jobs: Vec<Job>) {
        let mut groups: Vec<Vec<Job>> = Vec::new();
        for job in jobs.into_iter().filter(|job| !job.is_abandoned()) {
            match groups
                .iter_mut()
                .find(|group| self.can_share(group.iter().chain([&job]).map(|job| &job.request)))
            {
                Some(group) => group.push(job),
                None => groups.push(vec![job]),
            }
        }
        groups.into_iter().for_each(|group| self.answer_together(group));
    }

    fn can_share<'a>(&self, queries: impl Iterator<Item = &'a Query> + Clone) -> bool {
        let k = queries.clone().map(|query| self.first_k(query)).max().unwrap_or(0);
        let count: usize = queries.clone().map(|query| query.vectors.len()).sum();
        let weight = if queries.clone().any(|query| query.with_vectors) {
            self.index.schema().width().div_ceil(64)
        } else {
            1
        };
        queries.clone().all(|query| query.among.is_none())
            && k <= MOST_SHARED_K
            && count * k * weight <= MOST_SHARED_MATCHES
    }

    fn answer_together(&self, jobs: Vec<Job>) {
        let queries = || jobs.iter().map(|job| &job.request);
        let k = queries().map(|query| self.first_k(query)).max().unwrap_or(0);
        let radius = queries().map(|query| query.radius).fold(f64::NEG_INFINITY, f64::max);
        let vectors: Vec<_> = queries().flat_map(|query| &query.vectors).collect();
        let (among, with_vectors) = (&jobs[0].request.among, queries().any(|query| query.with_vectors));
        self.metrics.queries.inc_by(vectors.len() as u64);
        let mut found = self
            .search(&vectors, Search::within(radius).at_most(k), among, with_vectors, usize::MAX)
            .map(Vec::into_iter);
        for job in jobs {
            let own = found
                .as_mut()
                .map(|found| found.take(job.request.vectors.len()).collect())
                .map_err(|refusal| refusal.clone());
            let answer = own.and_then(|own| self.complete(&job.request, own, k));
            job.finish(answer);
        }
    }

    /// Turns the nearest `k` for each vector into what the query asked for.
    fn complete(&self, query: &Query, mut lists: Answer, k: usize) -> Result<Answer> {
        for list in &mut lists {
            list.truncate(
                list.partition_point(|found| found.distance <= query.radius).min(query.k.unwrap_or(k)),
            );
            list.iter_mut().filter(|_| !query.with_vectors).for_each(|found| found.vector = None);
        }
        let mut room = self
            .most_matches(query)
            .checked_sub(lists.iter().map(Vec::len).sum())
            .ok_or_else(|| self.too_many(query.with_vectors))?;
        let unfinished: Vec<usize> =
            (0..lists.len()).filter(|&i| query.k.is_none() && lists[i].len() == k).collect();
        // A few at a time, as each may take the whole room.
        for some in unfinished.chunks(16) {
            room += some.len() * k;
            let vectors: Vec<_> = some.iter().map(|&i| &query.vectors[i]).collect();
            let whole = self.search(
                &vectors,
                Search::within(query.radius).at_most(room + 1),
                &query.among,
                query.with_vectors,
                room,
            )?;
            for (&i, list) in some.iter().zip(whole) {
                room -= list.len();
                lists[i] = list;
            }
        }
        Ok(lists)
    }

    fn search(
        &self,
        vectors: &[&Vector],
        search: Search<'_>,
        among: &Option<Vec<Id>>,
        with_vectors: bool,
        room: usize,
    ) -> Result<Answer> {
        self.metrics.passes.inc();
        let search = if let Some(ids) = among { search.among_ids(ids) } else { search };
        let matches = self.index.search(Vectors::of(vectors.iter().copied()), &search)?;
        if matches.distances().len() > room {
            return Err(self.too_many(with_vectors));
        }
        Ok(if with_vectors { matches.to_vec_with_vectors() } else { matches.to_vec() }?)
    }

    fn too_many(&self, with_vectors: bool) -> Refusal {
        let most = most_matches(&self.index, self.limits, with_vectors);
        Refusal::field(
            "radius",
            format_args!(
                "it takes in more than the {most} matches that a reply may have: narrow it, or give k"
            ),
        )
    }
}

//! Queries that wait together share one pass over the rows. That pass finds the most that any of them wants, and each then
//! takes its own part. A large query takes several passes, and others go between them.

use std::sync::Arc;

use lanework_vector::{Match, Search, Vector, VectorIndex, Vectors};
use uuid::fmt::Hyphenated;

use crate::Limits;
use crate::budget::reply_bytes;
use crate::id_list::IdList;
use crate::metrics::Metrics;
use crate::refusal::{Refusal, Result};
use crate::slices::{Scheduler, Slice};
use crate::worker::{self, Work};

/// A shared pass finds at most this for each query, so that one large `k` doesn't slow all the others.
const MOST_SHARED_K: usize = 2048;
/// The most that a shared pass brings to the host, in matches.
const MOST_SHARED_MATCHES: usize = 1 << 18;
/// The first `k` for a query that has only a radius. The few vectors that fill it are run again.
const FIRST_K: usize = 256;
/// Of the vectors that are run again in one pass, as each may take the whole reply.
const MOST_RUN_AGAIN: usize = 16;
/// Each pass looks up anew the ids that a query is among, so it does a slice more for each this many.
const IDS_PER_SLICE: usize = 1 << 17;
/// In all the vectors of a reply.
const MOST_ELEMENTS: usize = 1 << 23;

pub(crate) struct Query {
    /// At least one, and all fit for the index.
    pub(crate) vectors: Vec<Vector>,
    /// With one, the matches are within [`most_matches`].
    pub(crate) k: Option<usize>,
    pub(crate) radius: f64,
    pub(crate) among: Option<IdList>,
    pub(crate) with_vectors: bool,
    pub(crate) progress: Progress,
}

#[derive(Default)]
pub(crate) struct Progress {
    /// For the first of the vectors.
    lists: Answer,
    /// The lists that may lack matches within the radius.
    cut_short: Vec<usize>,
    matches: usize,
    /// The bytes by which their ids are longer than UUIDs.
    long_id_bytes: usize,
}

pub(crate) type Answer = Vec<Vec<Match>>;
type Job = worker::Job<Searcher>;

/// The most in one reply.
pub(crate) fn most_matches(index: &VectorIndex, limits: Limits, with_vectors: bool) -> usize {
    if with_vectors { limits.matches.min(MOST_ELEMENTS / index.schema().width()) } else { limits.matches }
}

impl Query {
    /// The memory that it takes while it waits.
    pub(crate) fn bytes(&self) -> usize {
        let bytes = |vector: &Vector| match vector {
            Vector::Bits(code) => code.capacity(),
            Vector::Floats(floats) => 4 * floats.capacity(),
        };
        self.vectors.iter().map(|vector| 128 + bytes(vector)).sum::<usize>()
            + self.among.as_ref().map_or(0, IdList::bytes)
    }

    fn unsearched(&self) -> &[Vector] {
        &self.vectors[self.progress.lists.len()..]
    }

    fn left(&self) -> usize {
        self.unsearched().len() + self.progress.cut_short.len()
    }

    /// The vectors of its next pass, unless that runs some again.
    fn next(&self, slice: usize) -> &[Vector] {
        let slices = 1 + self.among.as_ref().map_or(0, IdList::len) / IDS_PER_SLICE;
        &self.unsearched()[..self.unsearched().len().min(slices * slice)]
    }
}

impl Progress {
    fn count(&mut self, list: &[Match]) {
        self.matches += list.len();
        self.long_id_bytes +=
            list.iter().map(|found| found.id.text_len().saturating_sub(Hyphenated::LENGTH)).sum::<usize>();
    }
}

/// What some queries need of a pass.
#[derive(Clone, Copy)]
struct Needs {
    vectors: usize,
    k: usize,
    radius: f64,
    with_vectors: bool,
}

impl Needs {
    fn and(self, other: Self) -> Self {
        Self {
            vectors: self.vectors + other.vectors,
            k: self.k.max(other.k),
            radius: self.radius.max(other.radius),
            with_vectors: self.with_vectors || other.with_vectors,
        }
    }
}

pub(crate) struct Searcher {
    index: Arc<VectorIndex>,
    metrics: Arc<Metrics>,
    limits: Limits,
    size: Slice,
    /// The vectors in a slice, as of this turn.
    slice: usize,
    scheduler: Scheduler,
}

impl Work for Searcher {
    type Request = Query;
    type Reply = Answer;
    const NAME: &str = "queries";

    fn choose(&mut self, waiting: &mut Vec<Job>) -> Vec<Job> {
        self.slice = self.size.vectors(self.index.len());
        let leader = self.scheduler.leader(waiting.iter().map(|job| job.request.left()), self.slice);
        let mut jobs = vec![waiting.remove(leader)];
        let (mut needs, is_shared) = (self.needs(&jobs[0].request), self.can_share(&jobs[0].request));
        jobs.extend(waiting.extract_if(.., |job| {
            let together = needs.and(self.needs(&job.request));
            let joins = is_shared && self.can_share(&job.request) && self.fits(together);
            if joins {
                needs = together;
            }
            joins
        }));
        let run_again = || jobs[0].request.left().min(self.most_run_again());
        self.scheduler.spend(if needs.vectors > 0 { needs.vectors } else { run_again() }, self.slice);
        jobs
    }

    fn run(&mut self, mut jobs: Vec<Job>) -> Vec<Job> {
        let outcome = match jobs[0].request.unsearched() {
            [] => self.run_again(&mut jobs[0].request),
            _ => self.search_together(&mut jobs),
        };
        let unfinished = |mut job: Job| {
            match outcome.clone().and_then(|()| self.check_size(&job)) {
                Ok(()) if job.request.left() > 0 => return Some(job),
                Ok(()) => {
                    let lists = std::mem::take(&mut job.request.progress.lists);
                    job.finish(Ok(lists))
                }
                Err(refusal) => job.finish(Err(refusal)),
            }
            None
        };
        jobs.into_iter().filter_map(unfinished).collect()
    }
}

impl Searcher {
    pub(crate) fn new(index: Arc<VectorIndex>, metrics: Arc<Metrics>, limits: Limits) -> Self {
        let size = Slice::new(index.device().is_gpu(), index.schema());
        Self { index, metrics, limits, size, slice: 0, scheduler: Scheduler::default() }
    }

    fn most_matches(&self, query: &Query) -> usize {
        most_matches(&self.index, self.limits, query.with_vectors)
    }

    fn most_run_again(&self) -> usize {
        MOST_RUN_AGAIN.min(self.slice)
    }

    fn needs(&self, query: &Query) -> Needs {
        Needs {
            vectors: query.next(self.slice).len(),
            k: query.k.unwrap_or_else(|| FIRST_K.min(self.most_matches(query) / query.vectors.len() + 1)),
            radius: query.radius,
            with_vectors: query.with_vectors,
        }
    }

    fn can_share(&self, query: &Query) -> bool {
        query.among.is_none() && !query.unsearched().is_empty()
    }

    fn fits(&self, Needs { vectors, k, with_vectors, .. }: Needs) -> bool {
        let weight = if with_vectors { self.index.schema().width().div_ceil(64) } else { 1 };
        vectors <= self.slice && k <= MOST_SHARED_K && vectors * k * weight <= MOST_SHARED_MATCHES
    }

    fn search_together(&self, jobs: &mut [Job]) -> Result<()> {
        let queries = || jobs.iter().map(|job| &job.request);
        let needs = queries().map(|query| self.needs(query)).reduce(Needs::and).expect("a turn has a job");
        self.metrics.queries.inc_by(needs.vectors as u64);
        let vectors = Vectors::of(queries().flat_map(|query| query.next(self.slice)));
        let mut found = self.search(vectors, needs, &jobs[0].request.among, usize::MAX)?.into_iter();
        for query in jobs.iter_mut().map(|job| &mut job.request) {
            for mut list in found.by_ref().take(query.next(self.slice).len()) {
                let within = list.partition_point(|found| found.distance <= query.radius);
                list.truncate(within.min(query.k.unwrap_or(usize::MAX)));
                list.shrink_to_fit();
                list.iter_mut().filter(|_| !query.with_vectors).for_each(|found| found.vector = None);
                let progress = &mut query.progress;
                if query.k.is_none() && within == needs.k {
                    progress.cut_short.push(progress.lists.len());
                }
                progress.count(&list);
                progress.lists.push(list);
            }
        }
        Ok(())
    }

    fn run_again(&self, query: &mut Query) -> Result<()> {
        let (most, progress) = (self.most_matches(query), &mut query.progress);
        let some =
            progress.cut_short.split_off(progress.cut_short.len().saturating_sub(self.most_run_again()));
        progress.matches -= some.iter().map(|&i| progress.lists[i].len()).sum::<usize>();
        let room = most - progress.matches;
        let needs = Needs {
            vectors: some.len(),
            k: room + 1,
            radius: query.radius,
            with_vectors: query.with_vectors,
        };
        let whole =
            self.search(Vectors::of(some.iter().map(|&i| &query.vectors[i])), needs, &query.among, room)?;
        for (i, list) in some.into_iter().zip(whole) {
            progress.count(&list);
            progress.lists[i] = list;
        }
        Ok(())
    }

    fn search(
        &self,
        vectors: Vectors<'_>,
        needs: Needs,
        among: &Option<IdList>,
        room: usize,
    ) -> Result<Answer> {
        self.metrics.passes.inc();
        let search = Search::within(needs.radius).at_most(needs.k);
        let search = if let Some(ids) = among { search.among_ids(ids.iter()) } else { search };
        let matches = self.index.search(vectors, &search)?;
        if matches.distances().len() > room {
            return Err(self.too_many(needs.with_vectors));
        }
        Ok(if needs.with_vectors { matches.to_vec_with_vectors() } else { matches.to_vec() }?)
    }

    /// Only now is it known how many matches a radius takes in, and how long their ids are.
    fn check_size(&self, Job { request: query, share, .. }: &Job) -> Result<()> {
        let Progress { matches, long_id_bytes, .. } = query.progress;
        if matches > self.most_matches(query) {
            return Err(self.too_many(query.with_vectors));
        }
        share.hold_reply(reply_bytes(self.index.schema(), matches, query.with_vectors) + 2 * long_id_bytes)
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

//! Writes that wait together go into one batch, and so share one sync. One that is refused leaves the others alone.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use lanework_vector::{Id, Vector, VectorIndex, Vectors};

use crate::Limits;
use crate::metrics::Metrics;
use crate::refusal::{Refusal, Result};
use crate::worker::{self, Call};

pub(crate) enum Write {
    /// Any rows with the `replaced` ids go too, which are other spellings of `ids`.
    Upsert {
        ids: Vec<Option<Id>>,
        vectors: Rows,
        replaced: Vec<Id>,
    },
    Delete(Vec<Id>),
    Compact,
}

pub(crate) enum Rows {
    Vectors(Vec<Vector>),
    /// End to end.
    Codes(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct Written {
    pub(crate) automatic_ids: Vec<u64>,
    pub(crate) deleted: usize,
}

type Job = worker::Job<Write, Written>;

pub(crate) fn start(
    index: Arc<VectorIndex>,
    metrics: Arc<Metrics>,
    limits: Limits,
) -> io::Result<(Call<Write, Written>, JoinHandle<()>)> {
    Call::start("writes", limits.queue, move |jobs| {
        let (compactions, changes): (Vec<Job>, Vec<Job>) =
            jobs.into_iter().partition(|job| matches!(job.request, Write::Compact));
        if !changes.is_empty() {
            metrics.writes.inc_by(changes.len() as u64);
            metrics.commits.inc();
            commit_together(&index, changes);
        }
        if !compactions.is_empty() {
            let outcome = index.compact().map_err(Refusal::from);
            compactions.into_iter().for_each(|job| job.finish(outcome.clone().map(|()| Written::default())));
        }
    })
}

fn commit_together(index: &VectorIndex, jobs: Vec<Job>) {
    let refuse =
        |jobs: Vec<Job>, refusal: Refusal| jobs.into_iter().for_each(|job| job.finish(Err(refusal.clone())));
    let (mut batch, mut staged) = match index.batch() {
        Ok(batch) => (batch, Vec::new()),
        Err(error) => return refuse(jobs, error.into()),
    };
    for job in jobs {
        let outcome: Result<()> = match &job.request {
            Write::Upsert { ids, vectors, replaced } => {
                let vectors = match vectors {
                    Rows::Vectors(vectors) => Vectors::of(vectors),
                    Rows::Codes(codes) => Vectors::bits(index.schema().width(), codes),
                };
                let written = batch.write(ids.iter().cloned(), vectors);
                written.and_then(|()| batch.delete(replaced)).map_err(Refusal::from)
            }
            Write::Delete(ids) => batch.delete(ids).map_err(Refusal::from),
            Write::Compact => Ok(()),
        };
        match outcome {
            Ok(()) => staged.push(job),
            Err(refusal) => job.finish(Err(refusal)),
        }
    }
    let receipt = match batch.commit() {
        Ok(receipt) => receipt,
        Err(error) => return refuse(staged, error.into()),
    };
    let (mut numbers, mut was_deleted) = (receipt.automatic_ids(), receipt.was_deleted().iter());
    for job in staged {
        let mut written = Written::default();
        match &job.request {
            Write::Upsert { ids, replaced, .. } => {
                written
                    .automatic_ids
                    .extend(numbers.by_ref().take(ids.iter().filter(|id| id.is_none()).count()));
                was_deleted.by_ref().take(replaced.len()).for_each(drop);
            }
            Write::Delete(ids) => {
                written.deleted = was_deleted.by_ref().take(ids.len()).filter(|&&deleted| deleted).count()
            }
            Write::Compact => (),
        }
        job.finish(Ok(written));
    }
}

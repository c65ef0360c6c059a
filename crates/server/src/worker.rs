//! A thread that takes all the jobs that are waiting, each time that it is free, so that they share work. A lone job runs at
//! once, on the thread that brought it: waking another, and being woken by it, can take a tenth of its time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{io, iter};

use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::task::block_in_place;

use crate::refusal::{Refusal, Result};

pub(crate) struct Job<Request, Reply> {
    pub(crate) request: Request,
    reply: oneshot::Sender<Result<Reply>>,
    /// The request's share of the budget for bodies. It is kept here, as a job can outlast its client.
    _body: Option<OwnedSemaphorePermit>,
}

impl<Request, Reply> Job<Request, Reply> {
    pub(crate) fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    pub(crate) fn finish(self, outcome: Result<Reply>) {
        let _ = self.reply.send(outcome);
    }
}

type Work<Request, Reply> = dyn FnMut(Vec<Job<Request, Reply>>) + Send;

pub(crate) struct Call<Request, Reply> {
    jobs: mpsc::Sender<Job<Request, Reply>>,
    /// Its lock is the turn to work.
    work: Arc<Mutex<Work<Request, Reply>>>,
    name: &'static str,
}

impl<Request: Send + 'static, Reply: Send + 'static> Call<Request, Reply> {
    /// The thread ends once the queue is dropped and empty.
    pub(crate) fn start(
        name: &'static str,
        length: usize,
        work: impl Fn(Vec<Job<Request, Reply>>) + Send + 'static,
    ) -> io::Result<(Self, JoinHandle<()>)> {
        // A panic fails only those jobs.
        let work = Arc::new(Mutex::new(move |jobs| drop(catch_unwind(AssertUnwindSafe(|| work(jobs))))));
        let ((jobs, mut waiting), shared) = (mpsc::channel(length), work.clone());
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            while let Some(first) = waiting.blocking_recv() {
                // More may come while a lone job has the turn.
                let work = shared.lock();
                work(
                    iter::once(first).chain(iter::from_fn(|| waiting.try_recv().ok())).take(length).collect(),
                );
            }
        })?;
        Ok((Self { jobs, work, name }, thread))
    }

    pub(crate) async fn run(&self, request: Request, body: Option<OwnedSemaphorePermit>) -> Result<Reply> {
        let (reply, outcome) = oneshot::channel();
        self.submit(Job { request, reply, _body: body })?;
        outcome.await.map_err(|_| Refusal::internal(format_args!("the work on {} panicked", self.name)))?
    }

    fn submit(&self, job: Job<Request, Reply>) -> Result<()> {
        let (length, may_block) =
            (self.jobs.max_capacity(), Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread);
        if may_block
            && self.jobs.capacity() == length
            && let Some(mut work) = self.work.try_lock()
        {
            block_in_place(|| work(vec![job]));
            return Ok(());
        }
        self.jobs
            .try_send(job)
            .map_err(|_| Refusal::busy(format_args!("{length} {} are waiting already", self.name)))
    }
}

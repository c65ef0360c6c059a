//! A thread that takes all the jobs that are waiting, each time that it is free. So jobs share work when there are many, and
//! a lone one starts at once.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, JoinHandle};

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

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

pub(crate) struct Queue<Request, Reply> {
    jobs: mpsc::Sender<Job<Request, Reply>>,
    name: &'static str,
}

impl<Request: Send + 'static, Reply: Send + 'static> Queue<Request, Reply> {
    /// The thread ends once the queue is dropped and empty.
    pub(crate) fn start(
        name: &'static str,
        length: usize,
        work: impl Fn(Vec<Job<Request, Reply>>) + Send + 'static,
    ) -> io::Result<(Self, JoinHandle<()>)> {
        let (jobs, mut waiting) = mpsc::channel(length);
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            let mut taken = Vec::new();
            while waiting.blocking_recv_many(&mut taken, length) > 0 {
                // A panic fails only these jobs.
                let _ = catch_unwind(AssertUnwindSafe(|| work(std::mem::take(&mut taken))));
            }
        })?;
        Ok((Self { jobs, name }, thread))
    }

    pub(crate) async fn run(&self, request: Request, body: Option<OwnedSemaphorePermit>) -> Result<Reply> {
        let (reply, outcome) = oneshot::channel();
        let full =
            |_| Refusal::busy(format_args!("{} {} are waiting already", self.jobs.max_capacity(), self.name));
        self.jobs.try_send(Job { request, reply, _body: body }).map_err(full)?;
        outcome.await.map_err(|_| Refusal::internal(format_args!("the thread for {} panicked", self.name)))?
    }
}

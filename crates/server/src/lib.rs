//! An HTTP server for a [`VectorIndex`]. `lanework serve` is this, as a program, and `docs/server.md` describes the routes.
//!
//! ```
//! use lanework_server::{Device, Metric, Schema, Server, VectorIndex};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let index = VectorIndex::new(&Device::best()?, Schema::bits(64, Metric::Cosine)?)?;
//! let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
//! let stop = tokio::time::sleep(std::time::Duration::from_millis(10));
//! Server::new(index).token("a-secret".parse()?).serve(listener, stop).await?;
//! # Ok(())
//! # }
//! ```
//!
//! It logs through `tracing`.

mod bodies;
mod budget;
mod classic;
mod client;
mod connections;
mod health;
#[doc(hidden)]
pub mod hex;
mod id_list;
#[doc(hidden)]
pub mod json;
mod json_counts;
mod metrics;
mod queries;
mod refusal;
mod routes;
mod sites;
mod slices;
mod token;
mod v1;
mod worker;
mod writes;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub use lanework_vector::{self as vector, Device, Metric, Schema, VectorIndex};

use self::budget::Budget;
use self::metrics::Metrics;
use self::queries::Searcher;
use self::sites::Sites;
pub use self::sites::{BadHost, Host};
pub use self::token::{BadToken, Token};
use self::worker::Worker;
use self::writes::Writer;

/// What keeps a server's memory and its clients' waits bounded. Start from `Limits::default()`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of a request's body. All requests and replies in progress may have 16 times that together, and at least
    /// 64 MiB. Large bodies take turns with half as much again, for what they become once they are parsed.
    pub body_bytes: usize,
    /// The matches in a reply, and the ids in a fetch.
    pub matches: usize,
    /// The queries that may wait for their turn, and the writes likewise.
    pub queue: usize,
    /// The open connections.
    pub connections: usize,
    /// How long a client may take over a request's head, or over its body. Also how long it may stay idle, or leave a reply
    /// unread.
    pub client_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 16 << 20,
            matches: 100_000,
            queue: 256,
            connections: 512,
            client_timeout: Duration::from_secs(30),
        }
    }
}

/// A server that is yet to start.
#[must_use]
pub struct Server {
    index: Arc<VectorIndex>,
    token: Option<Token>,
    allows_no_token: bool,
    hosts: Vec<Host>,
    limits: Limits,
}

/// What every request can reach.
struct Shared {
    index: Arc<VectorIndex>,
    token: Option<Token>,
    limits: Limits,
    sites: Sites,
    budget: Arc<Budget>,
    metrics: Arc<Metrics>,
    queries: Worker<Searcher>,
    writes: Worker<Writer>,
}

/// Whether only this machine can connect to an address. A server at any other needs a token, or [`Server::allow_no_token`].
pub fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

impl Server {
    /// A server with no token, and the default limits. The program may go on using an index that it shares.
    pub fn new(index: impl Into<Arc<VectorIndex>>) -> Self {
        Self {
            index: index.into(),
            token: None,
            allows_no_token: false,
            hosts: Vec::new(),
            limits: Limits::default(),
        }
    }

    /// Makes every route that reads or writes data ask for `Authorization: Bearer TOKEN`.
    pub fn token(self, token: Token) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Lets it listen beyond loopback with no token. Whoever can connect can then read and change the index.
    pub fn allow_no_token(self) -> Self {
        Self { allows_no_token: true, ..self }
    }

    /// Adds a name that requests may have in `Host`. With no token, any other must be `localhost` or an address of the
    /// server's, so that a web page can't reach it through a name of its own.
    pub fn allow_host(mut self, host: Host) -> Self {
        self.hosts.push(host);
        self
    }

    /// Replaces the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Serves, on the current Tokio runtime, until `stop` completes. It then finishes the requests in progress, giving slow
    /// clients up to 5 seconds.
    ///
    /// # Errors
    /// If a limit is 0, or the listener is beyond loopback with neither a token nor [`Server::allow_no_token`].
    ///
    /// It also stops, with the index's [`vector::Error`] inside its own, about a second after the device has failed for good,
    /// or [`Limits::client_timeout`] after the index's file was removed or replaced. The process should then exit.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> io::Result<()> {
        let address = listener.local_addr()?;
        self.check(address).map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
        let Self { index, token, hosts, limits, .. } = self;
        if token.is_none() && !is_loopback(address) {
            tracing::warn!(%address, "listening beyond loopback with no token: whoever can connect can read and change the index");
        }
        let sites =
            Sites { has_token: token.is_some(), is_on_loopback: is_loopback(address), allowed: hosts };
        let (metrics, budget) = (Arc::new(Metrics::new()), Budget::new(limits));
        let (queries, searcher) =
            Worker::start(Searcher::new(index.clone(), metrics.clone(), limits), limits.queue)?;
        let (writes, writer) =
            Worker::start(Writer { index: index.clone(), metrics: metrics.clone() }, limits.queue)?;
        tracing::info!(%address, rows = index.len(), device = %index.device(), "listening");
        let (fatal_error, mut outcome) = (health::fatal_error(index.clone(), limits.client_timeout), Ok(()));
        let stop = async {
            tokio::select! {
                () = stop => (),
                error = fatal_error => outcome = Err(io::Error::other(error)),
            }
        };
        let shared =
            Shared { index, token, limits, sites, budget, metrics: metrics.clone(), queries, writes };
        connections::serve(listener, routes::router(shared), metrics, limits, stop).await?;
        // The queues closed with the last connection, so each thread ends with the work that it has.
        tokio::task::spawn_blocking(|| [searcher, writer].map(|thread| thread.join().is_ok())).await?;
        tracing::info!("stopped");
        outcome
    }

    fn check(&self, address: SocketAddr) -> Result<(), &'static str> {
        if self.token.is_none() && !self.allows_no_token && !is_loopback(address) {
            return Err(
                "beyond loopback, whoever can connect could read and change the index: give the server a token, or call `allow_no_token`",
            );
        }
        let Limits { body_bytes, matches, queue, connections, client_timeout } = self.limits;
        if [body_bytes, matches, queue, connections]
            .iter()
            .any(|limit| !(1..=u32::MAX as usize).contains(limit))
        {
            return Err("each limit must be from 1 to 2^32 - 1");
        }
        if client_timeout.is_zero() || client_timeout.as_secs() > u32::MAX.into() {
            return Err("the client timeout must be above 0, and below 2^32 seconds");
        }
        Ok(())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Server")
            .field("index", &self.index)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

//! Reading requests and writing replies, within the limits on memory and time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::BodyExt;
use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::refusal::{Refusal, Result};
use crate::{Limits, Shared};

pub(crate) const JSON: [(HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

/// Work on more bytes than this would hold up the other connections of its thread.
const LARGE: usize = 256 << 10;

/// The bytes of all bodies in progress.
pub(crate) struct Budget {
    left: Arc<Semaphore>,
    total: usize,
}

impl Budget {
    pub(crate) fn new(limits: Limits) -> Self {
        let total = (16 * limits.body_bytes).clamp(64 << 20, u32::MAX as usize);
        Self { left: Arc::new(Semaphore::new(total)), total }
    }

    /// More than the whole budget counts as all of it, so that any one body can have its turn.
    pub(crate) fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let taken = self.left.clone().try_acquire_many_owned(bytes.min(self.total) as u32);
        taken.map_err(|_| {
            Refusal::busy("the requests and replies in progress have all the memory that they may")
        })
    }
}

/// A request's JSON, whatever content type it claims. Keep the permit for as long as what was parsed.
pub(crate) struct Parsed<T>(pub(crate) T, pub(crate) OwnedSemaphorePermit);

impl<T: DeserializeOwned + Send + 'static> FromRequest<Arc<Shared>> for Parsed<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, shared: &Arc<Shared>) -> Result<Self> {
        let Unparsed(bytes, permit) = Unparsed::from_request(request, shared).await?;
        Ok(Self(compute(bytes.len(), move || parse(&bytes)).await?, permit))
    }
}

/// A request's body, for a route that borrows from it.
pub(crate) struct Unparsed(pub(crate) Vec<u8>, pub(crate) OwnedSemaphorePermit);

impl FromRequest<Arc<Shared>> for Unparsed {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, shared: &Arc<Shared>) -> Result<Self> {
        let wait = shared.limits.client_timeout;
        let late = |_| {
            Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                format_args!("the body took more than {wait:?} to arrive"),
            )
        };
        let (bytes, permit) = timeout(wait, read(request.body_mut(), shared))
            .await
            .map_err(late)?
            .inspect_err(|_| discard(request))?;
        Ok(Self(bytes, permit))
    }
}

async fn read(body: &mut Body, shared: &Shared) -> Result<(Vec<u8>, OwnedSemaphorePermit)> {
    let (most, mut bytes, mut permit) = (shared.limits.body_bytes, Vec::new(), shared.budget.take(0)?);
    // The budget is taken as bytes arrive, so that a client can't hold it with only a claim.
    while (bytes.len() as u64).saturating_add(body.size_hint().lower()) <= most as u64 {
        let Some(frame) = body.frame().await else { return Ok((bytes, permit)) };
        let data = frame.map_err(|error| Refusal::field("the body", error))?.into_data().unwrap_or_default();
        permit.merge(shared.budget.take(data.len())?);
        bytes.extend_from_slice(&data);
    }
    Err(Refusal::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format_args!("a body may have at most {most} bytes: send smaller batches"),
    ))
}

/// Reads on for a moment after a refusal. A client that is still sending would otherwise get a reset in place of the reply.
pub(crate) fn discard(mut request: Request) {
    if !request.headers().contains_key(header::EXPECT) {
        tokio::spawn(timeout(Duration::from_secs(2), async move {
            while let Some(Ok(_)) = request.body_mut().frame().await {}
        }));
    }
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // serde would take an array as the fields in their order.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Refusal::field("the body", "it must be a JSON object"));
    }
    // Keeping track of the path takes as long as the parsing, so that is done only for a body that has failed.
    // Checking all the text at once is also quicker than checking each string.
    if let Ok(Ok(parsed)) = str::from_utf8(bytes).map(serde_json::from_str) {
        return Ok(parsed);
    }
    let mut json = serde_json::Deserializer::from_slice(bytes);
    let parsed = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        match error.path().to_string().as_str() {
            "." | "?" => Refusal::field("the body", error.inner()),
            path => Refusal::field(path, error.inner()),
        }
    })?;
    json.end().map_err(|error| Refusal::field("the body", error))?;
    Ok(parsed)
}

/// A list of small items takes many times its text once it is parsed, so its length is checked on the way.
pub(crate) fn at_most<
    'de,
    const MOST: usize,
    D: Deserializer<'de>,
    T: Deserialize<'de>,
    List: From<Vec<T>>,
>(
    deserializer: D,
) -> Result<List, D::Error> {
    struct Items<T>(Vec<T>, usize);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Vec<T>, A::Error> {
            while let Some(item) = items.next_element()? {
                if self.0.len() == self.1 {
                    return Err(de::Error::custom(format_args!("give at most {}", self.1)));
                }
                self.0.push(item);
            }
            Ok(self.0)
        }
    }
    deserializer.deserialize_seq(Items(Vec::new(), MOST)).map(List::from)
}

/// Runs work that takes time in proportion to `bytes`.
pub(crate) async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes <= LARGE { work() } else { wait_for(work).await }
}

/// Runs work that may block.
pub(crate) async fn wait_for<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Refusal::internal)?
}

/// A reply that the budget can't refuse, as for a write that has taken effect.
pub(crate) fn small_reply(reply: &impl Serialize) -> Result<Response> {
    Ok((JSON, serde_json::to_vec(reply).map_err(Refusal::internal)?).into_response())
}

/// Room for a reply, taken before the work for it starts, and kept until the client has read it.
pub(crate) struct Room {
    shared: Arc<Shared>,
    permit: OwnedSemaphorePermit,
}

struct Reply {
    bytes: Vec<u8>,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Reply {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Room {
    /// For about this many rows, each with so many elements of its vector.
    pub(crate) fn take(shared: &Arc<Shared>, rows: usize, elements: usize) -> Result<Self> {
        Ok(Self { shared: shared.clone(), permit: shared.budget.take(rows * (64 + elements))? })
    }

    /// `rows` is how many the reply really has.
    pub(crate) async fn reply<T: Serialize>(
        self,
        rows: usize,
        make: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Response> {
        self.fill(rows, |out| serde_json::to_writer(out, &make())).await
    }

    /// Likewise, for a reply that writes its own JSON.
    pub(crate) async fn fill(
        self,
        rows: usize,
        write: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()> + Send + 'static,
    ) -> Result<Response> {
        let Self { shared, mut permit } = self;
        let expected = permit.num_permits().max(64 * rows);
        let bytes = compute(expected, move || {
            // Growing a small reply step by step takes as long as filling it.
            let mut bytes = Vec::with_capacity((expected + expected / 4).min(LARGE));
            write(&mut bytes).map(|()| bytes).map_err(Refusal::internal)
        })
        .await?;
        permit.merge(
            shared.budget.take(bytes.len().min(shared.budget.total).saturating_sub(permit.num_permits()))?,
        );
        Ok((JSON, Bytes::from_owner(Reply { bytes, _room: permit })).into_response())
    }
}

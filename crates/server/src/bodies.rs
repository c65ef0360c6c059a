//! Reading requests and writing replies, within the limits on memory and time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::BodyExt;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use tokio::time::timeout;

use crate::Shared;
use crate::budget::Share;
use crate::json_counts::JsonCounts;
use crate::refusal::{Refusal, Result};

pub(crate) const JSON: [(HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

/// Work on more bytes than this would hold up the other connections of its thread.
const LARGE: usize = 256 << 10;

/// A request's body, whatever content type it claims.
pub(crate) struct Body {
    bytes: Vec<u8>,
    share: Share,
}

impl Body {
    /// Calls `read`, once there is room for the most that it and the request's work can take, which `most_bytes` gives. Keep
    /// the share for as long as what was read.
    pub(crate) async fn read<T: Send + 'static>(
        self,
        most_bytes: impl FnOnce(&JsonCounts) -> usize,
        read: impl FnOnce(&[u8]) -> Result<T> + Send + 'static,
    ) -> Result<(T, Share)> {
        // Counting is many times as quick as parsing.
        let (counts, body) =
            compute(self.bytes.len() / 16, move || Ok((JsonCounts::of(&self.bytes), self))).await?;
        let most_bytes = most_bytes(&counts);
        body.share.hold_parsed(most_bytes + counts.error_bytes()).await?;
        compute(counts.bytes.max(most_bytes / 16), move || Ok((read(&body.bytes)?, body.share))).await
    }
}

impl FromRequest<Arc<Shared>> for Body {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, shared: &Arc<Shared>) -> Result<Self> {
        let wait = shared.limits.client_timeout;
        let late = |_| {
            Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                format_args!("the body took more than {wait:?} to arrive"),
            )
        };
        timeout(wait, receive(request.body_mut(), shared))
            .await
            .map_err(late)?
            .inspect_err(|_| discard(request))
    }
}

async fn receive(body: &mut axum::body::Body, shared: &Shared) -> Result<Body> {
    let (most, mut bytes, share) = (shared.limits.body_bytes, Vec::new(), shared.budget.share());
    // The budget is taken as bytes arrive, so that a client can't hold it with only a claim.
    while (bytes.len() as u64).saturating_add(body.size_hint().lower()) <= most as u64 {
        let Some(frame) = body.frame().await else { return Ok(Body { bytes, share }) };
        let data = frame.map_err(|error| Refusal::field("the body", error))?.into_data().unwrap_or_default();
        share.hold_request(bytes.len() + data.len())?;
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

/// A reply too small for the budget to count.
pub(crate) fn small_reply(reply: &impl Serialize) -> Result<Response> {
    Ok((JSON, serde_json::to_vec(reply).map_err(Refusal::internal)?).into_response())
}

/// It keeps its share until the client has read it.
struct Reply {
    bytes: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for Reply {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A reply of about `expected` bytes, for which the share has held room.
pub(crate) async fn reply<T: Serialize>(
    share: Share,
    expected: usize,
    make: impl FnOnce() -> T + Send + 'static,
) -> Result<Response> {
    reply_with(share, expected, |out| serde_json::to_writer(out, &make())).await
}

/// Likewise, for a reply that writes its own JSON.
pub(crate) async fn reply_with(
    share: Share,
    expected: usize,
    write: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()> + Send + 'static,
) -> Result<Response> {
    compute(expected, move || {
        // Growing a small reply step by step takes as long as filling it.
        let mut bytes = Vec::with_capacity((expected + expected / 4).min(LARGE));
        write(&mut bytes).map_err(Refusal::internal)?;
        share.hold_only_reply(bytes.len())?;
        Ok((JSON, Bytes::from_owner(Reply { bytes, _share: share })).into_response())
    })
    .await
}

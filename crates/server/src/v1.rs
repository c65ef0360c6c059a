//! The `/v1` routes, which `openapi.json` describes. An unknown field is refused, as it may be a misspelt one.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use lanework_vector::{Element, Id, Match, Schema, Vector};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Shared;
use crate::bodies::{Body, at_most, parse, reply, small_reply, wait_for};
use crate::budget::reply_bytes;
use crate::hex::is_from_fps;
use crate::id_list::IdList;
use crate::json::{JsonId, Values, describe};
use crate::json_counts::JsonCounts;
use crate::queries::{self, Progress, most_matches};
use crate::refusal::{Refusal, Result};
use crate::writes::{Rows, Write, check_code_bytes};

/// Of an id that a client writes. With the limit on matches, this bounds a reply.
const MOST_ID_BYTES: usize = 1024;
const MOST_QUERIES: usize = 4096;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Upsert {
    vectors: Vec<Row>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "an object with values, and perhaps an id")]
struct Row {
    id: Option<JsonId>,
    values: Values,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ids {
    ids: IdList,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    vector: Option<Values>,
    #[serde(default, deserialize_with = "at_most::<MOST_QUERIES, _, _, _>")]
    vectors: Option<Vec<Values>>,
    k: Option<usize>,
    radius: Option<f64>,
    min_similarity: Option<f64>,
    ids: Option<IdList>,
    #[serde(default)]
    include_values: bool,
}

#[derive(Serialize)]
struct Found {
    id: JsonId,
    distance: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Values>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    One { matches: Vec<Found> },
    Batch { results: Vec<Reply> },
    Fetched { vectors: Vec<Option<Row>> },
    Upserted { upserted: usize, automatic_ids: Vec<JsonId> },
}

/// A code takes its whole width, however short its hex. Floats take no more than their numbers in the body.
fn code_bytes(schema: Schema, count: usize) -> usize {
    if schema.element() == Element::Bit { count * schema.width().div_ceil(8) } else { 0 }
}

/// The most that a body's strings and numbers take, in lists that double as they grow.
fn value_bytes(counts: &JsonCounts) -> usize {
    counts.bytes + 8 * counts.commas
}

/// Also gives the number of rows, and of those with no id.
fn read_upsert(json: &[u8], shared: &Shared) -> Result<(Write, usize, usize)> {
    let (schema, is_from_fps) = (shared.index.schema(), is_from_fps(shared.index.metadata()));
    let (Upsert { vectors: rows }, most_bytes) = (parse(json)?, shared.limits.body_bytes);
    check_code_bytes(code_bytes(schema, rows.len()), most_bytes)?;
    let read = move |(i, Row { id, values })| {
        let id = id.map(|JsonId(id)| id);
        if id.as_ref().is_some_and(|id| !(1..=MOST_ID_BYTES).contains(&id.text_len())) {
            return Err(Refusal::field(
                format_args!("vectors[{i}].id"),
                format_args!("give from 1 to {MOST_ID_BYTES} bytes"),
            ));
        }
        Ok((
            id,
            values
                .into_vector(schema, is_from_fps)
                .map_err(|cause| Refusal::field(format_args!("vectors[{i}].values"), cause))?,
        ))
    };
    let (ids, vectors): (Vec<_>, _) = rows.into_iter().enumerate().map(read).collect::<Result<_>>()?;
    let (count, without_id) = (ids.len(), ids.iter().filter(|id| id.is_none()).count());
    Ok((Write::Upsert { ids, vectors: Rows::Vectors(vectors), replaced: Vec::new() }, count, without_id))
}

pub(crate) async fn upsert(State(shared): State<Arc<Shared>>, body: Body) -> Result<Response> {
    // A row is in three lists, and has up to three allocations of its own.
    let parsed_bytes = |counts: &JsonCounts| {
        let codes = code_bytes(shared.index.schema(), counts.containers).min(shared.limits.body_bytes);
        value_bytes(counts) + 320 * counts.containers + codes
    };
    let reader = shared.clone();
    let ((write, upserted, without_id), share) =
        body.read(parsed_bytes, move |json| read_upsert(json, &reader)).await?;
    // It has the longest numbers, so that the budget can't refuse a write that has taken effect.
    let longest_reply = 64 + 23 * without_id;
    share.hold_reply(longest_reply)?;
    let numbers = shared.writes.run(write, &share).await?.automatic_ids;
    reply(share, longest_reply, move || Reply::Upserted {
        upserted,
        automatic_ids: numbers.into_iter().map(|number| JsonId(number.into())).collect(),
    })
    .await
}

pub(crate) async fn delete(State(shared): State<Arc<Shared>>, body: Body) -> Result<Response> {
    let (Ids { ids }, share) = body.read(IdList::most_bytes, |json| parse(json)).await?;
    small_reply(&json!({ "deleted": shared.writes.run(Write::Delete(ids), &share).await?.deleted }))
}

pub(crate) async fn fetch(State(shared): State<Arc<Shared>>, body: Body) -> Result<Response> {
    let (Ids { ids }, share) = body.read(IdList::most_bytes, |json| parse(json)).await?;
    let (most, width) = (most_matches(&shared.index, shared.limits, true), shared.index.schema().width());
    if ids.len() > most {
        return Err(Refusal::field(
            "ids",
            format_args!("a fetch may have at most {most}, not {}", ids.len()),
        ));
    }
    share.hold_reply(reply_bytes(shared.index.schema(), ids.len(), true) + ids.bytes())?;
    let (vectors, ids, share) = wait_for(move || Ok((shared.index.get(ids.iter())?, ids, share))).await?;
    let row = move |(id, vector): (Id, Option<Vector>)| {
        Some(Row { id: Some(JsonId(id)), values: Values::of(vector?, width) })
    };
    reply(share, ids.len() * (64 + width), move || Reply::Fetched {
        vectors: ids.iter().zip(vectors).map(row).collect(),
    })
    .await
}

impl Query {
    fn check(self, shared: &Shared) -> Result<queries::Query> {
        let (schema, is_from_fps) = (shared.index.schema(), is_from_fps(shared.index.metadata()));
        let vectors: Vec<Vector> = match (self.vector, self.vectors) {
            (Some(values), None) => {
                vec![
                    values
                        .into_vector(schema, is_from_fps)
                        .map_err(|cause| Refusal::field("vector", cause))?,
                ]
            }
            (None, Some(all)) if !all.is_empty() => {
                let read = |(i, values): (usize, Values)| {
                    values
                        .into_vector(schema, is_from_fps)
                        .map_err(|cause| Refusal::field(format_args!("vectors[{i}]"), cause))
                };
                all.into_iter().enumerate().map(read).collect::<Result<_>>()?
            }
            (None, Some(_)) => {
                return Err(Refusal::field("vectors", format_args!("give from 1 to {MOST_QUERIES}")));
            }
            _ => return Err(Refusal::field("vector", "give either this or vectors")),
        };
        let radius = match (self.radius, self.min_similarity) {
            (Some(_), Some(_)) => return Err(Refusal::field("radius", "give either this or min_similarity")),
            (None, None) if self.k.is_none() => {
                return Err(Refusal::field("k", "give this, radius or min_similarity"));
            }
            (None, Some(least)) => schema
                .metric()
                .radius_of_similarity(least)
                .map_err(|cause| Refusal::field("min_similarity", cause))?,
            (radius, None) => radius.unwrap_or(f64::INFINITY),
        };
        let most = most_matches(&shared.index, shared.limits, self.include_values);
        if self.k.is_some_and(|k| k == 0 || k > most / vectors.len()) {
            let count = vectors.len();
            return Err(Refusal::field(
                "k",
                format_args!(
                    "give from 1 to {}, as {count} queries may have {most} matches in all",
                    most / count
                ),
            ));
        }
        Ok(queries::Query {
            vectors,
            k: self.k,
            radius,
            among: self.ids,
            with_vectors: self.include_values,
            progress: Progress::default(),
        })
    }
}

pub(crate) async fn query(State(shared): State<Arc<Shared>>, body: Body) -> Result<Response> {
    let (schema, checker) = (shared.index.schema(), shared.clone());
    // An id takes no more than a number and its text.
    let parsed_bytes = |counts: &JsonCounts| {
        let vectors = (counts.containers + counts.strings).min(MOST_QUERIES);
        counts.bytes + value_bytes(counts) + 192 * vectors + code_bytes(schema, vectors)
    };
    let read = move |json: &[u8]| {
        let query: Query = parse(json)?;
        Ok((query.vectors.is_some(), query.check(&checker)?))
    };
    let ((is_batch, query), share) = body.read(parsed_bytes, read).await?;
    let (width, with_vectors) = (schema.width(), query.with_vectors);
    // A search may take long, so it gives up its place among the bodies that are being parsed.
    share.hold_request(query.bytes())?;
    share.hold_reply(reply_bytes(schema, query.vectors.len() * query.k.unwrap_or(0), with_vectors))?;
    let lists = shared.queries.run(query, &share).await?;
    let found = move |Match { id, distance, vector, .. }| Found {
        id: JsonId(id),
        distance,
        values: vector.map(|vector| Values::of(vector, width)),
    };
    let matches: usize = lists.iter().map(Vec::len).sum();
    reply(share, 16 * lists.len() + matches * (64 + if with_vectors { width } else { 0 }), move || {
        let mut results: Vec<_> = lists
            .into_iter()
            .map(|list| Reply::One { matches: list.into_iter().map(found).collect() })
            .collect();
        if is_batch { Reply::Batch { results } } else { results.remove(0) }
    })
    .await
}

pub(crate) async fn stats(State(shared): State<Arc<Shared>>) -> Result<Response> {
    wait_for(move || small_reply(&describe(&shared.index))).await
}

pub(crate) async fn compact(State(shared): State<Arc<Shared>>) -> Result<Response> {
    shared.writes.run(Write::Compact, &shared.budget.share()).await?;
    stats(State(shared)).await
}

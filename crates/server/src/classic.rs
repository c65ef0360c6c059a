//! The routes of the classic 64-bit index server, as its clients use them. Its replies hold numbers as strings.

use std::fmt;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use lanework_vector::{Element, Id, Match, Schema, Vector};
use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;
use uuid::Uuid;

use crate::Shared;
use crate::bodies::{Parsed, Room, compute, small_reply};
use crate::json::{JsonId, Values, check_bits, pack};
use crate::queries::{self, most_matches};
use crate::refusal::{Refusal, Result};
use crate::writes::Write;

#[derive(Deserialize)]
pub(crate) struct Insert {
    vectors: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with an id and values")]
struct Row {
    id: String,
    values: String,
}

#[derive(Deserialize)]
pub(crate) struct Query {
    #[serde(rename = "topK")]
    top_k: TopK,
    vector: String,
}

/// A number or a string. It is `None` unless that is a whole number.
struct TopK(Option<u64>);

impl<'de> Deserialize<'de> for TopK {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(None))
    }
}

impl Visitor<'_> for TopK {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a whole number from 1, or one in a string")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self(Some(number)))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self((number.fract() == 0.0).then_some(number as u64)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(text.trim().parse().ok()))
    }
}

#[derive(Serialize)]
struct Found {
    id: JsonId,
    #[serde(serialize_with = "with_six_decimals")]
    distance: f64,
    values: Option<Values>,
}

#[derive(Serialize)]
struct Reply {
    matches: Vec<Found>,
}

fn with_six_decimals<S: Serializer>(distance: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{distance:.6}"))
}

/// Clients drop leading zeroes.
fn code(bits: &str, schema: Schema) -> Result<Vector, String> {
    if schema.element() != Element::Bit {
        return Err("the index holds floats, so use the /v1 routes".into());
    }
    check_bits(bits)?;
    if !(1..=schema.width()).contains(&bits.len()) {
        return Err(format!("give from 1 to {} bits, not {}", schema.width(), bits.len()));
    }
    Ok(pack(bits.as_bytes(), schema.width()))
}

pub(crate) async fn insert(
    State(shared): State<Arc<Shared>>,
    Parsed(insert, body): Parsed<Insert>,
) -> Result<Response> {
    let (schema, count) = (shared.index.schema(), insert.vectors.len());
    // A short code takes its whole width once it is padded.
    if count * schema.width().div_ceil(8) > shared.limits.body_bytes {
        return Err(Refusal::field(
            "vectors",
            format_args!("their codes may have at most {} bytes in all", shared.limits.body_bytes),
        ));
    }
    let read = move |(i, Row { id, values })| {
        let id = Uuid::try_parse(&id).map_err(|_| {
            Refusal::field(format_args!("vectors[{i}].id"), format_args!("{id:?} is not a UUID"))
        })?;
        let vector = code(&values, schema)
            .map_err(|cause| Refusal::field(format_args!("vectors[{i}].values"), cause))?;
        // An import may have stored the UUID in upper case, which to these routes is the same id.
        let upper = Id::from(&*id.hyphenated().encode_upper(&mut Uuid::encode_buffer()));
        let lower = Id::from_uuid(id.into_bytes());
        let other = (upper != lower).then_some(upper);
        Ok((Some(lower), vector, other))
    };
    let (ids, vectors, others): (_, _, Vec<_>) =
        compute(body.num_permits(), move || insert.vectors.into_iter().enumerate().map(read).collect())
            .await?;
    shared
        .writes
        .run(Write::Upsert { ids, vectors, replaced: others.into_iter().flatten().collect() }, Some(body))
        .await?;
    small_reply(&json!({ "insertedCount": count.to_string() }))
}

pub(crate) async fn query(
    State(shared): State<Arc<Shared>>,
    Parsed(query, body): Parsed<Query>,
) -> Result<Response> {
    let (schema, rows, most) =
        (shared.index.schema(), shared.index.len(), most_matches(&shared.index, shared.limits, true));
    let vector = code(&query.vector, schema).map_err(|cause| Refusal::field("vector", cause))?;
    let k = match query.top_k.0 {
        None | Some(0) => Err("give a whole number, from 1".into()),
        Some(k) if k > rows => Err(format!("{k} is above the number of rows, {rows}")),
        Some(k) if k > most as u64 => Err(format!("a reply may have at most {most} matches, not {k}")),
        Some(k) => Ok(k as usize),
    };
    let k = k.map_err(|cause| Refusal::field("topK", cause))?;
    let room = Room::take(&shared, k, schema.width())?;
    let query = queries::Query {
        vectors: vec![vector],
        k: Some(k),
        radius: f64::INFINITY,
        among: None,
        with_vectors: true,
    };
    let lists = shared.queries.run(query, Some(body)).await?;
    let found = move |Match { id, distance, vector, .. }| Found {
        id: JsonId(id.as_uuid().map_or(id, Id::from_uuid)),
        distance,
        values: vector.map(|vector| Values::of(vector, schema.width())),
    };
    room.reply(k, move || Reply { matches: lists.into_iter().flatten().map(found).collect() }).await
}

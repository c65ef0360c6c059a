//! The routes of the classic 64-bit index server, as its clients use them. Its replies hold numbers as strings.

use std::fmt;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use lanework_vector::{Element, Id, Match, Schema, Vector};
use serde::de::Visitor;
use serde::ser::{Error as _, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;
use uuid::Uuid;

use crate::Shared;
use crate::bodies::{Parsed, Room, compute, small_reply};
use crate::json::{JsonId, check_bits, pack, spell_bits};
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
struct Reply {
    matches: Matches,
}

struct Matches {
    found: Vec<Match>,
    width: usize,
}

#[derive(Serialize)]
struct Found<'a> {
    id: JsonId,
    distance: &'a str,
    values: &'a str,
}

impl Serialize for Matches {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut list, mut digits) = (serializer.serialize_seq(Some(self.found.len()))?, Vec::new());
        // Decimals take longer than all the rest, and most distances are tied.
        for tied in self.found.chunk_by(|a, b| a.distance == b.distance) {
            let distance = &format!("{:.6}", tied[0].distance);
            for Match { id, vector, .. } in tied {
                let Some(Vector::Bits(code)) = vector else {
                    return Err(S::Error::custom("a match has no code"));
                };
                let id = JsonId(id.as_uuid().map_or_else(|| id.clone(), Id::from_uuid));
                list.serialize_element(&Found {
                    id,
                    distance,
                    values: spell_bits(code, self.width, &mut digits),
                })?;
            }
        }
        list.end()
    }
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
        let lower = Id::from_uuid(id.into_bytes());
        let upper = lower.to_ascii_uppercase();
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
    let matches = Matches { found: lists.into_iter().next().unwrap_or_default(), width: schema.width() };
    room.reply(k, || Reply { matches }).await
}

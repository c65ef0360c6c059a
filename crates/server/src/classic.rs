//! The routes of the classic 64-bit index server, as its clients use them. Its replies hold numbers as strings.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use lanework_vector::{Element, Id, Match, Schema, Vector};
use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::json;
use uuid::Uuid;

use crate::Shared;
use crate::bodies::{Body, parse, reply_with, small_reply};
use crate::budget::reply_bytes;
use crate::json::{check_bits, pack_onto, spell_bits_onto};
use crate::json_counts::JsonCounts;
use crate::queries::{self, Progress, most_matches};
use crate::refusal::{Refusal, Result};
use crate::writes::{Rows, Write, check_code_bytes};

#[derive(Deserialize)]
struct Insert<'a> {
    #[serde(borrow)]
    vectors: Vec<Row<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with an id and values")]
struct Row<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    #[serde(borrow)]
    values: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Query {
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

/// Only an id that is text can need escaping. Having the JSON library look at every other byte too adds a fifth to a query.
fn write_matches(matches: &[Match], width: usize, out: &mut Vec<u8>) -> serde_json::Result<()> {
    out.extend(br#"{"matches":["#);
    // Decimals are slow too, and most distances are tied.
    for tied in matches.chunk_by(|a, b| a.distance == b.distance) {
        let distance = format!(r#","distance":"{:.6}","values":""#, tied[0].distance);
        for Match { id, vector, .. } in tied {
            out.extend(br#"{"id":"#);
            match id.as_uuid().map(Id::from_uuid) {
                Some(uuid) => uuid.with_text(|text| {
                    ["\"", text, "\""].into_iter().for_each(|part| out.extend(part.as_bytes()))
                }),
                None => id.with_text(|text| serde_json::to_writer(&mut *out, text))?,
            }
            out.extend(distance.as_bytes());
            if let Some(Vector::Bits(code)) = vector {
                spell_bits_onto(code, width, out);
            }
            out.extend(br#""},"#);
        }
    }
    out.pop_if(|last| *last == b',');
    out.extend(b"]}");
    Ok(())
}

fn width_of_codes(schema: Schema) -> Result<usize> {
    match schema.element() {
        Element::Bit => Ok(schema.width()),
        _ => Err(Refusal::new(StatusCode::BAD_REQUEST, "the index holds floats, so use the /v1 routes")),
    }
}

/// Clients drop leading zeroes.
fn push_code(bits: &str, width: usize, codes: &mut Vec<u8>) -> Result<(), String> {
    check_bits(bits)?;
    if !(1..=width).contains(&bits.len()) {
        return Err(format!("give from 1 to {width} bits, not {}", bits.len()));
    }
    pack_onto(bits.as_bytes(), width, codes);
    Ok(())
}

/// It borrows the body's text and packs the codes end to end, so that a row needs no allocation.
fn read_insert(body: &[u8], width: usize, most_bytes: usize) -> Result<(usize, Write)> {
    let Insert { vectors: rows } = parse(body)?;
    let (count, code_bytes) = (rows.len(), rows.len() * width.div_ceil(8));
    check_code_bytes(code_bytes, most_bytes)?;
    let (mut ids, mut replaced, mut codes) =
        (Vec::with_capacity(count), Vec::with_capacity(count), Vec::with_capacity(code_bytes));
    for (i, Row { id, values }) in rows.iter().enumerate() {
        let id = Uuid::try_parse(id).map_err(|_| {
            Refusal::field(format_args!("vectors[{i}].id"), format_args!("{id:?} is not a UUID"))
        })?;
        push_code(values, width, &mut codes)
            .map_err(|cause| Refusal::field(format_args!("vectors[{i}].values"), cause))?;
        // An import may have stored the UUID in upper case, which to these routes is the same id.
        let lower = Id::from_uuid(id.into_bytes());
        replaced.extend(Some(lower.to_ascii_uppercase()).filter(|upper| *upper != lower));
        ids.push(Some(lower));
    }
    Ok((count, Write::Upsert { ids, vectors: Rows::Codes(codes), replaced }))
}

pub(crate) async fn insert(State(shared): State<Arc<Shared>>, body: Body) -> Result<Response> {
    let (width, most_bytes) = (width_of_codes(shared.index.schema())?, shared.limits.body_bytes);
    // A row is parsed into a list that doubles, and then has two ids, which the index puts in columns.
    let parsed_bytes = |counts: &JsonCounts| {
        counts.bytes + 224 * counts.containers + most_bytes.min(counts.containers * width.div_ceil(8))
    };
    let ((count, write), share) =
        body.read(parsed_bytes, move |json| read_insert(json, width, most_bytes)).await?;
    shared.writes.run(write, &share).await?;
    small_reply(&json!({ "insertedCount": count.to_string() }))
}

pub(crate) async fn query(State(shared): State<Arc<Shared>>, body: Body) -> Result<Response> {
    let (query, share) = body.read(|counts| 3 * counts.bytes, |json| parse::<Query>(json)).await?;
    let (width, rows, most) = (
        width_of_codes(shared.index.schema())?,
        shared.index.len(),
        most_matches(&shared.index, shared.limits, true),
    );
    let mut code = Vec::new();
    push_code(&query.vector, width, &mut code).map_err(|cause| Refusal::field("vector", cause))?;
    let k = match query.top_k.0 {
        None | Some(0) => Err("give a whole number, from 1".into()),
        Some(k) if k > rows => Err(format!("{k} is above the number of rows, {rows}")),
        Some(k) if k > most as u64 => Err(format!("a reply may have at most {most} matches, not {k}")),
        Some(k) => Ok(k as usize),
    };
    let k = k.map_err(|cause| Refusal::field("topK", cause))?;
    let query = queries::Query {
        vectors: vec![Vector::Bits(code)],
        k: Some(k),
        radius: f64::INFINITY,
        among: None,
        with_vectors: true,
        progress: Progress::default(),
    };
    share.hold_request(query.bytes())?;
    share.hold_reply(reply_bytes(shared.index.schema(), k, true))?;
    let lists = shared.queries.run(query, &share).await?;
    reply_with(share, k * (64 + width), move |out| write_matches(&lists[0], width, out)).await
}

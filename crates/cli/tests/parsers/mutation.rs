//! Small changes to good input, of the kinds that parsers get wrong.

use fastrand::Rng;
use serde_json::{Value, json};

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "\n", "\r", "\t", " ", "\x0c", "\0", ",", ";", ":", "\"", "\"\"", "'", "\\", "#", "=", "(", ")", "[", "]", "{", "}",
    "\u{feff}", "\n\u{feff}\n", "é", "İ", "\u{a0}", "\u{2028}", "🙂", "\\n", "\\u0000", "\\ud800", "0x", "-", ".", "e",
    "null", "true", "NaN",
];

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "1", "2", "7", "8", "9", "-1", "-0", "007", "0.5", "65504", "65520", "65536", "65537", "4294967295", "4294967296",
    "9223372036854775808", "18446744073709551615", "18446744073709551616", "1e-46", "3e38", "-3e38", "1e39", "1e999",
];

/// Limits of sizes, and the bits of floats that aren't finite.
const INTEGERS: &[u64] =
    &[0, 1, 2, 3, 4, 8, 0xff, 0x7c00, 0xffff, 1 << 16, 1 << 26, 0x7f80_0000, 0x7fff_ffff, 1 << 32, u64::MAX];

pub fn pick<'a, T>(random: &mut Rng, items: &'a [T]) -> &'a T {
    &items[random.usize(..items.len())]
}

/// One of the samples, with a few changes.
pub fn mutant(random: &mut Rng, samples: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = pick(random, samples).clone();
    for _ in 0..*pick(random, &[1, 1, 1, 2, 2, 4]) {
        let donor = pick(random, samples);
        mutate(random, &mut bytes, donor);
    }
    bytes
}

/// One change, which may copy from `donor`.
pub fn mutate(random: &mut Rng, bytes: &mut Vec<u8>, donor: &[u8]) {
    let at = random.usize(..=bytes.len());
    let (rest, some) = (&bytes[at..], random.usize(1..=24));
    let (removed, added): (usize, Vec<u8>) = match random.u8(..12) {
        0 | 1 => (1, Vec::from_iter(rest.first().map(|byte| byte ^ (1 << random.u8(..8))))),
        2 => (1, vec![random.u8(..)]),
        3 => (some, Vec::new()),
        4 => (rest.len(), Vec::new()),
        5 | 6 => (random.usize(..2), pick(random, WORDS).as_bytes().into()),
        7 => (0, pick(random, WORDS).repeat(10 * some).into()),
        8 => {
            let size = 1 << random.u8(..4);
            (size, pick(random, INTEGERS).to_le_bytes()[..size].into())
        }
        9 => (0, donor.iter().skip(random.usize(..=donor.len())).take(some).copied().collect()),
        _ => {
            let start = rest.iter().take_while(|byte| !byte.is_ascii_digit()).count();
            let digits = rest[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            (start + digits, [&rest[..start], pick(random, NUMBERS).as_bytes()].concat())
        }
    };
    bytes.splice(at..bytes.len().min(at + removed), added);
}

/// A file with offsets in it seldom survives a change of length, so most of these overwrite a few bytes.
pub fn binary_mutant(random: &mut Rng, samples: &[Vec<u8>]) -> Vec<u8> {
    if random.u8(..4) == 0 {
        return mutant(random, samples);
    }
    let mut bytes = pick(random, samples).clone();
    for _ in 0..*pick(random, &[1, 1, 2, 4]) {
        let (at, some) = (random.usize(..bytes.len()), random.usize(1..=8));
        let written = match random.u8(..4) {
            0 => vec![bytes[at] ^ (1 << random.u8(..8))],
            1 => vec![random.u8(..)],
            // A long varint.
            2 => [vec![0xfe; some], vec![random.u8(..8)]].concat(),
            _ => pick(random, INTEGERS).to_le_bytes()[..some].into(),
        };
        bytes[at..].iter_mut().zip(written).for_each(|(byte, new)| *byte = new);
    }
    bytes
}

/// Most changes to the bytes of JSON only break its syntax, so half of these change its values.
pub fn json_mutant(random: &mut Rng, sample: &Value) -> Vec<u8> {
    if random.bool() {
        return mutant(random, &[sample.to_string().into()]);
    }
    let mut value = sample.clone();
    (0..random.u8(1..4)).for_each(|_| mutate_json(random, &mut value));
    value.to_string().into()
}

fn mutate_json(random: &mut Rng, value: &mut Value) {
    match (random.u8(..16), value) {
        (0, value) => {
            *value =
                pick(random, &[json!(null), json!(true), json!(1), json!(""), json!([]), json!({})]).clone()
        }
        (1, Value::Array(items)) => drop(items.pop()),
        (2, Value::Array(items)) => items.extend(items.first().cloned()),
        (1, Value::Object(fields)) => fields.retain(|_, _| random.bool()),
        (_, Value::Array(items)) => {
            random.choice(items).into_iter().for_each(|item| mutate_json(random, item))
        }
        (_, Value::Object(fields)) => {
            random.choice(fields.values_mut()).into_iter().for_each(|field| mutate_json(random, field))
        }
        (_, Value::String(text)) => {
            *text = String::from_utf8_lossy(&mutant(random, &[text.clone().into()])).into()
        }
        (_, value) => *value = pick(random, NUMBERS).parse().unwrap_or_default(),
    }
}

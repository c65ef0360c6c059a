//! Top-k and exact search, at the shapes that models and embeddings have.

mod data;
mod knn;
mod top_k;

use lanework_vector::Metric;
use lanework_vector::half::{bf16, f16};

use self::data::Set;
use crate::everyday::Row;

pub const ROWS: &[(&str, Row)] = &[
    ("topk.sampling", |at| top_k::largest(at, 50, [64, 131_072], f32::from)),
    ("topk.sampling_bf16", |at| top_k::largest(at, 50, [64, 131_072], bf16::from_f32)),
    ("topk.wide", |at| top_k::largest(at, 1024, [256, 151_936], f32::from)),
    ("topk.attention", |at| top_k::largest(at, 2048, [128, 65_536], f32::from)),
    ("topk.routing", |at| top_k::largest(at, 8, [16_384, 256], f32::from)),
    ("topk.tiny_rows", |at| top_k::largest(at, 4, [262_144, 64], f32::from)),
    ("topk.square", |at| top_k::largest(at, 32, [4096, 4096], f32::from)),
    ("knn.embed_f16", |at| knn::nearest(at, Set::EMBED, 1000, Metric::Cosine, f16::from_f32)),
    ("knn.embed_f32", |at| knn::nearest(at, Set::EMBED, 1000, Metric::Cosine, f32::from)),
    ("knn.embed_8", |at| knn::nearest(at, Set::EMBED, 8, Metric::Cosine, f16::from_f32)),
    ("knn.narrow", |at| knn::nearest(at, Set::NARROW, 1000, Metric::Cosine, f32::from)),
    ("knn.sift", |at| knn::nearest(at, Set::Sift, 10_000, Metric::L2, f32::from)),
    ("knn.points", |at| knn::nearest(at, Set::Points, 10_000, Metric::L2, f32::from)),
    ("knn.pairs", knn::pairs),
    ("vector.add", knn::add),
];

/// `count` at the standard size, and in proportion at any other.
fn scaled(at: &crate::everyday::Scale<'_>, count: usize) -> usize {
    ((count * at.tree) >> 26).max(1)
}

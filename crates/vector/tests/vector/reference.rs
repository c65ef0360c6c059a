//! Brute force, in the plainest way.

use fastrand::Rng;
use half::{bf16, f16};
use lanework_vector::{
    Device, Element, Id, Matches, Metric, Result, Schema, Search, Vector, VectorIndex, Vectors,
};

pub fn distance(metric: Metric, query: &Vector, row: &Vector) -> f64 {
    match (query, row) {
        (Vector::Bits(query), Vector::Bits(row)) => {
            let (mut a, mut b, mut both) = (0, 0, 0);
            for (ours, theirs) in query.iter().zip(row) {
                (a, b, both) =
                    (a + ours.count_ones(), b + theirs.count_ones(), both + (ours & theirs).count_ones());
            }
            let [a, b, both] = [a, b, both].map(f64::from);
            match metric {
                Metric::Hamming => a + b - 2.0 * both,
                _ if both == 0.0 => 1.0,
                Metric::Tanimoto => (a + b - 2.0 * both) / (a + b - both),
                Metric::Dice => (a + b - 2.0 * both) / (a + b),
                _ => 1.0 - (both * both / (a * b)).sqrt(),
            }
        }
        (Vector::Floats(query), Vector::Floats(row)) => {
            let sum = |term: fn(f64, f64) -> f64| {
                query.iter().zip(row).map(|(&a, &b)| term(a.into(), b.into())).sum::<f64>()
            };
            match metric {
                Metric::L2 => sum(|a, b| (a - b) * (a - b)),
                Metric::Dot => 0.0 - sum(|a, b| a * b),
                _ => match sum(|a, _| a * a) * sum(|_, b| b * b) {
                    0.0 => 1.0,
                    squares => 1.0 - sum(|a, b| a * b) / squares.sqrt(),
                },
            }
        }
        _ => unreachable!(),
    }
}

/// Dense, sparse, zero and repeated vectors.
pub fn random_vectors(rng: &mut Rng, schema: Schema, count: usize) -> Vec<Vector> {
    let mut all: Vec<Vector> = Vec::new();
    for _ in 0..count {
        let kind = rng.u32(..100);
        all.push(if kind < 10 && !all.is_empty() {
            all[rng.usize(..all.len())].clone()
        } else if schema.element() == Element::Bit {
            let byte = |_| match kind {
                10 => 0,
                ..40 => rng.u8(..) & rng.u8(..) & rng.u8(..),
                _ => rng.u8(..),
            };
            let mut bytes: Vec<u8> = (0..schema.width().div_ceil(8)).map(byte).collect();
            *bytes.last_mut().unwrap() &= 0xff << (schema.width().next_multiple_of(8) - schema.width());
            Vector::Bits(bytes)
        } else {
            let scale = match kind {
                10 => 0.0,
                11..15 => 1e-5,
                ..40 => 3.0,
                _ => 1.0,
            };
            let number = |_| match schema.element() {
                Element::I8 => f32::from(rng.i8(..)) * f32::min(scale, 1.0).floor(),
                Element::U8 => f32::from(rng.u8(..)) * f32::min(scale, 1.0).floor(),
                _ => scale * (rng.f32() - 0.4),
            };
            let vector = Vector::Floats((0..schema.width()).map(number).collect());
            // An index refuses a row that only rounding makes zero.
            let zero = Vector::Floats(vec![0.0; schema.width()]);
            if as_stored(schema, &vector) == zero { zero } else { vector }
        });
    }
    all
}

pub fn as_stored(schema: Schema, vector: &Vector) -> Vector {
    match vector {
        Vector::Floats(floats) if schema.element() == Element::F16 => {
            Vector::Floats(floats.iter().map(|&value| f16::from_f32(value).to_f32()).collect())
        }
        Vector::Floats(floats) if schema.element() == Element::Bf16 => {
            Vector::Floats(floats.iter().map(|&value| bf16::from_f32(value).to_f32()).collect())
        }
        _ => vector.clone(),
    }
}

/// Each query's distance from every row, nearest first.
pub struct Ranking(pub Vec<Vec<(f64, Id)>>);

impl Ranking {
    pub fn of(schema: Schema, rows: &[(Id, Vector)], queries: &[Vector]) -> Self {
        let rank = |query| {
            let mut all: Vec<_> =
                rows.iter().map(|(id, row)| (distance(schema.metric(), query, row), id.clone())).collect();
            all.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap());
            all
        };
        Self(queries.iter().map(rank).collect())
    }

    /// For rows so close that rounding may decide their order.
    pub fn check_distances(&self, matches: &Matches, k: usize, context: &str) -> Result<()> {
        for (found, all) in matches.to_vec()?.iter().zip(&self.0) {
            assert_eq!(found.len(), k, "{context}");
            for (found, (expected, _)) in found.iter().zip(all) {
                let own = all.iter().find(|(_, id)| *id == found.id).unwrap().0;
                let is_near =
                    |distance: f64| (found.distance - distance).abs() <= 1e-14 * distance.abs().max(1.0);
                assert!(is_near(*expected) && is_near(own), "{context}: {found:?}, not one at {expected}");
            }
        }
        Ok(())
    }

    /// The matches are those of the first queries.
    pub fn check(
        &self,
        matches: &Matches,
        k: usize,
        keeps: impl Fn(f64, &Id) -> bool,
        context: &str,
    ) -> Result<()> {
        for (query, found) in matches.to_vec()?.iter().enumerate() {
            let expected: Vec<_> =
                self.0[query].iter().filter(|(distance, id)| keeps(*distance, id)).take(k).collect();
            assert_eq!(found.len(), expected.len(), "{context}, k = {k}, query {query} of {}", matches.len());
            for (place, (found, (distance, id))) in found.iter().zip(expected).enumerate() {
                let is_right =
                    found.id == *id && (found.distance - distance).abs() <= 1e-11 * distance.abs().max(1.0);
                assert!(
                    is_right,
                    "{context}, k = {k}, query {query} of {}, place {place}: {found:?}, not {id} at {distance}",
                    matches.len()
                );
            }
        }
        Ok(())
    }
}

/// An index with automatic ids, and the true answers to some queries.
pub struct Case {
    pub index: VectorIndex,
    pub queries: Vec<Vector>,
    pub ranking: Ranking,
}

impl Case {
    pub fn new(device: &Device, schema: Schema, rows: &[Vector], queries: Vec<Vector>) -> Result<Self> {
        let index = VectorIndex::new(device, schema)?;
        index.add(Vectors::of(rows))?;
        let rows: Vec<_> =
            (0u64..).map(Id::from).zip(rows.iter().map(|row| as_stored(schema, row))).collect();
        Ok(Self { index, ranking: Ranking::of(schema, &rows, &queries), queries })
    }

    pub fn random(device: &Device, schema: Schema, rows: usize, queries: usize) -> Result<Self> {
        let mut all =
            random_vectors(&mut Rng::with_seed((schema.width() + rows) as u64), schema, rows + queries);
        let queries = all.split_off(rows);
        Self::new(device, schema, &all, queries)
    }

    /// For one query alone, for two, and for all.
    pub fn check(&self, search: &Search<'_>, k: usize, keeps: impl Fn(f64, &Id) -> bool) -> Result<()> {
        let context = format!("{:?}, {search:?}", self.index);
        for count in [1, self.queries.len().min(2), self.queries.len()] {
            let matches = self.index.search(Vectors::of(&self.queries[..count]), search)?;
            assert_eq!(matches.len(), count);
            self.ranking.check(&matches, k, &keeps, &context)?;
        }
        Ok(())
    }

    pub fn check_nearest(&self, k: usize) -> Result<()> {
        self.check(&Search::nearest(k), k, |_, _| true)
    }
}

//! Synthetic vectors. Each row has a seed of its own.

use std::f32::consts::TAU;

use fastrand::Rng;
use rayon::prelude::*;

use crate::workload::key;

pub const FINGERPRINT_BITS: usize = 2048;
const TEXT_WIDTH: usize = 768;

pub fn seeded(stream: usize, number: usize) -> Rng {
    Rng::with_seed(key::<u64>(stream << 40 | number))
}

/// By Box and Muller's method.
pub fn normals(rng: &mut Rng, count: usize) -> Vec<f32> {
    let pair = |_| {
        let (radius, (sine, cosine)) = ((-2.0 * (1.0 - rng.f32()).ln()).sqrt(), (TAU * rng.f32()).sin_cos());
        [radius * sine, radius * cosine]
    };
    (0..count.div_ceil(2)).flat_map(pair).take(count).collect()
}

fn normalise(vector: &mut [f32]) {
    let length = vector.iter().map(|number| number * number).sum::<f32>().sqrt();
    vector.iter_mut().for_each(|number| *number /= length);
}

/// Spreads each number over all dimensions and keeps all angles: Hadamard's transform on each third, and then a reflection
/// that mixes the thirds.
fn rotate(vector: &mut [f32]) {
    const THIRD: usize = TEXT_WIDTH / 3;
    for half in (0..THIRD.ilog2()).map(|level| 1 << level) {
        for (low, high) in vector.chunks_mut(2 * half).map(|both| both.split_at_mut(half)) {
            low.iter_mut().zip(high).for_each(|(low, high)| (*low, *high) = (*low + *high, *low - *high));
        }
    }
    for i in 0..THIRD {
        let shift = (vector[i] + vector[i + THIRD] + vector[i + 2 * THIRD]) * 2.0 / 3.0;
        (0..3).for_each(|third| vector[i + third * THIRD] -= shift);
    }
}

#[derive(Clone, Copy)]
pub enum Set {
    /// Unit vectors in 2,000 topics, with a falling spectrum, and a direction that all have with this weight.
    Text { shared: f32 },
    /// Whole numbers from 0 to 255, around 1,000 centres.
    Sift,
    /// Uniform in 200 by 200 by 10.
    Points,
}

impl Set {
    /// Unrelated rows have a cosine near 0.15.
    pub const EMBED: Self = Self::Text { shared: 0.4 };
    /// Near 0.83.
    pub const NARROW: Self = Self::Text { shared: 2.2 };

    pub fn width(self) -> usize {
        match self {
            Self::Text { .. } => TEXT_WIDTH,
            Self::Sift => 128,
            Self::Points => 3,
        }
    }

    /// End to end.
    pub fn rows<T: bytemuck::Pod + Send>(self, count: usize, convert: fn(f32) -> T) -> Vec<T> {
        let width = self.width();
        let centres = Vec::from_iter((0..2000).map(|centre| normals(&mut seeded(1, centre), width)));
        let spectrum = Vec::from_iter((1..=width).map(|rank| (rank as f32).powf(-0.5)));
        let mut direction = normals(&mut seeded(2, 0), width);
        normalise(&mut direction);

        let draw = |rng: &mut Rng| -> Vec<f32> {
            let mut row = normals(rng, width);
            match self {
                Self::Text { shared } => {
                    for ((number, topic), weight) in
                        row.iter_mut().zip(&centres[rng.usize(..2000)]).zip(&spectrum)
                    {
                        *number = (topic + 0.7 * *number) * weight;
                    }
                    rotate(&mut row);
                    normalise(&mut row);
                    row.iter_mut().zip(&direction).for_each(|(number, common)| *number += shared * common);
                    normalise(&mut row);
                    row
                }
                Self::Sift => {
                    let near = |(noise, centre): (f32, &f32)| {
                        (30.0 * centre.abs() + 15.0 * noise).clamp(0.0, 255.0).round()
                    };
                    row.into_iter().zip(&centres[rng.usize(..1000)]).map(near).collect()
                }
                Self::Points => [200.0, 200.0, 10.0].map(|extent| extent * rng.f32()).to_vec(),
            }
        };
        let mut all = bytemuck::zeroed_vec(count * width);
        all.par_chunks_mut(width).enumerate().for_each(|(number, row)| {
            row.iter_mut().zip(draw(&mut seeded(3, number))).for_each(|(to, from)| *to = convert(from));
        });
        all
    }
}

/// In families of 50 and in no order. Bit `i` is set with a chance of `0.9 (i + 1)^-0.62`, and each member of a family draws a
/// quarter of its bits again.
pub fn fingerprints(count: usize) -> Vec<[u64; FINGERPRINT_BITS / 64]> {
    let chances = Vec::from_iter(
        (1..=FINGERPRINT_BITS).map(|rank| (0.9 * (rank as f64).powf(-0.62) * 2f64.powi(32)) as u32),
    );
    let draw = |rng: &mut Rng| -> [u64; FINGERPRINT_BITS / 64] {
        std::array::from_fn(|word| {
            chances[64 * word..][..64]
                .iter()
                .fold(0, |bits, &chance| bits << 1 | u64::from(rng.u32(..) < chance))
        })
    };
    let families: Vec<_> =
        (0..count.div_ceil(50)).into_par_iter().map(|family| draw(&mut seeded(4, family))).collect();
    let mut order = Vec::from_iter(0..count);
    seeded(5, 0).shuffle(&mut order);
    let member = |number: usize| {
        let mut rng = seeded(6, number);
        let fresh = draw(&mut rng);
        std::array::from_fn(|word| {
            let redrawn = rng.u64(..) & rng.u64(..);
            families[number / 50][word] & !redrawn | fresh[word] & redrawn
        })
    };
    order.into_par_iter().map(member).collect()
}

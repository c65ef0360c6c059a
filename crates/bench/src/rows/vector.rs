//! The vector index. Word `i` of the data is `fmix64(i + 1)`, or a float from 0 to 1 that comes from `fmix32(i + 1)`.

use std::ops::Range;

use anyhow::{Result, ensure};
use lanework_vector::{Batch, Buffer, Element, Id, Match, Metric, Schema, Search, VectorIndex, Vectors};
use rayon::prelude::*;
use tempfile::TempDir;

use crate::measure::Figure;
use crate::workload::{Unsigned, Workload, key};

/// Queries are the rows from here on, which no index has.
pub const FIRST_QUERY: usize = 1 << 40;

#[derive(Clone, Copy, PartialEq)]
pub struct Data {
    element: Element,
    width: usize,
    metric: Metric,
    /// At the standard size.
    millions: usize,
    is_clustered: bool,
}

impl Data {
    pub const BITS64: Self =
        Self { element: Element::Bit, width: 64, metric: Metric::Cosine, millions: 500, is_clustered: false };
    pub const BITS256: Self = Self { width: 256, metric: Metric::Hamming, millions: 100, ..Self::BITS64 };
    pub const BITS1024: Self = Self { width: 1024, millions: 30, ..Self::BITS256 };
    pub const CLUSTERED64: Self = Self { is_clustered: true, ..Self::BITS64 };
    pub const CLUSTERED256: Self = Self { is_clustered: true, ..Self::BITS256 };
    pub const F32: Self =
        Self { element: Element::F32, width: 128, metric: Metric::L2, millions: 10, is_clustered: false };
    pub const F16X768: Self = Self { element: Element::F16, width: 768, millions: 2, ..Self::F32 };

    pub fn latency<W: Unsigned>(
        self,
        workload: &Workload<'_, W>,
        queries: usize,
        k: usize,
    ) -> Result<Figure> {
        Ok(Figure::milliseconds(self.time(workload, queries, k)?))
    }

    /// Among every `stride`th row, by a bitset that is on the device.
    pub fn filtered_latency<W: Unsigned>(self, workload: &Workload<'_, W>, stride: usize) -> Result<Figure> {
        Ok(Figure::milliseconds(self.time_among(workload, 1, 100, stride)?))
    }

    pub fn throughput<W: Unsigned>(
        self,
        workload: &Workload<'_, W>,
        queries: usize,
        k: usize,
    ) -> Result<Figure> {
        Ok(Figure {
            unit: "Gpairs/s",
            ..Figure::rate(queries * self.rows(workload), self.time(workload, queries, k)?)
        })
    }

    pub fn rows<W>(self, workload: &Workload<'_, W>) -> usize {
        (self.millions * 1_000_000 * workload.len) >> 25
    }

    fn schema(self) -> Result<Schema> {
        Ok(Schema::new(self.element, self.width, self.metric)?)
    }

    /// Clustered codes are copies of 2^20 originals, each in proportion to 1 / its rank. Half of the copies are exact, and the
    /// others differ in a bit of each word.
    pub fn word(self, row: usize, word: usize) -> u64 {
        let words = self.width / 64;
        let random = key::<u64>(row * words + word);
        if !self.is_clustered {
            return random;
        }
        let draw = key::<u64>(row + 2 * FIRST_QUERY);
        let octave = 1 << (draw % 20);
        let original = octave + (draw >> 32) as usize % octave;
        key::<u64>(original * words + word) ^ (draw >> 63) << (random % 64)
    }

    /// With few enough bits to be stored exactly.
    fn float(self, row: usize, dimension: usize) -> f32 {
        let bits = if self.element == Element::F16 { 11 } else { 24 };
        // 32-bit keys would make the queries repeat rows.
        let position = if row < FIRST_QUERY {
            row * self.width + dimension
        } else {
            u32::MAX as usize - 1 - (row - FIRST_QUERY) * self.width - dimension
        };
        (key::<u32>(position) >> (32 - bits)) as f32 / (1 << bits) as f32
    }

    fn with_vectors<T>(self, rows: Range<usize>, work: impl FnOnce(Vectors<'_>) -> Result<T>) -> Result<T> {
        fn fill<T: Default + Clone + Send>(
            rows: Range<usize>,
            width: usize,
            at: impl Fn(usize, usize) -> T + Sync,
        ) -> Vec<T> {
            let mut all = vec![T::default(); rows.len() * width];
            all.par_chunks_mut(width)
                .zip(rows)
                .for_each(|(vector, row)| (0..width).for_each(|i| vector[i] = at(row, i)));
            all
        }
        if self.element == Element::Bit {
            work(Vectors::bits(
                self.width,
                bytemuck::cast_slice(&fill(rows, self.width / 64, |row, i| self.word(row, i))),
            ))
        } else {
            work(Vectors::floats(self.width, &fill(rows, self.width, |row, i| self.float(row, i))))
        }
    }

    fn fill(
        self,
        index: &VectorIndex,
        rows: usize,
        write: impl Fn(&mut Batch<'_>, Range<usize>, Vectors<'_>) -> lanework_vector::Result<()>,
    ) -> Result<()> {
        let (mut batch, step) =
            (index.batch()?, (1 << 22) / self.width * if self.element == Element::Bit { 32 } else { 1 });
        for piece in (0..rows).step_by(step).map(|first| first..rows.min(first + step)) {
            self.with_vectors(piece.clone(), |vectors| Ok(write(&mut batch, piece, vectors)?))?;
        }
        ensure!(batch.commit()?.written() == rows as u64, "the wrong number of rows were written");
        Ok(())
    }

    fn time<W: Unsigned>(self, workload: &Workload<'_, W>, queries: usize, k: usize) -> Result<f64> {
        self.time_among(workload, queries, k, 1)
    }

    fn time_among<W: Unsigned>(
        self,
        workload: &Workload<'_, W>,
        queries: usize,
        k: usize,
        stride: usize,
    ) -> Result<f64> {
        let rows = self.rows(workload);
        let index = workload.kept_if(
            |(data, _): &(Self, VectorIndex)| *data == self,
            || {
                let index = VectorIndex::new(workload.device(), self.schema()?)?;
                self.fill(&index, rows, |batch, _, vectors| batch.add(vectors))?;
                Ok((self, index))
            },
        )?;
        let bitset = (stride > 1).then(|| every(workload, stride, rows)).transpose()?;
        let search = bitset.iter().fold(Search::nearest(k), Search::among_bitset);
        let (seconds, found) = self.with_vectors(FIRST_QUERY..FIRST_QUERY + queries, |queries| {
            workload.timer.time_read(|| Ok(index.1.search(queries.clone(), &search)?))
        })?;
        // Each check is a pass over all the data on the host, so a batch has only a few.
        let found = found.to_vec()?;
        for query in (0..queries).rev().step_by(queries.div_ceil(3)) {
            self.check((0..rows).step_by(stride), query, k, &plain(&found[query]), |row| {
                (row as u64).into()
            })?;
        }
        Ok(seconds)
    }

    pub fn check(
        self,
        rows: impl ExactSizeIterator<Item = usize> + Clone + Sync,
        query: usize,
        k: usize,
        found: &[(Id, f64)],
        id: impl Fn(usize) -> Id,
    ) -> Result<()> {
        ensure!(found.len() == k.min(rows.len()), "the wrong number of matches were found");
        let (query, slack) = (FIRST_QUERY + query, 1e-6);
        let words: Vec<u64> = (0..self.width / 64).map(|i| self.word(query, i)).collect();
        let floats: Vec<f32> = (0..self.width).map(|i| self.float(query, i)).collect();
        let distance = |row: usize| {
            let counts = |bits: fn(u64, u64) -> u64| {
                (0..words.len())
                    .map(|i| f64::from(bits(words[i], self.word(row, i)).count_ones()))
                    .sum::<f64>()
            };
            match self.metric {
                Metric::Hamming => counts(|a, b| a ^ b),
                Metric::Cosine => {
                    1.0 - (counts(|a, b| a & b).powi(2) / (counts(|a, _| a) * counts(|_, b| b)).max(1.0))
                        .sqrt()
                }
                _ => floats
                    .iter()
                    .enumerate()
                    .map(|(i, &ours)| (f64::from(ours) - f64::from(self.float(row, i))).powi(2))
                    .sum(),
            }
        };
        let furthest = found[found.len() - 1].1 + slack;
        let mut near: Vec<_> = (0..rows.len())
            .into_par_iter()
            .filter_map(|place| rows.clone().nth(place))
            .map(|row| (distance(row), row))
            .filter(|near| near.0 <= furthest)
            .collect();
        near.par_sort_by(|a, b| a.0.total_cmp(&b.0));
        let is_right = |(found, &(distance, row)): (&(Id, f64), &(f64, usize))| {
            found.0 == id(row) && (found.1 - distance).abs() < slack
        };
        ensure!(
            near.len() >= found.len() && found.iter().zip(&near).all(is_right),
            "the wrong matches were found"
        );
        Ok(())
    }
}

fn every<W: Unsigned>(workload: &Workload<'_, W>, stride: usize, rows: usize) -> Result<Buffer<u8>> {
    let mut bits = vec![0; rows.div_ceil(8)];
    (0..rows).step_by(stride).for_each(|row| bits[row / 8] |= 1 << (row % 8));
    Ok(Buffer::from_slice(workload.device(), &bits)?)
}

fn plain(found: &[Match]) -> Vec<(Id, f64)> {
    found.iter().map(|found| (found.id.clone(), found.distance)).collect()
}

pub fn uuid(row: usize) -> Id {
    Id::from_uuid(bytemuck::cast([key::<u64>(FIRST_QUERY + 2 * row), key::<u64>(FIRST_QUERY + 2 * row + 1)]))
}

/// A folder, in the system's temporary one, with a file of 64-bit codes under UUIDs.
pub struct Saved(TempDir);

impl Saved {
    pub fn new<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Self> {
        let (folder, data) = (TempDir::new()?, Data::BITS64);
        let index =
            VectorIndex::builder().create(workload.device(), folder.path().join("index"), data.schema()?)?;
        data.fill(&index, data.rows(workload), |batch, rows, vectors| batch.upsert(rows.map(uuid), vectors))?;
        Ok(Self(folder))
    }

    pub fn open<W: Unsigned>(&self, workload: &Workload<'_, W>) -> Result<VectorIndex> {
        Ok(VectorIndex::builder().open(workload.device(), self.0.path().join("index"))?)
    }
}

pub fn open<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    let (saved, data) = (workload.kept(|| Saved::new(workload))?, Data::BITS64);
    let (seconds, index) = workload.timer.time_read(|| saved.open(workload))?;
    let found = data.with_vectors(FIRST_QUERY..FIRST_QUERY + 1, |query| {
        Ok(index.search(query, &Search::nearest(1000))?.to_vec()?)
    })?;
    data.check(0..data.rows(workload), 0, 1000, &plain(&found[0]), uuid)?;
    ensure!(index.get(found[0].iter().map(|found| &found.id))?.iter().all(Option::is_some), "an id was lost");
    Ok(Figure::new(seconds, "s"))
}

pub fn bytes_per_row<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    let stats = workload.kept(|| Saved::new(workload))?.open(workload)?.stats();
    Ok(Figure::new(stats.device_bytes as f64 / stats.len as f64, "B"))
}

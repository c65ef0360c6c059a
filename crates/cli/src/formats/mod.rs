//! The file formats. All but two give their records to `columns`, which finds the vector and the id among them.

mod arrays;
mod arrow;
mod claims;
mod columns;
mod foreign;
mod fps;
mod jsonl;
mod options;
mod records24;
mod source;
mod text;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use lanework_vector::{Element, Id, Metric, Schema, Vector};

use self::arrays::{bundles, npy, vecs};
use self::columns::{Columns, Records, Scalar};
pub use self::options::{Expected, Options, ReadAs};
pub use self::source::Source;
use self::source::{Reader, Rows};
use crate::files::{self, Opened, Output};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// A table in text, with any usual separator, and perhaps a header. It is written with commas
    Csv,
    /// The same, written with tabs
    Tsv,
    /// The same, for .txt and .vec, such as word vectors. It isn't meant for a spreadsheet
    Text,
    /// Text whose vectors are hex codes, first bit highest
    Hex,
    /// chemfp's FPS: header lines, then hex with its first bit lowest, a tab and an id
    Fps,
    /// A JSON object on each line, such as {"id": ..., "values": ...}
    Jsonl,
    /// Apache Parquet
    Parquet,
    /// Arrow IPC, as a file (Feather) or a stream
    Arrow,
    /// NumPy's 2-D array
    Npy,
    /// NumPy's archive of a 2-D array, and perhaps its ids
    Npz,
    /// The same as safetensors
    Safetensors,
    /// For each row, its dimensions as an i32, and then its floats
    Fvecs,
    /// The same, of u8
    Bvecs,
    /// The same, of i32
    Ivecs,
    /// The rows and the dimensions as u32, and then all the floats
    Fbin,
    /// The same, of u8
    U8bin,
    /// The same, of i8
    I8bin,
    /// The same, of i32
    Ibin,
    /// The classic server's file: 16 UUID bytes, and a little-endian 64-bit code
    Records24,
}

/// Rows to write, and what a header needs to know of them.
pub struct Table<'a> {
    pub schema: Schema,
    pub len: u64,
    pub metadata: &'a BTreeMap<String, String>,
    pub rows: &'a mut dyn Iterator<Item = Result<(Id, Vector)>>,
}

impl Table<'_> {
    /// A format's writer takes a vector as its bytes: the packed bits, or little-endian floats.
    fn write_each(self, mut write: impl FnMut(&Id, &[u8]) -> Result<()>) -> Result<()> {
        for row in self.rows {
            match row? {
                (id, Vector::Bits(bytes)) => write(&id, &bytes)?,
                (id, Vector::Floats(floats)) => write(&id, bytemuck::cast_slice(&floats))?,
            }
        }
        Ok(())
    }
}

impl Format {
    /// The one that was given, or else the one that the file's name says.
    pub fn of(path: &Path, given: Option<Self>) -> Result<Self> {
        let extension = files::extension(path);
        let named = match extension.as_str() {
            "txt" | "vec" => Some(Self::Text),
            "tab" => Some(Self::Tsv),
            "ndjson" | "json" => Some(Self::Jsonl),
            "pq" => Some(Self::Parquet),
            "feather" | "ipc" | "arrows" => Some(Self::Arrow),
            name => Self::from_str(name, false).ok(),
        };
        match (given, named) {
            // A spreadsheet goes by the name.
            (Some(Self::Hex | Self::Text), Some(format @ (Self::Csv | Self::Tsv))) => Ok(format),
            (Some(format), _) | (None, Some(format)) => Ok(format),
            (None, None) => {
                foreign::check_name(path, &extension)?;
                let names = Vec::from_iter(Self::value_variants().iter().map(|format| format.name()));
                bail!(
                    "the name `{}` doesn't say the format: give --format, with one of {}",
                    path.display(),
                    names.join(", ")
                )
            }
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Of those that can be written.
    pub fn has_ids(self) -> bool {
        !matches!(self, Self::Npy | Self::Fvecs | Self::Fbin)
    }

    /// What people who have such a file usually want.
    pub fn usual_metric(self, is_bits: bool) -> Metric {
        match self {
            Self::Fps => Metric::Tanimoto,
            Self::Records24 => Metric::Cosine,
            _ if is_bits => Metric::Hamming,
            _ => Metric::L2,
        }
    }

    fn start_reader(self, mut file: Opened, rows: &mut Rows) -> Result<Box<dyn Reader>> {
        foreign::check_start(file.start()?, self)?;
        let (stream, expected) = (Opened::into_stream, &rows.expected);
        let records: Box<dyn Records> = match self {
            Self::Fps => return Ok(Box::new(fps::Fingerprints::new(stream(file), rows)?)),
            Self::Records24 => return Ok(Box::new(records24::Records::new(stream(file), rows)?)),
            Self::Csv | Self::Tsv | Self::Text | Self::Hex => {
                Box::new(text::Delimited::new(stream(file), self.is_for_spreadsheets(), rows)?)
            }
            Self::Jsonl => Box::new(jsonl::Objects::new(stream(file))),
            Self::Parquet => Box::new(arrow::Batches::of_parquet(file, rows)?),
            Self::Arrow => Box::new(arrow::Batches::of_ipc(file, rows)?),
            Self::Npy => Box::new(npy::open(stream(file), expected)?),
            Self::Npz => Box::new(bundles::open_npz(file, expected)?),
            Self::Safetensors => Box::new(bundles::open_safetensors(file, expected)?),
            Self::Fvecs => Box::new(vecs::Vecs(stream(file), Scalar::F32)),
            Self::Bvecs => Box::new(vecs::Vecs(stream(file), Scalar::U8)),
            Self::Ivecs => Box::new(vecs::Vecs(stream(file), Scalar::I32)),
            Self::Fbin => Box::new(vecs::open_bin(stream(file), Scalar::F32)?),
            Self::U8bin => Box::new(vecs::open_bin(stream(file), Scalar::U8)?),
            Self::I8bin => Box::new(vecs::open_bin(stream(file), Scalar::I8)?),
            Self::Ibin => Box::new(vecs::open_bin(stream(file), Scalar::I32)?),
        };
        Ok(Box::new(Columns::new(records, rows)?))
    }

    fn is_for_spreadsheets(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }

    pub fn write(self, path: &Path, table: Table<'_>) -> Result<()> {
        let (is_bits, name) = (table.schema.element() == Element::Bit, self.name());
        match self {
            Self::Hex | Self::Fps => {
                ensure!(is_bits, "{name} holds bits, not floats: use parquet, jsonl, csv, npy, fvecs or fbin")
            }
            Self::Fvecs | Self::Fbin => {
                ensure!(!is_bits, "{name} holds floats, not bits: use parquet, jsonl, hex, fps or npy")
            }
            Self::Records24 => {
                ensure!(is_bits && table.schema.width() == 64, "{name} holds only codes of 64 bits")
            }
            _ => (),
        }
        files::write(path, |out| self.write_to(out, table))
    }

    /// For a table whose vectors the format can hold.
    pub fn write_to(self, out: Output<'_>, table: Table<'_>) -> Result<()> {
        match self {
            Self::Csv => text::write(out, table, ',', true),
            Self::Tsv | Self::Text | Self::Hex => text::write(out, table, '\t', self.is_for_spreadsheets()),
            Self::Fps => fps::write(out, table),
            Self::Jsonl => jsonl::write(out, table),
            Self::Parquet => arrow::write_parquet(out, table),
            Self::Arrow => arrow::write_ipc(out, table),
            Self::Npy => npy::write(out, table),
            Self::Fvecs => vecs::write_fvecs(out, table),
            Self::Fbin => vecs::write_fbin(out, table),
            Self::Records24 => records24::write(out, table),
            _ => bail!("{} is only read: write parquet, jsonl or npy", self.name()),
        }
    }
}

/// What a file's vectors are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub is_bits: bool,
    pub width: usize,
}

impl Shape {
    pub fn of(schema: Schema) -> Self {
        Self { is_bits: schema.element() == Element::Bit, width: schema.width() }
    }

    /// From a file, which may claim anything.
    fn claimed(is_bits: bool, width: impl TryInto<usize> + Copy + std::fmt::Display) -> Result<Self> {
        let (unit, most) = (if is_bits { "bits" } else { "dimensions" }, Schema::MAX_WIDTH);
        let within = width.try_into().ok().filter(|width| (1..=most).contains(width));
        Ok(Self {
            is_bits,
            width: within
                .with_context(|| format!("it has {width} {unit}, and a vector may have from 1 to {most}"))?,
        })
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.width, if self.is_bits { "bits" } else { "floats" })
    }
}

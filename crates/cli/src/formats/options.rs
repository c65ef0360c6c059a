//! What the user and the index say about a file before it is read.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use lanework_server::hex::{self, Spelling};
use lanework_vector::{Metric, VectorIndex};

use super::{Format, Shape};

#[derive(Args, Clone, Default)]
pub struct Options {
    /// The file's format [default: by its extension]
    #[arg(long, value_name = "F", ignore_case = true)]
    pub format: Option<Format>,
    /// The column of vectors, by name or by number from 1. A..B names a float in each of several columns [default: the only one that can be]
    #[arg(long, value_name = "NAME|N")]
    pub vector_column: Option<String>,
    /// The column of ids, likewise. With none, rows get numbers [default: the one named id, or the only other]
    #[arg(long, value_name = "NAME|N|none")]
    pub id_column: Option<String>,
    /// What the vectors' digits or numbers stand for [default: the only reading that fits]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    pub read_as: Option<ReadAs>,
    /// Whether the first line of a table in text names its columns [default: if it can't be a row]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub header: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReadAs {
    /// A float for each number
    Numbers,
    /// A bit for each 0 or 1
    Bits,
    /// Integers that hold 8 or more bits each, first bit highest, as from numpy.packbits
    Packed,
    /// Hex, first bit highest
    Hex,
    /// Hex in which each byte's first bit is its lowest
    Fps,
    /// Hex of a number, whose lowest bit is the code's last
    HexNumber,
    /// Such a number in decimal, signed or not. A new index gets 64 bits
    Decimal,
}

impl ReadAs {
    pub(super) fn spelling(self) -> Option<Spelling> {
        match self {
            Self::Hex => Some(Spelling::Hex),
            Self::Fps => Some(Spelling::Fps),
            Self::HexNumber => Some(Spelling::Number),
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Expected {
    pub options: Options,
    /// The index's, if it exists.
    pub shape: Option<Shape>,
    pub is_from_fps: bool,
    /// For a new index.
    pub metric: Option<Metric>,
    pub must_be_numbers: bool,
    pub is_queries: bool,
}

impl Expected {
    /// Also gives the file's format.
    pub fn new(path: &Path, mut options: Options) -> Result<(Format, Self)> {
        let format = Format::of(path, options.format)?;
        options.read_as = options.read_as.or((options.format == Some(Format::Hex)).then_some(ReadAs::Hex));
        Ok((format, Self { options, ..Self::default() }))
    }

    pub fn fitting(self, index: &VectorIndex) -> Self {
        Self {
            shape: Some(Shape::of(index.schema())),
            is_from_fps: hex::is_from_fps(index.metadata()),
            ..self
        }
    }

    /// Whether the vectors must be bits, or must be floats.
    pub(super) fn is_bits(&self) -> Option<bool> {
        let by_metric = match self.metric {
            Some(Metric::Hamming | Metric::Tanimoto | Metric::Dice) => Some(true),
            Some(Metric::L2 | Metric::Dot) => Some(false),
            _ => self.must_be_numbers.then_some(false),
        };
        let read_as = self.options.read_as.map(|read_as| read_as != ReadAs::Numbers);
        read_as.or(self.shape.map(|shape| shape.is_bits)).or(by_metric)
    }

    /// For a format that leaves nothing to choose.
    pub(super) fn check_has_no_choices(&self, format: Format) -> Result<()> {
        let Options { vector_column, id_column, read_as, header, .. } = &self.options;
        let is_own_order = read_as.is_none_or(|read_as| (read_as, format) == (ReadAs::Fps, Format::Fps));
        ensure!(
            vector_column.is_none()
                && header.is_none()
                && is_own_order
                && (id_column.is_none() || !self.wants_ids()),
            "{} has a fixed layout, so of the flags for columns it takes only --id-column none",
            format.name()
        );
        Ok(())
    }

    pub(super) fn wants_ids(&self) -> bool {
        !self.is_queries
            && !self.options.id_column.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("none"))
    }
}

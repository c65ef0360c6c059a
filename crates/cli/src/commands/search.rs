use std::fmt;
use std::io::{self, BufWriter, Write};
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, ValueEnum};
use lanework_server::json::JsonId;
use lanework_vector::{Match, Search, Vectors};
use serde::Serialize;

use super::{Access, Context, warn_of_other_type};
use crate::formats::{Expected, Options, Source};

/// Enough for a pass over the rows to be bound by arithmetic.
const MOST_QUERIES: usize = 1024;
/// What one search aims to bring to the host.
const MOST_MATCHES: usize = 1 << 21;

#[derive(Args)]
#[command(group = ArgGroup::new("wanted").required(true).multiple(true))]
pub struct Find {
    /// The index's file
    index: PathBuf,
    /// The queries, whose ids are ignored. - is standard input, and a name may end in .gz or .zst
    queries: PathBuf,
    /// The nearest N rows or, with a bound, at most that many
    #[arg(long, short, value_name = "N", group = "wanted", allow_negative_numbers = true)]
    k: Option<NonZero<usize>>,
    /// The rows up to this distance, which is included
    #[arg(long, value_name = "R", group = "wanted", allow_negative_numbers = true)]
    radius: Option<f64>,
    /// Under tanimoto, dice, cosine and --tversky: the same as a radius of 1 - S
    #[arg(
        long,
        value_name = "S",
        group = "wanted",
        conflicts_with = "radius",
        allow_negative_numbers = true
    )]
    min_similarity: Option<f64>,
    #[command(flatten)]
    weights: Weights,
    #[command(flatten)]
    options: Options,
    /// How to print a match
    #[arg(long, value_name = "STYLE", default_value = "tsv", ignore_case = true)]
    output: Style,
}

#[derive(Args)]
pub struct Weights {
    /// Measure bits by Tversky's similarity, with these weights for the bits that only the query has, and only the row
    #[arg(long, num_args = 2, value_names = ["ALPHA", "BETA"], allow_negative_numbers = true)]
    tversky: Option<Vec<f64>>,
}

impl Weights {
    /// With no bound, it finds every row.
    pub fn search(&self, radius: Option<f64>, min_similarity: Option<f64>) -> Search<'static> {
        let search =
            min_similarity.map_or(Search::within(radius.unwrap_or(f64::INFINITY)), Search::min_similarity);
        if let Some(&[alpha, beta]) = self.tversky.as_deref() { search.tversky(alpha, beta) } else { search }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Style {
    /// Separated by tabs. In an id, a backslash, tab or line break is written as \\, \t, \n or \r
    Tsv,
    /// {"query": ..., "rank": ..., "id": ..., "distance": ...}
    Jsonl,
}

#[derive(Serialize)]
struct Line {
    query: u64,
    rank: usize,
    id: JsonId,
    distance: f64,
}

/// Text that can't break a column or a line, or steer a terminal.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_special =
            |letter: char| letter.is_control() || matches!(letter, '\\' | '\u{2028}' | '\u{2029}');
        if !self.0.contains(is_special) {
            return formatter.write_str(self.0);
        }
        self.0.chars().try_for_each(|letter| {
            if is_special(letter) { letter.escape_default().fmt(formatter) } else { letter.fmt(formatter) }
        })
    }
}

impl Find {
    pub fn run(self, context: &Context) -> Result<()> {
        let (format, expected) = Expected::new(&self.queries, self.options.clone())?;
        ensure!(
            !self.radius.or(self.min_similarity).is_some_and(f64::is_nan),
            "a search's bound can't be NaN"
        );
        let index = context.open(&self.index, Access::Read)?;
        let within = self.weights.search(self.radius, self.min_similarity);
        let search = if let Some(k) = self.k { within.at_most(k.get()) } else { within };
        // A bad bound is named before any query is read.
        index.search(Vectors::of([]), &search)?;

        let expected = Expected { is_queries: true, ..expected.fitting(&index) };
        let (mut source, mut out) =
            (Source::open(&self.queries, format, expected, None)?, BufWriter::new(io::stdout().lock()));
        // A radius may take in any number of rows, so the pieces start small, and follow what it has taken in so far.
        let mut per_query = self.k.map_or(usize::MAX, NonZero::get).min(index.len() as usize);
        while source.read_piece((MOST_MATCHES / per_query.max(1)).clamp(1, MOST_QUERIES))? {
            if source.first_row() == 0 {
                warn_of_other_type(&index, &source);
            }
            let lists =
                index.search(source.vectors(), &search).map_err(|error| source.locate(error))?.to_vec()?;
            per_query = lists.iter().map(Vec::len).fold(per_query / 16, usize::max);
            for (query, list) in (source.first_row()..).zip(lists) {
                list.into_iter()
                    .enumerate()
                    .try_for_each(|(rank, found)| self.print(&mut out, query, rank, found))?;
            }
            out.flush()?;
        }
        ensure!(source.first_row() > 0, "{} has no query in it", source.name());
        Ok(())
    }

    fn print(
        &self,
        out: &mut impl Write,
        query: u64,
        rank: usize,
        Match { id, distance, .. }: Match,
    ) -> io::Result<()> {
        match self.output {
            Style::Tsv => writeln!(out, "{query}\t{rank}\t{}\t{distance}", Escaped(&id.to_string())),
            Style::Jsonl => {
                writeln!(out, "{}", serde_json::to_string(&Line { query, rank, id: JsonId(id), distance })?)
            }
        }
    }
}

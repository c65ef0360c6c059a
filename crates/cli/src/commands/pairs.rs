use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};

use super::search::{Escaped, Weights};
use super::{Access, Context};

#[derive(Args)]
#[command(group = ArgGroup::new("bound").required(true))]
pub struct Pairs {
    /// The index's file
    index: PathBuf,
    /// The pairs up to this distance, which is included
    #[arg(long, value_name = "R", group = "bound", allow_negative_numbers = true)]
    radius: Option<f64>,
    /// Under tanimoto, dice, cosine and --tversky: the same as a radius of 1 - S
    #[arg(long, value_name = "S", group = "bound", allow_negative_numbers = true)]
    min_similarity: Option<f64>,
    #[command(flatten)]
    weights: Weights,
}

impl Pairs {
    pub fn run(self, context: &Context) -> Result<()> {
        let (index, mut out) =
            (context.open(&self.index, Access::Read)?, BufWriter::new(io::stdout().lock()));
        for piece in index.pairs(&self.weights.search(self.radius, self.min_similarity))? {
            for pair in piece?.to_vec()? {
                let (first, second) = (pair.first.to_string(), pair.second.to_string());
                writeln!(out, "{}\t{}\t{}", Escaped(&first), Escaped(&second), pair.distance)?;
            }
            out.flush()?;
        }
        Ok(())
    }
}

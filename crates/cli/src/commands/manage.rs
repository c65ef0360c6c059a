//! The subcommands that read no vectors.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use lanework_server::json::describe;
use lanework_vector::{Id, Metric};
use serde_json::Value;

use super::search::Escaped;
use super::{Access, Context, Storage, Width, advise, warn_of_failed_compaction};
use crate::files;
use crate::lines::read_ids;
use crate::terminal::{counted, say};

#[derive(Args)]
pub struct Create {
    /// The file to make
    index: PathBuf,
    #[command(flatten)]
    width: Width,
    /// For bits: hamming, tanimoto, dice or cosine. For floats: l2, dot or cosine
    #[arg(long, value_name = "M")]
    metric: Metric,
    #[command(flatten)]
    storage: Storage,
}

impl Create {
    pub fn run(self, context: &Context) -> Result<()> {
        let schema = self.storage.schema(self.width.shape(), self.metric)?;
        ensure!(!self.index.exists(), "{} exists already", self.index.display());
        context.builder().create(&context.device()?, &self.index, schema)?;
        Ok(())
    }
}

#[derive(Args)]
pub struct Delete {
    /// The index's file
    index: PathBuf,
    /// The ids to delete
    #[arg(required_unless_present = "from", allow_negative_numbers = true)]
    ids: Vec<String>,
    /// Also delete the ids in this file, one a line. - is standard input
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

impl Delete {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut ids: Vec<Id> = self.ids.into_iter().map(Id::from).collect();
        if let Some(path) = &self.from {
            let name = files::input_name(path);
            ids.extend(read_ids(
                &name,
                files::open(path, None).with_context(|| name.clone())?.into_stream(),
            )?);
        }
        let receipt = context.open(&self.index, Access::Write)?.delete(&ids)?;
        warn_of_failed_compaction(&receipt);
        say(format_args!(
            "Deleted {}, of {} given.",
            counted(receipt.deleted(), "row"),
            counted(ids.len() as u64, "id")
        ));
        Ok(())
    }
}

#[derive(Args)]
pub struct Info {
    /// The index's file
    index: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self, context: &Context) -> Result<()> {
        let index = context.open(&self.index, Access::Read)?;
        let (description, mut out) = (describe(&index), io::stdout().lock());
        if self.json {
            return Ok(writeln!(out, "{description}")?);
        }
        for key in ["element", "width", "metric", "rows", "dead_rows", "file_bytes", "device", "device_bytes"]
        {
            match &description[key] {
                Value::String(text) => writeln!(out, "{key}: {text}")?,
                number => writeln!(out, "{key}: {number}")?,
            }
        }
        index
            .metadata()
            .iter()
            .try_for_each(|(key, value)| Ok(writeln!(out, "metadata.{}: {}", Escaped(key), Escaped(value))?))
    }
}

#[derive(Args)]
pub struct Compact {
    /// The index's file
    index: PathBuf,
}

impl Compact {
    pub fn run(self, context: &Context) -> Result<()> {
        let index = context.open(&self.index, Access::Write)?;
        let before = index.stats();
        index.compact()?;
        let (dropped, after) = (counted(before.dead_rows, "dead row"), index.stats().file_bytes);
        say(format_args!("Dropped {dropped}. The file went from {} bytes to {after}.", before.file_bytes));
        Ok(())
    }
}

#[derive(Args)]
pub struct Repair {
    /// The index's file
    index: PathBuf,
}

impl Repair {
    pub fn run(self) -> Result<()> {
        let Some(repair) = lanework_vector::repair(&self.index).map_err(advise)? else {
            say(format_args!("{} is not damaged, and was left as it is.", self.index.display()));
            return Ok(());
        };
        say(format_args!(
            "At byte {}, {}. Kept the {} bytes of whole batches before that.",
            repair.offset, repair.cause, repair.kept_bytes
        ));
        say(format_args!("The other {} bytes are in {}.", repair.cut_bytes, repair.saved_as.display()));
        Ok(())
    }
}

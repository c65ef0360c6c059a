use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use lanework_vector::{Metric, Receipt, VectorIndex};
use tempfile::TempPath;

use super::{Access, Context, Storage, warn_of_failed_compaction, warn_of_other_type};
use crate::files;
use crate::formats::{Expected, Format, Options, Shape, Source};
use crate::terminal::{counted, say};

#[derive(Args)]
pub struct Import {
    /// The index's file
    index: PathBuf,
    /// The rows. - is standard input, and a name may end in .gz or .zst. A row replaces any with its id, and one with no id gets a number
    file: PathBuf,
    /// For a new index: hamming, tanimoto, dice, cosine, l2 or dot [default: tanimoto for fps, cosine for records24, hamming for other bits, l2 for floats]
    #[arg(long, value_name = "M")]
    metric: Option<Metric>,
    #[command(flatten)]
    options: Options,
    /// Of the file's rows with one id, keep the last [default: that is an error]
    #[arg(long)]
    keep_last: bool,
    #[command(flatten)]
    storage: Storage,
}

impl Import {
    pub fn run(self, context: &Context) -> Result<()> {
        let (format, expected) = Expected::new(&self.file, self.options.clone())?;
        files::check_is_no_index(&self.file)?;
        let existing = self.index.exists().then(|| self.open(context)).transpose()?;
        let expected =
            Expected { metric: self.metric, must_be_numbers: self.storage.element().is_some(), ..expected };
        let expected = existing.iter().fold(expected, Expected::fitting);
        let mut source = Source::open(&self.file, format, expected, Some("importing"))?;
        source.read_piece(usize::MAX)?;

        let (index, draft) = match existing {
            Some(index) => (index, None),
            None => self.create(context, format, &source).map(|(index, draft)| (index, Some(draft)))?,
        };
        warn_of_other_type(&index, &source);
        let receipt = write_all(&index, source, self.keep_last)?;
        warn_of_failed_compaction(&receipt);
        if let Some(draft) = draft {
            self.put_in_place(draft).with_context(|| format!("couldn't create {}", self.index.display()))?;
            say(format_args!(
                "Created {}, for {} under {}.",
                self.index.display(),
                Shape::of(index.schema()),
                index.schema().metric()
            ));
        }
        let mut numbers = receipt.automatic_ids();
        if let Some(first) = numbers.next() {
            let rows = counted(1 + numbers.count() as u64, "row");
            say(format_args!("Numbered {rows} that had no id, from {first}."));
        }
        let (written, replaced) = (counted(receipt.written(), "row"), counted(receipt.replaced(), "id"));
        say(format_args!(
            "Imported {written}, and replaced {replaced}. The index has {}.",
            counted(index.len(), "row")
        ));
        Ok(())
    }

    fn open(&self, context: &Context) -> Result<VectorIndex> {
        let index = context.open(&self.index, Access::Write)?;
        let (schema, name) = (index.schema(), self.index.display());
        ensure!(
            self.metric.is_none_or(|metric| metric == schema.metric()),
            "{name} has the metric {}, which --metric can't change",
            schema.metric()
        );
        if let Some((element, option)) = self.storage.element() {
            ensure!(
                schema.element() == element,
                "{name} doesn't hold {element}, which {option} can't change"
            );
        }
        Ok(index)
    }

    /// Under another name, so that an import that is interrupted leaves no index.
    fn create(&self, context: &Context, format: Format, source: &Source) -> Result<(VectorIndex, TempPath)> {
        let shape = source.rows.expected.shape.with_context(|| {
            format!("{} has no rows, so it gives no shape for a new index", source.name())
        })?;
        let schema = self.storage.schema(shape, self.metric.unwrap_or(format.usual_metric(shape.is_bits)))?;
        let builder = source
            .rows
            .metadata
            .iter()
            .fold(context.builder(), |builder, (key, value)| builder.metadata(key, value));
        let mut draft = self.index.clone().into_os_string();
        draft.push(".importing");
        if let Ok(earlier) = File::open(&draft) {
            ensure!(earlier.try_lock().is_ok(), "another import is creating {}", self.index.display());
            files::remove_if_index(draft.as_ref())?;
        }
        Ok((builder.create(&context.device()?, &draft, schema)?, TempPath::try_from_path(draft)?))
    }

    fn put_in_place(&self, draft: TempPath) -> io::Result<()> {
        draft.persist_noclobber(&self.index)?;
        File::open(std::path::absolute(&self.index)?.with_file_name(""))?.sync_all()
    }
}

/// The source's current piece, and all that follow.
fn write_all(index: &VectorIndex, mut source: Source, keeps_last: bool) -> Result<Receipt> {
    let mut batch = index.batch()?;
    if !keeps_last {
        batch.refuse_repeated_ids();
    }
    while !source.rows.ids.is_empty() {
        batch
            .write(source.rows.ids.iter().cloned(), source.vectors())
            .map_err(|error| source.locate(error))?;
        source.read_piece(usize::MAX)?;
    }
    batch.commit().map_err(|error| source.locate(error))
}

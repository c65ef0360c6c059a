//! The file that lists a saved store's trees, and the names of their files.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, LargeStringArray, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::damaged;
use super::sealed::{Kind, Reader, Writer};

pub(super) const FILE_NAME: &str = "trees.arrow";

/// One tree.
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) file: String,
    /// Tells the file from any other tree's, or another save's.
    pub(super) seal: u32,
}

/// The name of a tree's file in a folder's `generation`-th save. Its start is only for people, as the numbers make it unique.
pub(super) fn file_name(tree: &str, generation: u64, number: usize) -> String {
    let hint: String =
        tree.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    format!("{}.lanework-{generation}-{number}.arrow", if hint.is_empty() { "_" } else { &hint })
}

/// Nothing, unless [`file_name`] could have made the name.
pub(super) fn generation_of(file: &str) -> Option<u64> {
    let (hint, numbers) = file.strip_suffix(".arrow")?.split_once(".lanework-")?;
    let (generation, number) = numbers.split_once('-')?;
    let generation = generation.parse().ok()?;
    (file_name(hint, generation, number.parse().ok()?) == file).then_some(generation)
}

fn schema() -> SchemaRef {
    let fields = [("name", DataType::LargeUtf8), ("file", DataType::LargeUtf8), ("seal", DataType::UInt32)];
    let fields = Vec::from(fields.map(|(name, kind)| Field::new(name, kind, false)));
    let metadata = HashMap::from([(Kind::Store.schema_key().to_owned(), "catalog".to_owned())]);
    Arc::new(Schema::new_with_metadata(fields, metadata))
}

/// Fills an empty file, and syncs it.
pub(super) fn write(file: File, entries: &[Entry]) -> io::Result<()> {
    let columns: Vec<ArrayRef> = vec![
        Arc::new(LargeStringArray::from_iter_values(entries.iter().map(|entry| &entry.name))),
        Arc::new(LargeStringArray::from_iter_values(entries.iter().map(|entry| &entry.file))),
        Arc::new(UInt32Array::from_iter_values(entries.iter().map(|entry| entry.seal))),
    ];
    let mut writer = Writer::new(file, Kind::Store, &schema())?;
    writer.write(&RecordBatch::try_new(schema(), columns).expect("the columns fit the schema"))?;
    writer.finish().map(drop)
}

pub(super) fn read(path: &Path) -> io::Result<Vec<Entry>> {
    let reader = Reader::open(path, Kind::Store)?;
    if *reader.schema() != schema() || reader.batches() != 1 {
        return Err(damaged("it is not a list of trees"));
    }
    let batch = reader.read(0)?;
    let text = |column: usize, row| batch.column(column).as_string::<i64>().value(row).to_owned();
    let seals = batch.column(2).as_primitive::<UInt32Type>().values();
    let entries = seals.iter().enumerate().map(|(row, &seal)| {
        let (name, file) = (text(0, row), text(1, row));
        generation_of(&file).ok_or_else(|| damaged(format!("{file:?} is not a tree's file")))?;
        Ok(Entry { name, file, seal })
    });
    entries.collect()
}

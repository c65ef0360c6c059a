//! Parquet and Arrow IPC. Each field is a column, and those of a struct are named as `outer.inner`.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use anyhow::{Context, Result, anyhow};
use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeBinaryArray, FixedSizeListArray, Float32Array, RecordBatch, RecordBatchReader,
    downcast_dictionary_array,
};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, Field, Fields, Schema, SchemaRef};
use indicatif::ProgressBar;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::columns::{Cell, Habits, Records, Scalar};
use super::source::Rows;
use super::{Shape, Table, claims};
use crate::files::{Opened, Output};

/// Keys of the schema's metadata, for what the columns can't say.
const BITS_KEY: &str = "lanework.bits";
const METADATA_PREFIX: &str = "lanework.metadata.";

const BATCH_BYTES: usize = 4 << 20;
const ROW_GROUP_BYTES: usize = 64 << 20;

pub struct Batches {
    reader: Box<dyn RecordBatchReader>,
    schema: SchemaRef,
    names: Vec<String>,
    batch: RecordBatch,
    row: usize,
    /// With the bytes of the file for each row.
    bar: Option<(ProgressBar, f64)>,
}

thread_local! {
    static IS_GUARDED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// The libraries panic on some damaged files. That is no fault of the program's, so it isn't printed as one.
fn guarded<T, E: Into<anyhow::Error>>(read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |report| {
            if !IS_GUARDED.get() {
                print(report);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome =
        panic::catch_unwind(AssertUnwindSafe(read)).map_err(|_| anyhow!("its contents don't agree"));
    IS_GUARDED.set(false);
    outcome
        .and_then(|read| read.map_err(|error| explained(error.into())))
        .context("it is damaged, or not of this format")
}

/// Arrow's errors repeat their causes, which alone say little.
fn explained(error: anyhow::Error) -> anyhow::Error {
    let mut failures = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if failures.any(|it| it.kind() == io::ErrorKind::UnexpectedEof) {
        return anyhow!("the file ends too early");
    }
    if error.is::<ArrowError>() { anyhow!("{error}") } else { error }
}

impl Batches {
    pub fn of_parquet(file: Opened, rows: &mut Rows) -> Result<Self> {
        let (file, bar) = file.into_file()?;
        let len = file.metadata()?.len();
        let builder = guarded(|| ParquetRecordBatchReaderBuilder::try_new(file.try_clone()?))?;
        guarded(|| claims::check_pages(&file, builder.metadata()))?;
        let widest = guarded(|| claims::widest_value(builder.metadata(), builder.schema().fields()))?;
        let (schema, row_bytes) =
            (builder.schema().clone(), len as f64 / builder.metadata().file_metadata().num_rows() as f64);
        let reader = guarded(|| builder.with_batch_size((BATCH_BYTES / widest).clamp(1, 256)).build())?;
        bar.reset();
        Ok(Self { bar: Some((bar, row_bytes)), ..Self::new(Box::new(reader), schema, rows)? })
    }

    pub fn of_ipc(mut file: Opened, rows: &mut Rows) -> Result<Self> {
        // A file starts with `ARROW1`, and a stream with a length.
        let reader: Box<dyn RecordBatchReader> = if file.start()?.starts_with(b"AR") {
            let (file, _) = file.into_file()?;
            guarded(|| claims::check_ipc_file(&file))?;
            Box::new(guarded(|| FileReader::try_new(BufReader::new(file), None))?)
        } else {
            Box::new(guarded(|| StreamReader::try_new(file.into_stream(), None))?)
        };
        let schema = reader.schema();
        Self::new(reader, schema, rows)
    }

    fn new(reader: Box<dyn RecordBatchReader>, schema: SchemaRef, rows: &mut Rows) -> Result<Self> {
        for (key, value) in schema.metadata().iter() {
            rows.metadata.extend(key.strip_prefix(METADATA_PREFIX).map(|key| (key.into(), value.clone())));
            if key == BITS_KEY {
                let bits: u64 = value.parse().with_context(|| format!("its {BITS_KEY} is {value:?}"))?;
                rows.settle(Shape::claimed(true, bits)?)?;
            }
        }
        let mut names = Vec::new();
        list_names(schema.fields(), "", &mut names);
        let batch = RecordBatch::new_empty(Arc::new(Schema::empty()));
        Ok(Self { reader, schema, names, batch, row: 0, bar: None })
    }
}

fn list_names(fields: &Fields, prefix: &str, names: &mut Vec<String>) {
    for field in fields {
        match field.data_type() {
            DataType::Struct(inner) => list_names(inner, &format!("{prefix}{}.", field.name()), names),
            _ => names.push(format!("{prefix}{}", field.name())),
        }
    }
}

fn list_cells(columns: &[ArrayRef], row: Option<usize>, cells: &mut Vec<Cell>) {
    for column in columns {
        let row = row.filter(|&row| column.is_valid(row));
        match column.as_struct_opt() {
            Some(inner) => list_cells(inner.columns(), row, cells),
            None => cells.push(row.map_or(Cell::Empty, |row| cell_at(column, row))),
        }
    }
}

fn scalar_of(kind: &DataType) -> Option<Scalar> {
    match kind {
        DataType::Boolean => Some(Scalar::Bool),
        DataType::Float16 => Some(Scalar::F16),
        DataType::Float32 => Some(Scalar::F32),
        DataType::Float64 => Some(Scalar::F64),
        _ if kind.is_signed_integer() => kind.primitive_width().map(Scalar::Signed),
        _ if kind.is_unsigned_integer() => kind.primitive_width().map(Scalar::Unsigned),
        _ => None,
    }
}

fn list_of(items: &dyn Array) -> Cell {
    match scalar_of(items.data_type()) {
        None => Cell::Other("a list with no numbers"),
        Some(_) if items.null_count() > 0 => Cell::Other("a list with a null in it"),
        Some(Scalar::Bool) => {
            Cell::Array(Scalar::Bool, items.as_boolean().values().iter().map(u8::from).collect())
        }
        Some(scalar) => {
            let data = items.to_data();
            Cell::Array(
                scalar,
                data.buffers()[0][data.offset() * scalar.bytes()..][..data.len() * scalar.bytes()].into(),
            )
        }
    }
}

fn cell_at(column: &dyn Array, row: usize) -> Cell {
    match column.data_type() {
        _ if column.is_null(row) => Cell::Empty,
        DataType::Null => Cell::Empty,
        DataType::Utf8 => Cell::of(column.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => Cell::of(column.as_string::<i64>().value(row)),
        DataType::Utf8View => Cell::of(column.as_string_view().value(row)),
        DataType::Binary => Cell::Bytes(column.as_binary::<i32>().value(row).into()),
        DataType::LargeBinary => Cell::Bytes(column.as_binary::<i64>().value(row).into()),
        DataType::BinaryView => Cell::Bytes(column.as_binary_view().value(row).into()),
        DataType::FixedSizeBinary(_) => Cell::Bytes(column.as_fixed_size_binary().value(row).into()),
        DataType::List(_) => list_of(&column.as_list::<i32>().value(row)),
        DataType::LargeList(_) => list_of(&column.as_list::<i64>().value(row)),
        DataType::ListView(_) => list_of(&column.as_list_view::<i32>().value(row)),
        DataType::LargeListView(_) => list_of(&column.as_list_view::<i64>().value(row)),
        DataType::FixedSizeList(..) => list_of(&column.as_fixed_size_list().value(row)),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            column => column.key(row).map_or(Cell::Empty, |key| cell_at(column.values(), key)),
            _ => unreachable!("it is a dictionary")
        ),
        kind => match scalar_of(kind).map(|_| list_of(&column.slice(row, 1))) {
            Some(Cell::Array(scalar, bytes)) => scalar.cell(&bytes),
            _ => Cell::Other("a time, a decimal or another such value"),
        },
    }
}

impl Records for Batches {
    fn next(&mut self, cells: &mut Vec<Cell>) -> Result<bool> {
        while self.row == self.batch.num_rows() {
            let Some(batch) = guarded(|| self.reader.next().transpose())? else { return Ok(false) };
            if let Some((bar, row_bytes)) = &self.bar {
                bar.inc((batch.num_rows() as f64 * row_bytes) as u64);
            }
            (self.batch, self.row) = (batch, 0);
        }
        list_cells(self.batch.columns(), Some(self.row), cells);
        self.row += 1;
        Ok(true)
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    /// In an export of ours, a code's bytes are never text.
    fn habits(&self) -> Habits {
        let is_ours = self.schema.metadata().iter().any(|(key, _)| key == BITS_KEY);
        let vector_column = self.names.iter().position(|name| is_ours && name == "values");
        Habits { vector_column, bytes_are_packed: vector_column.is_some(), ..Habits::default() }
    }

    fn blank_vector(&self) -> Option<Cell> {
        self.schema.fields().iter().find_map(|field| match field.data_type() {
            DataType::FixedSizeList(item, len @ 1..=65536) => {
                scalar_of(item.data_type()).map(|it| Cell::Array(it, vec![0; *len as usize * it.bytes()]))
            }
            _ => None,
        })
    }
}

fn schema_of(table: &Table<'_>) -> SchemaRef {
    let Shape { is_bits, width } = Shape::of(table.schema);
    let values = match is_bits {
        true => DataType::FixedSizeBinary(width.div_ceil(8) as i32),
        false => DataType::new_fixed_size_list(DataType::Float32, width as i32, true),
    };
    let own = table.metadata.iter().map(|(key, value)| (format!("{METADATA_PREFIX}{key}"), value.clone()));
    let metadata: HashMap<_, _> = own.chain(is_bits.then(|| (BITS_KEY.into(), width.to_string()))).collect();
    let fields = vec![Field::new("id", DataType::Utf8, false), Field::new("values", values, false)];
    Arc::new(Schema::new_with_metadata(fields, metadata))
}

fn write_batches(
    table: Table<'_>,
    schema: &SchemaRef,
    mut write: impl FnMut(&RecordBatch) -> Result<()>,
) -> Result<()> {
    let mut flush = |ids: &mut StringBuilder, bytes: &mut Vec<u8>| {
        let values: ArrayRef = match schema.field(1).data_type() {
            DataType::FixedSizeList(item, len) => {
                let floats = Float32Array::from(bytemuck::pod_collect_to_vec::<u8, f32>(bytes));
                Arc::new(FixedSizeListArray::try_new(item.clone(), *len, Arc::new(floats), None)?)
            }
            &DataType::FixedSizeBinary(len) => {
                Arc::new(FixedSizeBinaryArray::try_new(len, bytes[..].into(), None)?)
            }
            _ => unreachable!("`schema_of` made it"),
        };
        bytes.clear();
        write(&RecordBatch::try_new(schema.clone(), vec![Arc::new(ids.finish()), values])?)
    };
    let (mut ids, mut bytes) = (StringBuilder::new(), Vec::new());
    table.write_each(|id, vector| {
        id.with_text(|text| ids.append_value(text));
        bytes.extend(vector);
        if bytes.len() + ids.values_slice().len() >= BATCH_BYTES {
            flush(&mut ids, &mut bytes)
        } else {
            Ok(())
        }
    })?;
    if bytes.is_empty() { Ok(()) } else { flush(&mut ids, &mut bytes) }
}

pub fn write_parquet(out: Output<'_>, table: Table<'_>) -> Result<()> {
    let schema = schema_of(&table);
    let properties =
        WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
    let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?;
    write_batches(table, &schema, |batch| {
        writer.write(batch)?;
        Ok(if writer.in_progress_size() >= ROW_GROUP_BYTES { writer.flush() } else { Ok(()) }?)
    })?;
    Ok(writer.close().map(drop)?)
}

pub fn write_ipc(out: Output<'_>, table: Table<'_>) -> Result<()> {
    let schema = schema_of(&table);
    let mut writer = FileWriter::try_new(out, &schema)?;
    write_batches(table, &schema, |batch| Ok(writer.write(batch)?))?;
    Ok(writer.finish()?)
}

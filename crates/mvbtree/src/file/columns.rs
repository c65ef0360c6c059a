//! A tree's pairs as Arrow's columns. Both have the same layout, so nothing is converted.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type, UInt32Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch, make_array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use lanework_btree::raw::RawRows;
use lanework_core::raw::{Column, KeyType, OwnedKeys, RawKeys, Scalar};
use lanework_core::{ByteStrings, Device, Result, View};

use super::buffers::HostBuffers;
use super::sealed::Kind;

fn data_type(scalar: Scalar) -> DataType {
    match scalar {
        Scalar::U32 => DataType::UInt32,
        Scalar::I32 => DataType::Int32,
        Scalar::F32 => DataType::Float32,
        Scalar::U64 => DataType::UInt64,
        Scalar::I64 => DataType::Int64,
        Scalar::F64 => DataType::Float64,
    }
}

fn scalar_of(kind: &DataType) -> Option<Scalar> {
    Scalar::ALL.into_iter().find(|&scalar| data_type(scalar) == *kind)
}

pub(super) fn schema((key, value): (KeyType, Scalar)) -> SchemaRef {
    let only = |kind| vec![Field::new("key", kind, false)];
    let mut fields = match key {
        KeyType::Number(scalar) => only(data_type(scalar)),
        KeyType::Tuple(_) => (key.fields().iter().enumerate())
            .map(|(number, &scalar)| Field::new(format!("key{number}"), data_type(scalar), false))
            .collect(),
        KeyType::U128 | KeyType::I128 | KeyType::Bytes16 => only(DataType::FixedSizeBinary(16)),
        KeyType::String => only(DataType::LargeBinary),
    };
    fields.push(Field::new("value", data_type(value), false));
    let metadata = HashMap::from([(Kind::Tree.schema_key().to_owned(), key.to_string())]);
    Arc::new(Schema::new_with_metadata(fields, metadata))
}

/// The inverse of [`schema`].
pub(super) fn types_of(given: &SchemaRef) -> Option<(KeyType, Scalar)> {
    let (value, keys) = given.fields().split_last()?;
    let value = scalar_of(value.data_type())?;
    let numbers: Vec<_> = keys.iter().filter_map(|field| scalar_of(field.data_type())).collect();
    let others = [KeyType::U128, KeyType::I128, KeyType::Bytes16, KeyType::String];
    let candidates = KeyType::of_numbers(&numbers).into_iter().chain(others);
    candidates.map(|key| (key, value)).find(|&types| schema(types) == *given)
}

/// Copies the rows of a tree with this schema to the host.
pub(super) fn download(rows: RawRows, schema: &SchemaRef, buffers: &HostBuffers) -> Result<RecordBatch> {
    let (len, device) = (rows.values.len(), rows.offsets.device());
    let copy = |bytes: View<'_, u8>| buffers.fill(bytes.len(), |host| bytes.copy_to_host(device, host));
    let numbers = |column: Column<'_>| Ok(vec![copy(column.holding(column.scalar())?)?]);
    let mut columns = match &rows.keys {
        OwnedKeys::Numbers(fields) => {
            fields.iter().map(|field| numbers(field.column())).collect::<Result<_>>()?
        }
        OwnedKeys::Wide(_, bytes) => vec![vec![copy(bytes.view())?]],
        OwnedKeys::Strings(strings) => {
            vec![vec![
                copy(Column::of(strings.offsets()).holding(Scalar::U64)?)?,
                copy(strings.bytes().view())?,
            ]]
        }
    };
    columns.push(numbers(rows.values.column())?);
    let arrays = columns.into_iter().zip(schema.fields()).map(|(buffers, field)| {
        ArrayData::try_new(field.data_type().clone(), len, None, 0, buffers, Vec::new()).map(make_array)
    });
    let batch =
        arrays.collect::<Result<_, _>>().and_then(|arrays| RecordBatch::try_new(schema.clone(), arrays));
    Ok(batch.expect("a tree's rows fit its schema"))
}

fn numbers(array: &ArrayRef) -> Column<'_> {
    match scalar_of(array.data_type()).expect("the schema is a tree's") {
        Scalar::U32 => Column::of(&array.as_primitive::<UInt32Type>().values()[..]),
        Scalar::I32 => Column::of(&array.as_primitive::<Int32Type>().values()[..]),
        Scalar::F32 => Column::of(&array.as_primitive::<Float32Type>().values()[..]),
        Scalar::U64 => Column::of(&array.as_primitive::<UInt64Type>().values()[..]),
        Scalar::I64 => Column::of(&array.as_primitive::<Int64Type>().values()[..]),
        Scalar::F64 => Column::of(&array.as_primitive::<Float64Type>().values()[..]),
    }
}

/// Lends the keys and the values of a batch, which has the schema of a tree with such keys.
pub(super) fn with_pairs<T>(
    batch: &RecordBatch,
    kind: KeyType,
    device: &Device,
    work: impl FnOnce(RawKeys<'_>, Column<'_>) -> Result<T>,
) -> Result<T> {
    let (values, keys) = batch.columns().split_last().expect("the schema is a tree's");
    let offsets: Vec<u64>;
    let keys = match kind {
        KeyType::Number(_) | KeyType::Tuple(_) => RawKeys::numbers(keys.iter().map(numbers)),
        KeyType::U128 | KeyType::I128 | KeyType::Bytes16 => {
            RawKeys::Wide(kind, keys[0].as_fixed_size_binary().value_data().into())
        }
        KeyType::String => {
            // A slice of a batch has all of the batch's bytes, and only its own should be uploaded.
            let strings = keys[0].as_binary::<i64>();
            let (ends, start) = (strings.value_offsets(), strings.value_offsets()[0]);
            offsets = ends.iter().map(|end| (end - start) as u64).collect();
            let bytes = &strings.value_data()[start as usize..ends[batch.num_rows()] as usize];
            RawKeys::Strings(ByteStrings::new(device, &offsets, bytes)?)
        }
    };
    work(keys, numbers(values))
}

/// The mean, for a batch that [`download`] made, and that isn't empty.
pub(super) fn bytes_per_row(batch: &RecordBatch) -> usize {
    let bytes = |array: &ArrayRef| array.to_data().buffers().iter().map(|buffer| buffer.len()).sum::<usize>();
    batch.columns().iter().map(bytes).sum::<usize>() / batch.num_rows()
}

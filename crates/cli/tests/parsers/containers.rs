//! Parquet, Arrow IPC and `.npz`, which other crates parse for us.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::types::{Float32Type, Int8Type, UInt8Type};
use arrow_array::{
    ArrayRef, DictionaryArray, FixedSizeBinaryArray, FixedSizeListArray, Float64Array, Int64Array,
    LargeListArray, ListArray, RecordBatch, StringArray, StringViewArray, StructArray,
};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use lanework_cli::formats::Format;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::allocations::allow_on_this_thread;
use crate::formats::{assert_refused, check_import, npy_header, npy_with_header};
use crate::fuzz::fuzz;
use crate::mutation::{binary_mutant, mutant, pick};

/// A compressed buffer may claim 64 MiB, and a vector that grows to that may have twice the room.
const MOST_BYTES: usize = 128 << 20;

fn tables() -> [RecordBatch; 5] {
    let (names, rows) =
        (["a", "Zoë", "a b"], [[1.0f32, -2.5], [0.125, 4.0], [5.0, 6.0]].map(|row| Some(row.map(Some))));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(rows));
    let fixed = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(rows, 2);
    let codes = FixedSizeBinaryArray::try_from_iter([[0x80, 0xff], [0, 0x1b], [1, 2]].into_iter()).unwrap();
    let bytes = LargeListArray::from_iter_primitive::<UInt8Type, _, _>([7, 8, 9].map(|it| Some([Some(it)])));
    let tables: [Vec<(_, ArrayRef)>; 5] = [
        vec![("id", Arc::new(StringArray::from_iter_values(names))), ("values", Arc::new(fixed))],
        vec![("path", Arc::new(DictionaryArray::<Int8Type>::from_iter(names))), ("hash", Arc::new(codes))],
        vec![
            ("id", Arc::new(Int64Array::from(vec![-7, 8, 9]))),
            ("features", Arc::new(StructArray::try_from(vec![("values", lists)]).unwrap())),
        ],
        vec![("name", Arc::new(StringViewArray::from_iter_values(names))), ("code", Arc::new(bytes))],
        vec![
            ("0", Arc::new(Float64Array::from(vec![0.5, 1.5, 2.5]))),
            ("1", Arc::new(Float64Array::from(vec![1.5, 0.25, 3.5]))),
        ],
    ];
    tables.map(|columns| RecordBatch::try_from_iter(columns).unwrap())
}

fn parquet(table: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), table.schema(), Some(properties.build())).unwrap();
    writer.write(table).unwrap();
    writer.into_inner().unwrap()
}

/// A file and a stream.
fn ipc(table: &RecordBatch, compression: Option<CompressionType>) -> [Vec<u8>; 2] {
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    let mut file = FileWriter::try_new_with_options(Vec::new(), &table.schema(), options.clone()).unwrap();
    let mut stream = StreamWriter::try_new_with_options(Vec::new(), &table.schema(), options).unwrap();
    file.write(table).and(stream.write(table)).unwrap();
    [file.into_inner().unwrap(), stream.into_inner().unwrap()]
}

fn fuzz_container(format: Format, samples: Vec<Vec<u8>>) {
    assert!(samples.iter().all(|sample| check_import(format, sample, None)));
    fuzz(
        &format.name(),
        move |random| binary_mutant(random, &samples),
        move |bytes, _| {
            allow_on_this_thread(MOST_BYTES);
            check_import(format, bytes, None)
        },
    );
}

fn with_lengths_as(encoding: Encoding) -> WriterPropertiesBuilder {
    ["name", "path"]
        .into_iter()
        .fold(WriterProperties::builder().set_dictionary_enabled(false), |it, column| {
            it.set_column_encoding(column.into(), encoding)
        })
}

#[test]
fn mutated_parquet() {
    allow_on_this_thread(MOST_BYTES);
    let styles = [
        WriterProperties::builder(),
        WriterProperties::builder().set_compression(Compression::SNAPPY),
        with_lengths_as(Encoding::DELTA_LENGTH_BYTE_ARRAY).set_compression(Compression::LZ4_RAW),
        with_lengths_as(Encoding::DELTA_BYTE_ARRAY).set_writer_version(WriterVersion::PARQUET_2_0),
    ];
    let in_each_style = |table: RecordBatch| styles.clone().map(|style| parquet(&table, style));
    fuzz_container(Format::Parquet, tables().map(in_each_style).concat());
}

#[test]
fn mutated_arrow() {
    allow_on_this_thread(MOST_BYTES);
    let styles = [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)];
    fuzz_container(Format::Arrow, tables().map(|table| styles.map(|it| ipc(&table, it)).concat()).concat());
}

fn npz(arrays: &[Vec<u8>], method: CompressionMethod) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in ["x.npy", "ids.npy"].into_iter().zip(arrays) {
        archive.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A matrix, with each kind of ids.
fn arrays() -> [[Vec<u8>; 2]; 3] {
    let npy = |kind, shape, bytes| npy_with_header(1, &npy_header(kind, "False", shape), bytes);
    ["<U1", "|S4", "<i4"].map(|kind| [npy("<f4", "(2, 2)", &[60; 16]), npy(kind, "(2,)", b"a\0\0\0b\0\0\0")])
}

#[test]
fn mutated_npz() {
    let methods = [CompressionMethod::Stored, CompressionMethod::Deflated];
    let samples = arrays().map(|arrays| methods.map(|method| npz(&arrays, method))).concat();
    fuzz(
        "npz",
        move |random| binary_mutant(random, &samples),
        |bytes, _| check_import(Format::Npz, bytes, None),
    );
}

/// These have the archive's checksums right.
#[test]
fn mutated_npz_entries() {
    let make = |random: &mut _| {
        let (mut arrays, changed) = (pick(random, &arrays()).clone(), *pick(random, &[0, 1, 1]));
        let (header, elements) = arrays[changed][10..].split_at(arrays[changed][8].into());
        arrays[changed] = match *pick(random, &[true, false]) {
            true => npy_with_header(1, &String::from_utf8_lossy(&mutant(random, &[header.into()])), elements),
            false => mutant(random, &arrays[changed..=changed]),
        };
        npz(&arrays, CompressionMethod::Stored)
    };
    fuzz("npz entries", make, |bytes, _| check_import(Format::Npz, bytes, None));
}

/// The mutations seldom hit one given number, so this makes each byte in turn a huge one.
#[test]
fn no_number_in_a_file_is_believed() {
    allow_on_this_thread(MOST_BYTES);
    let [_, codes, _, names, _] = tables();
    let varint = [0xfe, 0xff, 0xff, 0xff, 0x07];
    for whole in [
        parquet(&codes, WriterProperties::builder().set_compression(Compression::SNAPPY)),
        parquet(&names, with_lengths_as(Encoding::DELTA_BYTE_ARRAY)),
    ] {
        let len_at = whole.len() - 8;
        let footer_len = bytemuck::pod_read_unaligned::<u32>(&whole[len_at..][..4]);
        // What follows is the schema in Arrow's own form, as text.
        let end = whole.windows(12).position(|bytes| bytes == b"ARROW:schema").unwrap();
        for at in 4..end {
            let len = footer_len + if at >= len_at - footer_len as usize { 4 } else { 0 };
            let parts = [&whole[..at], &varint, &whole[at + 1..len_at], &len.to_le_bytes(), b"PAR1"];
            check_import(Format::Parquet, &parts.concat(), None);
        }
    }
    let [mut file, _] = ipc(&codes, None);
    for at in (3..file.len()).step_by(4) {
        let byte = std::mem::replace(&mut file[at], 0x7f);
        check_import(Format::Arrow, &file, None);
        file[at] = byte;
    }
    let at = file.len() - 7;
    file[at] = 0x7f;
    assert_refused(Format::Arrow, &file, "its footer claims");
}

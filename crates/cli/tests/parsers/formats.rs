//! The files that the program imports, and lists of ids.

use std::io::{BufReader, Cursor};

use anyhow::{Context, Result};
use clap::ValueEnum;
use fastrand::Rng;
use lanework_cli::formats::{Expected, Format, Options, ReadAs, Shape, Source, Table};
use lanework_cli::{Opened, read_ids};
use lanework_vector::{Device, Element, Id, Schema, Vector, VectorIndex};

use crate::allocations::assert_all_were_small;
use crate::fuzz::fuzz;
use crate::mutation::{mutant, pick};

const NAME: &str = "the file";

/// It comes a few bytes at a time, as from a pipe.
fn input(bytes: &[u8]) -> Box<BufReader<Cursor<Vec<u8>>>> {
    Box::new(BufReader::with_capacity(7, Cursor::new(bytes.to_vec())))
}

/// Into an index in memory, which has the `shape` if there is one.
fn import(format: Format, bytes: &[u8], shape: Option<Shape>) -> Result<VectorIndex> {
    import_as(format, bytes, Expected { shape, ..Expected::default() })
}

fn import_as(format: Format, bytes: &[u8], expected: Expected) -> Result<VectorIndex> {
    let mut source = Source::new(NAME.into(), Opened::stream(input(bytes)), format, expected)?;
    source.read_piece_quietly(2)?;
    let Shape { is_bits, width } = source.rows.expected.shape.context("it has no rows").context(NAME)?;
    let element = if is_bits { Element::Bit } else { Element::F32 };
    let index = VectorIndex::new(&Device::cpu(), Schema::new(element, width, format.usual_metric(is_bits))?)?;
    let mut batch = index.batch()?;
    while !source.rows.ids.is_empty() {
        batch.write(source.rows.ids.clone(), source.vectors()).map_err(|error| source.locate(error))?;
        source.read_piece_quietly(2)?;
    }
    batch.commit()?;
    Ok(index)
}

fn contents(index: &VectorIndex) -> Vec<(Id, Vector)> {
    index.export().unwrap().map(Result::unwrap).collect()
}

fn assert_names_its_cause(error: &anyhow::Error) {
    let (place, cause) = (error.to_string(), error.root_cause().to_string());
    // That is all that `read_exact` says of a file that ends early.
    let is_vague = cause.contains("failed to fill") || !cause.contains(' ');
    assert!(place.starts_with(NAME) && place != cause && !is_vague, "{error:#}");
}

fn assert_round_trips(format: Format, index: &VectorIndex) {
    let (rows, schema, mut written) = (contents(index), index.schema(), Vec::new());
    let table = Table {
        schema,
        len: index.len(),
        metadata: index.metadata(),
        rows: &mut rows.iter().cloned().map(Ok),
    };
    let Shape { is_bits, .. } = Shape::of(schema);
    let (format, read_as) = match format {
        Format::Csv | Format::Text if is_bits => (format, Some(ReadAs::Hex)),
        Format::Fps | Format::Records24 => (format, None),
        Format::Npy if is_bits => (format, Some(ReadAs::Packed)),
        Format::Csv | Format::Text | Format::Npy | Format::Fvecs | Format::Fbin if !is_bits => {
            (format, Some(ReadAs::Numbers))
        }
        _ => (Format::Jsonl, Some(if is_bits { ReadAs::Bits } else { ReadAs::Numbers })),
    };
    let expected = Expected {
        shape: Some(Shape::of(schema)),
        options: Options { read_as, ..Options::default() },
        ..Expected::default()
    };
    match format.write_to(&mut written, table) {
        Ok(()) => assert_eq!(contents(&import_as(format, &written, expected).unwrap()), rows),
        // Quotes can bring a tab into an id, and no line of text is written with one.
        Err(error) => assert!(error.to_string().contains("has a tab"), "{error:#}"),
    }
}

/// Returns whether the file was accepted.
pub fn check_import(format: Format, bytes: &[u8], shape: Option<Shape>) -> bool {
    check_import_as(format, bytes, Expected { shape, ..Expected::default() })
}

fn check_import_as(format: Format, bytes: &[u8], expected: Expected) -> bool {
    let outcome = import_as(format, bytes, expected).map(|index| assert_round_trips(format, &index));
    assert_all_were_small();
    outcome.inspect_err(assert_names_its_cause).is_ok()
}

/// What a user may say of the columns, rightly or not.
fn any_options(random: &mut Rng) -> Options {
    let mut column = || {
        let name = *pick(
            random,
            &["0", "1", "2", "9", "2..3", "3..1", "id", "values", "phash", "data.embedding", "x", "none"],
        );
        random.bool().then(|| name.into())
    };
    let (vector_column, id_column) = (column(), column());
    let read_as = random.bool().then(|| *pick(random, ReadAs::value_variants()));
    let header = random.bool().then(|| random.bool());
    Options { vector_column, id_column, read_as, header, ..Options::default() }
}

fn fuzz_format(format: Format, samples: Vec<Vec<u8>>) {
    let shape_of = |sample: &Vec<u8>| Some(Shape::of(import(format, sample, None).unwrap().schema()));
    // Half of the cases go into a new index.
    let shapes: Vec<_> = samples.iter().flat_map(|sample| [shape_of(sample), None]).collect();
    fuzz(
        &format.name(),
        move |random| mutant(random, &samples),
        move |bytes, random| {
            let options = if random.u8(..4) == 0 { any_options(random) } else { Options::default() };
            check_import_as(
                format,
                bytes,
                Expected { shape: *pick(random, &shapes), options, ..Expected::default() },
            )
        },
    );
}

/// The first is there as UTF-16 too.
fn texts(samples: &[&str]) -> Vec<Vec<u8>> {
    let utf16 = format!("\u{feff}{}", samples[0]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    samples.iter().map(|&sample| sample.into()).chain([utf16]).collect()
}

fn words(words: &[u32]) -> Vec<u8> {
    bytemuck::cast_slice(words).into()
}

pub fn npy_with_header(version: u8, header: &str, elements: &[u8]) -> Vec<u8> {
    let len = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], len, header.as_bytes(), elements].concat()
}

pub fn npy_header(kind: &str, is_fortran: &str, shape: &str) -> String {
    format!("{{'descr': '{kind}', 'fortran_order': {is_fortran}, 'shape': {shape}, }}\n")
}

#[test]
fn mutated_hex() {
    let samples = [
        "80ff\tZoë, Jr\r\n0a1b\t007\r\n00c0\r\n",
        "sep=;\nimage_id;phash\n\"a \"\"b\"\"\";80ff\n007;0A1B\n;0x00c0\n",
        "\"code\",\"name\"\n# a comment\n\"80ff\",\" a,b\"\n0a1b , 1\n,\n",
        "802 first one\n0a1 123e4567-e89b-12d3-a456-426614174000\n",
    ];
    fuzz_format(Format::Text, texts(&samples));
}

#[test]
fn mutated_tables() {
    let samples = [
        "My hashes\n,path,phash,size\n0,\"a,\nb\",e56abd72fb710734,7\n1,'=c,f3f778aaf6fa5db8,7\n",
        "id;x0;x1\na;0,5;-1\nb;2;1e-3\n",
        "2 3\napple 1.0 0.0 0.0\n# 0.0 2.0 0.5\n",
        "name\tvector\na\t[0.5, 1]\nb\t0.25 1.5\n",
    ];
    fuzz_format(Format::Csv, texts(&samples));
}

#[test]
fn mutated_safetensors() {
    let header = r#"{"ids":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},"x":{"dtype":"BF16","shape":[2,2],"data_offsets":[2,10]}}"#;
    let file = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[1, 2], &[63; 8]].concat();
    fuzz_format(Format::Safetensors, vec![file]);
}

#[test]
fn mutated_fps() {
    let samples = [
        "#FPS1\n#num_bits=11\n#type=Toy/1\n0104\tethanol, dry\tCCO\n8000\t2\n",
        "0104\ta\n#software=x\nff00\t\"b\"\n0000\n",
    ];
    fuzz_format(Format::Fps, texts(&samples));
}

#[test]
fn mutated_jsonl() {
    let samples = [
        "{\"id\":\"Zoë\\n\",\"values\":\"10000000001\"}\n{\"ID\":7,\"values\":\"0x802\",\"more\":[{}]}\n",
        "{\"_id\":\"a\",\"data\":{\"n\":0.5,\"embedding\":[1,2]}}\n",
        "{\"id\":-1,\"values\":[1,-2.5,1.25e-1]}\n{\"id\":null,\"values\":[4,5,6]}\n{\"values\":[0,1,0]}",
    ];
    fuzz_format(Format::Jsonl, texts(&samples));
}

#[test]
fn mutated_floats() {
    let [a, b, c] = [1.0f32, -2.5, 1e-40].map(f32::to_bits);
    fuzz_format(Format::Fvecs, vec![words(&[2, a, b, 2, b, c, 2, c, a]), words(&[1, a])]);
    fuzz_format(Format::Bvecs, vec![words(&[4, a, 4, b])]);
    fuzz_format(Format::Fbin, vec![words(&[3, 2, a, b, b, c, c, a]), words(&[0, 1])]);
}

#[test]
fn mutated_records24() {
    fuzz_format(Format::Records24, vec![(0..72).collect(), vec![0; 48]]);
}

#[test]
fn mutated_npy() {
    let samples = vec![
        npy_with_header(1, &npy_header("<f4", "False", "(3, 2)"), &[60; 24]),
        npy_with_header(2, &npy_header(">f8", "True", "(3, 2)"), &[63; 48]),
        npy_with_header(3, &npy_header("<f2", "False", "(3, 2)"), &[60; 12]),
        npy_with_header(1, &npy_header("|u1", "True", "(3, 2)"), &[1, 2, 3, 4, 5, 6]),
        npy_with_header(1, &npy_header("|b1", "False", "(1, 9)"), &[1; 9]),
    ];
    fuzz_format(Format::Npy, samples);
}

/// With its length made right, a changed header gets as far as its parser.
#[test]
fn mutated_npy_headers() {
    let headers = [("<f4", "False", "(3, 2)"), ("|u1", "True", "(2, 12)"), (">f2", "False", "(12,)")];
    let samples = headers.map(|(kind, is_fortran, shape)| npy_header(kind, is_fortran, shape).into_bytes());
    fuzz(
        "npy headers",
        move |random| npy_with_header(1, &String::from_utf8_lossy(&mutant(random, &samples)), &[60; 24]),
        |bytes, random| {
            check_import(
                Format::Npy,
                bytes,
                *pick(random, &[None, Some(Shape { is_bits: false, width: 12 })]),
            )
        },
    );
}

#[test]
fn mutated_id_lines() {
    let samples = texts(&["7\r\n007\r\n Zoë, Jr \r\n", "a\n\n\tb\r123e4567-e89b-12d3-a456-426614174000"]);
    let check = |bytes: &[u8], _: &mut _| {
        let Ok(mut ids) = read_ids(NAME, input(bytes)).inspect_err(assert_names_its_cause) else {
            return false;
        };
        // At the start of a line, that would be a byte order mark.
        ids.retain(|id| !id.to_string().starts_with('\u{feff}'));
        let lines = Vec::from_iter(ids.iter().map(Id::to_string)).join("\n");
        assert_eq!(read_ids(NAME, input(lines.as_bytes())).unwrap(), ids);
        true
    };
    fuzz("id lines", move |random| mutant(random, &samples), check);
}

#[track_caller]
pub fn assert_refused(format: Format, bytes: &[u8], cause: &str) {
    let said = format!("{:#}", import(format, bytes, None).unwrap_err());
    assert_all_were_small();
    assert!(said.contains(cause), "{said:?} doesn't say {cause:?}");
}

#[test]
fn a_claimed_size_is_refused_before_it_is_allocated() {
    for huge in [1 << 24, u32::MAX >> 1, u32::MAX] {
        assert_refused(
            Format::Npy,
            &[b"\x93NUMPY\x02\x00", &huge.to_le_bytes()[..]].concat(),
            "its header claims",
        );
        assert_refused(Format::Fvecs, &words(&[huge, 0]), "from 1 to 65536");
        assert_refused(Format::Fbin, &words(&[1, huge, 0]), "from 1 to 65536");
        assert_refused(Format::Fbin, &words(&[huge, 65536, 0]), "the file ends");
    }
    for huge in [1 << 24, 1 << 32, 1 << 61, u64::MAX] {
        assert_refused(Format::Fps, format!("#num_bits={huge}\n00\ta\n").as_bytes(), "from 1 to 65536");
        for kind in ["<f8", "|u1", "|b1"] {
            let npy = |is_fortran, shape: String| {
                npy_with_header(1, &npy_header(kind, is_fortran, &shape), &[0; 8])
            };
            assert_refused(Format::Npy, &npy("False", format!("({huge}, {huge})")), "from 1 to 65536");
            assert_refused(Format::Npy, &npy("False", format!("({huge}, 8192)")), "the file ends");
            assert_refused(Format::Npy, &npy("True", format!("({huge}, 8192)")), "doesn't fit its shape");
        }
    }
}

/// A parser of Python that backtracks takes several times as long with each bracket.
#[test]
fn nested_brackets_in_an_npy_header_are_refused() {
    for bracket in ["(", "[", "{"] {
        let header = npy_header("<f4", "False", &bracket.repeat(100));
        assert_refused(Format::Npy, &npy_with_header(1, &header, &[]), "nested lists");
    }
}

#[test]
fn an_export_of_few_floats_is_imported() {
    assert!(check_import(Format::Csv, b"id\tx0\tx1\n\"# 0.0\"\t2.0\t0.5\n", None));
    for format in [Format::Csv, Format::Text] {
        assert!(check_import(format, b"", Some(Shape { is_bits: false, width: 2 })));
    }
}

#[test]
fn a_line_with_only_a_byte_order_mark_is_blank() {
    let joined = "{\"values\": [1]}\n\u{feff}\r\n{\"values\": [2]}\n";
    assert_eq!(import(Format::Jsonl, joined.as_bytes(), None).unwrap().len(), 2);
    assert_eq!(read_ids(NAME, input("a\n\u{feff} \nb".as_bytes())).unwrap(), ["a", "b"].map(Id::from));
}

//! The sizes that Parquet and Arrow files claim. The libraries allocate some of these before they read the bytes, so damage could
//! fill the memory, or abort the process. Each large one is first compared with what else the file says.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_schema::{DataType, Fields};
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

/// A claim up to this needs no support, as writers are careless with totals. Arrow's own reader believes as much.
const BELIEVED_BYTES: u64 = 64 << 20;

/// An Arrow file's footer, and the blocks that it lists, must lie within the file.
pub fn check_ipc_file(file: &File) -> Result<()> {
    let (len, mut ending) = (file.metadata()?.len(), [0; 10]);
    let end = len.checked_sub(ending.len() as u64).context("it ends before its footer")?;
    file.read_exact_at(&mut ending, end)?;
    let claimed = arrow_ipc::reader::read_footer_length(ending)?;
    let start =
        end.checked_sub(claimed as u64).with_context(|| format!("its footer claims {claimed} bytes"))?;
    let mut footer = vec![0; claimed];
    file.read_exact_at(&mut footer, start)?;
    // The library says what is wrong with a footer that can't be read.
    let Ok(footer) = arrow_ipc::root_as_footer(&footer) else { return Ok(()) };
    for block in footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten() {
        let parts = [block.offset(), block.metaDataLength().into(), block.bodyLength()];
        let rest = parts.into_iter().try_fold(len, |rest, part| rest.checked_sub(part.try_into().ok()?));
        ensure!(rest.is_some(), "a batch lies outside the file");
    }
    Ok(())
}

/// The bytes of a Parquet file's widest value of a fixed size. Each row of a batch takes that much, even if it is null.
pub fn widest_value(metadata: &ParquetMetaData, fields: &Fields) -> Result<usize> {
    fn width(kind: &DataType) -> u64 {
        match kind {
            DataType::FixedSizeBinary(len) => *len as u64,
            DataType::FixedSizeList(item, len) => width(item.data_type()).saturating_mul(*len as u64),
            DataType::List(item) | DataType::LargeList(item) => width(item.data_type()),
            DataType::Struct(fields) => fields.iter().map(|field| width(field.data_type())).fold(1, u64::max),
            other => other.primitive_width().unwrap_or(1) as u64,
        }
    }
    let stored =
        metadata.file_metadata().schema_descr().columns().iter().map(|it| it.type_length().max(0) as u64);
    let widest = stored.fold(width(&DataType::Struct(fields.clone())), u64::max);
    ensure!(widest <= BELIEVED_BYTES, "a column claims {widest} bytes for each value");
    Ok(widest as usize)
}

/// Reads the header of each of a Parquet file's pages.
pub fn check_pages(file: &File, metadata: &ParquetMetaData) -> Result<()> {
    let (len, mut input) = (file.metadata()?.len(), BufReader::with_capacity(256, file));
    // The library reads no page of such a file.
    let groups = if metadata.file_metadata().num_rows() == 0 { &[] } else { metadata.row_groups() };
    for chunk in groups.iter().flat_map(|group| group.columns()) {
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let (mut at, bytes) = (start as u64, chunk.compressed_size() as u64);
        let end =
            at.checked_add(bytes).filter(|&end| end <= len).context("a column lies outside the file")?;
        let mut has_lengths = false;
        while at < end {
            input.seek(SeekFrom::Start(at))?;
            let page = PageHeader::read(&mut input).context("a page's header can't be read")?;
            at = input.stream_position()?.saturating_add(page.stored_bytes);
            let most = BELIEVED_BYTES.max(chunk.uncompressed_size().max(0) as u64);
            ensure!(at <= end && page.bytes <= most, "a page claims more bytes than its column has");
            let bits = 8 * page.bytes.max(page.stored_bytes);
            ensure!(
                page.dictionary_len <= bits + 1,
                "a dictionary claims more values than its page can hold"
            );
            has_lengths |= page.has_lengths;
        }
        if has_lengths {
            SerializedPageReader::new(Arc::new(file.try_clone()?), chunk, 0, None)?
                .try_for_each(|page| check_lengths(&page?, chunk))?;
        }
    }
    Ok(())
}

/// What matters here of a page's header, which is in Thrift's compact protocol.
#[derive(Default)]
struct PageHeader {
    bytes: u64,
    stored_bytes: u64,
    dictionary_len: u64,
    /// Whether its values are strings, after their delta-coded lengths.
    has_lengths: bool,
}

impl PageHeader {
    fn read(input: &mut dyn Read) -> Result<Self> {
        let mut header = Self::default();
        read_struct(input, &mut Vec::new(), &mut |ids, number| match ids {
            [2] => header.bytes = number as u64,
            [3] => header.stored_bytes = number as u64,
            [7, 1] => header.dictionary_len = number as u64,
            // The encoding, in each version of a data page.
            [5, 2] | [8, 4] => header.has_lengths |= matches!(number, 6 | 7),
            _ => (),
        })?;
        Ok(header)
    }
}

fn byte(input: &mut dyn Read) -> Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).ok().context("it ends within a number")?;
    Ok(byte[0])
}

fn varint(input: &mut dyn Read) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = byte(input)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    bail!("a number is too long")
}

fn zigzag(input: &mut dyn Read) -> Result<i64> {
    varint(input).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}

fn skip(input: &mut dyn Read, bytes: u64) -> Result<()> {
    ensure!(io::copy(&mut input.take(bytes), &mut io::sink())? == bytes, "it ends within a value");
    Ok(())
}

/// Calls `note` for each integer, with the ids of the fields that lead to it.
fn read_struct(input: &mut dyn Read, ids: &mut Vec<i64>, note: &mut dyn FnMut(&[i64], i64)) -> Result<()> {
    let mut id = 0i64;
    loop {
        let tag = byte(input)?;
        id = match (tag >> 4, tag & 15) {
            (_, 0) => return Ok(()),
            (0, _) => zigzag(input)?,
            (step, _) => id.wrapping_add(step.into()),
        };
        // A field's boolean is in its tag.
        if tag & 15 > 2 {
            ids.push(id);
            read_value(input, tag & 15, ids, note)?;
            ids.pop();
        }
    }
}

fn read_value(
    input: &mut dyn Read,
    kind: u8,
    ids: &mut Vec<i64>,
    note: &mut dyn FnMut(&[i64], i64),
) -> Result<()> {
    ensure!(ids.len() < 16, "it is nested too deeply");
    match kind {
        1..=3 => skip(input, 1),
        4..=6 => zigzag(input).map(|number| note(ids, number)),
        7 => skip(input, 8),
        8 => varint(input).and_then(|len| skip(input, len)),
        9 | 10 => {
            let tag = byte(input)?;
            let len = if tag >> 4 == 15 { varint(input)? } else { (tag >> 4).into() };
            ids.push(0);
            (0..len).try_for_each(|_| read_value(input, tag & 15, ids, note))?;
            ids.pop();
            Ok(())
        }
        12 => read_struct(input, ids, note),
        _ => bail!("it has a field of the unknown type {kind}"),
    }
}

/// A page's lengths are all decoded at once, and say themselves how many they are.
fn check_lengths(page: &Page, chunk: &ColumnChunkMetaData) -> Result<()> {
    let runs = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return Ok(()),
    };
    let (input, column) = (&mut &page.buffer()[..], chunk.column_descr());
    match *page {
        Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
            skip(input, u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len))?;
        }
        Page::DataPage { rep_level_encoding, def_level_encoding, num_values, .. } => {
            for (most, encoding) in
                [(column.max_rep_level(), rep_level_encoding), (column.max_def_level(), def_level_encoding)]
            {
                let len = match encoding {
                    _ if most == 0 => 0,
                    Encoding::RLE => {
                        u32::from_le_bytes([byte(input)?, byte(input)?, byte(input)?, byte(input)?]).into()
                    }
                    _ => (u64::from(num_values) * u64::from(most.ilog2() + 1)).div_ceil(8),
                };
                skip(input, len)?;
            }
        }
        Page::DictionaryPage { .. } => return Ok(()),
    }
    // A page of nulls may have nothing more.
    for run in (0..runs).take(if input.is_empty() { 0 } else { runs }) {
        let [block, parts, count, _first] = [varint(input)?, varint(input)?, varint(input)?, varint(input)?];
        ensure!(
            count <= page.num_values().into() && count <= chunk.num_values() as u64,
            "a page claims more lengths than it has values"
        );
        if run + 1 < runs {
            skip_deltas(input, block, parts, count.saturating_sub(1))?;
        }
    }
    Ok(())
}

/// Each block has its least delta, the width of each of its parts, and those parts that have any deltas.
fn skip_deltas(input: &mut &[u8], block: u64, parts: u64, mut deltas: u64) -> Result<()> {
    let each = block.checked_div(parts).filter(|&each| each > 0).context("a page has empty blocks")?;
    while deltas > 0 {
        varint(input)?;
        let widths = input.split_off(..parts as usize).context("a page ends within a block")?;
        for &width in widths.iter().take(deltas.div_ceil(each) as usize) {
            skip(input, each.saturating_mul(width.into()) / 8)?;
        }
        deltas = deltas.saturating_sub(block);
    }
    Ok(())
}

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::FileDecoder;
use arrow_ipc::{Block, Footer};
use arrow_schema::SchemaRef;

use super::{ARROW_MAGIC, CHECKSUMS_KEY, END_MARK_BYTES, Ending, Kind, ROWS_KEY, VERSION};
use crate::file::buffers::HostBuffers;
use crate::file::{damaged, invalid};

/// A damaged length allocates no more. It is enough for two million batches.
const MOST_FOOTER_BYTES: u64 = 64 << 20;

/// Reads a sealed file, on any threads.
pub(in crate::file) struct Reader {
    file: File,
    seal: u32,
    schema: SchemaRef,
    decoder: FileDecoder,
    contents: Contents,
    buffers: HostBuffers,
}

/// What a footer says of the rest.
struct Contents {
    /// The head, and then each batch.
    sections: Vec<(Range<u64>, u32)>,
    blocks: Vec<Block>,
    rows: u64,
}

impl Reader {
    /// Checks all but the batches.
    pub(in crate::file) fn open(path: &Path, kind: Kind) -> io::Result<Self> {
        // To open a pipe would wait.
        if !fs::metadata(path)?.is_file() {
            return Err(invalid(format!("it is not a file, so it is not a save of a {kind}")));
        }
        let file = File::open(path)?;
        let (tail, tail_start, seal) = read_tail(&file, kind)?;
        let footer = arrow_ipc::root_as_footer(&tail[END_MARK_BYTES..]).map_err(damaged)?;
        let schema = footer.schema().ok_or_else(|| damaged("it has no schema"))?;
        let schema = Arc::new(try_fb_to_schema(schema).map_err(damaged)?);
        let contents =
            Contents::of(&footer, tail_start).ok_or_else(|| damaged("its footer doesn't fit it"))?;
        let decoder = FileDecoder::new(schema.clone(), footer.version());
        let reader = Self { file, seal, schema, decoder, contents, buffers: HostBuffers::default() };
        reader.read_section(0)?;
        Ok(reader)
    }

    /// What [`Writer::finish`](super::Writer::finish) returned.
    pub(in crate::file) fn seal(&self) -> u32 {
        self.seal
    }

    pub(in crate::file) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(in crate::file) fn rows(&self) -> u64 {
        self.contents.rows
    }

    pub(in crate::file) fn batches(&self) -> usize {
        self.contents.blocks.len()
    }

    pub(in crate::file) fn read(&self, batch: usize) -> io::Result<RecordBatch> {
        let decoded =
            self.decoder.read_record_batch(&self.contents.blocks[batch], &self.read_section(batch + 1)?);
        decoded.map_err(damaged)?.ok_or_else(|| damaged("a batch is missing"))
    }

    fn read_section(&self, number: usize) -> io::Result<Buffer> {
        let (Range { start, end }, checksum) = self.contents.sections[number];
        self.buffers.fill((end - start) as usize, |bytes| {
            // Each part is still in the cache for its checksum.
            const PART_BYTES: usize = 1 << 20;
            let mut found = crc32fast::Hasher::new();
            for (part, offset) in bytes.chunks_mut(PART_BYTES).zip((start..).step_by(PART_BYTES)) {
                self.file.read_exact_at(part, offset).map_err(|error| match error.kind() {
                    io::ErrorKind::UnexpectedEof => damaged("it was cut while it was read"),
                    _ => error,
                })?;
                found.update(part);
            }
            if found.finalize() != checksum {
                return Err(damaged(format!("bytes {start} to {end} don't match their checksum")));
            }
            Ok(())
        })
    }
}

/// The checked bytes from the end mark to the seal, their offset, and their checksum.
fn read_tail(file: &File, kind: Kind) -> io::Result<(Vec<u8>, u64, u32)> {
    let len = file.metadata()?.len();
    let ending = Ending::read(file, len)?;
    if ending.magic != kind.magic() || ending.arrow_magic != ARROW_MAGIC {
        return Err(invalid(format!("it is not a save of a {kind}, or its end is damaged or cut off")));
    }
    let end = len - size_of::<Ending>() as u64;
    let start = u64::from(u32::from_le_bytes(ending.footer_bytes))
        .checked_sub(Ending::SEAL_BYTES as u64)
        .filter(|&bytes| bytes <= MOST_FOOTER_BYTES)
        .and_then(|bytes| end.checked_sub(bytes + END_MARK_BYTES as u64))
        .ok_or_else(|| damaged("its footer's length is impossible"))?;
    let mut tail = vec![0; (end - start) as usize];
    file.read_exact_at(&mut tail, start)?;
    let checksum = ending.checksum_with(&tail);
    if checksum.to_le_bytes() != ending.checksum {
        return Err(damaged("its footer doesn't match its checksum"));
    }
    match u32::from_le_bytes(ending.version) {
        VERSION => Ok((tail, start, checksum)),
        other => Err(invalid(format!(
            "it has format version {other}, and this Lanework reads only version {VERSION}: use a newer one"
        ))),
    }
}

impl Contents {
    /// Nothing, unless the sections cover the file up to `tail_start`.
    fn of(footer: &Footer<'_>, tail_start: u64) -> Option<Self> {
        let metadata = |key| footer.custom_metadata()?.iter().find(|pair| pair.key() == Some(key))?.value();
        let blocks: Vec<Block> = footer.recordBatches()?.iter().copied().collect();
        let mut checksums = metadata(CHECKSUMS_KEY)?.split(' ').map(|hex| u32::from_str_radix(hex, 16).ok());
        let mut end = blocks.first().map_or(tail_start, |block| block.offset() as u64);
        let mut sections = vec![(0..end, checksums.next()??)];
        for block in &blocks {
            let (start, header) = (end, u64::try_from(block.metaDataLength()).ok()?);
            end = start.checked_add(header)?.checked_add(block.bodyLength().try_into().ok()?)?;
            sections.push((start..end, checksums.next()??));
        }
        let rows = metadata(ROWS_KEY)?.parse().ok()?;
        (end == tail_start && rows <= end).then_some(Self { sections, blocks, rows })
    }
}

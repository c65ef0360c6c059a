use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::{mem, thread};

use arrow_array::RecordBatch;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, Schema};
use crc32fast::Hasher;

use super::{ARROW_MAGIC, CHECKSUMS_KEY, END_MARK_BYTES, Ending, Kind, ROWS_KEY, VERSION};

/// Less would not repay starting a thread for the checksum.
const LEAST_TO_OVERLAP: usize = 2 << 20;

/// Writes a sealed file.
pub(in crate::file) struct Writer {
    arrow: FileWriter<Sink>,
    kind: Kind,
    checksums: Vec<String>,
    rows: u64,
}

/// Takes what Arrow writes.
struct Sink {
    file: BufWriter<File>,
    checksum: Hasher,
    /// What follows the last batch is held back here, to be sealed.
    tail: Option<Vec<u8>>,
}

impl Writer {
    pub(in crate::file) fn new(file: File, kind: Kind, schema: &Schema) -> io::Result<Self> {
        let sink = Sink { file: BufWriter::new(file), checksum: Hasher::new(), tail: None };
        let arrow = FileWriter::try_new(sink, schema).map_err(cause)?;
        let mut writer = Self { arrow, kind, checksums: Vec::new(), rows: 0 };
        writer.end_section();
        Ok(writer)
    }

    pub(in crate::file) fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        self.arrow.write(batch).map_err(cause)?;
        self.rows += batch.num_rows() as u64;
        self.end_section();
        Ok(())
    }

    fn end_section(&mut self) {
        self.checksums.push(format!("{:08x}", mem::take(&mut self.arrow.get_mut().checksum).finalize()));
    }

    /// Syncs the file, and returns its seal's checksum, which depends on all of it.
    pub(in crate::file) fn finish(mut self) -> io::Result<u32> {
        self.arrow.write_metadata(CHECKSUMS_KEY, self.checksums.join(" "));
        self.arrow.write_metadata(ROWS_KEY, self.rows.to_string());
        self.arrow.get_mut().tail = Some(Vec::new());
        let Sink { mut file, tail, .. } = self.arrow.into_inner().map_err(cause)?;
        let mut footer = tail.unwrap_or_default();
        footer.truncate(footer.len() - (size_of::<Ending>() - Ending::SEAL_BYTES));
        let mut ending = Ending {
            magic: self.kind.magic(),
            version: VERSION.to_le_bytes(),
            checksum: [0; 4],
            footer_bytes: ((footer.len() - END_MARK_BYTES + Ending::SEAL_BYTES) as u32).to_le_bytes(),
            arrow_magic: ARROW_MAGIC,
        };
        let checksum = ending.checksum_with(&footer);
        ending.checksum = checksum.to_le_bytes();
        file.write_all(&footer)?;
        file.write_all(bytemuck::bytes_of(&ending))?;
        file.into_inner()?.sync_all().map(|()| checksum)
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(tail) = &mut self.tail {
            tail.extend_from_slice(bytes);
        } else if bytes.len() < LEAST_TO_OVERLAP {
            self.checksum.update(bytes);
            self.file.write_all(bytes)?;
        } else {
            thread::scope(|scope| {
                thread::Builder::new().spawn_scoped(scope, || self.checksum.update(bytes))?;
                self.file.write_all(bytes)
            })?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn cause(error: ArrowError) -> io::Error {
    match error {
        ArrowError::IoError(_, error) => error,
        other => io::Error::other(other),
    }
}

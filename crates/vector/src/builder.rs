use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use lanework_core::Device;

use crate::appender::Appender;
use crate::counter::Counter;
use crate::file::{self, Header, Log};
use crate::id_table::IdTable;
use crate::version::Version;
use crate::waste::Waste;
use crate::writer::Writer;
use crate::{Result, Schema, VectorIndex};

/// Options for making or opening an index.
#[must_use]
pub struct Builder<'a> {
    memory_limit: u64,
    metadata: BTreeMap<String, String>,
    progress: Box<dyn FnMut(u64, u64) + 'a>,
}

impl Default for Builder<'_> {
    fn default() -> Self {
        Self { memory_limit: u64::MAX, metadata: BTreeMap::new(), progress: Box::new(|_, _| ()) }
    }
}

impl<'a> Builder<'a> {
    /// Limits the device memory of the rows and their ids. The scratch memory of calls, and the second copy of a compaction or
    /// of a column that moves, don't count.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = bytes;
        self
    }

    /// Keeps a note with a new index, such as the kind of its fingerprints. A file takes up to 1 MiB of them.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// While a file opens, calls `report` with the bytes that have been read, and the bytes to read in all.
    pub fn progress(mut self, report: impl FnMut(u64, u64) + 'a) -> Self {
        self.progress = Box::new(report);
        self
    }

    /// An empty index, in memory only.
    pub fn build(self, device: &Device, schema: Schema) -> Result<VectorIndex> {
        self.build_numbering_from(device, schema, 0)
    }

    /// Likewise, for a copy that must not repeat its original's automatic ids.
    #[doc(hidden)]
    pub fn build_numbering_from(self, device: &Device, schema: Schema, first: u64) -> Result<VectorIndex> {
        self.start(device, schema, None, first)
    }

    /// An empty index in a new file, of which it is the writer.
    ///
    /// # Errors
    /// If the path exists.
    pub fn create(self, device: &Device, path: impl AsRef<Path>, schema: Schema) -> Result<VectorIndex> {
        self.start(device, schema, Some(path.as_ref()), 0)
    }

    /// The index in a file, of which it becomes the writer. See also [`VectorIndex::warnings`].
    ///
    /// # Errors
    /// If the file has a writer, is damaged, or comes from a later release. It is then left as it was.
    pub fn open(mut self, device: &Device, path: impl AsRef<Path>) -> Result<VectorIndex> {
        let locked = file::Locked::open(path.as_ref())?;
        let loaded = file::load(&locked.source(), device, self.memory_limit, &mut self.progress)?;
        loaded.header.check_writable(path.as_ref())?;
        let mut table = None;
        IdTable::ready(&mut table, &loaded.version, loaded.version.rows)?;
        let end = loaded.layout.committed.end;
        let writer = Writer {
            waste: Waste::of(&loaded.version, &loaded.appender)?,
            log: Some(Log::resume(locked, loaded.layout, loaded.len)?),
            counter: Counter::starting_at(loaded.next_number),
            appender: loaded.appender,
        };
        let mut index = VectorIndex::assemble(
            loaded.header,
            loaded.version,
            end,
            loaded.next_number,
            Some(writer),
            loaded.warnings,
        );
        *index.table.get_mut() = table;
        Ok(index)
    }

    /// The index in a file, as its last batch so far left it. The file may have a writer.
    pub fn open_read_only(mut self, device: &Device, path: impl AsRef<Path>) -> Result<VectorIndex> {
        let loaded = file::beside_writer(path.as_ref(), |source| {
            file::load(source, device, self.memory_limit, &mut self.progress)
        })?;
        Ok(VectorIndex::assemble(
            loaded.header,
            loaded.version,
            loaded.layout.committed.end,
            loaded.next_number,
            None,
            loaded.warnings,
        ))
    }

    fn start(
        self,
        device: &Device,
        schema: Schema,
        path: Option<&Path>,
        first_number: u64,
    ) -> Result<VectorIndex> {
        let appender = Appender::new(device, schema, self.memory_limit);
        let (version, header) = (Version::of(&appender), Header::new(schema, self.metadata));
        let log = path.map(|path| Log::create(path, &header)).transpose()?;
        let writer =
            Writer { log, counter: Counter::starting_at(first_number), appender, waste: Waste::default() };
        Ok(VectorIndex::assemble(
            header,
            version,
            writer.savepoint().file_bytes(),
            first_number,
            Some(writer),
            Vec::new(),
        ))
    }
}

impl fmt::Debug for Builder<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Builder");
        fields
            .field("memory_limit", &self.memory_limit)
            .field("metadata", &self.metadata)
            .finish_non_exhaustive()
    }
}

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lanework_core::Device;
use parking_lot::Mutex;

use crate::export::LivePieces;
use crate::file::{Claim, Header};
use crate::id_columns::IdColumns;
use crate::id_table::{Found, IdTable};
use crate::version::Version;
use crate::writer::{Writer, WriterGuard, WriterLock};
use crate::{
    Batch, Builder, Error, Export, Id, Matches, Pairs, Receipt, Result, Schema, Search, Vector, Vectors,
    Warning,
};

/// Vectors with ids, and exact searches over them.
///
/// Any number of threads can use it at once. Writers take turns. Searches go on meanwhile, and see each batch wholly or not
/// at all. All its work is on the stream of the device that it was made with.
pub struct VectorIndex {
    device: Device,
    pub(crate) header: Header,
    warnings: Vec<Warning>,
    /// Missing unless the index is a file's writer.
    claim: Option<Arc<Claim>>,
    /// As of the last commit.
    pub(crate) next_number: AtomicU64,
    // The locks are taken in the order of these fields.
    /// Missing if the index is read-only.
    writer: Option<WriterLock>,
    /// Whoever holds this sees a table that matches the current version.
    pub(crate) table: Mutex<Option<IdTable>>,
    /// With the file's size.
    current: Mutex<(Version, u64)>,
}

/// An index's size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The rows that searches see.
    pub len: u64,
    /// The rows that were deleted or replaced. They take room until the next compaction.
    pub dead_rows: u64,
    /// The memory of the rows and of the table of ids, without the scratch memory of calls.
    pub device_bytes: u64,
    /// The size of the file up to its last batch, or 0 if there is none.
    pub file_bytes: u64,
}

impl VectorIndex {
    /// The most rows, with the dead ones.
    pub const MAX_ROWS: u64 = 4_000_000_000;

    /// An empty index, in memory only.
    pub fn new(device: &Device, schema: Schema) -> Result<Self> {
        Self::builder().build(device, schema)
    }

    /// Options for an index, and the ways to keep one in a file.
    pub fn builder<'a>() -> Builder<'a> {
        Builder::default()
    }

    pub(crate) fn assemble(
        header: Header,
        version: Version,
        file_bytes: u64,
        next_number: u64,
        writer: Option<Writer>,
        warnings: Vec<Warning>,
    ) -> Self {
        Self {
            device: version.store.device.clone(),
            header,
            warnings,
            claim: writer.as_ref().and_then(|writer| Some(writer.log.as_ref()?.claim.clone())),
            next_number: next_number.into(),
            writer: writer.map(WriterLock::new),
            table: Mutex::default(),
            current: Mutex::new((version, file_bytes)),
        }
    }

    /// The device and stream.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The shape of the vectors, and the metric.
    pub fn schema(&self) -> Schema {
        self.header.schema
    }

    /// What [`Builder::metadata`] was given when the index was made.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.header.metadata
    }

    /// What opening the file found that its user should be told.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// No later automatic id is below this.
    #[doc(hidden)]
    pub fn next_automatic_id(&self) -> u64 {
        self.next_number.load(Ordering::Relaxed)
    }

    /// The number of rows that searches see.
    pub fn len(&self) -> u64 {
        self.version().live_count
    }

    /// Whether searches see no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The index's size. Waits for a commit that is under way.
    pub fn stats(&self) -> Stats {
        let table = self.table.lock();
        let (version, file_bytes) = self.current.lock().clone();
        let device_bytes = version.store.device_bytes()
            + table.as_ref().map_or(0, IdTable::device_bytes)
            + 4 * u64::from(version.live.raw().count);
        Stats {
            len: version.live_count,
            dead_rows: version.rows - version.live_count,
            device_bytes,
            file_bytes,
        }
    }

    /// Fails if the index can't work any more: its device has had an error that it can't recover from, or it is a writer whose
    /// file was removed or replaced. It is cheap, and waits for no batch, compaction or kernel.
    pub fn check(&self) -> Result<()> {
        self.device.check()?;
        self.claim.as_ref().map_or(Ok(()), |claim| claim.check())
    }

    /// Each query's matches, sorted by distance, and then by the order in which their rows were written.
    ///
    /// # Errors
    /// [`Error::BadRow`] for a query with a wrong width, a NaN or an infinity.
    pub fn search<'v>(&self, queries: impl Into<Vectors<'v>>, search: &Search<'_>) -> Result<Matches> {
        search.run(self, &queries.into())
    }

    /// Every pair of rows that is within the search's radius, once, in pieces of at most about 4 million. So a result that is too
    /// large for memory can be streamed. The earlier row of a pair stands as the query.
    ///
    /// # Errors
    /// If the search has a `k`, or a filter for each query.
    pub fn pairs(&self, search: &Search<'_>) -> Result<Pairs> {
        Pairs::new(self, search)
    }

    /// Whether each id is in the index. Waits for a commit that is under way.
    pub fn contains(&self, ids: impl IntoIterator<Item = impl Into<Id>>) -> Result<Vec<bool>> {
        let ids = IdColumns::of(ids);
        let mut is_found = vec![false; ids.len()];
        self.find(&ids)?.1.into_iter().for_each(|(position, _)| is_found[position] = true);
        Ok(is_found)
    }

    /// The vector of each id that is in the index. Waits for a commit that is under way.
    pub fn get(&self, ids: impl IntoIterator<Item = impl Into<Id>>) -> Result<Vec<Option<Vector>>> {
        let ids = IdColumns::of(ids);
        let (version, found) = self.find(&ids)?;
        let rows: Vec<u32> = found.iter().map(|&(_, row)| row).collect();
        // SAFETY: the rows are the version's.
        let bytes = unsafe { version.store.read_vectors((&rows).into()) }?;
        let mut vectors = vec![None; ids.len()];
        for (&(position, _), bytes) in found.iter().zip(bytes.chunks(self.schema().row_bytes())) {
            vectors[position] = Some(Vector::decode(self.schema(), bytes));
        }
        Ok(vectors)
    }

    /// All rows as they are now, in the order in which they were written.
    pub fn export(&self) -> Result<Export> {
        Ok(Export::new(LivePieces::new(self.version())?))
    }

    /// Starts a batch of several calls, once other threads' batches have ended.
    ///
    /// # Errors
    /// If the index is read-only, its file was removed or replaced, or this thread has a batch open already.
    pub fn batch(&self) -> Result<Batch<'_>> {
        let mut batch = Batch::new(self, self.start_writing()?);
        batch.update_format();
        Ok(batch)
    }

    /// A batch of one [`Batch::upsert`].
    pub fn upsert<'v>(
        &self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
        vectors: impl Into<Vectors<'v>>,
    ) -> Result<Receipt> {
        let mut batch = self.batch()?;
        batch.upsert(ids, vectors)?;
        batch.commit()
    }

    /// A batch of one [`Batch::add`].
    pub fn add<'v>(&self, vectors: impl Into<Vectors<'v>>) -> Result<Receipt> {
        let mut batch = self.batch()?;
        batch.add(vectors)?;
        batch.commit()
    }

    /// A batch of one [`Batch::delete`].
    pub fn delete(&self, ids: impl IntoIterator<Item = impl Into<Id>>) -> Result<Receipt> {
        let mut batch = self.batch()?;
        batch.delete(ids)?;
        batch.commit()
    }

    /// Drops the dead rows from memory and from the file, which is replaced in one step. The others keep their order.
    ///
    /// Searches go on meanwhile, and writers wait. The device and the disk need room for a second copy of the live rows.
    /// [A commit](Batch::commit) does this by itself once there is enough to drop.
    pub fn compact(&self) -> Result<()> {
        Batch::new(self, self.start_writing()?).compact(None)
    }

    pub(crate) fn version(&self) -> Version {
        self.current.lock().0.clone()
    }

    /// The caller holds the table's lock.
    pub(crate) fn publish(&self, version: Version, file_bytes: u64) {
        // Dropping the old version can wait for the stream, so that comes after the lock is released.
        let _old = std::mem::replace(&mut *self.current.lock(), (version, file_bytes));
    }

    /// The current version, and its live rows with these ids.
    pub(crate) fn find(&self, ids: &IdColumns) -> Result<(Version, Found)> {
        let mut table = self.table.lock();
        let version = self.version();
        let found = IdTable::ready(&mut table, &version, version.rows)?.find(&version, ids)?;
        Ok((version, found))
    }

    fn start_writing(&self) -> Result<WriterGuard<'_>> {
        self.writer.as_ref().ok_or(Error::ReadOnly)?.take()
    }
}

impl fmt::Debug for VectorIndex {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("VectorIndex");
        fields
            .field("device", &self.device)
            .field("schema", &self.schema())
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

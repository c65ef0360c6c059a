//! Writes. A batch puts its rows past the end of the current version and of the file's last commit, where nobody looks.
//! Everything that can fail comes before its commit record is durable, and only then do searches get the new version.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering;

use lanework_core::View;

use crate::compaction::Compaction;
use crate::counter::Counter;
use crate::file::Log;
use crate::given::Given;
use crate::id_columns::{IdColumns, UPPER_UUID};
use crate::id_table::{IdTable, STEP_ROWS};
use crate::store::PIECE_BYTES;
use crate::version::Version;
use crate::writer::{Savepoint, WriterGuard};
use crate::{Error, Id, Receipt, Result, VectorIndex, Vectors, repeats};

/// Writes and deletes that take effect together, in the order of their calls, or not at all.
///
/// Its rows go to the device and the file as they come, so it may be as large as the index. A call that fails leaves the
/// batch as it was. Dropping the batch undoes it. Until then other writers wait, and searches go on.
#[must_use = "a batch takes effect only when it is committed"]
pub struct Batch<'a> {
    index: &'a VectorIndex,
    writing: WriterGuard<'a>,
    base: Version,
    counter: Counter,
    /// What dropping the batch goes back to.
    kept: Savepoint,
    /// The rows that need automatic ids. They count from the batch's first, which a compaction may move.
    pending: Vec<Range<u64>>,
    /// Each with the number of the batch's rows before it.
    deletes: Vec<(u64, IdColumns)>,
    refuses_repeats: bool,
    compaction_failure: Option<String>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(index: &'a VectorIndex, writing: WriterGuard<'a>) -> Self {
        Self {
            index,
            base: index.version(),
            counter: writing.counter,
            kept: writing.savepoint(),
            writing,
            pending: Vec::new(),
            deletes: Vec::new(),
            refuses_repeats: false,
            compaction_failure: None,
        }
    }

    /// Makes [`Batch::commit`] fail with [`Error::RepeatedId`] if a row of this batch would replace another of its rows. It may
    /// still replace those of earlier batches, and write an id again after deleting it.
    pub fn refuse_repeated_ids(&mut self) {
        self.refuses_repeats = true;
    }

    /// Writes a row for each id. It replaces any earlier row with that id, and goes last in the order of rows.
    ///
    /// # Errors
    /// [`Error::BadRow`] for a wrong width, a NaN, an infinity, a vector that the element can't hold, or an id that is empty or too long.
    pub fn upsert<'v>(
        &mut self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
        vectors: impl Into<Vectors<'v>>,
    ) -> Result<()> {
        self.write(ids.into_iter().map(|id| Some(id.into())), vectors)
    }

    /// Writes rows with automatic ids. These are numbers from 0 that never repeat, and skip the ids that are in use or that
    /// this batch writes.
    pub fn add<'v>(&mut self, vectors: impl Into<Vectors<'v>>) -> Result<()> {
        let vectors = vectors.into();
        self.write(std::iter::repeat_n(None, vectors.count(self.index.schema())?), vectors)
    }

    /// [`Batch::upsert`] for the rows with ids, and [`Batch::add`] for the others.
    pub fn write<'v>(
        &mut self,
        ids: impl IntoIterator<Item = Option<Id>>,
        vectors: impl Into<Vectors<'v>>,
    ) -> Result<()> {
        let mut before = self.writing.savepoint();
        let mut pending = self
            .stage(&mut ids.into_iter(), &vectors.into(), &mut before)
            .inspect_err(|_| self.roll_back(before))?;
        self.pending.append(&mut pending);
        Ok(())
    }

    /// Deletes the rows with these ids, where there are any.
    pub fn delete(&mut self, ids: impl IntoIterator<Item = impl Into<Id>>) -> Result<()> {
        self.deletes.push((self.written(), IdColumns::of(ids)));
        Ok(())
    }

    /// Makes the batch durable, if the index has a file, and then visible.
    ///
    /// If the file or the memory then holds three quarters more than the live rows need, this [compacts](VectorIndex::compact)
    /// the index before it returns. If that fails the batch still counts, and [`Receipt::compaction_failure`] says why.
    ///
    /// # Errors
    /// If the disk or the device is full, or the file was removed or replaced. The batch is then undone.
    pub fn commit(self) -> Result<Receipt> {
        self.commit_if(|| true)
    }

    /// Like [`commit`](Self::commit), for a write that must take effect together with others.
    ///
    /// It calls `is_approved` once the batch has all the memory that it needs. After that, only a file or a broken device can fail
    /// it. `is_approved` must not use the index.
    ///
    /// # Errors
    /// Also [`Error::InvalidInput`], if it isn't approved.
    pub fn commit_if(mut self, is_approved: impl FnOnce() -> bool) -> Result<Receipt> {
        let (mut table, waste) = (self.index.table.lock(), self.writing.waste);
        let (version, mut receipt) = self
            .apply(&mut table, is_approved)
            .inspect_err(|_| (*table, self.writing.waste) = (None, waste))?;
        (self.kept, self.writing.counter) = (self.writing.savepoint(), self.counter);
        self.index.next_number.store(self.counter.next, Ordering::Relaxed);
        self.index.publish(version.clone(), self.kept.file_bytes());
        drop(table);
        self.base = version;

        let record_bytes = self.writing.log.as_ref().map_or(0, Log::record_bytes);
        if self.writing.waste.is_too_much(&self.base, &self.writing.appender, record_bytes) {
            self.try_to_compact(None);
        }
        receipt.compaction_failure = self.compaction_failure.take();
        Ok(receipt)
    }

    /// Brings a file to the present format before anything is appended. With no room for that, it goes on in its own.
    pub(crate) fn update_format(&mut self) {
        if self.writing.log.as_ref().is_some_and(Log::is_outdated) {
            self.try_to_compact(None);
        }
    }

    /// Drops the dead rows from under the batch. Its own rows move along, and so does the savepoint of a call that is under way.
    pub(crate) fn compact(&mut self, call_start: Option<&mut Savepoint>) -> Result<()> {
        let (store, end) = (self.writing.appender.store.clone(), self.writing.appender.rows());
        let middle = call_start.as_ref().map_or(end, |savepoint| savepoint.appender.rows());
        let mut compaction = Compaction::start(&self.base, &self.writing, &self.index.header)?;
        let kept = compaction.savepoint();
        compaction.carry(&store, self.base.rows..middle)?;
        let moved_start = compaction.savepoint();
        compaction.carry(&store, middle..end)?;
        compaction.finish(&mut self.writing)?;

        let (version, mut table) = (Version::of(&kept.appender), self.index.table.lock());
        if version.rows < self.base.rows {
            *table = None;
        }
        self.index.publish(version.clone(), kept.file_bytes());
        drop(table);
        (self.base, self.kept) = (version, kept);
        if let Some(savepoint) = call_start {
            *savepoint = moved_start;
        }
        Ok(())
    }

    /// Returns whether it did.
    fn try_to_compact(&mut self, call_start: Option<&mut Savepoint>) -> bool {
        if !self.writing.waste.should_try_compacting() {
            return false;
        }
        self.compaction_failure = self.compact(call_start).err().map(|error| error.to_string());
        if self.compaction_failure.is_some() {
            self.writing.waste.note_failure();
        }
        self.compaction_failure.is_none()
    }

    fn written(&self) -> u64 {
        self.writing.appender.rows() - self.base.rows
    }

    fn roll_back(&mut self, savepoint: Savepoint) {
        // SAFETY: each of the batch's savepoints is at or past the end of the current version.
        unsafe { self.writing.roll_back(savepoint) };
    }

    /// Returns the rows that have no id.
    fn stage(
        &mut self,
        ids: &mut dyn Iterator<Item = Option<Id>>,
        vectors: &Vectors<'_>,
        call_start: &mut Savepoint,
    ) -> Result<Vec<Range<u64>>> {
        let (schema, device) = (self.index.schema(), self.index.device());
        // A file's records are small, and a GPU's uploads are quickest when they are large.
        let piece_rows =
            self.base.store.piece_rows() * if device.is_gpu() && self.writing.log.is_none() { 16 } else { 1 };
        let (count, first_row) = (vectors.count(schema)?, self.written());
        let mismatch = |ids: &dyn fmt::Display| {
            Error::InvalidInput(format!("the batch has {count} vectors but {ids} ids"))
        };
        let (mut piece, mut pending, mut done) = (IdColumns::default(), Vec::<Range<u64>>::new(), 0);
        while done < count {
            piece.clear();
            for i in done..count.min(done + piece_rows) {
                match (ids.next().ok_or_else(|| mismatch(&i))?, first_row + i as u64) {
                    (Some(id), _) => piece.push(&id).map_err(|cause| Error::bad_row(i, cause))?,
                    (None, row) => {
                        piece.push_pending();
                        match pending.last_mut() {
                            Some(run) if run.end == row => run.end += 1,
                            _ => pending.push(row..row + 1),
                        }
                    }
                }
                if piece.text().len() >= PIECE_BYTES {
                    break;
                }
            }
            let stored =
                Given::new(device, vectors, schema, done..done + piece.len())?.stored_as(schema.element())?;
            self.append(&piece, stored.on_device(), call_start)?;
            self.writing.record(|log| log.append_rows(&piece, &stored.on_host()?))?;
            self.counter.note(piece.numbers());
            done += piece.len();
        }
        if ids.next().is_some() { Err(mismatch(&"more")) } else { Ok(pending) }
    }

    /// Puts rows on the device. If dead rows have the room that they need, it compacts first.
    fn append(&mut self, ids: &IdColumns, vectors: View<'_, u8>, call_start: &mut Savepoint) -> Result<()> {
        let before = self.writing.savepoint();
        // SAFETY: this is the only writer, and its savepoints never append.
        let Err(error) = (unsafe { self.writing.appender.append(ids, vectors) }) else { return Ok(()) };
        self.roll_back(before);
        let lacks_room = matches!(&error, Error::Device(cause) if cause.is_lack_of_room())
            || self.writing.appender.rows() + ids.len() as u64 > VectorIndex::MAX_ROWS;
        if lacks_room && self.base.live_count < self.base.rows && self.try_to_compact(Some(call_start)) {
            return self.append(ids, vectors, call_start);
        }
        Err(error)
    }

    fn apply(
        &mut self,
        table: &mut Option<IdTable>,
        is_approved: impl FnOnce() -> bool,
    ) -> Result<(Version, Receipt)> {
        let appender = self.writing.appender.clone();
        let (mut version, end) =
            (Version { store: appender.store.clone(), ..self.base.clone() }, appender.rows());
        let first_row = self.base.rows;
        let pending =
            Vec::from_iter(self.pending.drain(..).map(|rows| first_row + rows.start..first_row + rows.end));
        let runs = self.counter.assign(&Version { rows: end, ..version.clone() }, &pending)?;
        // SAFETY: the runs are this batch's rows, in order.
        unsafe { version.store.number(&runs) }?;
        self.writing.record(|log| log.append_numbers(&runs))?;

        let table = IdTable::ready(table, &version, end)?;
        let mut receipt = Receipt { written: end - version.rows, runs, ..Receipt::default() };
        for (rows_before, ids) in std::mem::take(&mut self.deletes) {
            let first = receipt.was_deleted.len();
            receipt.was_deleted.resize(first + ids.len(), false);
            // A caller that folds case deletes the other spelling of every UUID that it writes, and most indexes have none.
            if ids.kinds().iter().all(|&kind| kind == UPPER_UUID && !appender.has_upper_uuids) {
                continue;
            }
            receipt.replaced += self.take_in_rows(table, &mut version, first_row + rows_before)?;
            let mut found = table.find(&version, &ids)?;
            // Of an id that is given twice, only the first deletes anything.
            found.sort_by_key(|&(_, row)| row);
            found.dedup_by_key(|&mut (_, row)| row);
            found.iter().for_each(|&(position, _)| receipt.was_deleted[first + position] = true);
            self.retire(&mut version, &found.iter().map(|&(_, row)| row).collect::<Vec<_>>())?;
        }
        receipt.replaced += self.take_in_rows(table, &mut version, end)?;

        if !is_approved() {
            return Err(Error::InvalidInput("the batch was not approved".into()));
        }
        if receipt.written + receipt.deleted() > 0 {
            version.store.device.synchronize()?;
            let next_number = self.counter.next;
            self.writing.record(|log| log.commit(end, next_number))?;
        } else {
            self.writing.record(|log| log.check())?;
        }
        Ok((version, receipt))
    }

    /// Extends the version up to `end`, and returns how many rows that replaced.
    fn take_in_rows(&mut self, table: &mut IdTable, version: &mut Version, end: u64) -> Result<u64> {
        let mut count = 0;
        while version.rows < end {
            let rows = version.rows..end.min(version.rows + STEP_ROWS);
            (version.rows, version.live_count) = (rows.end, version.live_count + (rows.end - rows.start));
            let mut replaced = table.add(version, rows)?;
            replaced.sort_unstable();
            replaced.dedup();
            let own = &replaced[replaced.partition_point(|&row| u64::from(row) < self.base.rows)..];
            if self.refuses_repeats && !own.is_empty() {
                return Err(repeats::name_first(table, version, own, self.base.rows)?);
            }
            self.retire(version, &replaced)?;
            count += replaced.len() as u64;
        }
        Ok(count)
    }

    /// The rows are live, and differ.
    fn retire(&mut self, version: &mut Version, rows: &[u32]) -> Result<()> {
        version.live.set_bits(&version.store, rows)?;
        version.live_count -= rows.len() as u64;
        // SAFETY: live rows are written.
        self.writing.waste.dead_id_bytes += unsafe { self.writing.appender.id_bytes_of(rows) }?;
        self.writing.record(|log| log.append_deletes(rows))
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.roll_back(self.kept.clone());
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Batch").field("rows", &self.written()).finish_non_exhaustive()
    }
}

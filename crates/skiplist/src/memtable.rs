//! LevelDB's memtable, over the skip list.

use std::fmt;
use std::ops::Range;

use lanework_core::raw::Page;
use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Device, Error, Result, Values, View};

use crate::strings::{Lists, split};
use crate::untyped::{Contents, Field, Keys, List, NOW, Needs, Ranges, Seek, Selection};
use crate::{Builder, Stats, ffi};

/// A write buffer that keeps every version of its keys. Clones share it.
///
/// Each put or delete gets the next sequence number, from 1. Entries are ordered by key, and then newest first. A read at a
/// sequence number sees the writes up to that one, and `u64::MAX` sees them all.
///
/// A write waits for the stream only if the table may have to grow, or shares its allocator. No call can go in a graph.
#[derive(Clone)]
pub struct MemTable {
    pub(crate) list: List,
}

/// What a memtable knows of a key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lookup {
    /// Its newest write is a put.
    Value(Vec<u8>),
    /// Its newest write is a delete.
    Deleted,
    /// It has no write, so older tables may have it.
    Absent,
}

/// A [`Lookup`] for each key.
#[derive(Debug)]
pub struct Lookups {
    tags: Values<u64>,
    values: ByteStringBuffer,
}

/// The keys that have values, for each scan.
#[derive(Debug)]
pub struct Scans {
    offsets: Buffer<u64>,
    keys: ByteStringBuffer,
    values: ByteStringBuffer,
}

/// A memtable's entries, in its order.
#[derive(Debug)]
pub struct Run {
    keys: ByteStringBuffer,
    tags: Buffer<u64>,
    values: ByteStringBuffer,
}

/// Which of a key's writes a flush keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Versions {
    /// Every one.
    All,
    /// The newest, even if it is a tombstone.
    Newest,
}

impl Lookups {
    /// The number of queries.
    pub fn len(&self) -> usize {
        self.tags.len()
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where a key has a write, twice its sequence number, and one more for a put.
    pub fn tags(&self) -> &Values<u64> {
        &self.tags
    }

    /// The values, which are empty where there is none.
    pub fn values(&self) -> &ByteStringBuffer {
        &self.values
    }

    /// Copies the answers to the host.
    pub fn to_vec(&self) -> Result<Vec<Lookup>> {
        let lookup = |(tag, value): (Option<u64>, _)| match tag {
            None => Lookup::Absent,
            Some(tag) if tag % 2 == 0 => Lookup::Deleted,
            Some(_) => Lookup::Value(value),
        };
        Ok(self.tags.to_vec()?.into_iter().zip(self.values.to_vec()?).map(lookup).collect())
    }
}

impl Scans {
    /// The number of scans.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there were no scans.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Scan `i` has the pairs from `offsets[i]` to before `offsets[i + 1]`.
    pub fn offsets(&self) -> &Buffer<u64> {
        &self.offsets
    }

    /// The keys of all the scans, end to end.
    pub fn keys(&self) -> &ByteStringBuffer {
        &self.keys
    }

    /// Their values.
    pub fn values(&self) -> &ByteStringBuffer {
        &self.values
    }

    /// Copies each scan's keys and values to the host.
    pub fn to_vec(&self) -> Result<Lists<Vec<u8>>> {
        split(&self.offsets, self.keys.to_vec()?.into_iter().zip(self.values.to_vec()?).collect())
    }
}

type Entry = (Vec<u8>, u64, Option<Vec<u8>>);

impl Run {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.tags.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The keys.
    pub fn keys(&self) -> &ByteStringBuffer {
        &self.keys
    }

    /// Twice each entry's sequence number, and one more for a put.
    pub fn tags(&self) -> &Buffer<u64> {
        &self.tags
    }

    /// The values. A tombstone's is empty.
    pub fn values(&self) -> &ByteStringBuffer {
        &self.values
    }

    /// Copies each entry's key, sequence number and value to the host. A tombstone has no value.
    pub fn to_vec(&self) -> Result<Vec<Entry>> {
        let entries = self.keys.to_vec()?.into_iter().zip(self.tags.to_vec()?).zip(self.values.to_vec()?);
        Ok(entries.map(|((key, tag), value)| (key, tag / 2, (tag % 2 == 1).then_some(value))).collect())
    }
}

fn between<'a>(from: &ByteStrings<'a>, to: &ByteStrings<'a>) -> Ranges<'a> {
    Ranges::Between(Keys::Strings(*from), Keys::Strings(*to))
}

fn values_at(sequence: u64) -> Selection {
    Selection { versions: ffi::LW_VERSIONS_NEWEST_PUT, sequence, ..Selection::ALL }
}

impl MemTable {
    /// An empty memtable.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }

    /// Options for a new memtable.
    pub fn builder() -> Builder<Self> {
        Builder::default()
    }

    /// The same memtable, with its work on another stream of its device.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { list: self.list.on(device)? })
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.list.device()
    }

    /// The sequence number of the last write, or 0. It never lies within a batch.
    pub fn last_sequence(&self) -> u64 {
        self.list.last_sequence()
    }

    /// Makes later writes' sequence numbers higher than this, as when a table takes over from one that was flushed.
    ///
    /// # Errors
    /// If it is 2^62 or more.
    pub fn skip_to(&self, sequence: u64) -> Result<()> {
        if sequence > NOW / 2 {
            return Err(Error::InvalidInput(format!(
                "a sequence number must be below 2^62, and {sequence} is not"
            )));
        }
        self.list.skip_to(sequence)
    }

    /// Puts each value under its key, and returns the writes' sequence numbers.
    ///
    /// # Errors
    /// If the batch doesn't all fit, or a key or value is too long. It then changes nothing.
    pub fn put(&self, keys: &ByteStrings<'_>, values: &ByteStrings<'_>) -> Result<Range<u64>> {
        self.list.insert(
            "MemTable::put",
            Keys::Strings(*keys),
            Contents::Versions { payloads: Some(*values), is_delete: None },
        )
    }

    /// Writes a tombstone for each key, as [`MemTable::put`] writes values.
    pub fn delete(&self, keys: &ByteStrings<'_>) -> Result<Range<u64>> {
        self.list.insert(
            "MemTable::delete",
            Keys::Strings(*keys),
            Contents::Versions { payloads: None, is_delete: None },
        )
    }

    /// Puts and deletes in one batch. Where `is_delete` isn't 0, the value is ignored.
    pub fn write<'a>(
        &self,
        keys: &ByteStrings<'_>,
        values: &ByteStrings<'_>,
        is_delete: impl Into<View<'a, u8>>,
    ) -> Result<Range<u64>> {
        let contents = Contents::Versions { payloads: Some(*values), is_delete: Some(is_delete.into()) };
        self.list.insert("MemTable::write", Keys::Strings(*keys), contents)
    }

    /// Each key's newest write up to `sequence`. Waits for the stream.
    pub fn get(&self, keys: &ByteStrings<'_>, sequence: u64) -> Result<Lookups> {
        let (found, validity) = self.list.seek("MemTable::get", Keys::Strings(*keys), Seek::At(sequence))?;
        // SAFETY: this list found them.
        let values = unsafe { self.list.gather(&found, Field::Payload) }?;
        Ok(Lookups { tags: Values::new(found.values.typed(), validity), values })
    }

    /// The keys of each range that have values at `sequence`, with both ends included. Waits for the stream.
    pub fn range<'a>(&self, from: &ByteStrings<'a>, to: &ByteStrings<'a>, sequence: u64) -> Result<Scans> {
        self.range_limited(from, to, u64::MAX, sequence)
    }

    /// Like [`range`](Self::range), with only the first `limit` keys of each, for paging.
    pub fn range_limited<'a>(
        &self,
        from: &ByteStrings<'a>,
        to: &ByteStrings<'a>,
        limit: u64,
        sequence: u64,
    ) -> Result<Scans> {
        self.scan_values(
            "MemTable::range",
            between(from, to),
            Selection { page: Page::first(limit), ..values_at(sequence) },
        )
    }

    /// The number of keys that [`range`](Self::range) would give for each range.
    pub fn count<'a>(
        &self,
        from: &ByteStrings<'a>,
        to: &ByteStrings<'a>,
        sequence: u64,
    ) -> Result<Buffer<u64>> {
        self.list.count("MemTable::count", between(from, to), values_at(sequence))
    }

    /// Like [`range`](Self::range), the keys that start with each prefix.
    pub fn scan_prefix(&self, prefixes: &ByteStrings<'_>, sequence: u64) -> Result<Scans> {
        self.scan_values(
            "MemTable::scan_prefix",
            Ranges::Prefixes(Keys::Strings(*prefixes)),
            values_at(sequence),
        )
    }

    /// A sorted copy of the entries, which stay in the memtable. Waits for the stream.
    pub fn flush(&self, versions: Versions) -> Result<Run> {
        let versions = if versions == Versions::All { ffi::LW_VERSIONS_ALL } else { ffi::LW_VERSIONS_NEWEST };
        Ok(self.scan("MemTable::flush", Ranges::All, Selection { versions, ..Selection::ALL })?.1)
    }

    /// Grows now, so that `writes` more entries fit, with `bytes` of keys and values in all.
    pub fn reserve(&self, writes: u64, bytes: u64) -> Result<()> {
        self.list.reserve(Needs::of_strings(writes, 2, bytes))
    }

    /// The number of entries, which counts every version and tombstone. Waits for the stream.
    pub fn len(&self) -> Result<u64> {
        self.list.len()
    }

    /// Whether nothing has been written. Waits for the stream.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// The entries and the memory that they use. Waits for the stream.
    pub fn stats(&self) -> Result<Stats> {
        self.list.stats()
    }

    /// As [`SkipList::validate`](crate::SkipList::validate).
    pub fn validate(&self) -> Result<()> {
        self.list.validate()
    }

    fn scan_values(&self, name: &'static str, ranges: Ranges<'_>, selection: Selection) -> Result<Scans> {
        let (offsets, Run { keys, values, .. }) = self.scan(name, ranges, selection)?;
        Ok(Scans { offsets, keys, values })
    }

    fn scan(
        &self,
        name: &'static str,
        ranges: Ranges<'_>,
        selection: Selection,
    ) -> Result<(Buffer<u64>, Run)> {
        let (offsets, found) = self.list.scan(name, ranges, selection)?;
        // SAFETY: this list found them.
        let (keys, values) =
            unsafe { (self.list.gather(&found, Field::Key)?, self.list.gather(&found, Field::Payload)?) };
        Ok((offsets, Run { keys, tags: found.values.typed(), values }))
    }
}

impl fmt::Debug for MemTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("MemTable")
            .field("device", self.device())
            .field("last_sequence", &self.last_sequence())
            .finish()
    }
}

//! A skip list's batches, for any types. The typed calls are thin wrappers over these. It is not part of the interface.
#![allow(missing_docs)]

use lanework_core::kernel::{Lend, ReadRef, Scope, WriteRef};
use lanework_core::raw::{Column, ColumnMut, OwnedColumn, Page};
use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Device, Error, Output, Result};

use crate::Stats;
pub use crate::untyped::Keys;
use crate::untyped::{Contents, Field, Found, List, Ranges, Seek, Selection};

/// A handle to a list that is not a memtable's.
#[derive(Clone)]
pub struct RawList(pub(crate) List);

pub enum RawKeys {
    Numbers(OwnedColumn),
    Strings(ByteStringBuffer),
}

pub struct RawPairs {
    pub keys: RawKeys,
    pub values: OwnedColumn,
}

impl RawKeys {
    pub(crate) fn numbers(self) -> OwnedColumn {
        let Self::Numbers(numbers) = self else { unreachable!("the list has numbers") };
        numbers
    }

    pub(crate) fn strings(self) -> ByteStringBuffer {
        let Self::Strings(strings) = self else { unreachable!("the list has strings") };
        strings
    }
}

impl RawList {
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.0.on(device).map(Self)
    }

    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> Result<u64> {
        self.0.len()
    }

    pub fn stats(&self) -> Result<Stats> {
        self.0.stats()
    }

    pub fn validate(&self) -> Result<()> {
        self.0.validate()
    }

    pub fn check(&self) -> Result<()> {
        self.0.check()
    }

    /// `key_bytes` counts only for strings, here and below.
    pub fn reserve(&self, inserts: u64, key_bytes: u64) -> Result<()> {
        self.0.reserve(self.0.needs(inserts, key_bytes))
    }

    pub fn insert(&self, keys: Keys<'_>, values: Column<'_>) -> Result<()> {
        self.0.insert("SkipList::insert", keys, Contents::Values(values)).map(drop)
    }

    pub fn get_into(
        &self,
        keys: Keys<'_>,
        values: Option<ColumnMut<'_>>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        let name = if values.is_some() { "SkipList::get" } else { "SkipList::contains" };
        self.0.get_into(name, keys, values, found)
    }

    /// With a bit for each key that has a pair, here and below.
    pub fn ceil(&self, keys: Keys<'_>) -> Result<(RawPairs, Buffer<u8>)> {
        self.nearest("SkipList::ceil", keys, Seek::Ceil)
    }

    pub fn floor(&self, keys: Keys<'_>) -> Result<(RawPairs, Buffer<u8>)> {
        self.nearest("SkipList::floor", keys, Seek::Floor)
    }

    /// The offsets, and a page of each range.
    pub fn range<'a>(&self, from: Keys<'a>, to: Keys<'a>, page: Page) -> Result<(Buffer<u64>, RawPairs)> {
        self.scan("SkipList::range", Ranges::Between(from, to), page)
    }

    /// The same for numbers, with no wait, as far as the keys and the values of `rows` go.
    pub fn range_into<'a>(
        &self,
        (from, to): (Keys<'a>, Keys<'a>),
        page: Page,
        offsets: Output<'_, u64>,
        rows: (ColumnMut<'_>, ColumnMut<'_>),
    ) -> Result<()> {
        self.0.range_into(Ranges::Between(from, to), Selection::of(page), offsets, rows.0, rows.1)
    }

    /// For a list of ascending strings.
    pub fn scan_prefix(&self, prefixes: ByteStrings<'_>, page: Page) -> Result<(Buffer<u64>, RawPairs)> {
        self.scan("SkipList::scan_prefix", Ranges::Prefixes(Keys::Strings(prefixes)), page)
    }

    pub fn count<'a>(&self, from: Keys<'a>, to: Keys<'a>) -> Result<Buffer<u64>> {
        self.0.count("SkipList::count", Ranges::Between(from, to), Selection::ALL)
    }

    pub fn count_into<'a>(&self, from: Keys<'a>, to: Keys<'a>, counts: Output<'_, u64>) -> Result<()> {
        self.0.count_into("SkipList::count", Ranges::Between(from, to), Selection::ALL, counts)
    }

    pub fn export(&self) -> Result<RawPairs> {
        Ok(self.scan("SkipList::export", Ranges::All, Page::ALL)?.1)
    }

    /// # Safety
    /// This is the list of an `S`.
    pub unsafe fn read_scope<S: Lend, T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<S>>) -> Result<T, E>,
    ) -> Result<T, E> {
        let (list, _pass) = self.0.read_scope()?;
        // SAFETY: the ref is an `S`'s, and the pass outlives the scope.
        launch(&unsafe { Scope::new(self.0.device(), list.typed()) })
    }

    /// # Safety
    /// Likewise.
    pub unsafe fn write_scope<S: Lend, T, E: From<Error>>(
        &self,
        inserts: u64,
        key_bytes: u64,
        launch: impl FnOnce(&Scope<WriteRef<S>>) -> Result<T, E>,
    ) -> Result<T, E> {
        let (list, open) = self.0.write_scope(self.0.needs(inserts, key_bytes))?;
        // SAFETY: the ref is an `S`'s, and `open` holds a pass that outlives the scope.
        let launched = launch(&unsafe { Scope::new(self.0.device(), list.typed()) });
        let finished = open.finish();
        launched.and_then(|result| Ok(finished.map(|()| result)?))
    }

    fn nearest(&self, name: &'static str, keys: Keys<'_>, seek: Seek) -> Result<(RawPairs, Buffer<u8>)> {
        let (found, validity) = self.0.seek(name, keys, seek)?;
        // SAFETY: this list found them.
        Ok((unsafe { self.pairs(found) }?, validity))
    }

    fn scan(&self, name: &'static str, ranges: Ranges<'_>, page: Page) -> Result<(Buffer<u64>, RawPairs)> {
        let (offsets, found) = self.0.scan(name, ranges, Selection::of(page))?;
        // SAFETY: this list found them.
        Ok((offsets, unsafe { self.pairs(found) }?))
    }

    /// # Safety
    /// This list found them.
    unsafe fn pairs(&self, found: Found) -> Result<RawPairs> {
        let keys = if self.0.has_strings() {
            // SAFETY: the caller's promise is passed on.
            RawKeys::Strings(unsafe { self.0.gather(&found, Field::Key) }?)
        } else {
            RawKeys::Numbers(found.keys)
        };
        Ok(RawPairs { keys, values: found.values })
    }
}

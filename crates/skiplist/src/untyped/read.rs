//! Lookups, and the rows that all reads give. Reads write numbers straight to their outputs. For strings they give records, from which a second step
//! gathers the bytes, as only the device knows how many there are.

use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::raw::{Call, ColumnMut, OwnedColumn, PerBackend, Scalar};
use lanework_core::{Buffer, ByteStringBuffer, Output, Phase, Result, per_backend};

use super::{Keys, List};
use crate::ffi::{self, lw_skiplist_gather_batch, lw_skiplist_rows, lw_skiplist_seek_batch};
use crate::{MAX_KEY_BYTES, MAX_VALUE_BYTES};

/// Above every sequence number.
pub(crate) const NOW: u64 = u64::MAX >> 1;

/// Which entry answers a key.
#[derive(Clone, Copy)]
pub(crate) enum Seek {
    Equal,
    Ceil,
    Floor,
    /// A memtable's newest version up to a sequence number.
    At(u64),
}

/// One of a record's strings.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Field {
    Key,
    Payload,
}

/// The entries that a read found. A row with none has zeroes.
pub(crate) struct Found {
    /// Numbers, or with string keys each row's record, as `u32`.
    pub(crate) keys: OwnedColumn,
    pub(crate) values: OwnedColumn,
}

impl List {
    /// Writes a bit for each key, and its value if there is an output for that.
    pub(crate) fn get_into(
        &self,
        name: &'static str,
        keys: Keys<'_>,
        values: Option<ColumnMut<'_>>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        let call = Call::capturable(&self.device, name)?;
        let rows = self.row_outputs(&call, None, values, keys.len())?;
        self.launch_seek(&call, keys, Seek::Equal, rows, found)?;
        call.finish()
    }

    /// Each key's entry, and a bit that says whether it has one.
    pub(crate) fn seek(&self, name: &'static str, keys: Keys<'_>, seek: Seek) -> Result<(Found, Buffer<u8>)> {
        // SAFETY: the launch writes every row and every bit.
        let (mut found, mut bits) = unsafe {
            (self.new_rows(keys.len())?, Buffer::uninitialized(&self.device, keys.len().div_ceil(8))?)
        };
        let rows = (found.keys.column_mut(), found.values.column_mut());
        self.seek_into(name, keys, seek, rows, (&mut bits).into())?;
        Ok((found, bits))
    }

    /// The same, into the caller's memory. `rows` are as in [`Found`].
    pub(crate) fn seek_into(
        &self,
        name: &'static str,
        keys: Keys<'_>,
        seek: Seek,
        rows: (ColumnMut<'_>, ColumnMut<'_>),
        found: Output<'_, u8>,
    ) -> Result<()> {
        let call = Call::capturable(&self.device, name)?;
        if self.has_strings() {
            call.refuse_capture(" with strings")?;
        }
        let rows = self.row_outputs(&call, Some(rows.0), Some(rows.1), keys.len())?;
        self.launch_seek(&call, keys, seek, rows, found)?;
        call.finish()
    }

    /// The entries' strings, which are empty where there is no entry. Records never change theirs, so this may be in a later
    /// phase than the read. It waits once, for their size.
    ///
    /// # Safety
    /// This list has string keys, and found the entries.
    pub(crate) unsafe fn gather(&self, found: &Found, field: Field) -> Result<ByteStringBuffer> {
        type Gather = unsafe extern "C" fn(*const lw_queue, *mut lw_skiplist_gather_batch) -> lw_failure;
        let gather: PerBackend<Gather> =
            per_backend!(ffi::lw_skiplist_gather_strings_cpu, ffi::lw_skiplist_gather_strings_cuda);
        let call = Call::new(&self.device, "SkipList::gather")?;
        let _pass = self.enter(&call, Phase::Read)?;
        // SAFETY: the caller vouches for the records. The call writes every offset and byte, and no string is over its limit.
        unsafe {
            let mut offsets = Buffer::uninitialized(&self.device, found.keys.len() + 1)?;
            let mut batch = lw_skiplist_gather_batch {
                arena: self.shared.room.lock().arena_address(),
                records: call.input(found.keys.column().holding(Scalar::U32)?)?.cast(),
                count: found.keys.len() as u64,
                takes_payloads: (field == Field::Payload).into(),
                offsets: offsets.as_mut_ptr()?,
                ..Default::default()
            };
            call.run(|queue| gather.choose(&self.device)(queue, &mut batch))?;
            let (total, limit) =
                (batch.total as usize, if field == Field::Key { MAX_KEY_BYTES } else { MAX_VALUE_BYTES });
            Ok(ByteStringBuffer::from_parts(offsets, call.adopt(batch.bytes, total), total.min(limit)))
        }
    }

    fn launch_seek<'a, 'o: 'a>(
        &self,
        call: &Call<'a>,
        keys: Keys<'a>,
        seek: Seek,
        rows: lw_skiplist_rows,
        found: Output<'o, u8>,
    ) -> Result<()> {
        let (how, sequence) = match seek {
            Seek::Equal => (ffi::LW_SEEK_EQUAL, NOW),
            Seek::Ceil => (ffi::LW_SEEK_CEIL, NOW),
            Seek::Floor => (ffi::LW_SEEK_FLOOR, NOW),
            Seek::At(sequence) => (ffi::LW_SEEK_EQUAL, sequence.min(NOW)),
        };
        call.accept_nulls();
        let found = call.output("the found bits", found, keys.len().div_ceil(8))?;
        let batch = lw_skiplist_seek_batch {
            keys: self.key_input(call, keys)?,
            sequence,
            how: how.into(),
            rows,
            found,
        };
        let _pass = self.enter(call, Phase::Read)?;
        let (list, seek) = (self.shared.raw_ref(), self.functions().seek.unwrap());
        // SAFETY: no writer runs, and the call's outputs have a row and a bit for each key.
        unsafe {
            call.launch(move |queue| seek(queue, list.as_ptr(), &batch))?;
            let (key_bytes, value_bytes) = (rows.key_bytes as usize, rows.value_bytes as usize);
            call.blank_nulls(
                keys.len(),
                &[(rows.keys, key_bytes), (rows.values, value_bytes), (found.cast(), 0)],
            )
        }
    }

    /// # Safety
    /// No row may be read before it is written.
    pub(super) unsafe fn new_rows(&self, len: usize) -> Result<Found> {
        let definition = &self.shared.definition;
        // SAFETY: the caller's promise is passed on.
        let column = |scalar| unsafe { OwnedColumn::uninitialized(&self.device, scalar, len) };
        Ok(Found { keys: column(definition.key.unwrap_or(Scalar::U32))?, values: column(definition.value)? })
    }

    /// The keys are as in [`Found`].
    pub(super) fn row_outputs<'a, 'k: 'a, 'v: 'a>(
        &self,
        call: &Call<'a>,
        keys: Option<ColumnMut<'k>>,
        values: Option<ColumnMut<'v>>,
        len: usize,
    ) -> Result<lw_skiplist_rows> {
        let (key, value) = (self.shared.definition.key.unwrap_or(Scalar::U32), self.shared.definition.value);
        let (key_bytes, value_bytes) = (key.bytes() as u32, value.bytes() as u32);
        let mut rows = lw_skiplist_rows { order: key.order(), key_bytes, value_bytes, ..Default::default() };
        if let Some(keys) = keys {
            rows.keys = call.column_output("keys", keys, key, len)?;
        }
        if let Some(values) = values {
            rows.values = call.column_output("values", values, value, len)?;
        }
        Ok(rows)
    }
}

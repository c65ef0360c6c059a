//! Lookups and exports.

use std::ptr::null_mut;

use lanework_core::raw::{Call, ColumnMut, OwnedColumn, Scalar};
use lanework_core::{Buffer, Mask, Output, Result};

use super::{Keys, Table};

impl Table {
    pub fn look_up_into(
        &self,
        keys: Keys<'_>,
        values: Option<ColumnMut<'_>>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        let (call, len) = (Call::capturable(&self.device, "cuckoo::get")?, keys.len());
        call.accept_nulls();
        let values = self.output(&call, "the values", values, self.shared.parts.value, len)?;
        let found = call.output("the found bits", found, len.div_ceil(8))?;
        let (batch, get) = (self.batch(&call, keys, None)?, self.shared.functions.get.unwrap());
        self.read(&call, |storage| {
            let target = storage.target(&call, Default::default());
            // SAFETY: no writer runs, the columns came from the call, and a graph holds the table.
            unsafe { call.launch(move |queue| get(queue, target.as_ptr(), batch.as_ptr(), values, found)) }
        })?;
        let value_bytes = self.shared.parts.value.map_or(0, Scalar::bytes);
        // SAFETY: the lookup has an answer in both for each key.
        unsafe { call.blank_nulls(len, &[(values, value_bytes), (found.cast(), 0)]) }?;
        call.finish()
    }

    /// The values, and the bitmap of those that were found.
    pub(crate) fn get(&self, keys: Keys<'_>) -> Result<(OwnedColumn, Buffer<u8>)> {
        // SAFETY: the lookup fills it, and on failure it is dropped unread.
        let mut values = unsafe { OwnedColumn::uninitialized(&self.device, self.value_type(), keys.len()) }?;
        let mut found = self.bitmap(keys.len())?;
        self.look_up_into(keys, Some(values.column_mut()), (&mut found).into())?;
        Ok((values, found))
    }

    pub(crate) fn contains(&self, keys: Keys<'_>) -> Result<Mask> {
        let (mut found, len) = (self.bitmap(keys.len())?, keys.len());
        self.look_up_into(keys, None, (&mut found).into())?;
        Ok(Mask::new(found, len))
    }

    /// The keys, except for an index, and the values, except for a set.
    pub fn export(&self) -> Result<[Option<OwnedColumn>; 2]> {
        let parts = self.shared.parts;
        let types = [(parts.column_bytes == 0).then_some(parts.key), parts.value];
        let mut columns = [None, None];
        let call = Call::new(&self.device, "cuckoo::export")?;
        self.read(&call, |storage| {
            let len = storage.counts(&self.device)?.len();
            let mut addresses = [null_mut(); 2];
            for ((column, address), scalar) in columns.iter_mut().zip(&mut addresses).zip(types) {
                let Some(scalar) = scalar else { continue };
                // SAFETY: the export fills it, and on failure it is dropped unread.
                let column =
                    column.insert(unsafe { OwnedColumn::uninitialized(&self.device, scalar, len as usize) }?);
                *address =
                    self.output(&call, "the export", Some(column.column_mut()), Some(scalar), len as usize)?;
            }
            let export = self.shared.functions.export_pairs.unwrap();
            // SAFETY: no writer runs, and the columns have the table's types and `len` elements.
            unsafe { call.run(|queue| export(queue, storage.as_ptr(), len, addresses[0], addresses[1])) }
        })?;
        drop(call);
        Ok(columns)
    }

    /// For a call that fills it, or else fails and drops it.
    pub(super) fn bitmap(&self, bits: usize) -> Result<Buffer<u8>> {
        // SAFETY: as this function's callers promise.
        unsafe { Buffer::uninitialized(&self.device, bits.div_ceil(8)) }
    }

    /// Null if there is no column.
    pub(super) fn output<'a, 'o: 'a>(
        &self,
        call: &Call<'a>,
        what: &str,
        column: Option<ColumnMut<'o>>,
        scalar: Option<Scalar>,
        len: usize,
    ) -> Result<*mut std::ffi::c_void> {
        let Some((column, scalar)) = column.zip(scalar) else { return Ok(null_mut()) };
        call.column_output(what, column, scalar, len)
    }
}

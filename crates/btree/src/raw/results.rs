//! Results whose types are values.

use std::ptr;

use lanework_core::raw::{Call, KeyType, OwnedColumn, OwnedKeys, Scalar};
use lanework_core::{Buffer, Entries, OrderedKey, Pairs, Result, Rows, Value, Values};

use super::{Tree, keys};
use crate::ffi::{lw_tree_answers, lw_tree_batch, lw_tree_rows};

/// A value or nothing, for each query.
#[allow(missing_docs)]
pub struct RawValues {
    pub values: OwnedColumn,
    pub validity: Buffer<u8>,
}

/// A pair or nothing, for each query.
#[allow(missing_docs)]
pub struct RawEntries {
    pub keys: OwnedKeys,
    pub values: RawValues,
}

/// A list of pairs, for each query.
#[allow(missing_docs)]
pub struct RawRows {
    pub offsets: Buffer<u64>,
    pub keys: OwnedKeys,
    pub values: OwnedColumn,
}

impl RawValues {
    /// # Safety
    /// A kernel fills both columns before they are read.
    pub(super) unsafe fn uninitialized(tree: &Tree, len: usize) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let values = OwnedColumn::uninitialized(tree.device(), tree.types().1, len)?;
            Ok(Self { values, validity: Buffer::uninitialized(tree.device(), len.div_ceil(8))? })
        }
    }

    /// Makes them the outputs of a call.
    pub(super) fn as_answers<'c>(&'c mut self, call: &Call<'c>) -> Result<lw_tree_answers> {
        let values = self.values.column_mut();
        let scalar = values.scalar();
        let (values, validity) = (
            call.column_output("values", values, scalar, 0)?,
            call.output("the bitmap", (&mut self.validity).into(), 0)?,
        );
        Ok(lw_tree_answers { values, validity, ..Default::default() })
    }

    /// Gives them their type back.
    pub fn typed<V: Value>(self) -> Values<V> {
        Values::new(self.values.typed(), self.validity)
    }
}

impl RawEntries {
    /// Gives them their types back.
    pub fn typed<K: OrderedKey, V: Value>(self) -> Entries<K, V> {
        Entries::new(K::typed(self.keys), self.values.typed())
    }
}

/// Rows as a kernel wrote them.
pub(super) struct StoredRows {
    offsets: Buffer<u64>,
    keys: Buffer<u8>,
    values: Buffer<u8>,
    len: u64,
}

impl StoredRows {
    /// # Safety
    /// `call` made and fills the rows, and `offsets` are theirs.
    pub(super) unsafe fn adopt(
        call: &Call<'_>,
        (key, value): (KeyType, Scalar),
        offsets: Buffer<u64>,
        rows: lw_tree_rows,
    ) -> Self {
        let len = rows.room as usize;
        // SAFETY: the caller vouches for both.
        unsafe {
            Self {
                offsets,
                keys: call.adopt(rows.keys, len * key.bytes()),
                values: call.adopt(rows.values, len * value.bytes()),
                len: rows.room,
            }
        }
    }

    /// For rows that were read with no order to undo.
    pub(super) fn batch(&self) -> lw_tree_batch {
        lw_tree_batch {
            keys: self.keys.as_ptr().cast(),
            values: self.values.as_ptr().cast(),
            count: self.len,
            ..Default::default()
        }
    }

    /// # Safety
    /// As for [`keys::unpack`].
    pub(super) unsafe fn unpack(self, call: &Call<'_>, (key, value): (KeyType, Scalar)) -> Result<RawRows> {
        // SAFETY: the caller's promise is passed on.
        let keys = unsafe { keys::unpack(call, key, self.keys, ptr::null()) }?;
        Ok(RawRows { offsets: self.offsets, keys, values: OwnedColumn::from_parts(value, self.values) })
    }
}

impl RawRows {
    /// Gives them their types back.
    pub fn typed<K: OrderedKey, V: Value>(self) -> Rows<K, V> {
        Rows::new(self.offsets, Pairs::new(K::typed(self.keys), self.values.typed()))
    }

    /// Likewise, without the offsets.
    pub fn pairs<K: OrderedKey, V: Value>(self) -> Pairs<K, V> {
        self.typed().into_pairs()
    }
}

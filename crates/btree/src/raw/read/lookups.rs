//! Reads of single keys: `get`, `contains`, `ceil` and `floor`.

use std::ptr;

use lanework_core::raw::{Call, ColumnMut, RawKeys, RawKeysMut};
use lanework_core::{Buffer, Mask, Output, Result};

use super::{Reading, Reads};
use crate::Op;
use crate::ffi::{lw_tree_answers, lw_tree_batch};
use crate::raw::keys::{self, KeyTarget};
use crate::raw::{RawEntries, RawValues};

/// Where a lookup says which keys it found.
enum Found<'a> {
    Bits(Output<'a, u8>),
    Bools(Output<'a, u8>),
}

impl Reads<'_> {
    /// Each key's value.
    pub fn get(self, keys: RawKeys<'_>) -> Result<RawValues> {
        // SAFETY: the lookup fills both.
        let mut found = unsafe { RawValues::uninitialized(self.tree, keys.len()) }?;
        self.get_into(keys, Some(found.values.column_mut()), (&mut found.validity).into())?;
        Ok(found)
    }

    /// Whether each key is present.
    pub fn contains(self, keys: RawKeys<'_>) -> Result<Mask> {
        // SAFETY: the lookup fills it.
        let mut found = unsafe { Buffer::uninitialized(self.tree.device(), keys.len().div_ceil(8)) }?;
        self.get_into(keys, None, (&mut found).into())?;
        Ok(Mask::new(found, keys.len()))
    }

    /// Either, into the caller's memory.
    pub fn get_into(
        self,
        keys: RawKeys<'_>,
        values: Option<ColumnMut<'_>>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        self.look_up(keys, values, Found::Bits(found))
    }

    /// Likewise, with a byte for each key in place of a bit.
    pub fn get_into_bools(
        self,
        keys: RawKeys<'_>,
        values: Option<ColumnMut<'_>>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        self.look_up(keys, values, Found::Bools(found))
    }

    fn look_up(self, keys: RawKeys<'_>, values: Option<ColumnMut<'_>>, found: Found<'_>) -> Result<()> {
        let call = self.begin("BTree::get")?;
        call.accept_nulls();
        let (batch, get) =
            (self.tree.shared().batch(&call, keys, None, None)?, self.tree.shared().functions.get.unwrap());
        let answers = self.answers(&call, keys.len(), values, found)?;
        // SAFETY: the columns are resident, and the outputs have a place for each key.
        unsafe {
            self.enter(&call)?
                .launch(move |queue, tree, moment| get(queue, tree, moment, &batch, &answers))?;
            self.blank_nulls(&call, keys.len(), answers)
        }?;
        call.finish()
    }

    /// Each key's ceil or floor.
    pub fn nearest(self, keys: RawKeys<'_>, op: Op) -> Result<RawEntries> {
        let (device, kind) = (self.tree.device(), self.tree.types().0);
        // SAFETY: the search fills them all.
        let (mut near, mut found) = unsafe {
            (
                Buffer::<u8>::uninitialized(device, keys.len() * kind.bytes())?,
                RawValues::uninitialized(self.tree, keys.len())?,
            )
        };
        let outputs = Call::capturable(device, "BTree::nearest")?;
        let answers = lw_tree_answers {
            keys: outputs.output::<u8>("keys", (&mut near).into(), 0)?.cast(),
            ..found.as_answers(&outputs)?
        };
        drop(outputs);
        let call = self.begin(if op == Op::CEIL { "BTree::ceil" } else { "BTree::floor" })?;
        call.accept_nulls();
        let batch = self.tree.shared().batch(&call, keys, None, None)?;
        // SAFETY: the outputs have a place for each key, and the pass lasts while they are converted.
        unsafe {
            let _reading = self.search(&call, batch, op, answers)?;
            Ok(RawEntries { keys: keys::unpack(&call, kind, near, answers.validity)?, values: found })
        }
    }

    /// The same, into the caller's memory.
    pub fn nearest_into(
        self,
        keys: RawKeys<'_>,
        op: Op,
        near: RawKeysMut<'_>,
        values: ColumnMut<'_>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        let call = self.begin(if op == Op::CEIL { "BTree::ceil" } else { "BTree::floor" })?;
        call.accept_nulls();
        let batch = self.tree.shared().batch(&call, keys, None, None)?;
        let near = KeyTarget::new(&call, self.tree.types().0, near, keys.len())?;
        let answers = lw_tree_answers {
            keys: near.stored,
            ..self.answers(&call, keys.len(), Some(values), Found::Bits(found))?
        };
        // SAFETY: the outputs have a place for each key.
        unsafe {
            self.search(&call, batch, op, answers)?;
            near.deliver(&call, answers.validity)?;
        }
        call.finish()
    }

    unsafe fn search<'a, 'c>(
        self,
        call: &'a Call<'c>,
        batch: lw_tree_batch,
        op: Op,
        answers: lw_tree_answers,
    ) -> Result<Reading<'a, 'c>>
    where
        Self: 'a,
    {
        let (reading, nearest) = (self.enter(call)?, self.tree.shared().functions.nearest.unwrap());
        // SAFETY: the caller vouches for the columns.
        unsafe {
            reading.launch(move |queue, tree, moment| {
                nearest(queue, tree, moment, &batch, op.0.into(), &answers)
            })?;
            self.blank_nulls(call, batch.count as usize, answers)
        }?;
        Ok(reading)
    }

    /// # Safety
    /// The lookup of `len` keys that fills the answers is queued.
    unsafe fn blank_nulls(self, call: &Call<'_>, len: usize, answers: lw_tree_answers) -> Result<()> {
        let (key, value) = self.tree.types();
        let lw_tree_answers { keys, values, validity, bools, .. } = answers;
        let columns = [(keys, key.bytes()), (values, value.bytes()), (validity.cast(), 0), (bools.cast(), 1)];
        // SAFETY: the caller's promise is passed on.
        unsafe { call.blank_nulls(len, &columns) }
    }

    fn answers<'c, 'v: 'c, 'f: 'c>(
        self,
        call: &Call<'c>,
        len: usize,
        values: Option<ColumnMut<'v>>,
        found: Found<'f>,
    ) -> Result<lw_tree_answers> {
        let value = self.tree.types().1;
        let (validity, bools) = match found {
            Found::Bits(bits) => (call.output("the bitmap", bits, len.div_ceil(8))?, ptr::null_mut()),
            Found::Bools(bools) => (ptr::null_mut(), call.output("the bools", bools, len)?),
        };
        Ok(lw_tree_answers {
            validity,
            bools,
            values: values
                .map_or(Ok(ptr::null_mut()), |values| call.column_output("values", values, value, len))?,
            ..Default::default()
        })
    }
}

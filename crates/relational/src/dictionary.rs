//! Distinct keys in order of their codes, and a table that finds them.

use lanework_core::raw::{self, Call};
use lanework_core::{Buffer, Device, Result};

use crate::ffi::{lw_dictionary, lw_key_table};
use crate::keys::ResidentKeys;
use crate::{Keys, OwnedColumn, Shape, functions};

#[derive(Debug)]
pub(crate) struct Dictionary {
    pub(crate) uniques: Vec<OwnedColumn>,
    pub(crate) table: Table,
}

#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) memory: Buffer<u8>,
    pub(crate) raw: lw_key_table,
}

impl Table {
    pub(crate) fn bytes(device: &Device, keys: &ResidentKeys, slots: u64) -> usize {
        // SAFETY: it reads only the description.
        ((slots + 1) * unsafe { functions(device).slot_bytes.unwrap()(&keys.raw) }) as usize
    }

    /// An empty one, for keys like these.
    pub(crate) fn new(device: &Device, keys: &ResidentKeys, slots: u64) -> Result<Self> {
        let memory = Buffer::zeroed(device, Self::bytes(device, keys, slots))?;
        Ok(Self {
            raw: lw_key_table { address: memory.as_ptr() as u64, slots, seed: crate::random_seed() },
            memory,
        })
    }
}

impl Dictionary {
    pub(crate) fn len(&self) -> usize {
        self.uniques[0].len()
    }

    pub(crate) fn shapes(&self) -> Vec<Shape> {
        self.uniques.iter().map(OwnedColumn::shape).collect()
    }

    pub(crate) fn device_bytes(&self) -> usize {
        self.table.memory.len() + self.uniques.iter().map(OwnedColumn::device_bytes).sum::<usize>()
    }

    /// Once its buffers are written, or some are new.
    pub(crate) fn mark_written(&self) -> Result<()> {
        for (bytes, offsets) in self.uniques.iter().map(OwnedColumn::buffers) {
            raw::mark_written(bytes).and(offsets.map_or(Ok(()), raw::mark_written))?;
        }
        raw::mark_written(&self.table.memory)
    }

    /// Its memory is then released only after the call's work. Nothing here is on the host, so the call needn't hold it.
    pub(crate) fn input_of(&self, call: &Call<'_>) -> Result<lw_dictionary> {
        let inputs = Call::new(call.device(), "a dictionary")?;
        inputs.input(self.table.memory.view())?;
        Ok(lw_dictionary {
            table: self.table.raw,
            keys: Keys::from(&self.uniques[..]).input_of(&inputs)?.raw,
        })
    }

    /// Each key's code, or -1. `absent` is null, or gets a bit for each key that is neither null nor here. The call then waits,
    /// and counts those.
    ///
    /// # Safety
    /// The keys are inputs of the call, with the dictionary's shapes. No key is being added.
    pub(crate) unsafe fn find(
        &self,
        call: &Call<'_>,
        keys: &ResidentKeys,
        absent: *mut u8,
    ) -> Result<(Buffer<i64>, u64)> {
        let (own, find, mut count) = (self.input_of(call)?, functions(call.device()).find.unwrap(), 0);
        // SAFETY: the call writes every code, and the caller vouches for the rest.
        unsafe {
            let mut codes = Buffer::uninitialized(call.device(), keys.raw.count as usize)?;
            let out = codes.as_mut_ptr()?;
            call.run(|queue| find(queue, &own, &keys.raw, out, absent, &mut count))?;
            Ok((codes, count))
        }
    }
}

//! Dense codes that last between batches.

use std::sync::Arc;
use std::{fmt, ptr};

use lanework_core::raw::Call;
use lanework_core::raw::ffi::lw_validity;
use lanework_core::sync::Mutex;
use lanework_core::{Buffer, Device, Gate, Phase, Result};

use crate::budget::Budget;
use crate::dictionary::{Dictionary, Table};
use crate::factorize::number;
use crate::ffi::lw_factorize_batch;
use crate::keys::ResidentKeys;
use crate::{Keys, OwnedColumn, functions};

/// Gives keys dense codes that never change. Batches get the codes that [`factorize`](crate::factorize()) would give them end to
/// end. The first batch fixes the columns' types.
///
/// Clones are handles to the same codes, and all methods may be called from any thread.
///
/// ```
/// use lanework_relational::{Device, Factorizer};
///
/// let ids = Factorizer::new(&Device::best()?);
/// assert_eq!(ids.factorize(&[70u64, 30])?.to_vec()?, [0, 1]);
/// assert_eq!(ids.factorize(&[50u64, 70])?.to_vec()?, [2, 0]);
/// assert_eq!(ids.get(&[30u64, 40])?.to_vec()?, [1, -1]);
/// # Ok::<(), lanework_relational::Error>(())
/// ```
#[derive(Clone)]
pub struct Factorizer {
    shared: Arc<Shared>,
    device: Device,
}

struct Shared {
    gate: Arc<Gate>,
    memory_limit: u64,
    dictionary: Mutex<Option<Dictionary>>,
}

impl Factorizer {
    /// One with no keys, which may grow until the device is full. It takes no memory yet.
    pub fn new(device: &Device) -> Self {
        Self::with_memory_limit(device, u64::MAX)
    }

    /// One whose keys and table take at most this much. Scratch, results and the old copy while it grows don't count.
    pub fn with_memory_limit(device: &Device, bytes: u64) -> Self {
        let shared =
            Shared { gate: Arc::new(Gate::new()), memory_limit: bytes, dictionary: Mutex::new(None) };
        Self { shared: Arc::new(shared), device: device.clone() }
    }

    /// The same codes, with their work on another stream of the device.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.device.check_same_memory(device)?;
        Ok(Self { shared: self.shared.clone(), device: device.clone() })
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Each key's code, or -1 for a null. New keys get the next codes, in order of first appearance. It waits for the stream.
    ///
    /// # Errors
    /// If the new keys don't all fit, it adds none.
    pub fn factorize<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<Buffer<i64>> {
        let (keys, call) = (keys.into(), Call::new(&self.device, "Factorizer::factorize")?);
        let (given, _pass) = (keys.input_of(&call)?, call.enter(&self.shared.gate, Phase::Exclusive)?);
        let mut held = self.shared.dictionary.lock();
        if let Some(dictionary) = &mut *held {
            keys.check_shapes(&dictionary.shapes())?;
            return self.extend(&call, dictionary, given);
        }
        let uniques = keys.shapes().into_iter().map(|shape| OwnedColumn::empty(&self.device, shape));
        let table = Table::new(&self.device, &given, 1)?;
        let mut first = Dictionary { uniques: uniques.collect::<Result<_>>()?, table };
        first.mark_written()?;
        self.extend(&call, &mut first, given).inspect(|_| *held = Some(first))
    }

    /// Each key's code, or -1 if it has none. It adds no key, and doesn't wait.
    pub fn get<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<Buffer<i64>> {
        let (keys, call) = (keys.into(), Call::new(&self.device, "Factorizer::get")?);
        let (given, _pass) = (keys.input_of(&call)?, call.enter(&self.shared.gate, Phase::Read)?);
        let Some(dictionary) = &*self.shared.dictionary.lock() else {
            return Buffer::from_slice(&self.device, &vec![-1; keys.len()]);
        };
        keys.check_shapes(&dictionary.shapes())?;
        // SAFETY: the shapes agree, and the pass keeps writers away.
        Ok(unsafe { dictionary.find(&call, &given, ptr::null_mut()) }?.0)
    }

    /// A copy of each code's key, with a column for each of the batches'. There are none before the first batch.
    pub fn uniques(&self) -> Result<Vec<OwnedColumn>> {
        let _pass = self.shared.gate.enter(&self.device, Phase::Read)?;
        let held = self.shared.dictionary.lock();
        held.iter()
            .flat_map(|dictionary| &dictionary.uniques)
            .map(|column| column.copy(&self.device))
            .collect()
    }

    /// The number of keys, which is the next code.
    pub fn len(&self) -> u64 {
        self.shared.dictionary.lock().as_ref().map_or(0, |dictionary| dictionary.len() as u64)
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// In the exclusive phase, for keys with the dictionary's shapes.
    fn extend(
        &self,
        call: &Call<'_>,
        dictionary: &mut Dictionary,
        mut keys: ResidentKeys,
    ) -> Result<Buffer<i64>> {
        let absent = call.scratch::<u8>(keys.raw.count.div_ceil(8) as usize)?;
        // SAFETY: the bitmap has a bit for each key.
        let (mut codes, chosen_count) = unsafe { dictionary.find(call, &keys, absent) }?;
        if chosen_count == 0 {
            return Ok(codes);
        }
        keys.raw.chosen = lw_validity { bits: absent as u64, first: 0 };
        let first_code = dictionary.len() as u64;
        let mut batch =
            lw_factorize_batch { codes: codes.as_mut_ptr()?, chosen_count, first_code, ..Default::default() };
        // SAFETY: there is a code for each key.
        let first_rows = unsafe { number(call, &keys, &mut batch) }?;

        let extents = Vec::from_iter(dictionary.uniques.iter().map(OwnedColumn::extent));
        let added = self.add(call, dictionary, &keys, &first_rows).inspect_err(|_| {
            dictionary.uniques.iter_mut().zip(extents).for_each(|(column, extent)| column.cut_back(extent));
        });
        added.and(dictionary.mark_written()).map(|()| codes)
    }

    /// On failure, only the uniques have changed.
    fn add(
        &self,
        call: &Call<'_>,
        dictionary: &mut Dictionary,
        keys: &ResidentKeys,
        rows: &Buffer<i64>,
    ) -> Result<()> {
        let mut budget = Budget { held: dictionary.device_bytes(), limit: self.shared.memory_limit };
        let (old_len, slots) = (dictionary.len() as u64, dictionary.table.raw.slots);
        // The table is at most two thirds full.
        let len = old_len + rows.len() as u64;
        let (least, roomy) = (len + len / 2 + 1, (2 * len).max(2 * slots));
        let bytes_of = |slots| Table::bytes(&self.device, keys, slots);
        let table = (least > slots)
            .then(|| {
                budget.grow([slots, least, roomy], bytes_of, |slots| Table::new(&self.device, keys, slots))
            })
            .transpose()?;
        for (column, source) in dictionary.uniques.iter_mut().zip(&keys.columns) {
            // SAFETY: the shapes agree, the rows are the call's, and the phase is exclusive.
            unsafe { column.append(call, source, rows.as_ptr(), rows.len(), &mut budget) }?;
        }

        let mut raw = dictionary.input_of(call)?;
        raw.table = table.as_ref().map_or(raw.table, |table| table.raw);
        let first = if table.is_some() { 0 } else { old_len };
        // SAFETY: the table has room, and lacks just the keys from `first` on.
        unsafe { call.run(|queue| functions(&self.device).add.unwrap()(queue, &raw, first)) }?;
        if let Some(table) = table {
            dictionary.table = table;
        }
        Ok(())
    }
}

impl fmt::Debug for Factorizer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Factorizer").field("device", &self.device).finish_non_exhaustive()
    }
}

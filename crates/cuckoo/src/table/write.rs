//! Batched inserts and erases.
//!
//! If the host knows that the table has a slot for every element, an insert can't fail, as a key can spill into any
//! slot. It is then queued and forgotten. Otherwise the host waits for it, and rehashes if some keys found no room.

use lanework_core::raw::ffi::{LW_RULE_KEEP, LW_RULE_REPLACE, lw_rule};
use lanework_core::raw::{Call, Column, OwnedColumn};
use lanework_core::{Error, Mask, Reduction, Result, View};

use super::batch::Batch;
use super::{Keys, State, Table};
use crate::ffi::lw_cuckoo_write;

/// What a write does with a key that is present.
#[derive(Clone, Copy)]
pub enum Rule {
    Replace,
    Keep,
    Reduce(Reduction),
}

impl Table {
    pub fn insert(&self, keys: Keys<'_>, values: Option<Column<'_>>, rule: Rule) -> Result<()> {
        self.check_columns(values.is_some(), rule)?;
        let call = Call::capturable(&self.device, "cuckoo::insert")?;
        let (batch, how) = (self.batch(&call, keys, values)?, self.how_to_write(rule));
        self.edit(&call, |state| state.write(&call, &batch, how))
    }

    /// Which elements added their keys and, except for a set, the value that each key then has.
    pub fn insert_if_absent(
        &self,
        keys: Keys<'_>,
        values: Option<Column<'_>>,
    ) -> Result<(Mask, Option<OwnedColumn>)> {
        self.check_columns(values.is_some(), Rule::Keep)?;
        let (len, value) = (keys.len(), self.shared.parts.value);
        // SAFETY: the write fills it, and on failure it is dropped unread.
        let held = value.map(|scalar| unsafe { OwnedColumn::uninitialized(&self.device, scalar, len) });
        let (mut held, mut is_new) = (held.transpose()?, self.bitmap(len)?);
        let call = Call::capturable(&self.device, "cuckoo::insert_if_absent")?;
        let how = lw_cuckoo_write {
            is_new: call.output("the new keys", (&mut is_new).into(), len.div_ceil(8))?,
            held: self.output(&call, "the values", held.as_mut().map(OwnedColumn::column_mut), value, len)?,
            ..self.how_to_write(Rule::Keep)
        };
        let batch = self.batch(&call, keys, values)?;
        self.edit(&call, |state| state.write(&call, &batch, how))?;
        drop(call);
        Ok((Mask::new(is_new, len), held))
    }

    pub fn erase(&self, keys: Keys<'_>) -> Result<()> {
        let call = Call::capturable(&self.device, "cuckoo::erase")?;
        let batch = self.batch(&call, keys, None)?;
        self.edit(&call, |state| state.erase(&call, batch))
    }

    fn check_columns(&self, has_values: bool, rule: Rule) -> Result<()> {
        let parts = self.shared.parts;
        let is_map = parts.value.is_some() && parts.column_bytes == 0;
        if has_values == is_map && (parts.value.is_some() || matches!(rule, Rule::Keep)) {
            return Ok(());
        }
        Err(Error::InvalidInput("a map's writes need values, and a set's have none".into()))
    }

    fn how_to_write(&self, rule: Rule) -> lw_cuckoo_write {
        let value = self.shared.parts.value.unwrap_or(self.shared.parts.key);
        let rule = match rule {
            Rule::Replace => lw_rule { kind: LW_RULE_REPLACE.into(), order: value.order() },
            Rule::Keep => lw_rule { kind: LW_RULE_KEEP.into(), order: value.order() },
            Rule::Reduce(reduction) => reduction.rule(value),
        };
        lw_cuckoo_write { rule, ..Default::default() }
    }
}

impl State {
    pub(super) fn erase(&mut self, call: &Call<'_>, batch: Batch) -> Result<()> {
        let (erase, target) = (self.functions.erase.unwrap(), self.begin_change(call, 0)?);
        // SAFETY: the phase is exclusive, the columns came from the call, and a graph holds the table.
        unsafe { call.launch(move |queue| erase(queue, target.as_ptr(), batch.as_ptr())) }
    }

    fn write(&mut self, call: &Call<'_>, batch: &Batch, how: lw_cuckoo_write) -> Result<()> {
        if batch.raw.count == 0 {
            return Ok(());
        }
        // A replay checks its own room, on the device.
        if call.is_captured() {
            return self.launch_write(call, batch, how);
        }
        let len = self.occupancy.most_len();
        if self.occupancy.is_known()
            && len.saturating_add(batch.raw.count) <= self.capacity()
            && self.occupancy.spills() <= self.tolerated_spills
        {
            return self.launch_write(call, batch, lw_cuckoo_write { is_empty: (len == 0).into(), ..how });
        }
        self.make_room_for(call, batch)?;
        self.write_and_wait(call, batch, how)?;
        self.grow_to_hold(call, 0)
    }

    fn launch_write(&mut self, call: &Call<'_>, batch: &Batch, how: lw_cuckoo_write) -> Result<()> {
        let (write, batch) = (self.functions.write.unwrap(), batch.clone());
        let target = self.begin_change(call, batch.raw.count)?;
        // SAFETY: as for an erase. Only `write_and_wait` points `how` at the host, and it is never captured.
        unsafe { call.launch(move |queue| write(queue, target.as_ptr(), batch.as_ptr(), &how)) }
    }

    /// No key spills. The occupancy is exact when it begins.
    fn write_and_wait(&mut self, call: &Call<'_>, batch: &Batch, mut how: lw_cuckoo_write) -> Result<()> {
        let (words, mut reseeds, mut is_partial) = (batch.raw.count.div_ceil(32) as usize, 0, 0);
        (how.applied, how.is_partial) = (call.scratch(words)?, &raw mut is_partial);
        how.is_empty = (self.occupancy.most_len() == 0).into();
        self.launch_write(call, batch, how)?;
        // An `insert_if_absent` that is partial takes its keys out again, and so starts afresh.
        (how.resumes, how.is_empty) = (how.is_new.is_null().into(), 0);
        let cause = loop {
            if std::mem::take(&mut is_partial) == 0 {
                return Ok(());
            }
            let len_when_crowded = self.recount(call)?;
            // The report doesn't show the keys that were taken out.
            self.occupancy.add_unreported(0);
            how.is_partial = &raw mut is_partial;
            // Each attempt is a call of its own, so that their scratch memory doesn't add up.
            let attempt = self.reseed_or_grow(call, len_when_crowded, &mut reseeds).and_then(|()| {
                self.launch_write(&Call::new(call.device(), "cuckoo::insert again")?, batch, how)
            });
            if let Err(cause) = attempt {
                break cause;
            }
        };
        if !how.is_new.is_null() || matches!(cause, Error::Device(_)) {
            return Err(cause);
        }
        // SAFETY: the last write that ran filled this scratch memory, which lasts as long as the call.
        let applied = unsafe { View::from_raw_parts(how.applied, words) }.to_vec(call.device())?;
        let skipped =
            (0..batch.raw.count).filter(|i| applied[*i as usize / 32] >> (i % 32) & 1 == 0).collect();
        Err(Error::PartlyApplied { skipped, cause: Box::new(cause) })
    }
}

//! Mixed batches. One that is sure of its room, and has no rows or snapshots to hand back, is one round that doesn't wait.
//! Any other runs in the concurrent phase, in as many rounds as it takes.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use lanework_core::raw::{Call, Column, ColumnMut, ColumnOf, OwnedKeys, RawKeys, check_length};
use lanework_core::{Buffer, Error, OrderedKey, Output, Phase, Result, Value, View};

use super::edit::Request;
use super::results::StoredRows;
use super::room::Growth;
use super::scopes::Demand;
use super::{Access, RawRef, RawRows, RawValues, Tree, keys};
use crate::ffi::{self, lw_tree_answers, lw_tree_batch, lw_tree_edit, lw_tree_mix, lw_tree_rows};
use crate::mixed::Allowed;
use crate::{Answers, Op};

const KINDS: usize = ffi::LW_OP_KINDS as usize;

/// The history's leases of the snapshots that kernels kept, oldest first.
pub type KeptSnapshots = Vec<Box<dyn Any>>;

/// A mixed batch's columns.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct RawOperations<'a> {
    pub ops: View<'a, Op>,
    pub keys: RawKeys<'a>,
    pub values: Option<Column<'a>>,
    pub ends: Option<RawKeys<'a>>,
}

/// Its answers.
pub struct RawAnswers {
    ops: Buffer<Op>,
    allowed: Allowed,
    values: RawValues,
    keys: Option<OwnedKeys>,
    counts: Option<Buffer<u64>>,
    rows: Option<RawRows>,
}

impl RawAnswers {
    /// Gives them their types back.
    pub fn typed<K: OrderedKey, V: Value>(self) -> Answers<K, V> {
        let Self { ops, allowed, values, keys, counts, rows } = self;
        Answers {
            ops,
            allowed,
            values: values.typed(),
            keys: keys.map(|keys| ColumnOf::new(K::typed(keys))),
            counts,
            rows: rows.map(RawRows::typed),
        }
    }
}

/// A batch that is ready to run.
struct Mix {
    batch: lw_tree_batch,
    allowed: Allowed,
    /// At most so many of each kind, and exactly so many if it `is_counted`.
    kinds: [u64; KINDS],
    is_counted: bool,
    keeps_snapshots: bool,
    /// Keeps the tree's strings in place.
    _pinned: Option<Arc<()>>,
}

impl Mix {
    fn tally(&self, ops: &[Op]) -> u64 {
        ops.iter().map(|op| self.kinds[usize::from(op.0)]).sum::<u64>().min(self.batch.count)
    }

    fn demand(&self) -> Demand {
        let inserts = self.tally(&[Op::INSERT]);
        Demand {
            inserts,
            erases: self.tally(&[Op::ERASE]),
            kept_snapshots: if self.keeps_snapshots { self.tally(&[Op::SNAPSHOT]) } else { 0 },
            pins_snapshots: self.allowed.has(Op::SNAPSHOT) && self.tally(&[Op::COUNT, Op::RANGE]) > 0,
        }
    }

    /// `counts` ends with that of unknown kinds.
    fn set_counts(&mut self, counts: [u64; KINDS + 1]) -> Result<()> {
        (0..)
            .zip(counts)
            .filter(|&(_, count)| count > 0)
            .try_for_each(|(code, _)| self.allowed.check(Op(code)))?;
        self.kinds.copy_from_slice(&counts[..KINDS]);
        self.is_counted = true;
        Ok(())
    }
}

impl Tree {
    /// Runs a mixed batch. Returns its answers and, if it `keeps_snapshots`, those that it took.
    pub fn apply(
        &self,
        operations: RawOperations<'_>,
        keeps_snapshots: bool,
    ) -> Result<(RawAnswers, KeptSnapshots)> {
        let call = Call::capturable(self.device(), "BTree::apply")?;
        let (mut mix, device, len) =
            (self.prepare_mix(&call, operations, keeps_snapshots)?, self.device(), operations.keys.len());
        let has = |ops: &[Op]| mix.tally(ops) > 0;
        // SAFETY: the first round writes every element of these, and gathering writes the offsets.
        let (mut ops, mut values, mut keys, mut counts, offsets) = unsafe {
            let keys = has(&[Op::CEIL, Op::FLOOR])
                .then(|| Buffer::<u8>::uninitialized(device, len * self.types().0.bytes()));
            let counts =
                has(&[Op::COUNT, Op::RANGE, Op::SNAPSHOT]).then(|| Buffer::uninitialized(device, len));
            let offsets = has(&[Op::RANGE]).then(|| Buffer::<u64>::uninitialized(device, len + 1));
            (
                Buffer::uninitialized(device, len)?,
                RawValues::uninitialized(self, len)?,
                keys.transpose()?,
                counts.transpose()?,
                offsets.transpose()?,
            )
        };
        let mut state = {
            let outputs = Call::capturable(device, "BTree::apply")?;
            let answers = lw_tree_answers {
                keys: keys
                    .as_mut()
                    .map_or(Ok(ptr::null_mut()), |keys| outputs.output::<u8>("keys", keys.into(), 0))?
                    .cast(),
                counts: counts
                    .as_mut()
                    .map_or(Ok(ptr::null_mut()), |counts| outputs.output("counts", counts.into(), 0))?,
                ..values.as_answers(&outputs)?
            };
            lw_tree_mix {
                answers,
                kinds: outputs.output::<Op>("kinds", (&mut ops).into(), 0)?.cast(),
                ..Default::default()
            }
        };
        let kept = self.run_mix(&call, &mut mix, &mut state)?;
        // SAFETY: every range has its rows, which are copied out here, and the batch keeps any strings in place.
        let hand_back = || unsafe {
            let keys = keys.map(|keys| keys::unpack(&call, self.types().0, keys, state.answers.validity));
            let rows = offsets.map(|mut offsets| {
                let mut rows = lw_tree_rows {
                    offsets: offsets.as_mut_ptr()?,
                    is_sized_by_call: 1,
                    ..Default::default()
                };
                call.run(|queue| {
                    self.shared().functions.gather_rows.unwrap()(queue, &mix.batch, &state, &mut rows)
                })?;
                StoredRows::adopt(&call, self.types(), offsets, rows).unpack(&call, self.types())
            });
            if self.shared().arena.is_some() {
                device.synchronize()?;
            }
            Ok(RawAnswers {
                ops,
                allowed: mix.allowed,
                values,
                keys: keys.transpose()?,
                counts,
                rows: rows.transpose()?,
            })
        };
        let answers = hand_back()
            .map_err(|cause| Error::PartlyApplied { skipped: Vec::new(), cause: Box::new(cause) })?;
        Ok((answers, kept))
    }

    /// Runs a batch that has no counts or ranges, and writes the value that each operation found.
    pub fn apply_into(
        &self,
        operations: RawOperations<'_>,
        values: ColumnMut<'_>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        let call = Call::capturable(self.device(), "BTree::apply_into")?;
        let (mut mix, len) = (
            self.prepare_mix(&call, RawOperations { ends: None, ..operations }, false)?,
            operations.keys.len(),
        );
        let (values, validity) = (
            call.column_output("values", values, self.types().1, len)?,
            call.output("the bitmap", found, len.div_ceil(8))?,
        );
        let answers = lw_tree_answers { values, validity, ..Default::default() };
        let outcome = self.run_mix(&call, &mut mix, &mut lw_tree_mix { answers, ..Default::default() });
        outcome.and_then(|_| call.finish())
    }

    fn prepare_mix<'c>(
        &self,
        call: &Call<'c>,
        operations: RawOperations<'c>,
        keeps_snapshots: bool,
    ) -> Result<Mix> {
        let RawOperations { ops, keys, values, ends } = operations;
        check_length("operations", Some(ops.len()), keys.len())?;
        if ends.is_some() || keeps_snapshots {
            call.refuse_capture(" with ranges, or with snapshots to keep,")?;
        }
        let batch = lw_tree_batch {
            kinds: call.input(ops)?.cast(),
            ..self.shared().batch(call, keys, values, ends)?
        };
        let allowed = Allowed::new(values.is_some(), ends.is_some(), self.history().is_some());
        let kinds = std::array::from_fn(|code| if allowed.has(Op(code as u8)) { batch.count } else { 0 });
        let mut mix = Mix { batch, allowed, kinds, is_counted: false, keeps_snapshots, _pinned: None };
        if let Some(ops) = ops.as_host_slice() {
            let mut counts = [0; KINDS + 1];
            ops.iter().for_each(|op| counts[usize::from(op.0).min(KINDS)] += 1);
            mix.set_counts(counts)?;
        } else if ends.is_some() || keeps_snapshots {
            self.count_kinds(call, &mut mix)?;
        }
        if self.shared().arena.is_some() {
            let access = self.enter(call, Phase::Exclusive)?;
            // SAFETY: the batch is as it was made, and one that finds no room stays so.
            let keep = || unsafe { access.keep_strings(&batch) };
            mix._pinned = keep().or_else(|error| {
                if error.is_lack_of_room() { access.reclaim_all().and_then(|()| keep()) } else { Err(error) }
            })?;
        }
        Ok(mix)
    }

    /// Waits.
    fn count_kinds(&self, call: &Call<'_>, mix: &mut Mix) -> Result<()> {
        let (mut counts, count) = ([0; KINDS + 1], self.shared().functions.count_kinds.unwrap());
        // SAFETY: the kinds are resident, and there is a count for each.
        unsafe { call.run(|queue| count(queue, &mix.batch, counts.as_mut_ptr())) }?;
        mix.set_counts(counts)
    }

    fn run_mix(&self, call: &Call<'_>, mix: &mut Mix, state: &mut lw_tree_mix) -> Result<KeptSnapshots> {
        let len = mix.batch.count as usize;
        state.progress = call.scratch(len)?;
        state.allowed_kinds = mix.allowed.bits();
        state.writes = mix.tally(&[Op::INSERT, Op::ERASE]);
        let hands_back_more = mix.tally(&[Op::COUNT, Op::RANGE]) > 0 || mix.demand().kept_snapshots > 0;
        if call.is_captured() && self.shared().own_pool.is_some() {
            self.add_margin_for_mix(state.writes)?;
        }
        if call.is_captured() || (self.shared().own_pool.is_some() && !hands_back_more) {
            match self.enter(call, Phase::Exclusive) {
                // Inside a write scope, it can still run beside that.
                Err(Error::WouldDeadlock) if !call.is_captured() => {}
                access => {
                    if access?.mix_in_one_round(mix, *state)? {
                        return Ok(Vec::new());
                    }
                }
            }
        }
        if !mix.is_counted {
            self.count_kinds(call, mix)?;
        }
        state.ranges = mix.tally(&[Op::RANGE]);
        if state.ranges > 0 {
            state.staged_at = call.scratch(len)?;
        }
        self.mix_in_rounds(call, mix, state).map_err(|cause| self.partly_applied(state, len, cause))
    }

    fn mix_in_rounds(&self, call: &Call<'_>, mix: &Mix, state: &mut lw_tree_mix) -> Result<KeptSnapshots> {
        let (mut demand, mut kept, round) =
            (mix.demand(), Vec::new(), self.shared().functions.mix_round.unwrap());
        loop {
            let refused_before = state.refused;
            let mut pass = self.enter_with_room(call, demand)?;
            // SAFETY: the kinds are known and have their columns, and the phase is concurrent.
            unsafe { call.run(|queue| round(queue, pass.raw_ref.as_ptr(), ptr::null(), &mix.batch, state)) }?;
            kept.extend(pass.finish()?);
            if state.refused > 0 && state.refused == refused_before && state.ranges == 0 {
                return Err(pass.access.lack_of_room());
            }
            drop(pass);
            if state.refused == 0 && state.ranges == 0 {
                return self.tidy_after_concurrent_work(call).map(|()| kept);
            } else if state.refused > 0 {
                self.enter(call, Phase::Exclusive)?.reclaim()?;
            }
            demand = Demand { inserts: state.refused, erases: 0, kept_snapshots: 0, ..demand };
        }
    }

    /// Says which operations an error left undone, if any were done.
    fn partly_applied(&self, state: &lw_tree_mix, len: usize, cause: Error) -> Error {
        if state.rounds == 0 {
            return cause;
        }
        // SAFETY: this column is the call's scratch, which is still alive, on this stream.
        match unsafe { View::from_raw_parts(state.progress, len) }.to_vec(self.device()) {
            Ok(progress) => {
                let pending =
                    (0..).zip(progress).filter(|&(_, state)| u32::from(state) == ffi::LW_PROGRESS_PENDING);
                Error::PartlyApplied {
                    skipped: pending.map(|(position, _)| position).collect(),
                    cause: Box::new(cause),
                }
            }
            Err(error) => error,
        }
    }
}

impl Access<'_, '_> {
    /// Exclusive. Returns false, with nothing done, if the worst case has no room.
    fn mix_in_one_round(&self, mix: &Mix, state: lw_tree_mix) -> Result<bool> {
        self.run_due_upkeep()?;
        let (demand, is_captured, is_logged) =
            (mix.demand(), self.call.is_captured(), self.holds_snapshots());
        let (request, growth) = if is_captured {
            (Request::checked(), Growth::default())
        } else {
            let (growth, true) = self.make_room(|leaves| demand.worst(leaves, is_logged), is_logged)? else {
                return Ok(false);
            };
            (Request::assured(0), growth)
        };
        if let Some(history) = self.shared.history.as_ref().filter(|_| mix.tally(&[Op::SNAPSHOT]) > 0) {
            history.expect_snapshots_in_kernels(is_captured);
        }
        let (batch, round) = (mix.batch, self.functions().mix_round.unwrap());
        // SAFETY: the outputs have a place for each operation, and the kernel refuses kinds that lack their columns.
        unsafe {
            self.launch_edit(request, growth, move |queue, tree: &RawRef, edit: &lw_tree_edit| {
                round(queue, tree.as_ptr(), edit, &batch, &mut { state })
            })
        }?;
        if is_captured {
            return super::optional(self.merge_all(true)).map(|_| true);
        }
        self.merge_after_erases(demand.erases).map(|()| true)
    }
}

//! Mixed batches, in as many rounds as it takes to find room.

use lanework_core::raw::{Call, check_length};
use lanework_core::{Error, Key, Phase, Result, Value, View};
use lanework_epoch::Reclaimer;
use lanework_slab::Allocator;

use super::read::{adopt_rows, adopt_values};
use super::{Columns, Demand, Engine, History};
use crate::ffi::{self, lw_tree_batch, lw_tree_mix};
use crate::{Answers, Op, Operations};

fn tally(mix: &lw_tree_mix, ops: &[Op]) -> u64 {
    ops.iter().map(|op| mix.kind_counts[usize::from(op.0)]).sum()
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Engine<K, V, H, A, R> {
    /// Runs a mixed batch. Returns its answers, and the snapshots that it took.
    pub fn apply(&self, operations: Operations<'_, K, V>) -> Result<(Answers<K, V>, Vec<H::Kept>)> {
        let Operations { ops, keys, values, ends } = operations;
        check_length("operations", Some(ops.len()), keys.len())?;
        let columns = Columns::new(self.device(), keys, values, ends)?;
        // The answers need the kinds for as long as they live.
        let ops = ops.to_buffer(self.device())?;
        let batch = lw_tree_batch { kinds: ops.as_ptr().cast(), ..columns.raw() };
        let (queue, functions, mut mix) = (self.queue(), self.shared.functions, lw_tree_mix::default());

        // SAFETY: the columns are resident, and this call reads only the kinds.
        unsafe { queue.run(|queue| functions.start_mix.unwrap()(queue, &batch, &mut mix)) }?;
        Self::check_kinds(&mix, &operations)?;
        let kept = self
            .run_rounds(&queue, &batch, &mut mix)
            .map_err(|cause| self.partly_applied(&mix, keys.len(), cause))?;

        // SAFETY: every operation has its answer, in the columns that are not null.
        unsafe {
            queue
                .run(|queue| functions.finish_mix.unwrap()(queue, &batch, &mut mix))
                .map_err(|cause| self.partly_applied(&mix, keys.len(), cause))?;
            let (raw, len) = (&mix.answers, keys.len());
            let answers = Answers {
                ops,
                values: adopt_values(&queue, raw, len),
                keys: (!raw.keys.is_null()).then(|| queue.adopt(raw.keys, len)),
                counts: (!raw.counts.is_null()).then(|| queue.adopt(raw.counts.cast(), len)),
                rows: (!raw.offsets.is_null()).then(|| adopt_rows(&queue, raw, len)),
            };
            Ok((answers, kept))
        }
    }

    fn check_kinds(mix: &lw_tree_mix, operations: &Operations<'_, K, V>) -> Result<()> {
        let fault = if mix.kind_counts[ffi::LW_OP_KINDS as usize] > 0 {
            "operations whose code is none of `Op`'s"
        } else if tally(mix, &[Op::INSERT]) > 0 && operations.values.is_none() {
            "inserts, but no column of values"
        } else if tally(mix, &[Op::COUNT, Op::RANGE]) > 0 && operations.ends.is_none() {
            "counts or ranges, but no column of ends"
        } else if tally(mix, &[Op::SNAPSHOT]) > 0 && !H::VERSIONED {
            "snapshots, which only a versioned tree can take"
        } else {
            return Ok(());
        };
        Err(Error::InvalidInput(format!("the batch has {fault}")))
    }

    fn run_rounds(
        &self,
        queue: &Call<'_>,
        batch: &lw_tree_batch,
        mix: &mut lw_tree_mix,
    ) -> Result<Vec<H::Kept>> {
        let mut demand = Demand {
            inserts: tally(mix, &[Op::INSERT]),
            erases: tally(mix, &[Op::ERASE]),
            kept_snapshots: tally(mix, &[Op::SNAPSHOT]),
            pins_snapshots: tally(mix, &[Op::COUNT, Op::RANGE]) > 0,
        };
        let mut kept = Vec::new();
        loop {
            let refused_before = mix.refused;
            let mut visit = self.visit(demand)?;
            let tree = visit.tree;
            // SAFETY: the kinds are known and have their columns, and the phase is concurrent.
            unsafe {
                queue.run(|queue| self.shared.functions.mix_round.unwrap()(queue, tree.as_ptr(), batch, mix))
            }?;
            kept.extend(visit.finish()?);
            drop(visit);

            if mix.refused == 0 && mix.overflowed == 0 {
                return self.tidy_after_erases().map(|()| kept);
            } else if mix.refused == refused_before && mix.overflowed == 0 {
                return Err(self.lack_of_room());
            } else if mix.refused > 0 {
                let _pass = self.enter(Phase::Exclusive)?;
                self.shared.books.lock().credit = 0;
                self.reclaim()?;
            }
            demand = Demand { inserts: mix.refused, erases: 0, kept_snapshots: 0, ..demand };
        }
    }

    fn lack_of_room(&self) -> Error {
        let (blocks, block_bytes) = (self.allocator.limit(), self.allocator.block_bytes() as u64);
        match self.allocator.stats() {
            Ok(stats) if stats.capacity < blocks => Error::OutOfMemory { bytes: block_bytes },
            _ => Error::MemoryLimit { bytes: blocks * block_bytes },
        }
    }

    /// Says which operations an error left undone, if any were done.
    fn partly_applied(&self, mix: &lw_tree_mix, len: usize, cause: Error) -> Error {
        if mix.rounds == 0 {
            return cause;
        }
        // SAFETY: `start_mix` made this column in the queue, which is still alive, on this stream.
        match unsafe { View::from_raw_parts(mix.progress, len) }.to_vec(self.device()) {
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

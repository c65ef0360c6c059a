//! A batch of writes.
//!
//! The host knows only a batch's worst case, in which every key is new. If that fits, the call doesn't wait. Otherwise the
//! device counts what is really new, and refuses a batch that doesn't fit, which the host then makes room for or reports.

use std::ops::Range;
use std::sync::atomic::Ordering;

use lanework_core::raw::{Call, Column, check_length, scratch_budget};
use lanework_core::{ByteStrings, Error, Phase, Result, View};

use super::{Keys, List, Needs, check_count};
use crate::ffi::{LW_SKIPLIST_LEVELS, lw_skiplist_batch};
use crate::{MAX_KEY_BYTES, MAX_VALUE_BYTES};

/// The scratch memory that a key of a batch takes, at most.
const SCRATCH_BYTES_PER_KEY: u64 = 80;

/// What a batch writes under its keys.
#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "it only describes one call")]
pub(crate) enum Contents<'a> {
    Values(Column<'a>),
    /// A memtable's. With no payloads, every write is a delete.
    Versions {
        payloads: Option<ByteStrings<'a>>,
        is_delete: Option<View<'a, u8>>,
    },
}

impl List {
    /// Returns the writes' sequence numbers.
    pub(crate) fn insert(
        &self,
        name: &'static str,
        keys: Keys<'_>,
        contents: Contents<'_>,
    ) -> Result<Range<u64>> {
        let piece_keys = (scratch_budget(&self.device) / SCRATCH_BYTES_PER_KEY).max(1 << 20);
        self.insert_in_pieces(name, keys, contents, piece_keys)
    }

    fn insert_in_pieces(
        &self,
        name: &'static str,
        keys: Keys<'_>,
        contents: Contents<'_>,
        piece_keys: u64,
    ) -> Result<Range<u64>> {
        let (call, count) = (Call::capturable(&self.device, name)?, keys.len() as u64);
        let mut batch = self.describe(&call, keys, contents)?;
        let _pass = self.enter(&call, Phase::Exclusive)?;
        batch.first_sequence = self.last_sequence() + 1;
        if count == 0 {
            // There is nothing to launch.
        } else if call.is_captured() {
            call.hold_for_graph(&self.shared.writing_graphs)?;
            self.shared.room.lock().is_stale = true;
            self.launch_insert(&call, batch, Needs::default())?;
        } else {
            let (worst, has_valid_lengths) = worst_case(keys, contents, count.div_ceil(piece_keys));
            if has_valid_lengths && self.nodes.own.is_some() && self.make_sure_of(worst)? {
                self.launch_insert(&call, lw_skiplist_batch { piece_keys, ..batch }, worst)?;
            } else {
                self.insert_exactly(name, batch, worst)?;
            }
        }
        self.shared.last_sequence.fetch_add(count, Ordering::Release);
        Ok(batch.first_sequence..batch.first_sequence + count)
    }

    pub(crate) fn last_sequence(&self) -> u64 {
        self.shared.last_sequence.load(Ordering::Acquire)
    }

    pub(crate) fn skip_to(&self, sequence: u64) -> Result<()> {
        let _pass = self.enter(&Call::new(&self.device, "MemTable::skip_to")?, Phase::Exclusive)?;
        self.shared.last_sequence.fetch_max(sequence, Ordering::Release);
        Ok(())
    }

    fn describe<'a>(
        &self,
        call: &Call<'a>,
        keys: Keys<'a>,
        contents: Contents<'a>,
    ) -> Result<lw_skiplist_batch> {
        check_count(keys.len())?;
        let mut batch =
            lw_skiplist_batch { most_nodes: u64::MAX, piece_keys: u64::MAX, ..Default::default() };
        match contents {
            Contents::Values(values) => {
                check_length("values", Some(values.len()), keys.len())?;
                batch.values = call.input(values.holding(self.shared.definition.value)?)?.cast();
                batch.value_bytes = values.scalar().bytes() as u64;
            }
            Contents::Versions { payloads, is_delete } => {
                // The host gives out the sequence numbers, so every replay would have the same.
                call.refuse_capture("")?;
                check_length("values", payloads.map(|payloads| payloads.len()), keys.len())?;
                check_length("flags", is_delete.map(|flags| flags.len()), keys.len())?;
                batch.payloads =
                    payloads.map_or(Ok(Default::default()), |payloads| payloads.input_of(call))?;
                batch.is_delete = is_delete.map_or(Ok(std::ptr::null()), |flags| call.input(flags))?;
            }
        }
        Ok(lw_skiplist_batch { keys: self.key_input(call, keys)?, ..batch })
    }

    /// Whether there is room for `worst`, after growing if need be.
    fn make_sure_of(&self, worst: Needs) -> Result<bool> {
        let room = &mut *self.shared.room.lock();
        if self.surely_fits(room, worst) {
            return Ok(true);
        }
        let (bound, taken) = (room.most_taken(), self.count_taken(room)?);
        // Batches in flight counted as all new. Without spare room for that, a stream of updates would keep waiting here.
        let spare = bound.zip(taken, |bound, taken| bound.saturating_sub(taken).min(taken));
        match self.grow(room, taken, worst, spare) {
            Err(error) if error.is_lack_of_room() => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Waits to learn whether the device applied the batch, and otherwise what it lacked.
    fn insert_exactly(&self, name: &'static str, mut batch: lw_skiplist_batch, worst: Needs) -> Result<()> {
        batch.is_awaited = 1;
        if self.nodes.own.is_none() {
            // Growing first saves sorting the batch twice. The device finds out whether a failure matters.
            let room = &mut *self.shared.room.lock();
            let taken = self.count_taken(room)?;
            let _ = self.grow(room, taken, Needs { nodes: 0, ..worst }, Needs::default());
            batch.most_nodes = self.nodes.make_room(worst.nodes).or_else(|_| self.nodes.make_room(0))?;
        }
        loop {
            // Each try has a call of its own, which gives its scratch memory back.
            self.launch_insert(&Call::new(&self.device, name)?, batch, worst)?;
            let refusal = self.header()?.refusal;
            if let Some(entry) = refusal.invalid_entry.checked_sub(1) {
                return Err(Error::InvalidInput(format!(
                    "entry {entry} is too long: a key has at most {MAX_KEY_BYTES} bytes, and a value at most {MAX_VALUE_BYTES}"
                )));
            }
            if refusal.nodes == 0 {
                return Ok(());
            }
            let room = &mut *self.shared.room.lock();
            let taken = self.count_taken(room)?;
            // The next try fits, unless another user of the allocator takes the blocks first.
            self.grow(room, taken, Needs { words: refusal.words, nodes: refusal.nodes }, Needs::default())?;
            batch.most_nodes = u64::MAX;
        }
    }

    fn launch_insert(&self, call: &Call<'_>, mut batch: lw_skiplist_batch, worst: Needs) -> Result<()> {
        batch.status = self.shared.room.lock().taken.begin(call, [worst.words, worst.nodes]);
        let (list, insert) = (self.shared.raw_ref(), self.functions().insert.unwrap());
        // SAFETY: this is the exclusive phase. The columns are a call's inputs, of the list's types and the keys' length.
        unsafe { call.launch(move |queue| insert(queue, list.as_ptr(), &batch)) }
    }
}

/// What a batch takes if all its keys are new, and whether its strings are known not to be too long.
fn worst_case(keys: Keys<'_>, contents: Contents<'_>, pieces: u64) -> (Needs, bool) {
    let count = keys.len() as u64;
    // Each level has a quarter of the nodes below it, rounded up in each piece.
    let nodes = count + count / 3 + pieces * u64::from(LW_SKIPLIST_LEVELS);
    let Keys::Strings(keys) = keys else { return (Needs { words: count, nodes }, true) };
    let payloads = match contents {
        Contents::Values(_) => None,
        Contents::Versions { payloads, .. } => payloads,
    };
    let words_of = |strings: ByteStrings<'_>| {
        count
            .saturating_mul(strings.longest().div_ceil(8) as u64)
            .min((strings.byte_len() as u64 + 7 * count) / 8)
    };
    let words = 2 * count + words_of(keys) + payloads.map_or(0, words_of);
    let are_short =
        keys.longest() <= MAX_KEY_BYTES && payloads.is_none_or(|all| all.longest() <= MAX_VALUE_BYTES);
    (Needs { words, nodes }, are_short)
}

#[cfg(test)]
mod tests {
    use lanework_core::raw::Meter;
    use lanework_core::{ByteStringBuffer, Device};

    use super::*;
    use crate::{MemTable, SkipList, Versions};

    lanework_testing::on_both_back_ends!(pieces_write_what_one_batch_does, pieces_share_their_scratch);

    fn pieces_write_what_one_batch_does(device: &Device) -> Result<()> {
        let keys = ByteStringBuffer::from_strings(
            device,
            (0..1003).map(|i| format!("a shared prefix {}", i * i % 97)),
        )?;
        let values = ByteStringBuffer::from_strings(device, (0..1003).map(|i| vec![i as u8; i % 20]))?;
        let deletes: Vec<u8> = (0..1003).map(|i| u8::from(i % 5 == 0)).collect();
        let versions =
            Contents::Versions { payloads: Some(values.view()), is_delete: Some((&deletes).into()) };
        let (whole, cut) = (MemTable::new(device)?, MemTable::new(device)?);
        whole.write(&keys.view(), &values.view(), &deletes)?;
        assert_eq!(cut.list.insert_in_pieces("test", Keys::Strings(keys.view()), versions, 100)?, 1..1004);
        assert_eq!(cut.flush(Versions::All)?.to_vec()?, whole.flush(Versions::All)?.to_vec()?);
        cut.validate()?;

        let (numbers, values): (Vec<u32>, Vec<u64>) = (0..1003).map(|i| (i * i % 701, u64::from(i))).unzip();
        let cut = SkipList::<u32, u64>::new(device)?;
        cut.list.0.insert_in_pieces(
            "test",
            Keys::Numbers(Column::of(&numbers)),
            Contents::Values(Column::of(&values)),
            100,
        )?;
        let last_wins: std::collections::BTreeMap<_, _> = numbers.into_iter().zip(values).collect();
        assert_eq!(cut.export()?.to_vec()?, Vec::from_iter(last_wins));
        cut.validate()
    }

    fn pieces_share_their_scratch(device: &Device) -> Result<()> {
        const PIECE_KEYS: u64 = 1 << 12;
        let (device, meter) = Meter::attach(device)?;
        let keys =
            crate::Buffer::from_slice(&device, &lanework_testing::scattered(0..32 * PIECE_KEYS as usize))?;
        let (list, column) = (SkipList::<u32, u32>::new(&device)?, Column::of(&keys));
        list.reserve(keys.len() as u64)?;
        let before = meter.peak_bytes();
        list.list.0.insert_in_pieces("test", Keys::Numbers(column), Contents::Values(column), PIECE_KEYS)?;
        // The stream's workspace is rounded up to a power of two.
        assert!(meter.peak_bytes() - before <= 2 * PIECE_KEYS * SCRATCH_BYTES_PER_KEY);
        assert_eq!(list.len()?, keys.len() as u64);
        Ok(())
    }
}

//! The read phase.

use std::ffi::c_void;

use lanework_core::raw::Call;
use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::{Buffer, Entries, Key, Pairs, Pass, Phase, Result, Rows, Value, Values, View};
use lanework_epoch::Reclaimer;
use lanework_slab::Allocator;

use super::{Columns, Engine, History};
use crate::Op;
use crate::ffi::{lw_tree_answers, lw_tree_batch, lw_tree_state};

/// A pass of the read phase, and the moment that it reads.
pub struct Reader<'a, K, V, H: History, A: Allocator, R: Reclaimer> {
    engine: &'a Engine<K, V, H, A, R>,
    moment: Option<Box<dyn AsRef<[u8]>>>,
    _pass: Pass<'a>,
}

pub(super) fn len_of(state: &lw_tree_state) -> u64 {
    state.len.iter().fold(0, |len, stripe| stripe.count.wrapping_add(len))
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Engine<K, V, H, A, R> {
    /// Enters the read phase, to read the present.
    pub fn reader(&self) -> Result<Reader<'_, K, V, H, A, R>> {
        Ok(Reader { engine: self, moment: None, _pass: self.enter(Phase::Read)? })
    }
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Reader<'_, K, V, H, A, R> {
    /// Reads an earlier moment instead.
    ///
    /// # Safety
    /// The bytes are an aligned C++ moment of this tree, which is valid on this stream while they live.
    pub unsafe fn at(self, moment: impl AsRef<[u8]> + 'static) -> Self {
        Self { moment: Some(Box::new(moment)), ..self }
    }

    /// Each key's value.
    pub fn get(&self, keys: View<'_, K>) -> Result<Values<V>> {
        let get = self.engine.shared.functions.get.unwrap();
        // SAFETY: `ask` passes valid arguments, and the call fills these columns for each key.
        unsafe {
            let (queue, answers) =
                self.ask(keys, None, |queue, tree, moment, batch, out| get(queue, tree, moment, batch, out))?;
            Ok(adopt_values(&queue, &answers, keys.len()))
        }
    }

    /// Each key's ceil or floor.
    pub fn nearest(&self, keys: View<'_, K>, op: Op) -> Result<Entries<K, V>> {
        let nearest = self.engine.shared.functions.nearest.unwrap();
        // SAFETY: `ask` passes valid arguments, and the call fills these columns for each key.
        unsafe {
            let (queue, answers) = self.ask(keys, None, |queue, tree, moment, batch, out| {
                nearest(queue, tree, moment, batch, op.0.into(), out)
            })?;
            Ok(Entries::new(
                queue.adopt(answers.keys, keys.len()),
                adopt_values(&queue, &answers, keys.len()),
            ))
        }
    }

    /// Each range's size.
    pub fn count(&self, from: View<'_, K>, to: View<'_, K>) -> Result<Buffer<u64>> {
        let count = self.engine.shared.functions.count.unwrap();
        // SAFETY: `ask` passes valid arguments, and the call fills this column for each range.
        unsafe {
            let (queue, answers) = self.ask(from, Some(to), |queue, tree, moment, batch, out| {
                count(queue, tree, moment, batch, out)
            })?;
            Ok(queue.adopt(answers.counts.cast(), from.len()))
        }
    }

    /// Each range's first `limit` pairs.
    pub fn range(&self, from: View<'_, K>, to: View<'_, K>, limit: u64) -> Result<Rows<K, V>> {
        let range = self.engine.shared.functions.range.unwrap();
        // SAFETY: `ask` passes valid arguments, and the call fills the rows' columns.
        unsafe {
            let (queue, answers) = self.ask(from, Some(to), |queue, tree, moment, batch, out| {
                range(queue, tree, moment, batch, limit, out)
            })?;
            Ok(adopt_rows(&queue, &answers, from.len()))
        }
    }

    /// The number of pairs.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> Result<u64> {
        if self.moment.is_none() {
            return Ok(len_of(&self.engine.read_state()?));
        }
        Ok(self.count((&[K::LEAST]).into(), (&[K::GREATEST]).into())?.to_vec()?[0])
    }

    /// # Safety
    /// `call` is one of the tree's C++ reads, and needs no other column than those given.
    unsafe fn ask(
        &self,
        keys: View<'_, K>,
        ends: Option<View<'_, K>>,
        call: impl FnOnce(
            *const lw_queue,
            *const c_void,
            *const c_void,
            &lw_tree_batch,
            &mut lw_tree_answers,
        ) -> lw_failure,
    ) -> Result<(Call<'_>, lw_tree_answers)> {
        let columns = Columns::<K, V>::new(self.engine.device(), keys, None, ends)?;
        let moment =
            self.moment.as_ref().map_or(std::ptr::null(), |moment| (**moment).as_ref().as_ptr().cast());
        let (queue, tree, mut answers) =
            (self.engine.queue(), self.engine.tree_ref(), lw_tree_answers::default());
        // SAFETY: the caller vouches for `call`.
        unsafe { queue.run(|queue| call(queue, tree.as_ptr(), moment, &columns.raw(), &mut answers)) }?;
        Ok((queue, answers))
    }
}

/// # Safety
/// The queued work fills the values and validity of `len` queries.
pub(super) unsafe fn adopt_values<V: Value>(
    queue: &Call<'_>,
    answers: &lw_tree_answers,
    len: usize,
) -> Values<V> {
    // SAFETY: the caller vouches for both.
    unsafe {
        Values::new(queue.adopt(answers.values, len), queue.adopt(answers.validity.cast(), len.div_ceil(8)))
    }
}

/// # Safety
/// The queued work fills the offsets and rows of `len` queries.
pub(super) unsafe fn adopt_rows<K: Key, V: Value>(
    queue: &Call<'_>,
    answers: &lw_tree_answers,
    len: usize,
) -> Rows<K, V> {
    let rows = answers.rows as usize;
    // SAFETY: the caller vouches for all three.
    unsafe {
        let pairs = Pairs::new(queue.adopt(answers.row_keys, rows), queue.adopt(answers.row_values, rows));
        Rows::new(queue.adopt(answers.offsets.cast(), len + 1), pairs)
    }
}

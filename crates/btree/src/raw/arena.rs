//! The memory of string keys. An insert appends its keys' records, and from time to time those that a node still has move to
//! a new chunk. That passes over the tree, so it waits until the arena has about doubled.

use std::ptr;
use std::sync::Arc;

use lanework_core::{Buffer, Result};

use super::quota::Share;
use super::{Access, keys, optional};
use crate::ffi::lw_tree_batch;

const LEAST_CHUNK_WORDS: u64 = 512;

pub(super) struct Arena {
    pub(super) chunks: Vec<Buffer<u64>>,
    /// The unused words at the end of the last chunk.
    left: u64,
    /// The words that the last collection found in use, and those appended since.
    live: u64,
    appended: u64,
    pub(super) collections: u64,
    share: Share,
    /// Each clone is a mixed batch, whose keys must stay put between its passes.
    pins: Arc<()>,
}

impl Arena {
    pub(super) fn new(share: Share) -> Self {
        Self {
            chunks: Vec::new(),
            left: 0,
            live: 0,
            appended: 0,
            collections: 0,
            share,
            pins: Arc::default(),
        }
    }

    pub(super) fn bytes_in_use(&self) -> u64 {
        8 * (self.live + self.appended)
    }

    pub(super) fn device_bytes(&self) -> u64 {
        self.chunks.iter().map(|chunk| 8 * chunk.len() as u64).sum()
    }

    fn append(&mut self, access: &Access<'_, '_>, words: u64) -> Result<*mut u64> {
        if words > self.left {
            let held = self.share.bytes();
            let wanted = held + (held / 4).max(8 * LEAST_CHUNK_WORDS);
            let size = (self.share.grow(held + 8 * words, wanted)? - held) / 8;
            // SAFETY: each record is written before it is read.
            let chunk = unsafe { Buffer::uninitialized(access.device(), size as usize) };
            self.share.shrink(held + if chunk.is_ok() { 8 * size } else { 0 });
            self.chunks.push(chunk?);
            self.left = size;
        }
        let chunk = self.chunks.last().expect("some words were asked for");
        let start = chunk.as_ptr().cast_mut().wrapping_add(chunk.len() - self.left as usize);
        (self.left, self.appended) = (self.left - words, self.appended + words);
        Ok(start)
    }
}

impl Access<'_, '_> {
    /// Exclusive: moves the records of a batch's inserts from its scratch to the arena. It waits, to learn their size.
    /// Nothing is collected while the result lives.
    ///
    /// # Safety
    /// The batch came from `Shared::batch`.
    pub(super) unsafe fn keep_strings(&self, batch: &lw_tree_batch) -> Result<Option<Arc<()>>> {
        let Some(arena) = &self.shared.arena else { return Ok(None) };
        self.call.refuse_capture(" of strings")?;
        let is_due = |times: u64| {
            let (leaves, arena) = (self.bounds().leaves, arena.lock());
            arena.appended > times * (arena.live + 8 * leaves + LEAST_CHUNK_WORDS)
        };
        if is_due(1) && (self.is_quiet() || is_due(3)) {
            optional(self.collect_strings())?;
        }
        let (functions, mut words) = (keys::functions(self.device()), 0);
        let offsets = self.call.scratch::<u64>(batch.count as usize + 1)?;
        // SAFETY: the keys are in the call's scratch, and the arena has the words that were measured.
        unsafe {
            if !batch.values.is_null() {
                self.call.run(|queue| {
                    functions.measure_strings.unwrap()(
                        queue,
                        batch.keys,
                        batch.kinds,
                        batch.count,
                        0,
                        offsets,
                        &mut words,
                    )
                })?;
            }
            if words > 0 {
                let start = arena.lock().append(self, words)?;
                self.call.run(|queue| {
                    functions.keep_strings.unwrap()(queue, batch.keys.cast_mut(), batch.count, offsets, start)
                })?;
            }
        }
        Ok(Some(arena.lock().pins.clone()))
    }

    /// Exclusive: gives back the room of the strings that no node has. It waits, and for a while takes the others' room twice.
    pub(super) fn collect_strings(&self) -> Result<()> {
        let (Some(arena), Some(move_strings)) = (&self.shared.arena, self.functions().move_strings) else {
            return Ok(());
        };
        if Arc::strong_count(&arena.lock().pins) > 1 {
            return Ok(());
        }
        self.without_readers(|| {
            self.free_old_versions(true)?;
            let (tree, mut words) = (self.raw_ref(), 0);
            let mut arena = arena.lock();
            arena.collections += 1;
            let round = arena.collections;
            // SAFETY: nothing else uses the tree, and the new chunk has the words that were counted.
            let chunk = unsafe {
                self.call
                    .run(|queue| move_strings(queue, tree.as_ptr(), round, ptr::null_mut(), &mut words))?;
                let mut chunk = Buffer::uninitialized(self.device(), words.max(1) as usize)?;
                let start = chunk.as_mut_ptr()?;
                self.call.run(|queue| move_strings(queue, tree.as_ptr(), round, start, &mut words))?;
                chunk
            };
            // The old chunks are freed on the streams that made them.
            self.device().synchronize()?;
            (arena.chunks, arena.left, arena.live, arena.appended) = (vec![chunk], 0, words, 0);
            arena.share.shrink(8 * words);
            Ok(())
        })
    }

    /// Changes whenever the tree's strings move.
    pub fn string_moves(&self) -> u64 {
        self.shared.arena.as_ref().map_or(0, |arena| arena.lock().collections)
    }
}

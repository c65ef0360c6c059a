//! A list's memory: its arena and its nodes, what the host knows of their use, and their growth.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use lanework_core::raw::{Call, Status, Storage};
use lanework_core::{Device, Error, Phase, Result};
use lanework_slab::Allocator;

use super::{Definition, List};
use crate::ffi::{LW_SKIPLIST_LEVELS, LW_SKIPLIST_NODE_BYTES};

/// A record's offset has 32 bits, and all ones is none.
const MOST_WORDS: u64 = u32::MAX as u64;
/// A pool counts its free blocks in 31 bits.
const MOST_FREE_NODES: u64 = (1 << 31) - 1;
/// Near a memory limit, the arena and the nodes each take as spare room at most one part in so many of what is left. Neither
/// can use the other's.
const SPARE_PARTS: u64 = 8;
const NODE_BYTES: u64 = LW_SKIPLIST_NODE_BYTES as u64;

/// An amount of room.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Needs {
    /// Of the arena.
    pub(super) words: u64,
    pub(super) nodes: u64,
}

impl Needs {
    /// For entries with number keys, in any batches. A tower has 4/3 nodes on average, and the rest is for chance.
    pub(crate) fn of_numbers(entries: u64) -> Self {
        Self { words: entries.min(MOST_WORDS + 1), nodes: entries.min(1 << 32) * 11 / 8 + 128 }
    }

    /// For entries of one or two `strings` each, with `bytes` in all. A record has two words before its strings, which are
    /// padded to whole ones.
    pub(crate) fn of_strings(entries: u64, strings: u64, bytes: u64) -> Self {
        let words = entries.saturating_mul(2 + strings).saturating_add(bytes / 8);
        Self { words: words.min(MOST_WORDS + 1), ..Self::of_numbers(entries) }
    }

    pub(super) fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self { words: combine(self.words, other.words), nodes: combine(self.nodes, other.nodes) }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    fn bytes(self) -> u64 {
        self.words.saturating_mul(8).saturating_add(self.nodes.saturating_mul(NODE_BYTES))
    }

    /// Both parts, reduced in proportion if they would take more than `bytes`.
    fn scaled_within(self, bytes: u64) -> Self {
        if self.bytes() <= bytes {
            return self;
        }
        let scale = |count| (u128::from(count) * u128::from(bytes) / u128::from(self.bytes())) as u64;
        Self { words: scale(self.words), nodes: scale(self.nodes) }
    }
}

pub(super) struct Room {
    arena: Storage,
    /// What the arena can hold, and its limit as the user gave it.
    most_words: u64,
    limit_bytes: u64,
    /// The words and the nodes that are taken.
    pub(super) taken: Status<2>,
    /// Whether a kernel or a graph may have taken more than `taken` knows of.
    pub(super) is_stale: bool,
    /// The open write scopes, and what they may still take.
    pub(super) scopes: usize,
    pub(super) promised: Needs,
}

impl Room {
    pub(super) fn new(device: &Device, definition: &Definition) -> Result<Self> {
        let limit_bytes = definition.arena_limit.min(8 * MOST_WORDS + 7);
        let most_words = limit_bytes.min(definition.memory_limit).min(device.total_memory()) / 8;
        let mut taken = Status::new(device)?;
        taken.note([0, LW_SKIPLIST_LEVELS.into()]);
        let arena = Storage::new(8 * most_words as usize);
        Ok(Self {
            arena,
            most_words,
            limit_bytes,
            taken,
            is_stale: false,
            scopes: 0,
            promised: Needs::default(),
        })
    }

    pub(super) fn arena_address(&self) -> u64 {
        self.arena.address()
    }

    pub(super) fn arena_words(&self) -> u64 {
        self.arena.usable() as u64 / 8
    }

    /// At least what is taken, unless that is stale.
    pub(super) fn most_taken(&mut self) -> Needs {
        let [words, nodes] = self.taken.bounds();
        Needs { words, nodes }
    }
}

/// All of these but `needs`, `reserve` and `pin` are for the exclusive phase, or for a write scope of a list that is pinned.
impl List {
    /// For entries with `key_bytes` in all, which count only if the keys are strings.
    pub(crate) fn needs(&self, entries: u64, key_bytes: u64) -> Needs {
        if self.has_strings() { Needs::of_strings(entries, 1, key_bytes) } else { Needs::of_numbers(entries) }
    }

    pub(crate) fn reserve(&self, more: Needs) -> Result<()> {
        let call = Call::new(&self.device, "SkipList::reserve")?;
        let _pass = self.enter(&call, Phase::Exclusive)?;
        let room = &mut *self.shared.room.lock();
        let taken = self.count_taken(room)?;
        self.grow(room, taken, more, Needs::default())
    }

    /// Whether the list is sure to have room, by what the host knows without waiting.
    pub(super) fn surely_fits(&self, room: &mut Room, more: Needs) -> bool {
        let most = room.most_taken().plus(more);
        let has_nodes = self.nodes.own.as_ref().is_some_and(|own| most.nodes <= own.pool().capacity());
        !room.is_stale && most.words <= room.arena_words() && has_nodes
    }

    /// Waits for the stream.
    pub(super) fn count_taken(&self, room: &mut Room) -> Result<Needs> {
        // A graph that has gone by now has made its last replay.
        let has_graphs = Arc::strong_count(&self.shared.writing_graphs) > 1;
        let header = self.header()?;
        let nodes = u64::from(LW_SKIPLIST_LEVELS) + header.nodes + header.discarded;
        let taken = Needs { words: header.used.min(room.arena_words()), nodes };
        let unknown = taken.zip(room.most_taken(), u64::saturating_sub);
        room.taken.note([unknown.words, unknown.nodes]);
        room.is_stale = has_graphs || room.scopes > 0;
        Ok(taken)
    }

    /// Grows until `more` fits beside what is `taken`, and `spare` too if there is memory for it.
    pub(super) fn grow(&self, room: &mut Room, taken: Needs, more: Needs, spare: Needs) -> Result<()> {
        let (least, wished) = (taken.plus(more), taken.plus(more).plus(spare));
        let (limit, held) = (self.shared.definition.memory_limit, self.capacity(room).zip(least, u64::max));
        let spare_bytes =
            limit.checked_sub(held.bytes()).ok_or(Error::MemoryLimit { bytes: limit })? / SPARE_PARTS;
        if least.words > room.most_words {
            let bytes = 8 * least.words;
            let limit = Error::MemoryLimit { bytes: room.limit_bytes };
            return Err(if bytes > room.limit_bytes { limit } else { Error::OutOfMemory { bytes } });
        }
        let (words, most_words) = (room.arena_words(), room.most_words.min(held.words + spare_bytes / 8));
        grow_amply(words, least.words, wished.words, most_words, |words| self.grow_arena(room, words))?;

        let Some(own) = &self.nodes.own else { return self.nodes.reserve(more.nodes) };
        let most_nodes = own.limit().min(taken.nodes + MOST_FREE_NODES);
        if least.nodes > most_nodes {
            return Err(Error::OutOfMemory { bytes: least.nodes * NODE_BYTES });
        }
        let most_nodes = most_nodes.min(held.nodes + spare_bytes / NODE_BYTES);
        grow_amply(own.pool().capacity(), least.nodes, wished.nodes, most_nodes, |nodes| {
            own.pool().grow_to(nodes)?;
            // Another scope's stream may count on them as soon as the lock is released.
            if room.scopes > 0 { self.device.synchronize() } else { Ok(()) }
        })
    }

    /// Grows until `more` fits, or as far toward that as the limits allow.
    pub(super) fn grow_within_limits(&self, room: &mut Room, taken: Needs, more: Needs) -> Result<()> {
        // First, so that the two limits below don't skew the proportion.
        let more = more.scaled_within(self.shared.definition.memory_limit);
        let most_nodes = match &self.nodes.own {
            Some(own) => (own.limit() - taken.nodes).min(MOST_FREE_NODES),
            None => self.nodes.make_room(more.nodes).map(|_| 0)?,
        };
        let allowed = more.zip(Needs { words: room.most_words - taken.words, nodes: most_nodes }, u64::min);
        let capacity = self.capacity(room);
        let growth = taken.plus(allowed).zip(capacity, u64::saturating_sub);
        let growth = growth.scaled_within(self.shared.definition.memory_limit - capacity.bytes());
        let free = capacity.plus(growth).zip(taken, u64::saturating_sub);
        self.grow(room, taken, allowed.zip(free, u64::min), Needs::default())
    }

    /// What the list has memory for, apart from the nodes of an allocator that it shares.
    fn capacity(&self, room: &Room) -> Needs {
        Needs {
            words: room.arena_words(),
            nodes: self.nodes.own.as_ref().map_or(0, |own| own.pool().capacity()),
        }
    }

    fn grow_arena(&self, room: &mut Room, words: u64) -> Result<()> {
        let (call, extend) =
            (Call::new(&self.device, "SkipList::reserve")?, self.functions().extend.unwrap());
        // SAFETY: the arena is pinned, or this stream follows all other work. It has the words before kernels learn of them.
        unsafe {
            room.arena.grow(&self.device, 8 * words as usize)?;
            call.run(|queue| extend(queue, self.shared.header.as_ptr().cast_mut(), words))?;
        }
        // Another scope's stream may count on them as soon as the lock is released.
        if room.scopes > 0 { self.device.synchronize() } else { Ok(()) }
    }

    /// Stops the memory from moving for good, for graphs and users' kernels, which keep addresses.
    pub(super) fn pin(&self) -> Result<()> {
        let shared = &*self.shared;
        if shared.is_pinned.load(Ordering::Acquire) {
            return Ok(());
        }
        // A thread that lost the race to pin must not wait for the winner's scope. Gates can tell a deadlock, unlike locks.
        let device = self.device.outside_capture()?;
        let _turn = shared.pinning.enter(device, Phase::Exclusive)?;
        if !shared.is_pinned.load(Ordering::Acquire) {
            let _pass = shared.gate.enter(device, Phase::Exclusive)?;
            // SAFETY: that stream follows all work on the list, and later work follows the pass.
            unsafe {
                shared.room.lock().arena.pin(device)?;
                self.nodes.own.iter().try_for_each(|own| own.on(device)?.pool().set_pinned(true))?;
            }
            shared.is_pinned.store(true, Ordering::Release);
        }
        Ok(())
    }
}

/// Grows from `now` to at least `least`. It tries for `wished`, and for half as much again, so that growth is rare.
fn grow_amply(
    now: u64,
    least: u64,
    wished: u64,
    most: u64,
    mut grow_to: impl FnMut(u64) -> Result<()>,
) -> Result<()> {
    if wished.min(most) <= now {
        return Ok(());
    }
    match grow_to(wished.max(now + now / 2).min(most)) {
        Err(error) if error.is_lack_of_room() && least > now => grow_to(least),
        Err(error) if error.is_lack_of_room() => Ok(()),
        outcome => outcome,
    }
}

//! Tile-cooperative primitives: write an algorithm once, and run it on a GPU or a CPU.
//!
//! The primitives are C++ headers, which `lanework-build` puts on a dependant's include path:
//!
//! | header | holds |
//! |---|---|
//! | `lanework/tile/tile.hpp` | `Tile`, `Lanes` and the `TileLike` concept |
//! | `lanework/tile/node.hpp` | a sorted node: load, search, insert, erase and split |
//! | `lanework/tile/node_lock.hpp` | validated reads and locks |
//! | `lanework/tile/launch.hpp` | one tile for each index, on either back end |
//!
//! The Rust side builds and reads nodes on the host, in the same layout.
//!
//! ```
//! use lanework_tile::{Node, NodeLayout};
//!
//! let node = Node::<u32, u64>::with_entries(&[(1, 10), (5, 50)])?;
//! assert_eq!(node.keys(), [1, 5]);
//! assert_eq!(node.check(14), Ok(()));
//! # Ok::<(), lanework_core::Error>(())
//! ```

use bytemuck::{Pod, Zeroable};

pub use lanework_core::{Buffer, Device, Error, Result, View, Word};

lanework_core::offer_to_kernels!();

/// The most entries that a node can hold. A structure that keeps fewer has the rest of these slots for itself.
pub const MAX_ENTRIES: usize = 14;

/// The handle that names no node.
pub const NO_HANDLE: u32 = u32::MAX;

const SLOTS: usize = 16;
const HIGH_SLOT: usize = 14;
const LOW_SLOT: usize = 15;
const NEXT_SLOT: usize = 14;
const STATUS_SLOT: usize = 15;

mod sealed {
    pub trait Sealed {}
    impl<K, V> Sealed for super::Node<K, V> {}
}

/// A sorted node, as the host reads it.
pub trait NodeLayout: Pod + sealed::Sealed {
    /// The stored key.
    type Key: Word;
    /// The stored value.
    type Value: Word;

    /// The entries' keys.
    fn keys(&self) -> &[Self::Key];

    /// The entries' values.
    fn values(&self) -> &[Self::Value];

    /// The least and greatest key that belong in this node.
    fn fences(&self) -> (Self::Key, Self::Key);

    /// The right neighbour's handle.
    fn next(&self) -> Option<u32>;

    /// Checks the invariants of an unlocked node that holds up to `capacity` entries.
    ///
    /// # Errors
    /// [`Error::Corrupt`], naming the first that is broken.
    fn check(&self, capacity: usize) -> Result<()>;
}

/// The counterpart of C++'s `lanework::Node`.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(16))]
pub struct Node<K, V> {
    keys: [K; SLOTS],
    values: [V; SLOTS],
}

// SAFETY: both fields are arrays of integers.
unsafe impl<K: Word, V: Word> Zeroable for Node<K, V> {}
// SAFETY: as for `Zeroable`. Each array's size is a multiple of the alignment, so there is no padding.
unsafe impl<K: Word, V: Word> Pod for Node<K, V> {}

impl<K: Word, V: Word> Node<K, V> {
    /// An unlocked node for the whole key space.
    ///
    /// # Errors
    /// If there are more than [`MAX_ENTRIES`] entries, or their keys don't ascend.
    pub fn with_entries(entries: &[(K, V)]) -> Result<Self> {
        if entries.len() > MAX_ENTRIES || !entries.is_sorted_by(|a, b| a.0 < b.0) {
            return Err(Error::InvalidInput(format!(
                "a node holds up to {MAX_ENTRIES} entries with ascending keys"
            )));
        }
        let mut node = Self { keys: [K::MAX; SLOTS], values: [V::MAX; SLOTS] };
        for (slot, &(key, value)) in entries.iter().enumerate() {
            (node.keys[slot], node.values[slot]) = (key, value);
        }
        node.keys[LOW_SLOT] = K::narrow(0);
        node.values[STATUS_SLOT] = V::narrow((entries.len() as u64) << 1);
        Ok(node)
    }

    /// The raw contents of one of the 16 slots.
    pub fn slot(&self, slot: usize) -> (K, V) {
        (self.keys[slot], self.values[slot])
    }

    fn count(&self) -> usize {
        self.values[STATUS_SLOT].widen() as usize >> 1 & 15
    }
}

impl<K: Word, V: Word> NodeLayout for Node<K, V> {
    type Key = K;
    type Value = V;

    fn keys(&self) -> &[K] {
        &self.keys[..self.count()]
    }

    fn values(&self) -> &[V] {
        &self.values[..self.count()]
    }

    fn fences(&self) -> (K, K) {
        (self.keys[LOW_SLOT], self.keys[HIGH_SLOT])
    }

    fn next(&self) -> Option<u32> {
        Some(self.values[NEXT_SLOT].widen() as u32).filter(|&handle| handle != NO_HANDLE)
    }

    fn check(&self, capacity: usize) -> Result<()> {
        let (low, high) = self.fences();
        let is_clear = |slot| self.slot(slot) == (K::MAX, V::MAX);
        let fault = if self.values[STATUS_SLOT].widen() & 1 == 1 {
            "is locked"
        } else if self.count() > capacity.min(MAX_ENTRIES) {
            "holds too many entries"
        } else if !self.keys().is_sorted_by(|a, b| a < b) {
            "has keys out of order"
        } else if low > high || !self.keys().iter().all(|key| (low..=high).contains(key)) {
            "has keys outside its fences"
        } else if !(self.count()..capacity.min(MAX_ENTRIES)).all(is_clear) {
            "has unused slots that aren't clear"
        } else {
            return Ok(());
        };
        Err(Error::Corrupt(format!("the node from {low:?} to {high:?} {fault}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_names_each_broken_invariant() {
        type Damage = fn(&mut Node<u32, u32>);
        let faults: [(Damage, &str); 5] = [
            (|node| node.values[STATUS_SLOT] |= 1, "locked"),
            (|node| node.values[STATUS_SLOT] = 15 << 1, "too many"),
            (|node| node.keys.swap(0, 1), "out of order"),
            (|node| node.keys[HIGH_SLOT] = 4, "outside its fences"),
            (|node| node.values[9] = 0, "aren't clear"),
        ];
        for (damage, expected) in faults {
            let mut node = Node::with_entries(&[(1, 1), (5, 5)]).unwrap();
            damage(&mut node);
            assert!(node.check(14).unwrap_err().to_string().contains(expected), "{expected}");
        }
    }
}

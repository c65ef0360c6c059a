//! A node that has been copied to the host, for any types.

use std::rc::Rc;

use lanework_core::raw::KeyType;
use lanework_core::{Error, Result};
use lanework_tile::{MAX_ENTRIES, NO_HANDLE};

use crate::ffi::LW_LONGEST_STRING_KEY;

const SLOTS: usize = 16;

/// A stored key.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostKey {
    /// Any but a string.
    Number(u128),
    /// A string, and its nudge: -1 for the fence just before it.
    String(Rc<[u8]>, i8),
    /// What comes after all strings.
    End,
}

/// A node that has been checked.
#[derive(Debug, Clone)]
pub struct HostNode {
    /// The least and greatest key that belong in it.
    pub fences: (HostKey, HostKey),
    /// The key after those, unless it is the last node.
    pub next_low: Option<HostKey>,
    /// The low words of the key and value in each of the two slots that a history may use.
    pub spare: [(u64, u64); 2],
    pub(super) entries: Vec<(HostKey, u64)>,
    pub(super) next: Option<u32>,
}

impl HostNode {
    /// Whether its keys start with the least.
    pub fn is_first(&self) -> bool {
        match &self.fences.0 {
            HostKey::Number(number) => *number == 0,
            HostKey::String(string, nudge) => string.is_empty() && *nudge == 0,
            HostKey::End => false,
        }
    }
}

/// Reads a tree's nodes.
pub(super) struct Parser {
    pub(super) key: KeyType,
    /// The address and the words of each chunk of the arena.
    pub(super) chunks: Vec<(u64, Vec<u64>)>,
}

fn number_at(column: &[u8], slot: usize) -> u128 {
    let (width, mut bytes) = (column.len() / SLOTS, [0; 16]);
    bytes[..width].copy_from_slice(&column[slot * width..][..width]);
    u128::from_le_bytes(bytes)
}

impl Parser {
    /// Checks the invariants of an unlocked node that holds up to `capacity` entries.
    pub(super) fn node(&self, bytes: &[u8], capacity: usize) -> Result<HostNode> {
        let (keys, values) = bytes.split_at(SLOTS * self.key.bytes());
        let (key, value) = (|slot| self.key(number_at(keys, slot)), |slot| number_at(values, slot) as u64);
        let all_ones =
            |column: &[u8], slot| number_at(column, slot).count_ones() as usize == 8 * column.len() / SLOTS;
        let (low, high, status) = (key(15)?, key(14)?, value(15));
        let count = status as usize >> 1 & 15;
        let entries =
            (0..count.min(capacity)).map(|slot| Ok((key(slot)?, value(slot)))).collect::<Result<Vec<_>>>()?;
        let fault = if status & 1 == 1 {
            "is locked"
        } else if count > capacity {
            "holds too many entries"
        } else if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            "has keys out of order"
        } else if low > high || entries.iter().any(|(key, _)| *key < low || *key > high) {
            "has keys outside its fences"
        } else if !(count..capacity).all(|slot| all_ones(keys, slot) && all_ones(values, slot)) {
            "has unused slots that aren't clear"
        } else {
            let next_low = (!all_ones(keys, 14)).then(|| match &high {
                HostKey::Number(number) => HostKey::Number(number + 1),
                HostKey::String(string, nudge) => HostKey::String(string.clone(), nudge + 1),
                HostKey::End => HostKey::End,
            });
            let spare =
                [MAX_ENTRIES - 2, MAX_ENTRIES - 1].map(|slot| (number_at(keys, slot) as u64, value(slot)));
            return Ok(HostNode {
                fences: (low, high),
                next_low,
                spare,
                entries,
                next: Some(value(14) as u32).filter(|&next| next != NO_HANDLE),
            });
        };
        Err(Error::Corrupt(format!("the node from {low:?} to {high:?} {fault}")))
    }

    /// `string_key.hpp` has the layout.
    fn key(&self, stored: u128) -> Result<HostKey> {
        let (length, address) = ((stored >> 112) as usize, (stored >> 64) as u64 & 0xffff_ffff_fff8);
        if self.key != KeyType::String {
            return Ok(HostKey::Number(stored));
        } else if length > LW_LONGEST_STRING_KEY as usize {
            return Ok(HostKey::End);
        }
        let in_chunk = |(start, words): &(u64, Vec<u64>)| {
            Some(words.get(address.checked_sub(*start)? as usize / 8..)?.get(1..length.div_ceil(8))?.to_vec())
        };
        let rest = if length > 8 { self.chunks.iter().find_map(in_chunk) } else { Some(Vec::new()) };
        let rest = rest.ok_or_else(|| Error::Corrupt("a key's bytes lie outside the arena".into()))?;
        let bytes = [stored as u64].into_iter().chain(rest).flat_map(u64::to_be_bytes).take(length);
        Ok(HostKey::String(bytes.collect(), ((stored >> 64) as i8) << 5 >> 5))
    }
}

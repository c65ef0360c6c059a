//! Checking the old versions of a tree that has been copied to the host.

use lanework_btree::raw::{HostNode, OldVersions};
use lanework_core::{Error, Result};
use lanework_tile::NO_HANDLE;

use crate::ffi::lw_old_version;

pub(crate) fn stamp(leaf: &HostNode) -> u64 {
    let [low, high] = leaf.spare.map(|(_, value)| value);
    high << 32 | low
}

/// It may dangle, unless a snapshot older than the leaf is held.
pub(crate) fn kept_link(leaf: &HostNode) -> Option<u32> {
    Some(leaf.spare[1].0 as u32).filter(|&handle| handle != NO_HANDLE)
}

fn corrupt<T>(fault: String) -> Result<T> {
    Err(Error::Corrupt(fault))
}

pub(crate) fn check_history(
    now: u64,
    held: &[u64],
    log: &[lw_old_version],
    leaves: &[HostNode],
    old: &OldVersions,
) -> Result<()> {
    if leaves.iter().any(|leaf| stamp(leaf) > now) {
        return corrupt("a leaf is stamped in the future".into());
    }
    if let Some(entry) = log.iter().find(|entry| {
        stamp(&old[&(entry.handle as u32)]) != entry.born || entry.born >= entry.until || entry.until > now
    }) {
        return corrupt(format!("old version {} has a wrong lifetime", entry.handle));
    }
    held.iter().try_for_each(|&version| {
        check_coverage(version, log, leaves, old)?;
        leaves.iter().try_for_each(|leaf| check_chain(version, leaf, old))
    })
}

/// Whatever a snapshot doesn't find in a live leaf, it must find in exactly one old version.
fn check_coverage(
    version: u64,
    log: &[lw_old_version],
    leaves: &[HostNode],
    old: &OldVersions,
) -> Result<()> {
    let seen = log.iter().filter(|entry| (entry.born..entry.until).contains(&version));
    let live = leaves.iter().filter(|leaf| stamp(leaf) <= version);
    let mut nodes: Vec<_> = seen.map(|entry| &old[&(entry.handle as u32)]).chain(live).collect();
    nodes.sort_unstable_by_key(|node| &node.fences);
    let spans_all = nodes.first().is_some_and(|node| node.is_first())
        && nodes.last().is_some_and(|node| node.next_low.is_none());
    if spans_all && nodes.windows(2).all(|pair| pair[0].next_low.as_ref() == Some(&pair[1].fences.0)) {
        return Ok(());
    }
    corrupt(format!("the leaves that snapshot {version} sees don't tile the key space"))
}

fn check_chain(version: u64, leaf: &HostNode, old: &OldVersions) -> Result<()> {
    let ((low, high), mut newer) = (&leaf.fences, leaf);
    while let Some(handle) = kept_link(newer).filter(|_| stamp(newer) > version) {
        match old.get(&handle) {
            Some(older)
                if stamp(older) < stamp(newer) && older.fences.0 <= *low && *high <= older.fences.1 =>
            {
                newer = older
            }
            _ => {
                return corrupt(format!(
                    "snapshot {version} follows a wrong link from the leaf that starts at {low:?}"
                ));
            }
        }
    }
    Ok(())
}

use std::ffi::c_void;

use bytemuck::Pod;
use lanework_core::raw::Call;
use lanework_core::{Device, Result, Word};
use lanework_tile::{MAX_ENTRIES, Node};

use super::OldVersions;
use crate::ffi::lw_tree_functions;

/// A tree, as C++ calls take it.
pub struct Site<'a> {
    /// The stream of the handle that holds the pass.
    pub queue: Call<'a>,
    /// The tree's ref.
    pub tree: *const c_void,
    /// Its compiled calls.
    pub functions: &'static lw_tree_functions,
}

/// How hard to try to free old versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// Whatever it costs.
    Now,
    /// If enough can be freed to repay a pass over a tree of about this many leaves.
    IfWorthwhile(u64),
}

/// The host's side of a versioning policy. The defaults keep no history.
///
/// # Safety
/// `Ref` has the layout of the C++ policy, and a ref's memory stays valid until the next exclusive call on `self`.
pub unsafe trait History: Sized + Send + Sync + 'static {
    /// What kernels take.
    type Ref: Pod + Send + Sync;
    /// What a concurrent phase needs in order to keep snapshots.
    type Table;
    /// A snapshot that a kernel kept.
    type Kept;
    /// The entries in a leaf.
    const LEAF_CAPACITY: usize;
    /// Whether there can be snapshots.
    const VERSIONED: bool;
    /// The bookkeeping for each old version.
    const BYTES_PER_VERSION: u64;

    /// The history of an empty tree.
    fn new(device: &Device) -> Result<Self>;

    /// Valid while the caller holds a pass.
    fn device_ref(&self) -> Self::Ref;

    /// Starts a concurrent phase in which kernels may keep this many snapshots.
    fn open_table(&self, device: &Device, snapshots: u64, history: &mut Self::Ref) -> Result<Self::Table>;

    /// Ends it, after its kernels and before its pass does.
    fn adopt(&self, device: &Device, table: Self::Table) -> Result<Vec<Self::Kept>>;

    /// The snapshots that the host holds.
    fn snapshots(&self) -> u64 {
        0
    }

    /// Whether a write may log an old version.
    fn may_log(&self) -> bool {
        false
    }

    /// Concurrent: sets aside room to log this many more old versions, if there is enough already, and if `expect` has
    /// been told that snapshots may be kept. Kernels check the room for themselves.
    fn claim(&self, _versions: u64, _keeps_snapshots: bool) -> bool {
        true
    }

    /// Exclusive: makes sure that the next such claim succeeds. The pool has at most `limit` blocks.
    fn expect(&self, _device: &Device, _versions: u64, _keeps_snapshots: bool, _limit: u64) -> Result<()> {
        Ok(())
    }

    /// Exclusive: sets aside room for this many, for work that doesn't check.
    fn secure(&self, _device: &Device, _versions: u64, _limit: u64) -> Result<()> {
        Ok(())
    }

    /// Exclusive: frees old versions that no snapshot sees.
    fn prune(&self, _site: &Site<'_>, _urgency: Urgency) -> Result<()> {
        Ok(())
    }

    /// Exclusive: notes that leaves were just merged.
    fn note_merge(&self, _device: &Device) -> Result<()> {
        Ok(())
    }

    /// Exclusive: the handles of the logged old versions.
    fn list_versions(&self, _device: &Device) -> Result<Vec<u32>> {
        Ok(Vec::new())
    }

    /// Exclusive: the number of logged old versions, and the bytes that the log takes.
    fn count_versions(&self, _device: &Device) -> Result<(u64, u64)> {
        Ok((0, 0))
    }

    /// Exclusive: checks the old versions against the live leaves.
    fn validate<K: Word, V: Word>(
        &self,
        _device: &Device,
        _leaves: &[Node<K, V>],
        _old: &OldVersions<K, V>,
    ) -> Result<()> {
        Ok(())
    }

    /// When a leaf's contents came to be, and the next older version that a held snapshot may want.
    fn lineage<K: Word, V: Word>(&self, _leaf: &Node<K, V>) -> Option<(u64, Option<u32>)> {
        None
    }
}

/// The plain tree's policy.
#[derive(Debug)]
pub struct NoHistory;

// SAFETY: the C++ policy is one unused word.
unsafe impl History for NoHistory {
    type Ref = u64;
    type Table = ();
    type Kept = ();
    const LEAF_CAPACITY: usize = MAX_ENTRIES;
    const VERSIONED: bool = false;
    const BYTES_PER_VERSION: u64 = 0;

    fn new(_: &Device) -> Result<Self> {
        Ok(Self)
    }

    fn device_ref(&self) -> u64 {
        0
    }

    fn open_table(&self, _: &Device, _: u64, _: &mut u64) -> Result<()> {
        Ok(())
    }

    fn adopt(&self, _: &Device, (): ()) -> Result<Vec<()>> {
        Ok(Vec::new())
    }
}

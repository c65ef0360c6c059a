//! What a versioning policy gives the tree.

use std::any::Any;

use lanework_core::raw::ffi::lw_status;
use lanework_core::{Buffer, Device, Result};

use super::{Access, HostNode, OldVersions};

/// The tree's array for the policy, with an entry for each block that may become an old version.
#[derive(Debug, Clone, Copy)]
pub struct Log {
    /// Its device address.
    pub address: u64,
    /// How many entries it has room for.
    pub entries: u64,
}

/// The host's side of a versioning policy.
///
/// # Safety
/// `push_ref` gives the C++ policy that the tree's kernels were compiled for, and the other methods tell the truth about it.
pub unsafe trait History: Any + Send + Sync {
    /// Appends what kernels take. `kept` is a count and then room for the versions that they keep.
    fn push_ref(
        &self,
        words: &mut Vec<u64>,
        log: Log,
        kept: Option<&Buffer<u64>>,
        is_for_graph: bool,
        has_readers: bool,
    );

    /// The snapshots that the host holds.
    fn snapshots(&self) -> u64;

    /// Whether any has been released since the last pruning.
    fn has_releases(&self) -> bool;

    /// Notes that kernels may take snapshots, from now on if they are in a graph.
    fn expect_snapshots_in_kernels(&self, is_for_graph: bool);

    /// Takes over a snapshot that a kernel kept.
    ///
    /// # Safety
    /// The caller is still in that kernel's phase.
    unsafe fn adopt(&self, access: &Access<'_, '_>, version: u64) -> Box<dyn Any>;

    /// Tells the tree's graphs of the host's snapshots.
    ///
    /// # Safety
    /// The caller holds an exclusive pass on this stream, here and below.
    unsafe fn update_graphs(&self, device: &Device) -> Result<()>;

    /// If any snapshot has been released, frees the old versions that no other sees, and reports through `begin()`.
    /// Says whether it did.
    ///
    /// # Safety
    /// As above.
    unsafe fn prune(&self, access: &Access<'_, '_>, begin: &dyn Fn() -> lw_status) -> Result<bool>;

    /// The handles of the log's first entries.
    ///
    /// # Safety
    /// As above, and the log has so many in use.
    unsafe fn list_versions(&self, device: &Device, log: Log) -> Result<Vec<u32>>;

    /// Checks the old versions against the live leaves.
    ///
    /// # Safety
    /// As for `list_versions`.
    unsafe fn validate(
        &self,
        device: &Device,
        log: Log,
        leaves: &[HostNode],
        old: &OldVersions,
    ) -> Result<()>;

    /// When a leaf's contents came to be, and the next older version that a held snapshot may want.
    fn lineage(&self, leaf: &HostNode) -> (u64, Option<u32>);
}

/// A snapshot as C++ names it, and what keeps that valid.
pub struct Moment {
    /// The C++ policy's `Moment`.
    pub words: [u64; 4],
    /// Must live until the kernels that read it are queued.
    pub held: Box<dyn Any + Send>,
}

/// An earlier version of a tree.
///
/// # Safety
/// `moment` fails unless the access is to its own tree, and then gives a moment that is valid under that pass.
pub unsafe trait PointInTime: Any + Send + Sync {
    /// Whether `moment` can order a stream after the writes that this time has, without the tree's gate.
    fn is_settled(&self) -> bool;

    /// For kernels on the access's stream.
    fn moment(&self, access: &Access<'_, '_>) -> Result<Moment>;
}

//! A snapshot, for any types and parts.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use lanework_btree::raw::{Access, Domain, Moment, PointInTime, Tree};
use lanework_core::raw::StreamEvent;
use lanework_core::sync::Mutex;
use lanework_core::{Buffer, Device, Error, Result};

use crate::ffi::{self, lw_moment};
use crate::registry::Lease;
use crate::versions::{self, Versions};

/// A handle to a snapshot, on one stream.
#[derive(Clone)]
pub struct RawSnapshot {
    // Declared first, so that the lease has ended by the time the tree is dropped.
    pub(crate) version: Arc<Version>,
    pub(crate) tree: Tree,
}

/// A snapshot that doesn't keep its tree alive. A store's trees own the snapshots from before a transaction, for good if that
/// can't be undone, so those must not own the trees.
struct Detached(Arc<Version>);

/// What a snapshot's clones share.
pub(crate) struct Version {
    lease: Lease,
    /// The end of the writes that it sees, for reads that don't enter the tree's gate. It is unknown if a kernel took the
    /// snapshot, as others may still have been writing. There is none if the tree wasn't open to such reads, as opening it
    /// orders them.
    written: OnceLock<Option<StreamEvent>>,
    listing: Mutex<Listing>,
}

/// The last answer to whether the snapshot has orphans, and as of when.
struct Listing {
    /// The tree's `merge_count`, and the merges that had really happened if the host knew.
    as_of: (Option<u64>, Option<u64>),
    string_moves: u64,
    orphans: Option<Arc<Orphans>>,
}

/// A leaf that a merge made has no chain of old versions, so the snapshot lists all that it sees, in key order.
struct Orphans {
    lows: Buffer<u8>,
    /// After their number.
    handles: Buffer<u32>,
}

impl Version {
    pub(crate) fn new(access: &Access<'_, '_>, lease: Lease) -> Self {
        let listing = Listing {
            as_of: (access.merge_count(), None),
            string_moves: access.string_moves(),
            orphans: None,
        };
        Self { lease, written: OnceLock::new(), listing: Mutex::new(listing) }
    }

    fn settle(&self, access: &Access<'_, '_>) -> Result<()> {
        if self.written.get().is_none() && access.follows_all_writes() {
            let _ = self
                .written
                .set(access.is_open_to_readers().then(|| StreamEvent::now(access.device())).transpose()?);
        }
        Ok(())
    }

    pub(crate) fn number(&self) -> u64 {
        self.lease.version()
    }
}

impl RawSnapshot {
    /// The present version or, while a transaction is open, the one before it.
    ///
    /// # Panics
    /// If the tree has no versions.
    pub fn take(tree: &Tree) -> Result<Self> {
        let committed = || tree.before_transaction().map(|(before, _)| Ok(Self::attach(&*before, tree)));
        committed().unwrap_or_else(|| {
            // One may have begun, and written, while this waited.
            tree.take_snapshot(|access| Self::take_unless(tree, access, committed))
        })
    }

    /// The present version. The pass is this tree's, and keeps other writers out.
    pub(crate) fn take_under(tree: &Tree, access: &Access<'_, '_>) -> Result<Self> {
        Self::take_unless(tree, access, || None)
    }

    /// Transactions open under the clock's lock, so `committed` is asked under it.
    fn take_unless(
        tree: &Tree,
        access: &Access<'_, '_>,
        committed: impl Fn() -> Option<Result<Self>>,
    ) -> Result<Self> {
        let mut clock = tree.domain().map(Domain::clock);
        if let Some(before) = committed() {
            return before;
        }
        let snapshot = Self::take_numbered(tree, access, clock.as_deref().copied().unwrap_or(0))?;
        clock.iter_mut().for_each(|next| **next = snapshot.number() + 1);
        Ok(snapshot)
    }

    /// Likewise, numbered `least` or more, for a caller that has any domain's clock.
    pub(crate) fn take_numbered(tree: &Tree, access: &Access<'_, '_>, least: u64) -> Result<Self> {
        let version = Version::new(access, Versions::of(tree).take(access.device(), least)?);
        version.settle(access)?;
        Ok(Self::new(tree, version))
    }

    /// For a domain to keep.
    pub(crate) fn detach(self) -> Arc<dyn PointInTime> {
        Arc::new(Detached(self.version))
    }

    /// The reverse of [`detach`](Self::detach), with a handle to the same tree.
    pub(crate) fn attach(time: &dyn PointInTime, tree: &Tree) -> Self {
        let Detached(version) = (time as &dyn Any).downcast_ref().expect("a domain keeps detached snapshots");
        Self { version: version.clone(), tree: tree.clone() }
    }

    pub(crate) fn new(tree: &Tree, version: Version) -> Self {
        Self { version: Arc::new(version), tree: tree.clone() }
    }

    /// Its version.
    pub fn number(&self) -> u64 {
        self.version.number()
    }

    /// Its tree, on this handle's stream.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// The same snapshot on another stream.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { version: self.version.clone(), tree: self.tree.on(device)? })
    }
}

impl Version {
    /// For kernels on the access's stream, if that is to this version's tree.
    fn moment(self: &Arc<Self>, access: &Access<'_, '_>) -> Result<Moment> {
        if !Versions::has_leased(access, &self.lease) {
            return Err(Error::InvalidInput("the snapshot is of another tree".into()));
        }
        self.settle(access)?;
        if let Some(Some(written)) = self.written.get().filter(|_| access.is_beside_writers()) {
            written.order_before(access.device())?;
        }
        let orphans = self.orphans(access)?;
        let words = bytemuck::cast(self.raw_moment(access, orphans.as_deref())?);
        Ok(Moment { words, held: Box::new((self.clone(), orphans)) })
    }

    /// It doesn't wait. Where the host can't tell whether leaves have merged, the kernel does.
    fn orphans(&self, access: &Access<'_, '_>) -> Result<Option<Arc<Orphans>>> {
        let (mut listing, count) = (self.listing.lock(), access.merge_count());
        // A list has its keys' addresses.
        let string_moves = access.string_moves();
        if std::mem::replace(&mut listing.string_moves, string_moves) != string_moves {
            (listing.as_of, listing.orphans) = ((None, None), None);
        }
        if count.is_some() && count == listing.as_of.0 {
            return Ok(listing.orphans.clone());
        }
        let known = access.known_merges();
        let is_unchanged = known.is_some_and(|(merges, merged_at)| {
            // A reported clock is cut off at 2^40 - 1.
            Some(merges) == listing.as_of.1 || merged_at <= self.number().min((1 << 40) - 2)
        });
        if !is_unchanged {
            listing.orphans = self.list_orphans(access)?.map(Arc::new);
        }
        listing.as_of = (count, known.map(|(merges, _)| merges));
        Ok(listing.orphans.clone())
    }

    fn list_orphans(&self, access: &Access<'_, '_>) -> Result<Option<Orphans>> {
        let (most, device) = (access.bounds().versions as usize, access.device());
        if most == 0 {
            return Ok(None);
        }
        // SAFETY: the log has at most so many entries, and the call writes their number and all that it counts.
        unsafe {
            let lows = Buffer::uninitialized(device, most * access.key_type().bytes())?;
            let orphans = Orphans { lows, handles: Buffer::uninitialized(device, most + 1)? };
            let (moment, list) =
                (self.raw_moment(access, Some(&orphans))?, versions::functions(access).list_orphans);
            access.call.run(|queue| list.unwrap()(queue, access.raw_ref().as_ptr(), &moment))?;
            Ok(Some(orphans))
        }
    }

    fn raw_moment(&self, access: &Access<'_, '_>, orphans: Option<&Orphans>) -> Result<lw_moment> {
        let kind =
            if access.is_beside_writers() { ffi::LW_MOMENT_BESIDE_WRITERS } else { ffi::LW_MOMENT_HELD };
        let mut raw = lw_moment { version: self.number(), kind, ..Default::default() };
        if let Some(Orphans { lows, handles }) = orphans {
            raw.orphan_lows = lows.view().resident_on(access.device())?.as_ptr() as u64;
            raw.orphan_handles = handles.view().resident_on(access.device())?.as_ptr() as u64;
            raw.most_orphans = handles.len() as u32 - 1;
        }
        Ok(raw)
    }
}

// SAFETY: the version checks the tree, and its moment holds the lease and the orphans.
unsafe impl PointInTime for RawSnapshot {
    fn is_settled(&self) -> bool {
        self.version.written.get().is_some()
    }

    fn moment(&self, access: &Access<'_, '_>) -> Result<Moment> {
        self.version.moment(access)
    }
}

// SAFETY: likewise.
unsafe impl PointInTime for Detached {
    fn is_settled(&self) -> bool {
        self.0.written.get().is_some()
    }

    fn moment(&self, access: &Access<'_, '_>) -> Result<Moment> {
        self.0.moment(access)
    }
}

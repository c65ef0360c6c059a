//! What the host knows of a table. Methods that take a `Call` need the exclusive phase.

use std::sync::Arc;

use lanework_core::raw::{Call, Status, sample};
use lanework_core::{Buffer, Device, Error, Result};

use super::sizes::Sizes;
use super::storage::{Layout, Target};
use super::{MakeHasher, Parts, Storage};
use crate::builder::Options;
use crate::ffi::{lw_cuckoo, lw_cuckoo_functions, lw_cuckoo_root};

/// The spills that a table may have before the next write rehashes it. Each slows only a few misses.
pub(super) const FEW_SPILLS: u64 = 16;

pub(super) struct State {
    pub(super) functions: &'static lw_cuckoo_functions,
    pub(super) hasher: MakeHasher,
    pub(super) storage: Arc<Storage>,
    pub(super) sizes: Sizes,
    /// An `lw_cuckoo_root`, and room for the `CuckooRef` after it.
    pub(super) root: Buffer<u8>,
    pub(super) occupancy: Occupancy,
    pub(super) rehashes: u64,
    pub(super) reseeds: u64,
    /// More than `FEW_SPILLS` if a rehash has failed to get rid of them.
    pub(super) tolerated_spills: u64,
    /// If a scope's kernel has found no room since the last rehash: an upper bound on the keys held then.
    pub(super) crowded_len: Option<u64>,
    /// The new seeds that were tried at this size, since a scope last found room for everything.
    pub(super) scope_reseeds: u32,
    /// How many of the root's refused replays `check` has reported.
    reported_refusals: u64,
}

/// How full the table can be once all queued work is done. It never waits.
pub(super) struct Occupancy {
    /// The keys held, and the spills.
    status: Status<2>,
    /// A second bound, which falls as soon as a `clear` is queued.
    most_len: u64,
    /// Each graph that writes the table holds a clone.
    graphs: Arc<()>,
    /// Whether such a graph has lived since the last count.
    has_had_graph: bool,
    /// The scopes that have not yet said what their kernels added. One that panics never does.
    open_scopes: u64,
}

impl Occupancy {
    /// An upper bound on the keys held, if `is_known`.
    pub(super) fn most_len(&mut self) -> u64 {
        self.most_len = self.most_len.min(self.status.bounds()[0]);
        self.most_len
    }

    pub(super) fn is_known(&self) -> bool {
        !self.has_had_graph && self.open_scopes == 0
    }

    pub(super) fn has_had_graph(&self) -> bool {
        self.has_had_graph
    }

    /// As last reported.
    pub(super) fn spills(&mut self) -> u64 {
        self.status.latest().0[1]
    }

    /// For work that reports nothing, and adds at most this many keys.
    pub(super) fn add_unreported(&mut self, keys: u64) {
        self.most_len = self.most_len.saturating_add(keys);
        self.status.note([keys, 0]);
    }

    pub(super) fn open_scope(&mut self, announced: u64) {
        self.add_unreported(announced);
        self.open_scopes += 1;
    }

    /// Its kernels may have added more than it announced. `len` was read after they ended.
    pub(super) fn close_scope(&mut self, len: u64) {
        let surplus = len.saturating_sub(self.most_len());
        self.add_unreported(surplus);
        self.open_scopes -= 1;
    }
}

impl State {
    pub(super) fn new(
        call: &Call<'_>,
        parts: Parts,
        functions: &'static lw_cuckoo_functions,
        options: Options,
    ) -> Result<Self> {
        let (device, hasher) = (call.device(), (parts.hasher)(options.seed));
        let ref_bytes = size_of::<lw_cuckoo>() + size_of_val(&hasher.words[..]);
        if (functions.table_bytes as usize, functions.column_bytes as usize)
            != (ref_bytes, parts.column_bytes)
        {
            return Err(Error::InvalidInput(
                "the kernels were compiled for other parts than the table has".into(),
            ));
        }
        let sizes = Sizes::new(functions.bucket_slots, &options)?;
        let Options { seed, eviction_bound, .. } = options;
        let layout = Layout { buckets: sizes.buckets_for(options.capacity), seed, eviction_bound };
        let root = Buffer::zeroed(device, size_of::<lw_cuckoo_root>() + ref_bytes)?;
        let storage = Arc::new(Storage::new(device, layout, hasher, root.as_ptr() as u64)?);
        let status = Status::new(device)?;
        let mut state = Self {
            functions,
            hasher: parts.hasher,
            storage,
            sizes,
            root,
            occupancy: Occupancy {
                status,
                most_len: 0,
                graphs: Arc::new(()),
                has_had_graph: false,
                open_scopes: 0,
            },
            rehashes: 0,
            reseeds: 0,
            tolerated_spills: FEW_SPILLS,
            crowded_len: None,
            scope_reseeds: 0,
            reported_refusals: 0,
        };
        state.publish(call)?;
        Ok(state)
    }

    pub(super) fn slots(&self) -> u64 {
        self.sizes.slots(self.storage.layout.buckets)
    }

    pub(super) fn capacity(&self) -> u64 {
        self.sizes.capacity(self.storage.layout.buckets)
    }

    /// The target of a launch that reports its counts, and adds at most this many keys.
    pub(super) fn begin_change(&mut self, call: &Call<'_>, most_new: u64) -> Result<Target> {
        let occupancy = &mut self.occupancy;
        call.hold_for_graph(&occupancy.graphs)?;
        occupancy.has_had_graph |= call.is_captured();
        occupancy.most_len = occupancy.most_len.saturating_add(most_new);
        Ok(self.storage.target(call, occupancy.status.begin(call, [most_new, 0])))
    }

    /// Has the device report its counts, and tells graphs of the present storage.
    pub(super) fn publish(&mut self, call: &Call<'_>) -> Result<()> {
        let (publish, status) = (self.functions.publish.unwrap(), self.occupancy.status.begin(call, [0, 0]));
        let (table, root) = (self.storage.as_ptr(), self.root.as_ptr().cast_mut().cast());
        // SAFETY: the root has room for the table's ref, and the phase keeps replays away from it.
        unsafe { call.run(|queue| publish(queue, table, self.capacity(), root, status)) }
    }

    /// Makes the occupancy exact, and returns the number of keys. It waits, unless the last report will do.
    pub(super) fn recount(&mut self, call: &Call<'_>) -> Result<u64> {
        if !(self.occupancy.is_known() && self.occupancy.status.is_exact()) {
            // A graph that has gone by now can't be replayed after the report.
            let has_graph = Arc::strong_count(&self.occupancy.graphs) > 1;
            self.publish(call)?;
            self.occupancy.status.wait(call.device())?;
            (self.occupancy.has_had_graph, self.occupancy.open_scopes) = (has_graph, 0);
        }
        self.occupancy.most_len = self.occupancy.status.bounds()[0];
        Ok(self.occupancy.most_len)
    }

    pub(super) fn clear(&mut self, call: &Call<'_>) -> Result<()> {
        // SAFETY: the phase is exclusive.
        unsafe { self.storage.clear(call.device()) }?;
        (self.occupancy.most_len, self.tolerated_spills) = (0, FEW_SPILLS);
        self.publish(call)
    }

    /// Waits, and gives the replayed writes that were refused since the last time.
    pub(super) fn take_refused_replays(&mut self, device: &Device) -> Result<u64> {
        // SAFETY: the buffer starts with a root.
        let refused =
            unsafe { sample::<lw_cuckoo_root>(device, self.root.as_ptr() as u64, 1) }?[0].refused_replays;
        Ok(refused - std::mem::replace(&mut self.reported_refusals, refused))
    }
}

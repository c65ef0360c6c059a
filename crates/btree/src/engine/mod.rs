//! The host's side of both trees. It is public only for `lanework-mvbtree`, which plugs in its [`History`].

mod concurrent;
mod edit;
mod graphviz;
mod history;
mod inspect;
mod mix;
mod read;
mod room;

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
pub use concurrent::Demand;
pub use history::{History, NoHistory, Site, Urgency};
pub use inspect::{OldVersions, Stats};
use lanework_core::kernel::{Kernels, Resident};
use lanework_core::raw::{Call, KernelsFn, PerBackend, check_length};
use lanework_core::sync::Mutex;
use lanework_core::{Buffer, Device, Error, Gate, Key, Phase, Result, Value, View};
use lanework_epoch::Reclaimer;
use lanework_slab::Allocator;
pub use read::Reader;
use room::Books;
pub use room::bytes_per_leaf;

use crate::ffi::{lw_tree, lw_tree_batch, lw_tree_functions, lw_tree_state};

/// A public tree type, as [`Builder`](crate::Builder) sees it.
pub trait Assemble: Sized {
    /// Its keys.
    type Key: Key;
    /// Its versioning policy.
    type History: History;
    /// Its allocator.
    type Allocator: Allocator;
    /// Its reclaimer.
    type Reclaimer: Reclaimer;
    /// The size of its leaves.
    const LEAF_BYTES: usize;
    /// Its kernels over the slab allocator and the epoch reclaimer.
    const SHIPPED: PerBackend<KernelsFn>;

    /// Makes an empty tree. `owns_pool` promises that nothing else allocates from the allocator.
    fn assemble(
        kernels: &Kernels<Self>,
        allocator: Self::Allocator,
        reclaimer: Self::Reclaimer,
        owns_pool: bool,
        capacity: u64,
    ) -> Result<Self>;
}

/// A tree and its parts, as a kernel takes them. It is valid in the scope that it came from.
#[repr(C)]
pub struct TreeRef<H: History, A: Allocator, R: Reclaimer> {
    tree: lw_tree,
    history: H::Ref,
    allocator: A::Ref,
    reclaimer: R::Ref,
}

impl<H: History, A: Allocator, R: Reclaimer> Clone for TreeRef<H, A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<H: History, A: Allocator, R: Reclaimer> Copy for TreeRef<H, A, R> {}

// SAFETY: every field is plain data.
unsafe impl<H: History, A: Allocator, R: Reclaimer> Zeroable for TreeRef<H, A, R> {}
// SAFETY: every field is plain data whose size is a multiple of their common alignment, so there is no padding.
unsafe impl<H: History, A: Allocator, R: Reclaimer> Pod for TreeRef<H, A, R> {}

impl<H: History, A: Allocator, R: Reclaimer> TreeRef<H, A, R> {
    fn as_ptr(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

// SAFETY: a table is a constant, and its one pointer is to another.
unsafe impl Sync for lw_tree_functions {}

/// What all handles of a tree share. The gate orders all use of its device memory.
struct Shared<H: History, A: Allocator, R: Reclaimer> {
    gate: Gate,
    functions: &'static lw_tree_functions,
    state: Buffer<lw_tree_state>,
    books: Mutex<Books>,
    owns_pool: bool,
    history: H,
    reclaimer: R,
    allocator: A,
}

/// A handle to a tree, on one stream.
pub struct Engine<K, V, H: History, A: Allocator, R: Reclaimer> {
    shared: Arc<Shared<H, A, R>>,
    /// The tree's allocator on this handle's stream.
    allocator: A,
    pairs: PhantomData<(K, V)>,
}

impl<K, V, H: History, A: Allocator, R: Reclaimer> Clone for Engine<K, V, H, A, R> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), allocator: self.allocator.clone(), pairs: PhantomData }
    }
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Engine<K, V, H, A, R> {
    /// See [`Assemble::assemble`].
    pub fn new<T>(
        kernels: &Kernels<T>,
        allocator: A,
        reclaimer: R,
        owns_pool: bool,
        capacity: u64,
    ) -> Result<Self>
    where
        T: Assemble<Key = K, History = H, Allocator = A, Reclaimer = R>,
    {
        let device = allocator.device();
        // SAFETY: a tree's kernels export this kind of table.
        let functions: &lw_tree_functions = unsafe { kernels.table(device, size_of::<K>(), size_of::<V>()) }?;
        let (needed, given) = (functions.leaf_bytes as usize, allocator.block_bytes());
        let fault = if (functions.tree_bytes as usize, functions.leaf_capacity as usize)
            != (size_of::<TreeRef<H, A, R>>(), H::LEAF_CAPACITY)
        {
            Some("the kernels were compiled for other parts than the tree has".into())
        } else if given < needed {
            Some(format!("the tree needs blocks of {needed} bytes, and the allocator's have {given}"))
        } else {
            (!reclaimer.serves(&allocator)).then(|| "the reclaimer was made for another allocator".into())
        };
        if let Some(fault) = fault {
            return Err(Error::InvalidInput(fault));
        }

        let first_leaf = allocator.allocate(1)?;
        let shared = Shared {
            gate: Gate::new(),
            functions,
            state: Buffer::zeroed(device, 1)?,
            books: Mutex::new(Books::new(device)?),
            owns_pool,
            history: H::new(device)?,
            reclaimer,
            allocator: allocator.clone(),
        };
        let engine = Self { shared: Arc::new(shared), allocator, pairs: PhantomData };
        let pass = engine.enter(Phase::Exclusive)?;
        engine.budget_leaves(1)?;
        let (tree, handle) = (engine.tree_ref(), first_leaf.handles().as_ptr());
        // SAFETY: the state is zeroed, the index has room, and the block is ours.
        unsafe { engine.queue().run(|queue| functions.plant.unwrap()(queue, tree.as_ptr(), handle)) }?;
        first_leaf.into_handles();
        engine.shared.books.lock().is_planted = true;
        drop(pass);
        engine.reserve(capacity)?;
        Ok(engine)
    }

    /// The same tree on another stream.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { shared: self.shared.clone(), allocator: self.allocator.on(device)?, pairs: PhantomData })
    }

    /// This handle's device and stream.
    pub fn device(&self) -> &Device {
        self.allocator.device()
    }

    /// The versioning policy.
    pub fn history(&self) -> &H {
        &self.shared.history
    }

    fn enter(&self, phase: Phase) -> Result<lanework_core::Pass<'_>> {
        self.shared.gate.enter(self.device(), phase)
    }

    fn queue(&self) -> Call<'_> {
        Call::capturable(self.device(), "btree").unwrap()
    }

    /// Valid while the caller holds a pass and doesn't make room.
    fn tree_ref(&self) -> TreeRef<H, A, R> {
        self.shared.tree_ref()
    }

    /// Runs `work` on the tree as C++ sees it. The caller holds a pass.
    pub fn at_site<T>(&self, work: impl FnOnce(&Site<'_>) -> T) -> T {
        self.shared.at_site(self.device(), work)
    }

    /// Waits for the stream. The caller holds a pass that keeps other writers out.
    fn read_state(&self) -> Result<lw_tree_state> {
        Ok(self.shared.state.view().to_vec(self.device())?[0])
    }
}

impl<H: History, A: Allocator, R: Reclaimer> Shared<H, A, R> {
    fn tree_ref(&self) -> TreeRef<H, A, R> {
        let state = self.state.as_ptr() as u64;
        let tree = {
            let books = self.books.lock();
            lw_tree {
                state,
                inner_nodes: books.inner_nodes.as_ptr() as u64,
                refusals: state + std::mem::offset_of!(lw_tree_state, refusals) as u64,
                leaf_budget: books.leaf_budget,
            }
        };
        let (allocator, reclaimer) = (self.allocator.device_ref(), self.reclaimer.device_ref());
        TreeRef { tree, history: self.history.device_ref(), allocator, reclaimer }
    }

    fn at_site<T>(&self, device: &Device, work: impl FnOnce(&Site<'_>) -> T) -> T {
        let tree = self.tree_ref();
        work(&Site {
            queue: Call::capturable(device, "btree").unwrap(),
            tree: tree.as_ptr(),
            functions: self.functions,
        })
    }

    fn free_blocks(&self, device: &Device) -> Result<()> {
        self.at_site(device, |site| {
            self.history.prune(site, Urgency::Now)?;
            // SAFETY: no handle to the tree remains, so its leaves are never used again.
            unsafe {
                site.queue.run(|queue| self.functions.collect.unwrap()(queue, site.tree))?;
                site.queue.run(|queue| self.functions.uproot.unwrap()(queue, site.tree))
            }
        })
    }
}

impl<H: History, A: Allocator, R: Reclaimer> Drop for Shared<H, A, R> {
    fn drop(&mut self) {
        let device = self.allocator.device();
        let after_all_streams = self.gate.enter(device, Phase::Exclusive);
        if after_all_streams.is_ok() && !self.owns_pool && self.books.lock().is_planted {
            // If the device has failed the blocks leak, which harms nobody's data.
            let _ = self.free_blocks(device);
        }
        let _ = device.synchronize();
    }
}

/// A batch's columns, readable on one stream.
struct Columns<'a, K, V> {
    keys: Resident<'a, K>,
    values: Option<Resident<'a, V>>,
    ends: Option<Resident<'a, K>>,
}

impl<'a, K: Key, V: Value> Columns<'a, K, V> {
    fn new(
        device: &'a Device,
        keys: View<'a, K>,
        values: Option<View<'a, V>>,
        ends: Option<View<'a, K>>,
    ) -> Result<Self> {
        check_length("values", values.map(|column| column.len()), keys.len())?;
        check_length("range ends", ends.map(|column| column.len()), keys.len())?;
        Ok(Self {
            keys: keys.resident_on(device)?,
            values: values.map(|column| column.resident_on(device)).transpose()?,
            ends: ends.map(|column| column.resident_on(device)).transpose()?,
        })
    }

    fn len(&self) -> usize {
        self.keys.len()
    }

    fn raw(&self) -> lw_tree_batch {
        lw_tree_batch {
            kinds: std::ptr::null(),
            keys: self.keys.as_ptr().cast(),
            values: self.values.as_ref().map_or(std::ptr::null(), |column| column.as_ptr().cast()),
            ends: self.ends.as_ref().map_or(std::ptr::null(), |column| column.as_ptr().cast()),
            count: self.len() as u64,
            order: K::ORDER,
        }
    }
}

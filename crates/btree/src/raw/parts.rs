//! Making a tree from its parts, whose types are erased here.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use lanework_core::kernel::Kernels;
use lanework_core::raw::{Call, KernelsFn, KeyType, PerBackend, Scalar};
use lanework_core::sync::Mutex;
use lanework_core::{Buffer, Device, Result, View};
use lanework_epoch::{Epoch, Reclaimer};
use lanework_slab::{Allocator, Pool, Slab};

use super::quota::Quota;
use super::room::{Layout, Room};
use super::{Arena, History, Membership, Owner, RawRef, Readers, Shared, Tree, invalid};
use crate::ffi::{lw_tree, lw_tree_functions};

/// A public tree type, as [`Builder`](crate::Builder) sees it.
///
/// # Safety
/// `Kernels<Self>` are for a tree with these types, this history and these parts. `SHIPPED` is for the slab allocator and
/// the epoch reclaimer.
pub unsafe trait TreeType: Sized {
    /// Its allocator.
    type Allocator: Allocator;
    /// Its reclaimer.
    type Reclaimer: Reclaimer;
    /// Its keys and values.
    const TYPES: (KeyType, Scalar);
    /// The size of an entry of its history's log, or 0 if it has none.
    const LOG_ENTRY_BYTES: u64;
    /// The kernels that come with its crate.
    const SHIPPED: Shipped;

    /// The history of an empty tree.
    fn history(device: &Device) -> Result<Option<Box<dyn History>>>;

    /// # Safety
    /// The tree was made for this type.
    unsafe fn wrap(tree: Tree) -> Self;
}

/// A crate's kernels for each kind of key, as far as its features have them compiled.
#[allow(missing_docs)]
pub struct Shipped {
    pub narrow: PerBackend<KernelsFn>,
    pub wide: Option<PerBackend<KernelsFn>>,
    pub strings: Option<PerBackend<KernelsFn>>,
}

pub(crate) fn shipped<T: TreeType<Allocator = Slab, Reclaimer = Epoch>>(key: KeyType) -> Result<Kernels<T>> {
    let (functions, feature) = match key {
        KeyType::String => (T::SHIPPED.strings, "string-keys"),
        _ if key.bytes() > 8 => (T::SHIPPED.wide, "wide-keys"),
        _ => (Some(T::SHIPPED.narrow), ""),
    };
    let Some(functions) = functions else {
        return invalid(format!("keys of {key} need the `{feature}` feature of the tree's crate"));
    };
    // SAFETY: each tree ships its kernels over these parts.
    Ok(unsafe { Kernels::new(functions) })
}

/// Where a tree's memory comes from.
struct MemoryOrigin {
    parts: Arc<dyn Parts>,
    own_pool: Option<Pool>,
    /// If the pool's own limit is not all there is to it.
    quota: Option<Arc<Quota>>,
    domain: Option<Membership>,
}

/// A tree and its parts, as a kernel takes them. Its history has `HISTORY` words.
#[repr(C)]
pub struct TreeRef<const HISTORY: usize, A: Allocator, R: Reclaimer> {
    tree: lw_tree,
    history: [u64; HISTORY],
    allocator: A::Ref,
    reclaimer: R::Ref,
}

impl<const HISTORY: usize, A: Allocator, R: Reclaimer> Clone for TreeRef<HISTORY, A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<const HISTORY: usize, A: Allocator, R: Reclaimer> Copy for TreeRef<HISTORY, A, R> {}

// SAFETY: every field is plain data.
unsafe impl<const HISTORY: usize, A: Allocator, R: Reclaimer> Zeroable for TreeRef<HISTORY, A, R> {}
// SAFETY: every field is plain data whose size is a multiple of their common alignment, so there is no padding.
unsafe impl<const HISTORY: usize, A: Allocator, R: Reclaimer> Pod for TreeRef<HISTORY, A, R> {}

impl RawRef {
    /// The same words as a typed ref.
    ///
    /// # Panics
    /// If that has another size.
    pub fn typed<T: Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&self.0))
    }
}

/// An allocator and its reclaimer, on one stream.
pub(super) trait Parts: Send + Sync {
    fn device(&self) -> &Device;
    fn on(&self, device: &Device) -> Result<Arc<dyn Parts>>;
    fn push_refs(&self, words: &mut Vec<u64>);
    fn block_bytes(&self) -> u64;
    fn limit(&self) -> u64;
    fn capacity(&self) -> Result<u64>;
    fn make_room(&self, blocks: u64) -> Result<u64>;
    fn reserve(&self, blocks: u64) -> Result<()>;
    fn allocate(&self, count: usize) -> Result<Buffer<u32>>;
    /// # Safety
    /// As for [`Allocator::free_handles`].
    unsafe fn free(&self, handles: View<'_, u32>) -> Result<()>;
}

impl<A: Allocator, R: Reclaimer> Parts for (A, R) {
    fn device(&self) -> &Device {
        self.0.device()
    }

    fn on(&self, device: &Device) -> Result<Arc<dyn Parts>> {
        Ok(Arc::new((self.0.on(device)?, self.1.clone())))
    }

    fn push_refs(&self, words: &mut Vec<u64>) {
        words.extend_from_slice(bytemuck::cast_slice(&[self.0.device_ref()]));
        words.extend_from_slice(bytemuck::cast_slice(&[self.1.device_ref()]));
    }

    fn block_bytes(&self) -> u64 {
        self.0.block_bytes() as u64
    }

    fn limit(&self) -> u64 {
        self.0.limit()
    }

    fn capacity(&self) -> Result<u64> {
        Ok(self.0.stats()?.capacity)
    }

    fn make_room(&self, blocks: u64) -> Result<u64> {
        self.0.make_room(blocks)
    }

    fn reserve(&self, blocks: u64) -> Result<()> {
        self.0.reserve(blocks)
    }

    fn allocate(&self, count: usize) -> Result<Buffer<u32>> {
        self.0.allocate_handles(count)
    }

    unsafe fn free(&self, handles: View<'_, u32>) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.0.free_handles(handles) }
    }
}

impl Tree {
    /// An empty tree over parts that others may share.
    pub(crate) fn over<T: TreeType>(
        kernels: &Kernels<T>,
        allocator: T::Allocator,
        reclaimer: T::Reclaimer,
    ) -> Result<Self> {
        if !reclaimer.serves(&allocator) {
            return invalid("the reclaimer was made for another allocator");
        }
        Self::of_type(
            kernels,
            T::TYPES,
            MemoryOrigin {
                parts: Arc::new((allocator, reclaimer)),
                own_pool: None,
                quota: None,
                domain: None,
            },
        )
    }

    /// An empty tree with a pool of its own, within a limit in bytes. It is of `T`'s kind, whatever `T`'s keys and values.
    pub fn with_own_pool<T: TreeType<Allocator = Slab, Reclaimer = Epoch>>(
        types: (KeyType, Scalar),
        device: &Device,
        limit: u64,
    ) -> Result<Self> {
        Self::pooled::<T>(types, device, limit, (types.0 == KeyType::String).then(|| Quota::new(limit)), None)
    }

    /// Likewise, within a domain's limit.
    ///
    /// # Safety
    /// The tree has versions, and the number that its snapshots will have among the domain's. Unless this thread has the turn,
    /// it shares it.
    pub unsafe fn in_domain<T: TreeType<Allocator = Slab, Reclaimer = Epoch>>(
        types: (KeyType, Scalar),
        device: &Device,
        domain: Membership,
    ) -> Result<Self> {
        let quota = domain.0.quota.clone();
        Self::pooled::<T>(types, device, quota.limit(), Some(quota), Some(domain))
    }

    fn pooled<T: TreeType<Allocator = Slab, Reclaimer = Epoch>>(
        types: (KeyType, Scalar),
        device: &Device,
        limit: u64,
        quota: Option<Arc<Quota>>,
        domain: Option<Membership>,
    ) -> Result<Self> {
        let (kernels, layout) = (shipped::<T>(types.0)?, Layout::new(types, T::LOG_ENTRY_BYTES));
        // SAFETY: the tree grows its pool only in its exclusive phase, and waits for its gate when it is dropped.
        let slab = unsafe {
            Slab::private(device, layout.leaf_bytes as usize, limit / layout.bytes_per_block(), limit)
        }?;
        let (pool, epoch) = (slab.pool().clone(), Epoch::new(&slab)?);
        Self::of_type(
            &kernels,
            types,
            MemoryOrigin { parts: Arc::new((slab, epoch)), own_pool: Some(pool), quota, domain },
        )
    }

    fn of_type<T: TreeType>(
        kernels: &Kernels<T>,
        (key, value): (KeyType, Scalar),
        origin: MemoryOrigin,
    ) -> Result<Self> {
        let device = origin.parts.device();
        // SAFETY: a tree's kernels export this kind of table.
        let functions = unsafe { kernels.table(device, key.bytes(), value.bytes()) }?;
        let history = T::history(device)?;
        Self::create(functions, (key, value), T::LOG_ENTRY_BYTES, history, origin)
    }

    fn create(
        functions: &'static lw_tree_functions,
        (key, value): (KeyType, Scalar),
        log_entry_bytes: u64,
        history: Option<Box<dyn History>>,
        MemoryOrigin { parts, own_pool, quota, domain }: MemoryOrigin,
    ) -> Result<Self> {
        let has_strings = key == KeyType::String;
        if functions.move_strings.is_some() != has_strings {
            return invalid(format!("the kernels weren't compiled for keys of {key}"));
        }
        let arena =
            has_strings.then(|| Arena::new(quota.clone().unwrap_or_else(|| Quota::new(u64::MAX)).share()));
        let (needed, given) = (u64::from(functions.leaf_bytes), parts.block_bytes());
        if given < needed {
            return invalid(format!(
                "the tree needs blocks of {needed} bytes, and the allocator's have {given}"
            ));
        }
        let (device, layout) = (parts.device(), Layout::new((key, value), log_entry_bytes));
        let shared = Shared {
            gate: Arc::default(),
            functions,
            readers: Readers::new(history.is_some() && (domain.is_some() || !device.is_gpu())),
            domain,
            arena: arena.map(Mutex::new),
            key,
            value,
            state: Buffer::zeroed(device, 1)?,
            room: Mutex::new(Room::new(device, layout, parts.limit(), quota.map(|quota| quota.share()))?),
            history,
            own_pool,
            parts: parts.clone(),
            graphs: 0.into(),
            writing_graphs: 0.into(),
        };
        let tree = Self { owner: Arc::new(Owner(Arc::new(shared))), parts: parts.clone() };
        let call = Call::new(device, "BTree::new")?;
        let access = tree.shared().enter_with_turn_taken(&*parts, &call)?;
        if functions.tree_bytes as usize != 8 * access.raw_ref().0.len() {
            return invalid("the kernels were compiled for other parts than the tree has");
        }
        access.create_first_leaf()?;
        drop(access);
        tree.domain().iter().for_each(|domain| domain.members.lock().push(Arc::downgrade(&tree.owner)));
        Ok(tree)
    }
}

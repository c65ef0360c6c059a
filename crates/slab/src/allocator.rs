use bytemuck::Pod;
use lanework_core::{Buffer, Device, Error, Result, View};

/// A pool of equal blocks that kernels allocate from: the counterpart of the C++ concept `lanework::Allocator`.
///
/// A value is a handle to the pool on one stream. Its calls are ordered on that stream, and may run beside any work
/// on others.
///
/// # Safety
/// - `Ref` has the layout of a C++ type that satisfies the concept. Its size is a multiple of 8, and its alignment 8.
/// - A ref stays valid while any clone lives, and blocks never move. The last clone's drop waits for the streams of all its handles.
/// - A block has one owner from its allocation until it is freed, and holds `block_bytes` bytes.
/// - After `make_room` returns `n`, the next `n` allocations succeed.
/// - No two pools have the same `id`.
pub unsafe trait Allocator: Clone + Send + Sync + 'static {
    /// What a kernel takes by value.
    type Ref: Pod + Send + Sync;

    /// An empty pool that may grow until the device is full. `block_bytes` is a multiple of 16.
    fn new(device: &Device, block_bytes: usize) -> Result<Self> {
        Self::with_limit(device, block_bytes, u64::MAX)
    }

    /// An empty pool that may grow to `limit` blocks.
    fn with_limit(device: &Device, block_bytes: usize, limit: u64) -> Result<Self>;

    /// The same pool, on another stream of its device.
    fn on(&self, device: &Device) -> Result<Self>;

    /// The device and stream of this handle.
    fn device(&self) -> &Device;

    /// Tells this pool from all others.
    fn id(&self) -> u64;

    /// The size of each block.
    fn block_bytes(&self) -> usize;

    /// The most blocks that the pool can have.
    fn limit(&self) -> u64;

    /// The ref for kernels. They can't grow the pool, so [`reserve`](Self::reserve) first.
    fn device_ref(&self) -> Self::Ref;

    /// Waits for the stream, and counts the blocks.
    fn stats(&self) -> Result<Stats>;

    /// Grows until `blocks` are free or the limit is reached, and returns how many are free. Waits for the stream.
    fn make_room(&self, blocks: u64) -> Result<u64>;

    /// Grows until `blocks` are free.
    ///
    /// # Errors
    /// [`Error::MemoryLimit`] if the limit doesn't allow it.
    fn reserve(&self, blocks: u64) -> Result<()> {
        if blocks <= self.limit() && self.make_room(blocks)? >= blocks {
            return Ok(());
        }
        Err(Error::MemoryLimit { bytes: self.limit() * self.block_bytes() as u64 })
    }

    /// Allocates all `count` blocks or none, growing if need be. They are freed when the result is dropped.
    fn allocate(&self, count: usize) -> Result<Blocks<Self>> {
        Ok(Blocks::new(self, self.allocate_handles(count)?))
    }

    /// Like [`allocate`](Self::allocate), but the blocks stay allocated until someone frees them.
    fn allocate_handles(&self, count: usize) -> Result<Buffer<u32>>;

    /// Like [`allocate`](Self::allocate), but doesn't wait to learn whether it worked.
    ///
    /// # Safety
    /// At least `count` blocks are free, and stay so until this stream's work has taken them.
    unsafe fn allocate_unchecked(&self, count: usize) -> Result<Blocks<Self>> {
        self.allocate(count)
    }

    /// Frees blocks.
    ///
    /// # Safety
    /// The caller owns each of them, names it once, and has ordered all its uses before this stream's work.
    unsafe fn free_handles(&self, handles: View<'_, u32>) -> Result<()>;
}

/// A pool's size and use, in blocks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The blocks that have memory.
    pub capacity: u64,
    /// Those of them that are allocated.
    pub in_use: u64,
}

impl Stats {
    /// For an [`Allocator`] of your own.
    pub fn new(capacity: u64, in_use: u64) -> Self {
        Self { capacity, in_use }
    }
}

/// Blocks that the host owns.
#[derive(Debug)]
pub struct Blocks<A: Allocator> {
    allocator: A,
    handles: Option<Buffer<u32>>,
}

impl<A: Allocator> Blocks<A> {
    pub(crate) fn new(allocator: &A, handles: Buffer<u32>) -> Self {
        Self { allocator: allocator.clone(), handles: Some(handles) }
    }

    /// The blocks' handles.
    pub fn handles(&self) -> &Buffer<u32> {
        self.handles.as_ref().expect("only `into_handles` and `drop` take the handles")
    }

    /// The pool that they came from.
    pub fn allocator(&self) -> &A {
        &self.allocator
    }

    /// Hands the blocks over, for example to a kernel that links them into a structure.
    pub fn into_handles(mut self) -> Buffer<u32> {
        self.handles.take().expect("only `into_handles` and `drop` take the handles")
    }
}

impl<A: Allocator> Drop for Blocks<A> {
    fn drop(&mut self) {
        if let Some(mut handles) = self.handles.take() {
            // SAFETY: these blocks were ours alone, and `as_mut_ptr` puts this after the streams that read the handles.
            // If the device has failed, they leak.
            let _ = handles.as_mut_ptr().and_then(|_| unsafe { self.allocator.free_handles(handles.view()) });
        }
    }
}

use lanework_slab::*;
use lanework_slab::{Allocator as _, Blocks as _, Stats as _, Buffer as _, Device as _, Error as _, Result as _, View as _, kernel as _, HEADERS as _, Slab as _, SlabRef as _, Bump as _, BumpRef as _};

fn allocator_ref_type<It: Allocator>(_: <It as Allocator>::Ref) {}
fn allocator_new<It: Allocator>(device: &Device, block_bytes: usize) { let _: Result<It> = <It as Allocator>::new(device, block_bytes); }
fn allocator_with_limit<It: Allocator>(device: &Device, block_bytes: usize, limit: u64) { let _: Result<It> = <It as Allocator>::with_limit(device, block_bytes, limit); }
fn allocator_on<It: Allocator>(it: &It, device: &Device) { let _: Result<It> = <It as Allocator>::on(it, device); }
fn allocator_device<It: Allocator>(it: &It) { let _: &Device = <It as Allocator>::device(it); }
fn allocator_id<It: Allocator>(it: &It) { let _: u64 = <It as Allocator>::id(it); }
fn allocator_block_bytes<It: Allocator>(it: &It) { let _: usize = <It as Allocator>::block_bytes(it); }
fn allocator_limit<It: Allocator>(it: &It) { let _: u64 = <It as Allocator>::limit(it); }
fn allocator_device_ref<It: Allocator>(it: &It) { let _: <It as Allocator>::Ref = <It as Allocator>::device_ref(it); }
fn allocator_stats<It: Allocator>(it: &It) { let _: Result<Stats> = <It as Allocator>::stats(it); }
fn allocator_make_room<It: Allocator>(it: &It, blocks: u64) { let _: Result<u64> = <It as Allocator>::make_room(it, blocks); }
fn allocator_reserve<It: Allocator>(it: &It, blocks: u64) { let _: Result<()> = <It as Allocator>::reserve(it, blocks); }
fn allocator_allocate<It: Allocator>(it: &It, count: usize) { let _: Result<Blocks<It>> = <It as Allocator>::allocate(it, count); }
fn allocator_allocate_handles<It: Allocator>(it: &It, count: usize) { let _: Result<Buffer<u32>> = <It as Allocator>::allocate_handles(it, count); }
fn allocator_allocate_unchecked<It: Allocator>(it: &It, count: usize) { let _: Result<Blocks<It>> = unsafe { <It as Allocator>::allocate_unchecked(it, count) }; }
fn allocator_free_handles<It: Allocator>(it: &It, handles: View<'_, u32>) { let _: Result<()> = unsafe { <It as Allocator>::free_handles(it, handles) }; }

fn blocks_handles<A: Allocator>(it: &Blocks<A>) { let _: &Buffer<u32> = <Blocks<A>>::handles(it); }
fn blocks_allocator<A: Allocator>(it: &Blocks<A>) { let _: &A = <Blocks<A>>::allocator(it); }
fn blocks_into_handles<A: Allocator>(it: Blocks<A>) { let _: Buffer<u32> = <Blocks<A>>::into_handles(it); }
fn blocks_traits<A: Allocator>(it: Blocks<A>) -> impl Send + Sync { it }
fn blocks_traits_2<A: std::fmt::Debug + Allocator>(it: Blocks<A>) -> impl std::fmt::Debug { it }

fn stats_parts(it: &Stats) {
    let _: &u64 = &it.capacity;
    let _: &u64 = &it.in_use;
}
fn stats_new(capacity: u64, in_use: u64) { let _: Stats = Stats::new(capacity, in_use); }
fn stats_traits(it: Stats) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + Default + PartialEq + Eq { it }

const _: lanework_core::kernel::Headers = HEADERS;

fn slab_traits(it: Slab) -> impl Send + Sync + std::fmt::Debug + Clone + Allocator { it }

fn slab_ref_traits(it: SlabRef) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable { it }
#[cfg(feature = "cuda")]
fn slab_ref_traits_2(it: SlabRef) -> impl lanework_core::cudarc::driver::DeviceRepr where SlabRef: lanework_core::bytemuck::Pod { it }

fn bump_traits(it: Bump) -> impl Send + Sync + std::fmt::Debug + Clone + Allocator { it }

fn bump_ref_traits(it: BumpRef) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable { it }
#[cfg(feature = "cuda")]
fn bump_ref_traits_2(it: BumpRef) -> impl lanework_core::cudarc::driver::DeviceRepr where BumpRef: lanework_core::bytemuck::Pod { it }

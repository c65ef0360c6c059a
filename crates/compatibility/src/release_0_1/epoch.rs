use lanework_epoch::*;
use lanework_epoch::{Epoch as _, EpochRef as _, Stats as _, Buffer as _, Device as _, Error as _, Result as _, View as _, slab as _, Allocator as _, Blocks as _, Slab as _, SlabRef as _, kernel as _, HEADERS as _, Reclaimer as _, NeverFree as _, NeverFreeRef as _};

fn epoch_retire(it: &Epoch, blocks: Blocks<Slab>) { let _: Result<()> = Epoch::retire(it, blocks); }
fn epoch_collect(it: &Epoch, slab: &Slab) { let _: Result<()> = Epoch::collect(it, slab); }
fn epoch_stats(it: &Epoch, device: &Device) { let _: Result<Stats> = Epoch::stats(it, device); }
fn epoch_traits(it: Epoch) -> impl Send + Sync + std::fmt::Debug + Clone + Reclaimer { it }

fn epoch_ref_traits(it: EpochRef) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable { it }
#[cfg(feature = "cuda")]
fn epoch_ref_traits_2(it: EpochRef) -> impl lanework_core::cudarc::driver::DeviceRepr where EpochRef: lanework_core::bytemuck::Pod { it }

fn stats_parts(it: &Stats) {
    let _: &u64 = &it.epoch;
    let _: &u64 = &it.retired;
    let _: &u64 = &it.freed;
}
fn stats_traits(it: Stats) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq { it }

const _: lanework_core::kernel::Headers = HEADERS;

fn reclaimer_ref_type<It: Reclaimer>(_: <It as Reclaimer>::Ref) {}
fn reclaimer_new<It: Reclaimer>(allocator: &impl Allocator) { let _: Result<It> = <It as Reclaimer>::new(allocator); }
fn reclaimer_serves<It: Reclaimer>(it: &It, allocator: &impl Allocator) { let _: bool = <It as Reclaimer>::serves(it, allocator); }
fn reclaimer_device_ref<It: Reclaimer>(it: &It) { let _: <It as Reclaimer>::Ref = <It as Reclaimer>::device_ref(it); }

fn never_free_traits(it: NeverFree) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + Default + Reclaimer { it }

fn never_free_ref_traits(it: NeverFreeRef) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable { it }
#[cfg(feature = "cuda")]
fn never_free_ref_traits_2(it: NeverFreeRef) -> impl lanework_core::cudarc::driver::DeviceRepr where NeverFreeRef: lanework_core::bytemuck::Pod { it }

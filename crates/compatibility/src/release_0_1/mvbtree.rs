use lanework_mvbtree::*;
use lanework_mvbtree::{Difference as _, Allocator as _, Answer as _, Answers as _, Buffer as _, Builder as _, Bump as _, Device as _, Entries as _, Epoch as _, Error as _, Key as _, Mask as _, MixedBatch as _, NeverFree as _, Op as _, Operations as _, Pairs as _, Reclaimer as _, Result as _, Rows as _, Slab as _, Stats as _, Value as _, Values as _, View as _, epoch as _, slab as _, Snapshot as _, SnapshotRef as _, VersionedBTree as _, kernel as _, HEADERS as _};

fn difference_added<K: Key, V: Value>(it: &Difference<K, V>) { let _: &Pairs<K, V> = <Difference<K, V>>::added(it); }
fn difference_changed<K: Key, V: Value>(it: &Difference<K, V>) { let _: &Pairs<K, V> = <Difference<K, V>>::changed(it); }
fn difference_previous_values<K: Key, V: Value>(it: &Difference<K, V>) { let _: &Buffer<V> = <Difference<K, V>>::previous_values(it); }
fn difference_removed<K: Key, V: Value>(it: &Difference<K, V>) { let _: &Pairs<K, V> = <Difference<K, V>>::removed(it); }
fn difference_traits<K, V>(it: Difference<K, V>) -> impl Send where V: Send, K: Send { it }
fn difference_traits_2<K, V>(it: Difference<K, V>) -> impl Sync where V: Sync, K: Sync { it }
fn difference_traits_3<K: std::fmt::Debug, V: std::fmt::Debug>(it: Difference<K, V>) -> impl std::fmt::Debug { it }

fn snapshot_version<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>) { let _: u64 = <Snapshot<K, V, A, R>>::version(it); }
fn snapshot_on<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>, device: &Device) { let _: Result<Snapshot<K, V, A, R>> = <Snapshot<K, V, A, R>>::on(it, device); }
fn snapshot_device<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>) { let _: &Device = <Snapshot<K, V, A, R>>::device(it); }
fn snapshot_get<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Values<V>> = <Snapshot<K, V, A, R>>::get(it, keys); }
fn snapshot_contains<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Mask> = <Snapshot<K, V, A, R>>::contains(it, keys); }
fn snapshot_ceil<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Entries<K, V>> = <Snapshot<K, V, A, R>>::ceil(it, keys); }
fn snapshot_floor<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Entries<K, V>> = <Snapshot<K, V, A, R>>::floor(it, keys); }
fn snapshot_range<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) { let _: Result<Rows<K, V>> = <Snapshot<K, V, A, R>>::range(it, from, to); }
fn snapshot_range_limited<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>, limit: u64) { let _: Result<Rows<K, V>> = <Snapshot<K, V, A, R>>::range_limited(it, from, to, limit); }
fn snapshot_count<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) { let _: Result<Buffer<u64>> = <Snapshot<K, V, A, R>>::count(it, from, to); }
fn snapshot_export<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>) { let _: Result<Pairs<K, V>> = <Snapshot<K, V, A, R>>::export(it); }
fn snapshot_len<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>) { let _: Result<u64> = <Snapshot<K, V, A, R>>::len(it); }
fn snapshot_is_empty<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &Snapshot<K, V, A, R>) { let _: Result<bool> = <Snapshot<K, V, A, R>>::is_empty(it); }
fn snapshot_device_ref<K: Key, V: Value, A: Allocator, R: Reclaimer, const WRITES: bool>(it: &Snapshot<K, V, A, R>, scope: &lanework_core::kernel::Scope<lanework_core::kernel::DeviceRef<VersionedBTree<K, V, A, R>, WRITES>>) { let _: Result<SnapshotRef> = <Snapshot<K, V, A, R>>::device_ref(it, scope); }
fn snapshot_traits<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: Snapshot<K, V, A, R>) -> impl Send + Sync + std::fmt::Debug { it }
fn snapshot_traits_2<K: Clone + Key, V: Clone + Value, A: Clone + Allocator, R: Clone + Reclaimer>(it: Snapshot<K, V, A, R>) -> impl Clone { it }

fn snapshot_ref_traits(it: SnapshotRef) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable { it }
#[cfg(feature = "cuda")]
fn snapshot_ref_traits_2(it: SnapshotRef) -> impl lanework_core::cudarc::driver::DeviceRepr where SnapshotRef: lanework_core::bytemuck::Pod { it }

fn versioned_btree_new<K: Key, V: Value>(device: &Device) { let _: Result<VersionedBTree<K, V>> = <VersionedBTree<K, V>>::new(device); }
fn versioned_btree_leaf_bytes_constant<K: Key, V: Value, A: Allocator, R: Reclaimer>() { let _: usize = <VersionedBTree<K, V, A, R>>::LEAF_BYTES; }
fn versioned_btree_builder<K: Key, V: Value, A: Allocator, R: Reclaimer>() { let _: Builder<VersionedBTree<K, V, A, R>> = <VersionedBTree<K, V, A, R>>::builder(); }
fn versioned_btree_on<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, device: &Device) { let _: Result<VersionedBTree<K, V, A, R>> = <VersionedBTree<K, V, A, R>>::on(it, device); }
fn versioned_btree_device<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: &Device = <VersionedBTree<K, V, A, R>>::device(it); }
fn versioned_btree_insert<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) { let _: Result<()> = <VersionedBTree<K, V, A, R>>::insert(it, keys, values); }
fn versioned_btree_erase<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<()> = <VersionedBTree<K, V, A, R>>::erase(it, keys); }
fn versioned_btree_erase_range<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, from: K, to: K) { let _: Result<()> = <VersionedBTree<K, V, A, R>>::erase_range(it, from, to); }
fn versioned_btree_clear<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<()> = <VersionedBTree<K, V, A, R>>::clear(it); }
fn versioned_btree_compact<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<()> = <VersionedBTree<K, V, A, R>>::compact(it); }
fn versioned_btree_reserve<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, additional: u64) { let _: Result<()> = <VersionedBTree<K, V, A, R>>::reserve(it, additional); }
fn versioned_btree_stats<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<Stats> = <VersionedBTree<K, V, A, R>>::stats(it); }
fn versioned_btree_validate<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<()> = <VersionedBTree<K, V, A, R>>::validate(it); }
fn versioned_btree_to_graphviz<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<String> = <VersionedBTree<K, V, A, R>>::to_graphviz(it); }
fn versioned_btree_get<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Values<V>> = <VersionedBTree<K, V, A, R>>::get(it, keys); }
fn versioned_btree_contains<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Mask> = <VersionedBTree<K, V, A, R>>::contains(it, keys); }
fn versioned_btree_ceil<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Entries<K, V>> = <VersionedBTree<K, V, A, R>>::ceil(it, keys); }
fn versioned_btree_floor<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Entries<K, V>> = <VersionedBTree<K, V, A, R>>::floor(it, keys); }
fn versioned_btree_range<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) { let _: Result<Rows<K, V>> = <VersionedBTree<K, V, A, R>>::range(it, from, to); }
fn versioned_btree_range_limited<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>, limit: u64) { let _: Result<Rows<K, V>> = <VersionedBTree<K, V, A, R>>::range_limited(it, from, to, limit); }
fn versioned_btree_count<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) { let _: Result<Buffer<u64>> = <VersionedBTree<K, V, A, R>>::count(it, from, to); }
fn versioned_btree_export<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<Pairs<K, V>> = <VersionedBTree<K, V, A, R>>::export(it); }
fn versioned_btree_len<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<u64> = <VersionedBTree<K, V, A, R>>::len(it); }
fn versioned_btree_is_empty<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<bool> = <VersionedBTree<K, V, A, R>>::is_empty(it); }
fn versioned_btree_snapshot<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>) { let _: Result<Snapshot<K, V, A, R>> = <VersionedBTree<K, V, A, R>>::snapshot(it); }
fn versioned_btree_diff<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, older: &Snapshot<K, V, A, R>, newer: &Snapshot<K, V, A, R>) { let _: Result<Difference<K, V>> = <VersionedBTree<K, V, A, R>>::diff(it, older, newer); }
fn versioned_btree_apply<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, operations: impl Into<Operations<'a, K, V>>) { let _: Result<Answers<K, V>> = <VersionedBTree<K, V, A, R>>::apply(it, operations); }
fn versioned_btree_apply_keeping<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &VersionedBTree<K, V, A, R>, operations: impl Into<Operations<'a, K, V>>) { let _: Result<(Answers<K, V>, Vec<Snapshot<K, V, A, R>>)> = <VersionedBTree<K, V, A, R>>::apply_keeping(it, operations); }
fn versioned_btree_read_scope<K: Key, V: Value, A: Allocator, R: Reclaimer, T, E: From<Error>>(it: &VersionedBTree<K, V, A, R>, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::ReadRef<VersionedBTree<K, V, A, R>>>) -> Result<T, E>) { let _: Result<T, E> = <VersionedBTree<K, V, A, R>>::read_scope(it, launch); }
fn versioned_btree_write_scope<K: Key, V: Value, A: Allocator, R: Reclaimer, T, E: From<Error>>(it: &VersionedBTree<K, V, A, R>, writes: u64, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::WriteRef<VersionedBTree<K, V, A, R>>>) -> Result<T, E>) { let _: Result<T, E> = <VersionedBTree<K, V, A, R>>::write_scope(it, writes, launch); }
fn versioned_btree_write_scope_keeping<K: Key, V: Value, A: Allocator, R: Reclaimer, T, E: From<Error>>(it: &VersionedBTree<K, V, A, R>, writes: u64, snapshots: u64, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::WriteRef<VersionedBTree<K, V, A, R>>>) -> Result<T, E>) { let _: Result<(T, Vec<Snapshot<K, V, A, R>>), E> = <VersionedBTree<K, V, A, R>>::write_scope_keeping(it, writes, snapshots, launch); }
fn versioned_btree_traits<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: VersionedBTree<K, V, A, R>) -> impl Send + Sync + lanework_core::kernel::Lend + std::fmt::Debug { it }
fn versioned_btree_traits_2<K: Clone + Key, V: Clone + Value, A: Clone + Allocator, R: Clone + Reclaimer>(it: VersionedBTree<K, V, A, R>) -> impl Clone { it }

const _: lanework_core::kernel::Headers = HEADERS;

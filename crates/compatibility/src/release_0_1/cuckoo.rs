use lanework_cuckoo::*;
use lanework_cuckoo::{Builder as _, Stats as _, CuckooIndex as _, KeyColumn as _, Inserted as _, Buffer as _, ByteStringBuffer as _, ByteStrings as _, ByteStringsRef as _, Device as _, Error as _, Key as _, Mask as _, Pairs as _, Result as _, Value as _, Values as _, View as _, Word as _, hash as _, Hasher as _, Mixer as _, CuckooMap as _, Reduction as _, CuckooSet as _, kernel as _, HEADERS as _};

fn builder_traits<T>(it: Builder<T>) -> impl Send + Sync + Default { it }
fn builder_traits_2<T: std::fmt::Debug>(it: Builder<T>) -> impl std::fmt::Debug { it }

fn stats_parts(it: &Stats) {
    let _: &u64 = &it.len;
    let _: &u64 = &it.capacity;
    let _: &u64 = &it.slots;
    let _: &f64 = &it.load;
    let _: &u64 = &it.device_bytes;
    let _: &u64 = &it.rehashes;
    let _: &u64 = &it.reseeds;
    let _: &u64 = &it.seed;
    let _: &f64 = &it.reads_per_hit;
    let _: &f64 = &it.reads_per_miss;
}
fn stats_traits(it: Stats) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq { it }

fn cuckoo_index_new(device: &Device) { let _: Result<CuckooIndex> = CuckooIndex::new(device); }
fn cuckoo_index_builder<C: lanework_core::bytemuck::Pod>() { let _: Builder<CuckooIndex<C>> = <CuckooIndex<C>>::builder(); }
fn cuckoo_index_on<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>, device: &Device) { let _: Result<CuckooIndex<C>> = <CuckooIndex<C>>::on(it, device); }
fn cuckoo_index_device<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>) { let _: &Device = <CuckooIndex<C>>::device(it); }
fn cuckoo_index_len<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>) { let _: Result<u64> = <CuckooIndex<C>>::len(it); }
fn cuckoo_index_is_empty<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>) { let _: Result<bool> = <CuckooIndex<C>>::is_empty(it); }
fn cuckoo_index_clear<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>) { let _: Result<()> = <CuckooIndex<C>>::clear(it); }
fn cuckoo_index_reserve<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>, additional: u64) { let _: Result<()> = <CuckooIndex<C>>::reserve(it, additional); }
fn cuckoo_index_compact<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>) { let _: Result<()> = <CuckooIndex<C>>::compact(it); }
fn cuckoo_index_stats<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>) { let _: Result<Stats> = <CuckooIndex<C>>::stats(it); }
fn cuckoo_index_validate<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>) { let _: Result<()> = <CuckooIndex<C>>::validate(it); }
fn cuckoo_index_read_scope<C: lanework_core::bytemuck::Pod, T, E: From<Error>>(it: &CuckooIndex<C>, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::ReadRef<CuckooIndex<C>>>) -> Result<T, E>) { let _: Result<T, E> = <CuckooIndex<C>>::read_scope(it, launch); }
fn cuckoo_index_write_scope<C: lanework_core::bytemuck::Pod, T, E: From<Error>>(it: &CuckooIndex<C>, inserts: u64, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::WriteRef<CuckooIndex<C>>>) -> Result<T, E>) { let _: Result<T, E> = <CuckooIndex<C>>::write_scope(it, inserts, launch); }
fn cuckoo_index_insert<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>, stored: &impl KeyColumn<Ref = C>, rows: std::ops::Range<usize>) { let _: Result<()> = <CuckooIndex<C>>::insert(it, stored, rows); }
fn cuckoo_index_insert_if_absent<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>, stored: &impl KeyColumn<Ref = C>, rows: std::ops::Range<usize>) { let _: Result<Inserted<u32>> = <CuckooIndex<C>>::insert_if_absent(it, stored, rows); }
fn cuckoo_index_get<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>, stored: &impl KeyColumn<Ref = C>, keys: &impl KeyColumn<Ref = C>) { let _: Result<Values<u32>> = <CuckooIndex<C>>::get(it, stored, keys); }
fn cuckoo_index_contains<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>, stored: &impl KeyColumn<Ref = C>, keys: &impl KeyColumn<Ref = C>) { let _: Result<Mask> = <CuckooIndex<C>>::contains(it, stored, keys); }
fn cuckoo_index_erase<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>, stored: &impl KeyColumn<Ref = C>, keys: &impl KeyColumn<Ref = C>) { let _: Result<()> = <CuckooIndex<C>>::erase(it, stored, keys); }
fn cuckoo_index_export<C: lanework_core::bytemuck::Pod>(it: &CuckooIndex<C>) { let _: Result<Buffer<u32>> = <CuckooIndex<C>>::export(it); }
fn cuckoo_index_traits<C: lanework_core::bytemuck::Pod>(it: CuckooIndex<C>) -> impl Send + Sync + lanework_core::kernel::Lend + Clone + std::fmt::Debug { it }

fn key_column_ref_type<It: KeyColumn>(_: <It as KeyColumn>::Ref) {}
fn key_column_rows<It: KeyColumn>(it: &It) { let _: usize = <It as KeyColumn>::rows(it); }
fn key_column_lend<It: KeyColumn, T>(it: &It, device: &Device, launch: impl FnOnce(<It as KeyColumn>::Ref) -> Result<T>) { let _: Result<T> = <It as KeyColumn>::lend(it, device, launch); }

fn inserted_is_new<V: Value>(it: &Inserted<V>) { let _: &Mask = <Inserted<V>>::is_new(it); }
fn inserted_values<V: Value>(it: &Inserted<V>) { let _: &Buffer<V> = <Inserted<V>>::values(it); }
fn inserted_to_vec<V: Value>(it: &Inserted<V>) { let _: Result<Vec<(bool, V)>> = <Inserted<V>>::to_vec(it); }
fn inserted_traits<V>(it: Inserted<V>) -> impl Send where V: Send { it }
fn inserted_traits_2<V>(it: Inserted<V>) -> impl Sync where V: Sync { it }
fn inserted_traits_3<V: std::fmt::Debug>(it: Inserted<V>) -> impl std::fmt::Debug { it }

fn cuckoo_map_new<K: Key, V: Value>(device: &Device) { let _: Result<CuckooMap<K, V>> = <CuckooMap<K, V>>::new(device); }
fn cuckoo_map_builder<K: Key, V: Value, H: Hasher>() { let _: Builder<CuckooMap<K, V, H>> = <CuckooMap<K, V, H>>::builder(); }
fn cuckoo_map_on<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>, device: &Device) { let _: Result<CuckooMap<K, V, H>> = <CuckooMap<K, V, H>>::on(it, device); }
fn cuckoo_map_device<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>) { let _: &Device = <CuckooMap<K, V, H>>::device(it); }
fn cuckoo_map_len<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>) { let _: Result<u64> = <CuckooMap<K, V, H>>::len(it); }
fn cuckoo_map_is_empty<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>) { let _: Result<bool> = <CuckooMap<K, V, H>>::is_empty(it); }
fn cuckoo_map_clear<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>) { let _: Result<()> = <CuckooMap<K, V, H>>::clear(it); }
fn cuckoo_map_reserve<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>, additional: u64) { let _: Result<()> = <CuckooMap<K, V, H>>::reserve(it, additional); }
fn cuckoo_map_compact<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>) { let _: Result<()> = <CuckooMap<K, V, H>>::compact(it); }
fn cuckoo_map_stats<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>) { let _: Result<Stats> = <CuckooMap<K, V, H>>::stats(it); }
fn cuckoo_map_validate<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>) { let _: Result<()> = <CuckooMap<K, V, H>>::validate(it); }
fn cuckoo_map_read_scope<K: Key, V: Value, H: Hasher, T, E: From<Error>>(it: &CuckooMap<K, V, H>, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::ReadRef<CuckooMap<K, V, H>>>) -> Result<T, E>) { let _: Result<T, E> = <CuckooMap<K, V, H>>::read_scope(it, launch); }
fn cuckoo_map_write_scope<K: Key, V: Value, H: Hasher, T, E: From<Error>>(it: &CuckooMap<K, V, H>, inserts: u64, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::WriteRef<CuckooMap<K, V, H>>>) -> Result<T, E>) { let _: Result<T, E> = <CuckooMap<K, V, H>>::write_scope(it, inserts, launch); }
fn cuckoo_map_insert<'a, K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) { let _: Result<()> = <CuckooMap<K, V, H>>::insert(it, keys, values); }
fn cuckoo_map_insert_if_absent<'a, K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) { let _: Result<Inserted<V>> = <CuckooMap<K, V, H>>::insert_if_absent(it, keys, values); }
fn cuckoo_map_insert_or_reduce<'a, K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>, reduction: Reduction) { let _: Result<()> = <CuckooMap<K, V, H>>::insert_or_reduce(it, keys, values, reduction); }
fn cuckoo_map_get<'a, K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>, keys: impl Into<View<'a, K>>) { let _: Result<Values<V>> = <CuckooMap<K, V, H>>::get(it, keys); }
fn cuckoo_map_contains<'a, K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>, keys: impl Into<View<'a, K>>) { let _: Result<Mask> = <CuckooMap<K, V, H>>::contains(it, keys); }
fn cuckoo_map_erase<'a, K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>, keys: impl Into<View<'a, K>>) { let _: Result<()> = <CuckooMap<K, V, H>>::erase(it, keys); }
fn cuckoo_map_export<K: Key, V: Value, H: Hasher>(it: &CuckooMap<K, V, H>) { let _: Result<Pairs<K, V>> = <CuckooMap<K, V, H>>::export(it); }
fn cuckoo_map_traits<K: Key, V: Value, H: Hasher>(it: CuckooMap<K, V, H>) -> impl Send + Sync + lanework_core::kernel::Lend + Clone + std::fmt::Debug { it }

fn reduction_parts(it: &Reduction) {
    match it {
        Reduction::Add => {}
        Reduction::Min => {}
        Reduction::Max => {}
        _ => {}
    }
}
fn reduction_traits(it: Reduction) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq { it }

fn cuckoo_set_new<K: Key>(device: &Device) { let _: Result<CuckooSet<K>> = <CuckooSet<K>>::new(device); }
fn cuckoo_set_builder<K: Key, H: Hasher>() { let _: Builder<CuckooSet<K, H>> = <CuckooSet<K, H>>::builder(); }
fn cuckoo_set_on<K: Key, H: Hasher>(it: &CuckooSet<K, H>, device: &Device) { let _: Result<CuckooSet<K, H>> = <CuckooSet<K, H>>::on(it, device); }
fn cuckoo_set_device<K: Key, H: Hasher>(it: &CuckooSet<K, H>) { let _: &Device = <CuckooSet<K, H>>::device(it); }
fn cuckoo_set_len<K: Key, H: Hasher>(it: &CuckooSet<K, H>) { let _: Result<u64> = <CuckooSet<K, H>>::len(it); }
fn cuckoo_set_is_empty<K: Key, H: Hasher>(it: &CuckooSet<K, H>) { let _: Result<bool> = <CuckooSet<K, H>>::is_empty(it); }
fn cuckoo_set_clear<K: Key, H: Hasher>(it: &CuckooSet<K, H>) { let _: Result<()> = <CuckooSet<K, H>>::clear(it); }
fn cuckoo_set_reserve<K: Key, H: Hasher>(it: &CuckooSet<K, H>, additional: u64) { let _: Result<()> = <CuckooSet<K, H>>::reserve(it, additional); }
fn cuckoo_set_compact<K: Key, H: Hasher>(it: &CuckooSet<K, H>) { let _: Result<()> = <CuckooSet<K, H>>::compact(it); }
fn cuckoo_set_stats<K: Key, H: Hasher>(it: &CuckooSet<K, H>) { let _: Result<Stats> = <CuckooSet<K, H>>::stats(it); }
fn cuckoo_set_validate<K: Key, H: Hasher>(it: &CuckooSet<K, H>) { let _: Result<()> = <CuckooSet<K, H>>::validate(it); }
fn cuckoo_set_read_scope<K: Key, H: Hasher, T, E: From<Error>>(it: &CuckooSet<K, H>, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::ReadRef<CuckooSet<K, H>>>) -> Result<T, E>) { let _: Result<T, E> = <CuckooSet<K, H>>::read_scope(it, launch); }
fn cuckoo_set_write_scope<K: Key, H: Hasher, T, E: From<Error>>(it: &CuckooSet<K, H>, inserts: u64, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::WriteRef<CuckooSet<K, H>>>) -> Result<T, E>) { let _: Result<T, E> = <CuckooSet<K, H>>::write_scope(it, inserts, launch); }
fn cuckoo_set_insert<'a, K: Key, H: Hasher>(it: &CuckooSet<K, H>, keys: impl Into<View<'a, K>>) { let _: Result<()> = <CuckooSet<K, H>>::insert(it, keys); }
fn cuckoo_set_insert_if_absent<'a, K: Key, H: Hasher>(it: &CuckooSet<K, H>, keys: impl Into<View<'a, K>>) { let _: Result<Mask> = <CuckooSet<K, H>>::insert_if_absent(it, keys); }
fn cuckoo_set_contains<'a, K: Key, H: Hasher>(it: &CuckooSet<K, H>, keys: impl Into<View<'a, K>>) { let _: Result<Mask> = <CuckooSet<K, H>>::contains(it, keys); }
fn cuckoo_set_erase<'a, K: Key, H: Hasher>(it: &CuckooSet<K, H>, keys: impl Into<View<'a, K>>) { let _: Result<()> = <CuckooSet<K, H>>::erase(it, keys); }
fn cuckoo_set_export<K: Key, H: Hasher>(it: &CuckooSet<K, H>) { let _: Result<Buffer<K>> = <CuckooSet<K, H>>::export(it); }
fn cuckoo_set_traits<K: Key, H: Hasher>(it: CuckooSet<K, H>) -> impl Send + Sync + lanework_core::kernel::Lend + Clone + std::fmt::Debug { it }

const _: lanework_core::kernel::Headers = HEADERS;

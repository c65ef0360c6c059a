use lanework_skiplist::*;
use lanework_skiplist::{Builder as _, Stats as _, Buffer as _, ByteStringBuffer as _, ByteStrings as _, ByteStringsRef as _, Device as _, Entries as _, Error as _, Key as _, Mask as _, Pairs as _, Result as _, Rows as _, Value as _, Values as _, View as _, slab as _, Allocator as _, Bump as _, Slab as _, Ascending as _, Bytes as _, Descending as _, SkipKey as _, SkipList as _, Lookup as _, Lookups as _, MemTable as _, Run as _, Scans as _, Versions as _, ByteStringEntries as _, ByteStringPairs as _, ByteStringRows as _, kernel as _, HEADERS as _, MAX_KEY_BYTES as _, MAX_VALUE_BYTES as _};

fn builder_traits<T>(it: Builder<T>) -> impl Send + Sync + Default { it }
fn builder_traits_2<T: std::fmt::Debug>(it: Builder<T>) -> impl std::fmt::Debug { it }

fn stats_parts(it: &Stats) {
    let _: &u64 = &it.len;
    let _: &u64 = &it.node_bytes;
    let _: &u64 = &it.arena_bytes;
    let _: &u64 = &it.device_bytes;
}
fn stats_traits(it: Stats) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq { it }

fn ascending_traits(it: Ascending) -> impl Send + Sync + std::fmt::Debug { it }

fn bytes_traits(it: Bytes) -> impl Send + Sync + std::fmt::Debug + SkipKey { it }

fn descending_traits(it: Descending) -> impl Send + Sync + std::fmt::Debug { it }

fn skip_list_builder<K: SkipKey, V: Value, C, A: Allocator>() { let _: Builder<SkipList<K, V, C, A>> = <SkipList<K, V, C, A>>::builder(); }
fn skip_list_on<K: SkipKey, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>, device: &Device) { let _: Result<SkipList<K, V, C, A>> = <SkipList<K, V, C, A>>::on(it, device); }
fn skip_list_device<K: SkipKey, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>) { let _: &Device = <SkipList<K, V, C, A>>::device(it); }
fn skip_list_len<K: SkipKey, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>) { let _: Result<u64> = <SkipList<K, V, C, A>>::len(it); }
fn skip_list_is_empty<K: SkipKey, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>) { let _: Result<bool> = <SkipList<K, V, C, A>>::is_empty(it); }
fn skip_list_stats<K: SkipKey, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>) { let _: Result<Stats> = <SkipList<K, V, C, A>>::stats(it); }
fn skip_list_validate<K: SkipKey, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>) { let _: Result<()> = <SkipList<K, V, C, A>>::validate(it); }
fn skip_list_read_scope<K: SkipKey, V: Value, C, A: Allocator, T, E: From<Error>>(it: &SkipList<K, V, C, A>, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::ReadRef<SkipList<K, V, C, A>>>) -> Result<T, E>) where C: 'static { let _: Result<T, E> = <SkipList<K, V, C, A>>::read_scope(it, launch); }
fn skip_list_insert<'a, K: Key, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) { let _: Result<()> = <SkipList<K, V, C, A>>::insert(it, keys, values); }
fn skip_list_get<'a, K: Key, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>, keys: impl Into<View<'a, K>>) { let _: Result<Values<V>> = <SkipList<K, V, C, A>>::get(it, keys); }
fn skip_list_contains<'a, K: Key, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>, keys: impl Into<View<'a, K>>) { let _: Result<Mask> = <SkipList<K, V, C, A>>::contains(it, keys); }
fn skip_list_ceil<'a, K: Key, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>, keys: impl Into<View<'a, K>>) { let _: Result<Entries<K, V>> = <SkipList<K, V, C, A>>::ceil(it, keys); }
fn skip_list_floor<'a, K: Key, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>, keys: impl Into<View<'a, K>>) { let _: Result<Entries<K, V>> = <SkipList<K, V, C, A>>::floor(it, keys); }
fn skip_list_range<'a, K: Key, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) { let _: Result<Rows<K, V>> = <SkipList<K, V, C, A>>::range(it, from, to); }
fn skip_list_export<K: Key, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>) { let _: Result<Pairs<K, V>> = <SkipList<K, V, C, A>>::export(it); }
fn skip_list_reserve<K: Key, V: Value, C, A: Allocator>(it: &SkipList<K, V, C, A>, inserts: u64) { let _: Result<()> = <SkipList<K, V, C, A>>::reserve(it, inserts); }
fn skip_list_write_scope<K: Key, V: Value, C, A: Allocator, T, E: From<Error>>(it: &SkipList<K, V, C, A>, inserts: u64, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::WriteRef<SkipList<K, V, C, A>>>) -> Result<T, E>) where C: 'static { let _: Result<T, E> = <SkipList<K, V, C, A>>::write_scope(it, inserts, launch); }
fn skip_list_insert_2<'a, V: Value, C, A: Allocator>(it: &SkipList<Bytes, V, C, A>, keys: &ByteStrings<'_>, values: impl Into<View<'a, V>>) { let _: Result<()> = <SkipList<Bytes, V, C, A>>::insert(it, keys, values); }
fn skip_list_get_2<V: Value, C, A: Allocator>(it: &SkipList<Bytes, V, C, A>, keys: &ByteStrings<'_>) { let _: Result<Values<V>> = <SkipList<Bytes, V, C, A>>::get(it, keys); }
fn skip_list_contains_2<V: Value, C, A: Allocator>(it: &SkipList<Bytes, V, C, A>, keys: &ByteStrings<'_>) { let _: Result<Mask> = <SkipList<Bytes, V, C, A>>::contains(it, keys); }
fn skip_list_ceil_2<V: Value, C, A: Allocator>(it: &SkipList<Bytes, V, C, A>, keys: &ByteStrings<'_>) { let _: Result<ByteStringEntries<V>> = <SkipList<Bytes, V, C, A>>::ceil(it, keys); }
fn skip_list_floor_2<V: Value, C, A: Allocator>(it: &SkipList<Bytes, V, C, A>, keys: &ByteStrings<'_>) { let _: Result<ByteStringEntries<V>> = <SkipList<Bytes, V, C, A>>::floor(it, keys); }
fn skip_list_range_2<'a, V: Value, C, A: Allocator>(it: &SkipList<Bytes, V, C, A>, from: &ByteStrings<'a>, to: &ByteStrings<'a>) { let _: Result<ByteStringRows<V>> = <SkipList<Bytes, V, C, A>>::range(it, from, to); }
fn skip_list_export_2<V: Value, C, A: Allocator>(it: &SkipList<Bytes, V, C, A>) { let _: Result<ByteStringPairs<V>> = <SkipList<Bytes, V, C, A>>::export(it); }
fn skip_list_reserve_2<V: Value, C, A: Allocator>(it: &SkipList<Bytes, V, C, A>, inserts: u64, key_bytes: u64) { let _: Result<()> = <SkipList<Bytes, V, C, A>>::reserve(it, inserts, key_bytes); }
fn skip_list_write_scope_2<V: Value, C, A: Allocator, T, E: From<Error>>(it: &SkipList<Bytes, V, C, A>, inserts: u64, key_bytes: u64, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::WriteRef<SkipList<Bytes, V, C, A>>>) -> Result<T, E>) where C: 'static { let _: Result<T, E> = <SkipList<Bytes, V, C, A>>::write_scope(it, inserts, key_bytes, launch); }
fn skip_list_traits<K: SkipKey, V: Value, C, A: Allocator>(it: SkipList<K, V, C, A>) -> impl Send + Sync + Clone + std::fmt::Debug { it }
fn skip_list_traits_2<K: SkipKey, V: Value, C: 'static, A: Allocator>(it: SkipList<K, V, C, A>) -> impl lanework_core::kernel::Lend { it }

fn lookup_parts(it: &Lookup) {
    match it {
        Lookup::Value(_0) => { let _: &Vec<u8> = _0; }
        Lookup::Deleted => {}
        Lookup::Absent => {}
    }
}
fn lookup_traits(it: Lookup) -> impl Send + Sync + std::fmt::Debug + Clone + PartialEq + Eq { it }

fn lookups_tags(it: &Lookups) { let _: &Values<u64> = Lookups::tags(it); }
fn lookups_values(it: &Lookups) { let _: &ByteStringBuffer = Lookups::values(it); }
fn lookups_to_vec(it: &Lookups) { let _: Result<Vec<Lookup>> = Lookups::to_vec(it); }
fn lookups_traits(it: Lookups) -> impl Send + Sync + std::fmt::Debug { it }

fn mem_table_new(device: &Device) { let _: Result<MemTable> = MemTable::new(device); }
fn mem_table_builder() { let _: Builder<MemTable> = MemTable::builder(); }
fn mem_table_on(it: &MemTable, device: &Device) { let _: Result<MemTable> = MemTable::on(it, device); }
fn mem_table_device(it: &MemTable) { let _: &Device = MemTable::device(it); }
fn mem_table_last_sequence(it: &MemTable) { let _: u64 = MemTable::last_sequence(it); }
fn mem_table_skip_to(it: &MemTable, sequence: u64) { let _: Result<()> = MemTable::skip_to(it, sequence); }
fn mem_table_put(it: &MemTable, keys: &ByteStrings<'_>, values: &ByteStrings<'_>) { let _: Result<std::ops::Range<u64>> = MemTable::put(it, keys, values); }
fn mem_table_delete(it: &MemTable, keys: &ByteStrings<'_>) { let _: Result<std::ops::Range<u64>> = MemTable::delete(it, keys); }
fn mem_table_write<'a>(it: &MemTable, keys: &ByteStrings<'_>, values: &ByteStrings<'_>, is_delete: impl Into<View<'a, u8>>) { let _: Result<std::ops::Range<u64>> = MemTable::write(it, keys, values, is_delete); }
fn mem_table_get(it: &MemTable, keys: &ByteStrings<'_>, sequence: u64) { let _: Result<Lookups> = MemTable::get(it, keys, sequence); }
fn mem_table_range<'a>(it: &MemTable, from: &ByteStrings<'a>, to: &ByteStrings<'a>, sequence: u64) { let _: Result<Scans> = MemTable::range(it, from, to, sequence); }
fn mem_table_scan_prefix(it: &MemTable, prefixes: &ByteStrings<'_>, sequence: u64) { let _: Result<Scans> = MemTable::scan_prefix(it, prefixes, sequence); }
fn mem_table_flush(it: &MemTable, versions: Versions) { let _: Result<Run> = MemTable::flush(it, versions); }
fn mem_table_reserve(it: &MemTable, writes: u64, bytes: u64) { let _: Result<()> = MemTable::reserve(it, writes, bytes); }
fn mem_table_stats(it: &MemTable) { let _: Result<Stats> = MemTable::stats(it); }
fn mem_table_validate(it: &MemTable) { let _: Result<()> = MemTable::validate(it); }
fn mem_table_traits(it: MemTable) -> impl Send + Sync + Clone + std::fmt::Debug { it }

fn run_keys(it: &Run) { let _: &ByteStringBuffer = Run::keys(it); }
fn run_tags(it: &Run) { let _: &Buffer<u64> = Run::tags(it); }
fn run_values(it: &Run) { let _: &ByteStringBuffer = Run::values(it); }
fn run_to_vec(it: &Run) { let _: Result<Vec<(Vec<u8>, u64, Option<Vec<u8>>)>> = Run::to_vec(it); }
fn run_traits(it: Run) -> impl Send + Sync + std::fmt::Debug { it }

fn scans_offsets(it: &Scans) { let _: &Buffer<u64> = Scans::offsets(it); }
fn scans_keys(it: &Scans) { let _: &ByteStringBuffer = Scans::keys(it); }
fn scans_values(it: &Scans) { let _: &ByteStringBuffer = Scans::values(it); }
fn scans_to_vec(it: &Scans) { let _: Result<Vec<Vec<(Vec<u8>, Vec<u8>)>>> = Scans::to_vec(it); }
fn scans_traits(it: Scans) -> impl Send + Sync + std::fmt::Debug { it }

fn versions_parts(it: &Versions) {
    match it {
        Versions::All => {}
        Versions::Newest => {}
        _ => {}
    }
}
fn versions_traits(it: Versions) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq { it }

fn byte_string_entries_keys<V: Value>(it: &ByteStringEntries<V>) { let _: &ByteStringBuffer = <ByteStringEntries<V>>::keys(it); }
fn byte_string_entries_values<V: Value>(it: &ByteStringEntries<V>) { let _: &Values<V> = <ByteStringEntries<V>>::values(it); }
fn byte_string_entries_to_vec<V: Value>(it: &ByteStringEntries<V>) { let _: Result<Vec<Option<(Vec<u8>, V)>>> = <ByteStringEntries<V>>::to_vec(it); }
fn byte_string_entries_traits<V>(it: ByteStringEntries<V>) -> impl Send where V: Send { it }
fn byte_string_entries_traits_2<V>(it: ByteStringEntries<V>) -> impl Sync where V: Sync { it }
fn byte_string_entries_traits_3<V: std::fmt::Debug>(it: ByteStringEntries<V>) -> impl std::fmt::Debug { it }

fn byte_string_pairs_keys<V: Value>(it: &ByteStringPairs<V>) { let _: &ByteStringBuffer = <ByteStringPairs<V>>::keys(it); }
fn byte_string_pairs_values<V: Value>(it: &ByteStringPairs<V>) { let _: &Buffer<V> = <ByteStringPairs<V>>::values(it); }
fn byte_string_pairs_to_vec<V: Value>(it: &ByteStringPairs<V>) { let _: Result<Vec<(Vec<u8>, V)>> = <ByteStringPairs<V>>::to_vec(it); }
fn byte_string_pairs_traits<V>(it: ByteStringPairs<V>) -> impl Send where V: Send { it }
fn byte_string_pairs_traits_2<V>(it: ByteStringPairs<V>) -> impl Sync where V: Sync { it }
fn byte_string_pairs_traits_3<V: std::fmt::Debug>(it: ByteStringPairs<V>) -> impl std::fmt::Debug { it }

fn byte_string_rows_offsets<V: Value>(it: &ByteStringRows<V>) { let _: &Buffer<u64> = <ByteStringRows<V>>::offsets(it); }
fn byte_string_rows_pairs<V: Value>(it: &ByteStringRows<V>) { let _: &ByteStringPairs<V> = <ByteStringRows<V>>::pairs(it); }
fn byte_string_rows_to_vec<V: Value>(it: &ByteStringRows<V>) { let _: Result<Vec<Vec<(Vec<u8>, V)>>> = <ByteStringRows<V>>::to_vec(it); }
fn byte_string_rows_traits<V>(it: ByteStringRows<V>) -> impl Send where V: Send { it }
fn byte_string_rows_traits_2<V>(it: ByteStringRows<V>) -> impl Sync where V: Sync { it }
fn byte_string_rows_traits_3<V: std::fmt::Debug>(it: ByteStringRows<V>) -> impl std::fmt::Debug { it }

const _: lanework_core::kernel::Headers = HEADERS;

const _: usize = MAX_KEY_BYTES;

const _: usize = MAX_VALUE_BYTES;

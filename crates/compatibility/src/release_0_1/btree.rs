use lanework_btree::*;
use lanework_btree::{Builder as _, Stats as _, Buffer as _, Device as _, Entries as _, Error as _, Key as _, Mask as _, Pairs as _, Result as _, Rows as _, Value as _, Values as _, View as _, epoch as _, Epoch as _, NeverFree as _, Reclaimer as _, slab as _, Allocator as _, Bump as _, Slab as _, Answer as _, Answers as _, MixedBatch as _, Op as _, Operations as _, BTree as _, kernel as _, HEADERS as _};

fn builder_traits<T>(it: Builder<T>) -> impl Send + Sync + Default { it }
fn builder_traits_2<T: std::fmt::Debug>(it: Builder<T>) -> impl std::fmt::Debug { it }

fn answer_parts<K, V>(it: &Answer<K, V>) {
    match it {
        Answer::Value(_0) => { let _: &Option<V> = _0; }
        Answer::Entry(_0) => { let _: &Option<(K, V)> = _0; }
        Answer::Count(_0) => { let _: &u64 = _0; }
        Answer::Rows(_0) => { let _: &Vec<(K, V)> = _0; }
        Answer::Version(_0) => { let _: &u64 = _0; }
        _ => {}
    }
}
fn answer_traits<K, V>(it: Answer<K, V>) -> impl Send where V: Send, K: Send { it }
fn answer_traits_2<K, V>(it: Answer<K, V>) -> impl Sync where V: Sync, K: Sync { it }
fn answer_traits_3<K: std::fmt::Debug, V: std::fmt::Debug>(it: Answer<K, V>) -> impl std::fmt::Debug { it }
fn answer_traits_4<K: Clone, V: Clone>(it: Answer<K, V>) -> impl Clone { it }
fn answer_traits_5<K: PartialEq, V: PartialEq>(it: Answer<K, V>) -> impl PartialEq { it }
fn answer_traits_6<K: Eq, V: Eq>(it: Answer<K, V>) -> impl Eq { it }

fn answers_len<K: Key, V: Value>(it: &Answers<K, V>) { let _: usize = <Answers<K, V>>::len(it); }
fn answers_is_empty<K: Key, V: Value>(it: &Answers<K, V>) { let _: bool = <Answers<K, V>>::is_empty(it); }
fn answers_values<K: Key, V: Value>(it: &Answers<K, V>) { let _: &Values<V> = <Answers<K, V>>::values(it); }
fn answers_keys<K: Key, V: Value>(it: &Answers<K, V>) { let _: Option<&Buffer<K>> = <Answers<K, V>>::keys(it); }
fn answers_counts<K: Key, V: Value>(it: &Answers<K, V>) { let _: Option<&Buffer<u64>> = <Answers<K, V>>::counts(it); }
fn answers_rows<K: Key, V: Value>(it: &Answers<K, V>) { let _: Option<&Rows<K, V>> = <Answers<K, V>>::rows(it); }
fn answers_to_vec<K: Key, V: Value>(it: &Answers<K, V>) { let _: Result<Vec<Answer<K, V>>> = <Answers<K, V>>::to_vec(it); }
fn answers_traits<K, V>(it: Answers<K, V>) -> impl Send where V: Send, K: Send { it }
fn answers_traits_2<K, V>(it: Answers<K, V>) -> impl Sync where V: Sync, K: Sync { it }
fn answers_traits_3<K: std::fmt::Debug, V: std::fmt::Debug>(it: Answers<K, V>) -> impl std::fmt::Debug { it }

fn mixed_batch_new<K: Key, V: Value>() { let _: MixedBatch<K, V> = <MixedBatch<K, V>>::new(); }
fn mixed_batch_len<K: Key, V: Value>(it: &MixedBatch<K, V>) { let _: usize = <MixedBatch<K, V>>::len(it); }
fn mixed_batch_is_empty<K: Key, V: Value>(it: &MixedBatch<K, V>) { let _: bool = <MixedBatch<K, V>>::is_empty(it); }
fn mixed_batch_get<K: Key, V: Value>(it: &mut MixedBatch<K, V>, key: K) { let _: &mut MixedBatch<K, V> = <MixedBatch<K, V>>::get(it, key); }
fn mixed_batch_insert<K: Key, V: Value>(it: &mut MixedBatch<K, V>, key: K, value: V) { let _: &mut MixedBatch<K, V> = <MixedBatch<K, V>>::insert(it, key, value); }
fn mixed_batch_erase<K: Key, V: Value>(it: &mut MixedBatch<K, V>, key: K) { let _: &mut MixedBatch<K, V> = <MixedBatch<K, V>>::erase(it, key); }
fn mixed_batch_ceil<K: Key, V: Value>(it: &mut MixedBatch<K, V>, key: K) { let _: &mut MixedBatch<K, V> = <MixedBatch<K, V>>::ceil(it, key); }
fn mixed_batch_floor<K: Key, V: Value>(it: &mut MixedBatch<K, V>, key: K) { let _: &mut MixedBatch<K, V> = <MixedBatch<K, V>>::floor(it, key); }
fn mixed_batch_count<K: Key, V: Value>(it: &mut MixedBatch<K, V>, from: K, to: K) { let _: &mut MixedBatch<K, V> = <MixedBatch<K, V>>::count(it, from, to); }
fn mixed_batch_range<K: Key, V: Value>(it: &mut MixedBatch<K, V>, from: K, to: K) { let _: &mut MixedBatch<K, V> = <MixedBatch<K, V>>::range(it, from, to); }
fn mixed_batch_snapshot<K: Key, V: Value>(it: &mut MixedBatch<K, V>) { let _: &mut MixedBatch<K, V> = <MixedBatch<K, V>>::snapshot(it); }
fn mixed_batch_traits<K, V>(it: MixedBatch<K, V>) -> impl Send where K: Send, V: Send { it }
fn mixed_batch_traits_2<K, V>(it: MixedBatch<K, V>) -> impl Sync where K: Sync, V: Sync { it }
fn mixed_batch_traits_3<K: std::fmt::Debug, V: std::fmt::Debug>(it: MixedBatch<K, V>) -> impl std::fmt::Debug { it }
fn mixed_batch_traits_4<K: Clone, V: Clone>(it: MixedBatch<K, V>) -> impl Clone { it }
fn mixed_batch_traits_5<K, V>(it: MixedBatch<K, V>) -> impl Default { it }
fn mixed_batch_traits_6<'a, K: Key, V: Value>(it: Operations<'a, K, V>) -> impl From<&'a MixedBatch<K, V>> { it }

fn op_get_constant() { let _: Op = <Op>::GET; }
fn op_insert_constant() { let _: Op = <Op>::INSERT; }
fn op_erase_constant() { let _: Op = <Op>::ERASE; }
fn op_ceil_constant() { let _: Op = <Op>::CEIL; }
fn op_floor_constant() { let _: Op = <Op>::FLOOR; }
fn op_count_constant() { let _: Op = <Op>::COUNT; }
fn op_range_constant() { let _: Op = <Op>::RANGE; }
fn op_snapshot_constant() { let _: Op = <Op>::SNAPSHOT; }
fn op_traits(it: Op) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable { it }

fn operations_new<'a, K: Key, V: Value>(ops: impl Into<View<'a, Op>>, keys: impl Into<View<'a, K>>) { let _: Operations<'a, K, V> = <Operations<'a, K, V>>::new(ops, keys); }
fn operations_values<'a, K: Key, V: Value>(it: Operations<'a, K, V>, values: impl Into<View<'a, V>>) { let _: Operations<'a, K, V> = <Operations<'a, K, V>>::values(it, values); }
fn operations_ends<'a, K: Key, V: Value>(it: Operations<'a, K, V>, ends: impl Into<View<'a, K>>) { let _: Operations<'a, K, V> = <Operations<'a, K, V>>::ends(it, ends); }
fn operations_traits<'a, K, V>(it: Operations<'a, K, V>) -> impl Send + Sync where K: Sync, V: Sync { it }
fn operations_traits_2<'a, K: std::fmt::Debug, V: std::fmt::Debug>(it: Operations<'a, K, V>) -> impl std::fmt::Debug { it }
fn operations_traits_3<'a, K: Clone, V: Clone>(it: Operations<'a, K, V>) -> impl Clone { it }
fn operations_traits_4<'a, K: Copy, V: Copy>(it: Operations<'a, K, V>) -> impl Copy { it }
fn operations_traits_5<'a, K: Key, V: Value>(it: Operations<'a, K, V>) -> impl From<&'a MixedBatch<K, V>> { it }

fn btree_new<K: Key, V: Value>(device: &Device) { let _: Result<BTree<K, V>> = <BTree<K, V>>::new(device); }
fn btree_leaf_bytes_constant<K: Key, V: Value, A: Allocator, R: Reclaimer>() { let _: usize = <BTree<K, V, A, R>>::LEAF_BYTES; }
fn btree_builder<K: Key, V: Value, A: Allocator, R: Reclaimer>() { let _: Builder<BTree<K, V, A, R>> = <BTree<K, V, A, R>>::builder(); }
fn btree_on<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, device: &Device) { let _: Result<BTree<K, V, A, R>> = <BTree<K, V, A, R>>::on(it, device); }
fn btree_device<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>) { let _: &Device = <BTree<K, V, A, R>>::device(it); }
fn btree_insert<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) { let _: Result<()> = <BTree<K, V, A, R>>::insert(it, keys, values); }
fn btree_erase<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<()> = <BTree<K, V, A, R>>::erase(it, keys); }
fn btree_erase_range<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, from: K, to: K) { let _: Result<()> = <BTree<K, V, A, R>>::erase_range(it, from, to); }
fn btree_clear<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>) { let _: Result<()> = <BTree<K, V, A, R>>::clear(it); }
fn btree_compact<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>) { let _: Result<()> = <BTree<K, V, A, R>>::compact(it); }
fn btree_reserve<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, additional: u64) { let _: Result<()> = <BTree<K, V, A, R>>::reserve(it, additional); }
fn btree_validate<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>) { let _: Result<()> = <BTree<K, V, A, R>>::validate(it); }
fn btree_to_graphviz<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>) { let _: Result<String> = <BTree<K, V, A, R>>::to_graphviz(it); }
fn btree_get<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Values<V>> = <BTree<K, V, A, R>>::get(it, keys); }
fn btree_contains<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Mask> = <BTree<K, V, A, R>>::contains(it, keys); }
fn btree_ceil<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Entries<K, V>> = <BTree<K, V, A, R>>::ceil(it, keys); }
fn btree_floor<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, keys: impl Into<View<'a, K>>) { let _: Result<Entries<K, V>> = <BTree<K, V, A, R>>::floor(it, keys); }
fn btree_range<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) { let _: Result<Rows<K, V>> = <BTree<K, V, A, R>>::range(it, from, to); }
fn btree_range_limited<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>, limit: u64) { let _: Result<Rows<K, V>> = <BTree<K, V, A, R>>::range_limited(it, from, to, limit); }
fn btree_count<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) { let _: Result<Buffer<u64>> = <BTree<K, V, A, R>>::count(it, from, to); }
fn btree_export<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>) { let _: Result<Pairs<K, V>> = <BTree<K, V, A, R>>::export(it); }
fn btree_len<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>) { let _: Result<u64> = <BTree<K, V, A, R>>::len(it); }
fn btree_is_empty<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>) { let _: Result<bool> = <BTree<K, V, A, R>>::is_empty(it); }
fn btree_apply<'a, K: Key, V: Value, A: Allocator, R: Reclaimer>(it: &BTree<K, V, A, R>, operations: impl Into<Operations<'a, K, V>>) { let _: Result<Answers<K, V>> = <BTree<K, V, A, R>>::apply(it, operations); }
fn btree_read_scope<K: Key, V: Value, A: Allocator, R: Reclaimer, T, E: From<Error>>(it: &BTree<K, V, A, R>, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::ReadRef<BTree<K, V, A, R>>>) -> Result<T, E>) { let _: Result<T, E> = <BTree<K, V, A, R>>::read_scope(it, launch); }
fn btree_write_scope<K: Key, V: Value, A: Allocator, R: Reclaimer, T, E: From<Error>>(it: &BTree<K, V, A, R>, writes: u64, launch: impl FnOnce(&lanework_core::kernel::Scope<lanework_core::kernel::WriteRef<BTree<K, V, A, R>>>) -> Result<T, E>) { let _: Result<T, E> = <BTree<K, V, A, R>>::write_scope(it, writes, launch); }
fn btree_traits<K: Key, V: Value, A: Allocator, R: Reclaimer>(it: BTree<K, V, A, R>) -> impl Send + Sync + lanework_core::kernel::Lend + std::fmt::Debug { it }
fn btree_traits_2<K: Clone + Key, V: Clone + Value, A: Clone + Allocator, R: Clone + Reclaimer>(it: BTree<K, V, A, R>) -> impl Clone { it }

const _: lanework_core::kernel::Headers = HEADERS;

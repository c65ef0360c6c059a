use lanework_tile::*;
use lanework_tile::{Buffer as _, Device as _, Error as _, Result as _, View as _, Word as _, kernel as _, HEADERS as _, MAX_ENTRIES as _, NO_HANDLE as _, NodeLayout as _, Node as _};

const _: lanework_core::kernel::Headers = HEADERS;

const _: usize = MAX_ENTRIES;

const _: u32 = NO_HANDLE;

fn node_layout_key_type<It: NodeLayout>(_: <It as NodeLayout>::Key) {}
fn node_layout_value_type<It: NodeLayout>(_: <It as NodeLayout>::Value) {}
fn node_layout_keys<It: NodeLayout>(it: &It) { let _: &[<It as NodeLayout>::Key] = <It as NodeLayout>::keys(it); }
fn node_layout_values<It: NodeLayout>(it: &It) { let _: &[<It as NodeLayout>::Value] = <It as NodeLayout>::values(it); }
fn node_layout_fences<It: NodeLayout>(it: &It) { let _: (<It as NodeLayout>::Key, <It as NodeLayout>::Key) = <It as NodeLayout>::fences(it); }
fn node_layout_next<It: NodeLayout>(it: &It) { let _: Option<u32> = <It as NodeLayout>::next(it); }
fn node_layout_check<It: NodeLayout>(it: &It, capacity: usize) { let _: Result<()> = <It as NodeLayout>::check(it, capacity); }

fn node_with_entries<K: Word, V: Word>(entries: &[(K, V)]) { let _: Result<Node<K, V>> = <Node<K, V>>::with_entries(entries); }
fn node_slot<K: Word, V: Word>(it: &Node<K, V>, slot: usize) { let _: (K, V) = <Node<K, V>>::slot(it, slot); }
fn node_traits<K, V>(it: Node<K, V>) -> impl Send where K: Send, V: Send { it }
fn node_traits_2<K, V>(it: Node<K, V>) -> impl Sync where K: Sync, V: Sync { it }
fn node_traits_3<K: std::fmt::Debug, V: std::fmt::Debug>(it: Node<K, V>) -> impl std::fmt::Debug { it }
fn node_traits_4<K: Clone, V: Clone>(it: Node<K, V>) -> impl Clone { it }
fn node_traits_5<K: Copy, V: Copy>(it: Node<K, V>) -> impl Copy { it }
fn node_traits_6<K: Word, V: Word>(it: Node<K, V>) -> impl lanework_core::bytemuck::Zeroable + lanework_core::bytemuck::Pod + NodeLayout { it }

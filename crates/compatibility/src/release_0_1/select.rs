use lanework_select::*;
use lanework_select::{Buffer as _, Device as _, Error as _, Key as _, Pairs as _, Result as _, Value as _, View as _, TopK as _};

fn top_k_smallest(k: usize) { let _: TopK = TopK::smallest(k); }
fn top_k_largest(k: usize) { let _: TopK = TopK::largest(k); }
fn top_k_in_rows_of(it: TopK, len: usize) { let _: TopK = TopK::in_rows_of(it, len); }
fn top_k_with_indices<'a, K: Key>(it: TopK, device: &Device, keys: impl Into<View<'a, K>>) { let _: Result<Pairs<K, u64>> = TopK::with_indices(it, device, keys); }
fn top_k_with_payload<'a, K: Key, V: Value>(it: TopK, device: &Device, keys: impl Into<View<'a, K>>, payload: impl Into<View<'a, V>>) { let _: Result<Pairs<K, V>> = TopK::with_payload(it, device, keys, payload); }
fn top_k_kth<'a, K: Key>(it: TopK, device: &Device, keys: impl Into<View<'a, K>>) { let _: Result<Buffer<K>> = TopK::kth(it, device, keys); }
fn top_k_traits(it: TopK) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq { it }

//! The row table.

mod eviction;
mod graphs;
mod model;
mod room;

use std::collections::BTreeMap;

use lanework_rows::{Key, Result, RowTable, Value};

/// Validates it, too.
fn contents<K: Key + Ord, V: Value>(table: &RowTable<K, V>) -> Result<BTreeMap<K, Vec<V>>> {
    table.validate()?;
    Ok(table.export()?.to_vec()?.into_iter().collect())
}

/// Each key's row has the key in every place.
fn rows_for(keys: &[u32], width: usize) -> Vec<u32> {
    keys.iter().flat_map(|&key| std::iter::repeat_n(key, width)).collect()
}

//! Structures, results and devices are dropped in every order while their work is still queued.

use lanework_core::{Buffer, ByteStrings, Device, Result};
use lanework_skiplist::{Lookup, MemTable, SkipList};
use lanework_testing::drops::in_every_order;
use lanework_testing::on_both_back_ends;

on_both_back_ends!(memtable, skip_list);

fn memtable(device: &Device) -> Result<()> {
    in_every_order(device, |first, second, keys| {
        let (table, bytes) =
            (MemTable::new(first)?, Buffer::<u8>::from_slice(first, bytemuck::cast_slice(keys))?);
        let strings = ByteStrings::fixed(4, &bytes)?;
        table.put(&strings, &strings)?;
        let found = table.on(second)?.get(&strings, u64::MAX)?;
        let expected: Vec<_> = keys.iter().map(|key| Lookup::Value(key.to_ne_bytes().into())).collect();
        Ok(vec![
            Box::new(move || table.validate().map(|()| true)),
            Box::new(move || Ok(found.to_vec()? == expected)),
            Box::new(move || Ok(!bytes.to_vec()?.is_empty())),
        ])
    })
}

lanework_testing::map_in_every_order!(skip_list, SkipList<u32, u32>);

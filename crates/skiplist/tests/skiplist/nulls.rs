//! Null keys, and strings with 32-bit offsets.

use lanework_core::{ByteStrings, Device, Result};
use lanework_skiplist::{Bytes, Lookup, MemTable, SkipList};
use lanework_testing::nulls::assert_refused;
use lanework_testing::on_both_back_ends;

on_both_back_ends!(a_list_never_finds_a_null, nor_does_it_with_strings);

lanework_testing::map_with_nulls!(a_list_never_finds_a_null, SkipList<u32, u32>);

fn nor_does_it_with_strings(device: &Device) -> Result<()> {
    let (list, table) = (SkipList::<Bytes, u32>::new(device)?, MemTable::new(device)?);
    let strings = ByteStrings::with_i32_offsets(device, &[1, 1, 2, 4], b"-abc")?;
    list.insert(&strings, &[1, 2, 3])?;
    table.put(&strings, &strings)?;
    let asked = strings.with_validity(&[0b010])?;
    assert_eq!(list.get(&asked)?.to_vec()?, [None, Some(2), None]);
    assert_eq!(list.floor(&asked)?.keys().to_vec()?, [&b""[..], b"a", b""]);
    let found = table.get(&asked, table.last_sequence())?;
    assert_eq!(found.to_vec()?, [Lookup::Absent, Lookup::Value(b"a".into()), Lookup::Absent]);
    assert_eq!(found.values().to_vec()?, [&b""[..], b"a", b""]);
    assert_refused(list.insert(&asked, &[0; 3]), 0);
    assert_refused(table.put(&strings, &asked), 0);
    assert_eq!((list.get(&strings)?.values().to_vec()?, table.last_sequence()), (vec![1, 2, 3], 3));
    Ok(())
}

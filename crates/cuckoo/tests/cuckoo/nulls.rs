//! Null keys, and strings with 32-bit offsets.

use lanework_core::{ByteStrings, Device, Result, View};
use lanework_cuckoo::{CuckooIndex, CuckooMap, CuckooSet};
use lanework_testing::nulls::assert_refused;
use lanework_testing::on_both_back_ends;

on_both_back_ends!(a_map_never_finds_a_null, nor_do_sets_and_indexes);

lanework_testing::map_with_nulls!(a_map_never_finds_a_null, CuckooMap<u32, u32>);

fn nor_do_sets_and_indexes(device: &Device) -> Result<()> {
    let (set, keys) = (CuckooSet::<f64>::new(device)?, View::from(&[0.0, 0.0]).with_validity(&[0b10])?);
    set.insert(&[0.0])?;
    assert_refused(set.erase(keys), 0);
    assert_eq!(set.contains(keys)?.to_vec()?, [false, true]);

    let (index, stored) =
        (CuckooIndex::new(device)?, ByteStrings::with_i32_offsets(device, &[1, 3, 3, 4], b"-abc")?);
    let asked = stored.with_validity(&[0b101])?;
    index.insert(&stored, 0..3)?;
    assert_refused(index.insert(&asked, 0..3), 1);
    assert_refused(index.erase(&stored, &asked), 1);
    assert_eq!(index.get(&stored, &asked)?.to_vec()?, [Some(0), None, Some(2)]);
    Ok(())
}

//! Batches of lookups so large that they are regrouped by their place in the structure.

use lanework_core::raw::Meter;
use lanework_core::{Device, Result};
use lanework_cuckoo::{CuckooMap, CuckooSet};
use lanework_testing::regrouped::{HELD, capacity, check, column, keys, picks, values};

#[test]
#[ignore = "needs a GPU"]
fn hash_tables_answer_in_order() -> Result<()> {
    let device = &Device::cuda(0)?;
    let ((device, meter), picks, keys) = (Meter::attach(device)?, picks(device), keys());
    let (capacity, queries) = (capacity(&device) as u64, column(&keys, &picks));
    let narrow = CuckooMap::<u32, u32>::builder().capacity(capacity).build(&device)?;
    narrow.insert(&keys[..HELD], &values())?;
    check(&device, &meter, &picks, || narrow.get(&queries))?;

    let wide = CuckooMap::<u32, u64>::builder().capacity(capacity / 2).build(&device)?;
    wide.insert(&keys[..HELD], &values())?;
    check(&device, &meter, &picks, || wide.get(&queries))?;

    let set = CuckooSet::<u32>::builder().capacity(2 * capacity).build(&device)?;
    set.insert(&keys[..HELD])?;
    assert!(set.contains(&queries)?.to_vec()?.into_iter().eq(picks.iter().map(|&pick| pick < HELD)));
    Ok(())
}

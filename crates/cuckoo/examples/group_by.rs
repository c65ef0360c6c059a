//! Counts a million rows by key. The map grows for the keys, and not for the rows.

use lanework_cuckoo::{CuckooMap, Device, Reduction, Result};

fn main() -> Result<()> {
    let keys: Vec<u32> = (1..=1_000_000).map(u32::trailing_zeros).collect();
    let counts = CuckooMap::<u32, u64>::new(&Device::best()?)?;
    counts.insert_or_reduce(&keys, &vec![1; keys.len()], Reduction::Add)?;
    let mut groups = counts.export()?.to_vec()?;
    groups.sort_unstable();
    println!("{groups:?}\nin {} bytes", counts.stats()?.device_bytes);
    Ok(())
}

//! Runs writes and reads concurrently, in one kernel.

use lanework_btree::{BTree, Device, MixedBatch, Result};

fn main() -> Result<()> {
    let prices = BTree::<f64, u32>::new(&Device::best()?)?;
    prices.insert(&[99.5, 100.0, 101.25], &[300, 120, 80])?;

    let mut batch = MixedBatch::new();
    batch.insert(98.0, 500).erase(101.25).floor(99.9).range(99.0, 101.0);
    for answer in prices.apply(&batch)?.to_vec()? {
        println!("{answer:?}");
    }
    println!("Now: {:?}", prices.export()?.to_vec()?);
    Ok(())
}

//! A pool that grows, reaches its limit, and goes on working.

use lanework_slab::{Allocator, Device, Result, Slab};

fn main() -> Result<()> {
    let slab = Slab::with_limit(&Device::best()?, 128, 100_000)?;
    let blocks = slab.allocate(60_000)?;
    println!("{:?}", slab.stats()?);
    if let Err(error) = slab.allocate(60_000) {
        println!("A second batch fails: {error}.");
    }
    drop(blocks);
    println!("With the first freed, it gets {} blocks.", slab.allocate(60_000)?.handles().len());
    Ok(())
}

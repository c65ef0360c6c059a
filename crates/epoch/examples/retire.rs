//! Retired blocks stay allocated until they are collected.

use lanework_epoch::{Allocator, Device, Epoch, Reclaimer, Result, Slab};

fn main() -> Result<()> {
    let device = Device::best()?;
    let slab = Slab::new(&device, 64)?;
    let epoch = Epoch::new(&slab)?;
    epoch.retire(slab.allocate(10_000)?)?;
    println!("Retired: {} blocks in use, {:?}", slab.stats()?.in_use, epoch.stats(&device)?);
    epoch.collect(&slab)?;
    println!("Collected: {} blocks in use, {:?}", slab.stats()?.in_use, epoch.stats(&device)?);
    Ok(())
}

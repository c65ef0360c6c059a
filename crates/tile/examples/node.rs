//! Builds a node on the host, ready for a kernel. `cuda/examples/sorted_node.cpp` shows the device side.

use lanework_core::{Buffer, Device, Result};
use lanework_tile::{MAX_ENTRIES, Node, NodeLayout};

fn main() -> Result<()> {
    let node = Node::<u32, u32>::with_entries(&[(2, 4), (3, 9), (7, 49)])?;
    let on_device = Buffer::from_slice(&Device::best()?, &[node])?;
    let back = on_device.to_vec()?[0];
    back.check(MAX_ENTRIES)?;
    println!("{} bytes, with keys {:?} and values {:?}", size_of_val(&back), back.keys(), back.values());
    Ok(())
}

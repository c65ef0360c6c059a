//! Draws a tree with two snapshots: `cargo run --example graphviz | dot -Tsvg > tree.svg`.

use lanework_mvbtree::{Device, Result, VersionedBTree};

fn main() -> Result<()> {
    let tree = VersionedBTree::<u32, u32>::new(&Device::best()?)?;
    let tens: Vec<u32> = (0..18).map(|i| 10 * i).collect();
    tree.insert(&tens, &tens)?;
    let _first = tree.snapshot()?;
    tree.erase(&[10, 20])?;
    let _second = tree.snapshot()?;
    tree.insert(&[1, 2, 3, 4, 5, 6, 7, 8, 9], &[0; 9])?;
    print!("{}", tree.to_graphviz()?);
    Ok(())
}

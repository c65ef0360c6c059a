//! Deals strings to shards by their hashes.

use lanework_hash::{ByteStringBuffer, Device, Result, XxHash64};

fn main() -> Result<()> {
    let (device, names) = (Device::best()?, ["ash", "birch", "cedar", "elm"]);
    let strings = ByteStringBuffer::from_strings(&device, names)?;
    for (name, hash) in
        names.iter().zip(XxHash64::default().hash_strings(&device, &strings.view())?.to_vec()?)
    {
        println!("{name} goes to shard {}", hash % 3);
    }
    Ok(())
}

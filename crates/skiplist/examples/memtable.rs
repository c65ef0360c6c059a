//! Writes, deletes, reads at an old sequence number, and flushes.

use lanework_skiplist::{ByteStringBuffer, Device, Lookup, MemTable, Result, Versions};

fn main() -> Result<()> {
    let device = Device::best()?;
    let strings = |all: &[&str]| ByteStringBuffer::from_strings(&device, all);
    let (table, fruit) = (MemTable::new(&device)?, strings(&["apple", "pear"])?);
    table.put(&fruit.view(), &strings(&["red", "green"])?.view())?;
    let before = table.last_sequence();
    table.delete(&strings(&["apple"])?.view())?;

    assert_eq!(table.get(&fruit.view(), before)?.to_vec()?[0], Lookup::Value("red".into()));
    assert_eq!(table.get(&fruit.view(), table.last_sequence())?.to_vec()?[0], Lookup::Deleted);
    for (key, sequence, value) in table.flush(Versions::All)?.to_vec()? {
        println!(
            "{} @{sequence}: {:?}",
            String::from_utf8_lossy(&key),
            value.as_deref().map(String::from_utf8_lossy)
        );
    }
    Ok(())
}

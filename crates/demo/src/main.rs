//! Builds a large versioned tree, changes it under a snapshot, and checks what each version holds.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use lanework_mvbtree::{Buffer, Device, Op, Operations, Snapshot, VersionedBTree};

const USAGE: &str = "Usage: demo [--device cpu|cuda|cuda:N]\nThe default is the best device there is.";

/// `None` if only the usage was asked for. A parsing library would take longer to build than the tree does.
fn chosen_device() -> Result<Option<Device>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().flat_map(|argument| argument.split('=')).collect::<Vec<_>>()[..] {
        [] => Ok(Some(Device::best()?)),
        ["--device", name] => Ok(Some(name.parse()?)),
        ["--help" | "-h"] => Ok(None),
        _ => bail!(USAGE),
    }
}

/// Distinct keys in no order.
fn key(i: u32) -> u32 {
    (i ^ i >> 7).wrapping_mul(0x9e37_79b1)
}

fn timed<T>(
    device: &Device,
    what: &str,
    count: usize,
    work: impl FnOnce() -> lanework_mvbtree::Result<T>,
) -> Result<T> {
    device.synchronize()?;
    let start = Instant::now();
    let result = work()?;
    device.synchronize()?;
    let seconds = start.elapsed().as_secs_f64();
    println!("{what:<44}{count:>10} in {:>8.2} ms, {:>8.1} M/s", seconds * 1e3, count as f64 / seconds / 1e6);
    Ok(result)
}

/// Checks that a snapshot holds exactly the value `expected(i)` for each key `i`, and prints its start.
fn check(
    name: &str,
    snapshot: &Snapshot<u32, u32>,
    keys: &Buffer<u32>,
    expected: impl Fn(u32) -> Option<u32>,
) -> Result<()> {
    let found = timed(snapshot.device(), &format!("look up every key in `{name}`"), keys.len(), || {
        snapshot.get(keys)
    })?
    .to_vec()?;
    ensure!((0..).zip(&found).all(|(i, &value)| value == expected(i)), "`{name}` gave a wrong answer");
    let len = snapshot.len()?;
    ensure!(len == found.iter().flatten().count() as u64, "`{name}` holds keys that it shouldn't");
    let first = snapshot.range_limited(&[0], &[u32::MAX], 3)?.pairs().to_vec()?;
    println!("  version {} is right: {len} pairs, starting {first:?}", snapshot.version());
    Ok(())
}

fn main() -> Result<()> {
    let Some(device) = chosen_device()? else {
        println!("{USAGE}");
        return Ok(());
    };
    println!(
        "Device: {device}{}\n",
        device.why_not_gpu().map_or_else(String::new, |reason| format!(", as {reason}"))
    );
    let len: u32 = if device.is_gpu() { 1 << 25 } else { 1 << 22 };
    let [quarter, half, held] = [len / 4, len / 2, len].map(|count| count as usize);
    let column = |element: &dyn Fn(u32) -> u32| {
        Buffer::from_slice(&device, &(0..len + len / 4).map(element).collect::<Vec<_>>())
    };
    let (keys, old_values, new_values) = (column(&key)?, column(&|i| i)?, column(&|i| !i)?);

    let tree = VersionedBTree::builder().capacity(3 * u64::from(len)).build(&device)?;
    timed(&device, "insert", held, || tree.insert(keys.slice(..held), old_values.slice(..held)))?;
    let before = tree.snapshot()?;
    timed(&device, "erase, with `before` held", quarter, || tree.erase(keys.slice(..quarter)))?;
    timed(&device, "update", quarter, || {
        tree.insert(keys.slice(quarter..half), new_values.slice(quarter..half))
    })?;

    // Gets and ranges on the pairs that are there, and inserts of the rest, all in one kernel.
    let kinds = (half..keys.len()).map(|i| if i >= held { Op::INSERT } else { [Op::GET, Op::COUNT][i % 2] });
    let (ops, ends) =
        (Buffer::from_slice(&device, &kinds.collect::<Vec<_>>())?, column(&|i| key(i).saturating_add(1000))?);
    let mixed =
        Operations::new(&ops, keys.slice(half..)).values(new_values.slice(half..)).ends(ends.slice(half..));
    timed(&device, "get, count ranges and insert, concurrently", ops.len(), || tree.apply(mixed))?;
    let after = tree.snapshot()?;

    check("before", &before, &keys, |i| (i < len).then_some(i))?;
    check("after", &after, &keys, |i| {
        (i >= len / 4).then_some(if (len / 2..len).contains(&i) { i } else { !i })
    })?;
    let changes = timed(&device, "list the differences", 3 * quarter, || tree.diff(&before, &after))?;
    let counts = [changes.added(), changes.changed(), changes.removed()].map(|pairs| pairs.len());
    ensure!(counts == [quarter; 3], "the differences are wrong");
    println!("  {} added, {} changed, {} removed\n", counts[0], counts[1], counts[2]);

    let with_history = tree.stats()?.bytes_in_use >> 20;
    drop((before, after));
    println!(
        "Memory in use: {with_history} MiB with the snapshots, {} MiB without.",
        tree.stats()?.bytes_in_use >> 20
    );
    Ok(())
}

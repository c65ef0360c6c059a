//! Batches of lookups so large that they are regrouped by their place in the structure.

use lanework_core::raw::Meter;
use lanework_core::{Device, Result, Values};

use crate::{counting, racecheck_divisor, scattered};

/// How many keys the structures hold.
pub const HELD: usize = 50_000;

/// The pairs to make room for. In a hash table it is the room that counts, so that can stay nearly empty.
/// A GPU regroups from about five times its L2, so this is enough for up to 100 MiB of that. Under racecheck it is
/// enough for 1 MiB, which `LANEWORK_HARDWARE` can claim.
pub fn capacity(device: &Device) -> usize {
    if device.is_gpu() { (1 << 26) / racecheck_divisor(64) } else { 1 << 21 }
}

/// Positions in a list of keys whose first half is held: scattered, then a run, then one hot key. The last chunk
/// and the last byte are not whole.
pub fn picks(device: &Device) -> Vec<usize> {
    let part = capacity(device) / 4;
    let all = [scattered(0..part), counting(0..part), vec![7; part + 13]].concat();
    all.into_iter().map(|pick| pick as usize % (2 * HELD)).collect()
}

/// Distinct keys, with the extremes among them.
pub fn keys() -> Vec<u32> {
    [vec![0, u32::MAX, i32::MAX as u32, 1 << 31], scattered(1..2 * HELD - 3)].concat()
}

/// Other keys, which make a tree outgrow the cache.
pub fn padding(device: &Device) -> Vec<u32> {
    scattered(2 * HELD..2 * HELD + capacity(device) / 2)
}

/// The values of the keys that are held.
pub fn values<V: From<u32>>() -> Vec<V> {
    counting(0..HELD).into_iter().map(V::from).collect()
}

/// Checks `get`, and again with no memory for regrouping. A tree on a GPU then takes many sweeps.
pub fn check<V>(
    device: &Device,
    meter: &Meter,
    picks: &[usize],
    get: impl Fn() -> Result<Values<V>>,
) -> Result<()>
where
    V: lanework_core::Value + From<u32> + PartialEq,
{
    let expected: Vec<_> = picks.iter().map(|&pick| (pick < HELD).then(|| V::from(pick as u32))).collect();
    let get_with = |requests: u64| {
        device.trim()?;
        meter.refuse(requests..u64::MAX);
        get()
    };
    assert!(get_with(u64::MAX)?.to_vec()? == expected);
    // The values and the bitmap, and on a GPU the keys.
    assert!(get_with(2 + u64::from(device.is_gpu()))?.to_vec()? == expected);
    meter.refuse(0..0);
    Ok(())
}

/// The keys that were picked.
pub fn column<K: Copy>(keys: &[K], picks: &[usize]) -> Vec<K> {
    picks.iter().map(|&pick| keys[pick]).collect()
}

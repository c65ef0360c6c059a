//! Grouping a batch by shard.

use lanework_core::raw::Call;
use lanework_core::{Device, Output, Result, View};

use crate::{ffi, functions, invalid};

/// The most that a batch can be dealt to.
pub const MOST_SHARDS: u32 = ffi::LW_MOST_SHARDS;

/// What [`count_repeats`] gives on average if a batch has a pair of equal keys for every four rows. One key reaches it with
/// 4√n copies.
pub const REPEATS_WORTH_COMBINING: u64 = 64;

/// The bits of some keys.
#[derive(Debug, Clone, Copy)]
pub enum Keys<'a> {
    /// Of 4 bytes.
    Narrow(View<'a, u32>),
    /// Of 8.
    Wide(View<'a, u64>),
}

impl<'a> Keys<'a> {
    /// Their address, their number, and the bytes of each.
    fn input_of(self, call: &Call<'a>) -> Result<(u64, usize, u32)> {
        Ok(match self {
            Self::Narrow(keys) => (call.input(keys)? as u64, keys.len(), 4),
            Self::Wide(keys) => (call.input(keys)? as u64, keys.len(), 8),
        })
    }
}

/// What decides each row's shard.
#[derive(Debug, Clone, Copy)]
pub enum Owners<'a> {
    /// Its key's XXH32, as a fraction of the number of shards.
    HashOf(Keys<'a>),
    /// Its own number. One that is too large stands for the last shard.
    Given(View<'a, u32>),
}

/// Where a partition's results go.
pub struct Partitioned<'a> {
    /// The number of each shard's rows. Its length is the number of shards.
    pub counts: Output<'a, u64>,
    /// Each row's place.
    pub places: Output<'a, u64>,
    /// The bytes of the keys, in their places.
    pub grouped: Option<Output<'a, u8>>,
}

/// Orders rows by shard, with those of shard `last` after all others. A shard's rows keep their order.
pub fn partition(device: &Device, owners: Owners<'_>, last: u32, out: Partitioned<'_>) -> Result<()> {
    let shards = out.counts.len();
    if shards > MOST_SHARDS as usize || last as usize >= shards {
        return invalid(format!(
            "there can be 1 to {MOST_SHARDS} shards, and this is shard {last} of {shards}"
        ));
    }
    let call = Call::new(device, "partition")?;
    let ((keys, count, width), is_hashed) = match owners {
        Owners::HashOf(keys) => (keys.input_of(&call)?, true),
        Owners::Given(owners) => (Keys::Narrow(owners).input_of(&call)?, false),
    };
    let grouped = out.grouped.map(|out| call.output("the keys", out, count * width as usize));
    let raw = ffi::lw_partition {
        count: count as u64,
        keys,
        key_bytes: if is_hashed { width } else { 0 },
        shards: shards as u32,
        last: last.into(),
        counts: call.output("the counts", out.counts, shards)? as u64,
        places: call.output("the places", out.places, count)? as u64,
        grouped: grouped.transpose()?.map_or(0, |address| address as u64),
    };
    if count > 0 && !raw.grouped.is_multiple_of(width.into()) {
        return invalid("the output for the keys must be aligned as they are");
    }
    // SAFETY: the columns are this call's, and have those lengths and alignments.
    unsafe { call.run(|queue| functions(device).partition.unwrap()(queue, &raw)) }?;
    call.finish()
}

/// Samples 16√n rows, and counts those that repeat the key of another. Compare with [`REPEATS_WORTH_COMBINING`].
pub fn count_repeats(device: &Device, keys: Keys<'_>, repeats: Output<'_, u64>) -> Result<()> {
    let call = Call::new(device, "count_repeats")?;
    let ((keys, count, width), repeats) = (keys.input_of(&call)?, call.output("the repeats", repeats, 1)?);
    let (samples, sample) = (16 * count.isqrt() as u64, functions(device).count_repeats.unwrap());
    // SAFETY: both columns are this call's. With no keys, nothing is sampled.
    unsafe { call.run(|queue| sample(queue, keys as _, width, count as u64, samples, repeats)) }?;
    call.finish()
}

//! How many buckets a table may have, and how many keys they hold.

use lanework_core::{Error, Result};

use crate::builder::Options;
use crate::ffi::{LW_CUCKOO_BUCKET_BYTES, LW_CUCKOO_REGION_BUCKETS};

const REGION: u64 = LW_CUCKOO_REGION_BUCKETS as u64;
const BYTES_PER_BUCKET: u64 = LW_CUCKOO_BUCKET_BYTES as u64 + 1;
/// The sum of two bucket numbers must fit 32 bits.
const MOST_BUCKETS: u64 = 1 << 31;

#[derive(Debug, Clone, Copy)]
pub(super) struct Sizes {
    bucket_slots: u64,
    pub(super) max_load: f64,
    pub(super) least: u64,
    pub(super) most: u64,
    /// What a `MemoryLimit` reports: the user's limit or, if something else stops the table first, its size then.
    limit: u64,
}

impl Sizes {
    pub(super) fn new(bucket_slots: u32, options: &Options) -> Result<Self> {
        let allowed = (options.memory_limit / BYTES_PER_BUCKET).saturating_sub(1).min(MOST_BUCKETS);
        let most = if allowed > REGION { allowed - allowed % REGION } else { allowed };
        let limit = options.memory_limit.min(bytes(MOST_BUCKETS));
        let sizes =
            Self { bucket_slots: bucket_slots.into(), max_load: options.max_load, least: 1, most, limit };
        match sizes.buckets_for(options.capacity) {
            wanted if wanted > most => Err(sizes.limit_error()),
            wanted if options.is_fixed => {
                Ok(Self { least: wanted, most: wanted, limit: bytes(wanted), ..sizes })
            }
            _ => Ok(sizes),
        }
    }

    pub(super) fn slots(&self, buckets: u64) -> u64 {
        buckets * self.bucket_slots
    }

    pub(super) fn capacity(&self, buckets: u64) -> u64 {
        (self.slots(buckets) as f64 * self.max_load) as u64
    }

    /// The fewest with this capacity, which can be more than `most`.
    pub(super) fn buckets_for(&self, keys: u64) -> u64 {
        let mut buckets =
            ((keys as f64 / self.max_load) as u64 / self.bucket_slots).clamp(self.least, 2 * MOST_BUCKETS);
        buckets += u64::from(self.capacity(buckets) < keys);
        whole(buckets)
    }

    /// At least twice `buckets`, so that growing a little at a time stays cheap.
    pub(super) fn grown(&self, buckets: u64, keys: u64) -> u64 {
        whole(2 * buckets).max(self.buckets_for(keys)).min(self.most)
    }

    pub(super) fn limit_error(&self) -> Error {
        Error::MemoryLimit { bytes: self.limit }
    }
}

fn whole(buckets: u64) -> u64 {
    if buckets > REGION { buckets.next_multiple_of(REGION) } else { buckets }
}

/// With the bucket of key 0.
pub(super) fn bytes(buckets: u64) -> u64 {
    (buckets + 1) * BYTES_PER_BUCKET
}

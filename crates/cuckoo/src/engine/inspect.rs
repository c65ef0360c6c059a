//! Statistics and validation, which share one pass over the table.

use lanework_core::raw::Call;
use lanework_core::{Device, Error, Result};
use lanework_hash::Hasher;

use super::{Table, sizes};
use crate::ffi::{LW_CUCKOO_HINTS, lw_cuckoo_survey};

/// A table's size, and what its lookups cost.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The keys held.
    pub len: u64,
    /// The keys that it holds at its maximum load.
    pub capacity: u64,
    /// The slots, without the one that key 0 has to itself.
    pub slots: u64,
    /// `len` divided by `slots`.
    pub load: f64,
    /// The memory that counts against the limit.
    pub device_bytes: u64,
    /// How often all keys were moved to a new table, for growth, shrinking or a new seed.
    pub rehashes: u64,
    /// How many of those changed the seed.
    pub reseeds: u64,
    /// The hasher's present seed.
    pub seed: u64,
    /// The mean number of buckets that a lookup of a held key reads, from 1 to 2.
    pub reads_per_hit: f64,
    /// Likewise, for a random absent key.
    pub reads_per_miss: f64,
}

impl<H: Hasher> Table<H> {
    fn survey(&self, device: &Device) -> Result<lw_cuckoo_survey> {
        let (table, mut survey) = (self.storage.device_ref(), lw_cuckoo_survey::default());
        // SAFETY: no writer runs.
        unsafe {
            Call::new(device, "cuckoo")?
                .run(|queue| self.functions.survey.unwrap()(queue, table.as_ptr(), &mut survey))
        }?;
        Ok(survey)
    }

    pub(crate) fn stats(&self, device: &Device) -> Result<Stats> {
        let (survey, buckets) = (self.survey(device)?, self.storage.bucket_count);
        Ok(Stats {
            len: survey.pairs,
            capacity: self.capacity(),
            slots: self.slots(),
            load: survey.pairs as f64 / self.slots() as f64,
            device_bytes: sizes::bytes(buckets),
            rehashes: self.books.rehashes,
            reseeds: self.books.reseeds,
            seed: self.storage.seed,
            reads_per_hit: 1.0 + survey.displaced as f64 / survey.pairs.max(1) as f64,
            reads_per_miss: 1.0 + survey.hints as f64 / (buckets * u64::from(LW_CUCKOO_HINTS)) as f64,
        })
    }

    pub(crate) fn validate(&self, device: &Device) -> Result<()> {
        let (survey, len) = (self.survey(device)?, self.storage.len(device)?);
        let faults = [
            (survey.unreachable, "keys are where no lookup would find them"),
            (survey.repeated, "keys are stored twice"),
            (survey.unclean, "buckets are locked, or have a value in an empty slot"),
            (survey.pairs.abs_diff(len), "keys are miscounted"),
        ];
        faults
            .iter()
            .find(|(count, _)| *count > 0)
            .map_or(Ok(()), |(count, fault)| Err(Error::Corrupt(format!("{count} {fault}"))))
    }
}

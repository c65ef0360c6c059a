//! Refuses each allocation of an operation in turn.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};

use lanework_core::raw::Meter;
use lanework_core::{Device, Error, Result};

use crate::is_under_sanitizer;

/// What a structure holds, or digests of that.
pub type Contents = BTreeMap<u64, u64>;

/// A hash of anything.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Digests of these pairs.
pub fn contents_of(pairs: impl IntoIterator<Item = (impl Hash, impl Hash)>) -> Contents {
    pairs.into_iter().map(|(key, value)| (digest(key), digest(value))).collect()
}

/// How many keys a structure holds before a trial.
pub const HELD: usize = 1500;

/// The requests to refuse. A sanitizer has time for only the middle one.
fn turns(requests: u64) -> std::ops::Range<u64> {
    if is_under_sanitizer() { requests / 2..requests.min(requests / 2 + 1) } else { 0..requests }
}

/// Runs operations on fresh structures of one kind, with memory refused.
pub struct Trials<'a, S> {
    /// Where the structures live.
    pub device: &'a Device,
    /// Makes a structure, the same each time.
    pub make: &'a dyn Fn(&Device) -> Result<S>,
    /// Validates a structure, and reads it.
    pub contents: &'a dyn Fn(&S) -> Result<Contents>,
}

impl<S> Trials<'_, S> {
    /// Refuses each request for memory, first alone and then with all later ones.
    #[track_caller]
    pub fn of<T: PartialEq + Debug>(&self, operation: impl Fn(&S) -> Result<T>) -> Result<()> {
        let (device, meter) = Meter::attach(self.device)?;
        let subject = (self.make)(&device)?;
        let before = (self.contents)(&subject)?;
        // A subject that was just made has no upkeep done, or left to do, by `contents`.
        let subject = (drop(subject), (self.make)(&device)?).1;
        meter.refuse(0..0);
        let answer = operation(&subject)?;
        let (requests, after) = (meter.refuse(0..0), (self.contents)(&subject)?);
        drop(subject);

        for refused in turns(requests).flat_map(|first| [first..first + 1, first..u64::MAX]) {
            let subject = (self.make)(&device)?;
            meter.refuse(refused.clone());
            let outcome = operation(&subject);
            meter.refuse(0..0);
            let now = (self.contents)(&subject).map_err(|error| format!("{refused:?}: {error}")).unwrap();
            match outcome {
                Ok(given) => assert!(given == answer && now == after, "{refused:?} gave a wrong result"),
                Err(Error::PartlyApplied { skipped, cause }) if cause.is_lack_of_room() => {
                    let keys: BTreeMap<_, _> = before.iter().chain(&after).chain(&now).collect();
                    let undone: Vec<_> =
                        keys.into_keys().filter(|key| now.get(key) != after.get(key)).collect();
                    assert!(undone.len() <= skipped.len(), "{refused:?} skipped more than it said");
                    assert!(
                        undone.iter().all(|key| now.get(key) == before.get(key)),
                        "{refused:?} lost a pair"
                    );
                }
                Err(error) => {
                    assert!(error.is_lack_of_room(), "{refused:?} gave {error:?}");
                    assert!(now == before, "{refused:?} failed, yet changed something");
                    assert!(operation(&subject)? == answer, "{refused:?} spoiled the next answer");
                    assert!((self.contents)(&subject)? == after, "{refused:?} spoiled the next change");
                }
            }
            drop(subject);
            assert_eq!(meter.bytes(), 0, "{refused:?} leaked");
        }
        Ok(())
    }

    /// Likewise for making the structure, from which this proves that memory is requested at all.
    #[track_caller]
    pub fn of_making(&self) -> Result<()> {
        let (device, meter) = Meter::attach(self.device)?;
        let subject = (self.make)(&device)?;
        let (requests, whole) = (meter.refuse(0..0), (self.contents)(&subject)?);
        assert!(requests > 0 && meter.bytes() > 0);
        drop(subject);
        for first in turns(requests) {
            meter.refuse(first..u64::MAX);
            let outcome = (self.make)(&device);
            meter.refuse(0..0);
            match outcome {
                Ok(subject) => assert!((self.contents)(&subject)? == whole, "{first} made it wrong"),
                Err(error) => assert!(error.is_lack_of_room(), "{first} gave {error:?}"),
            }
            assert_eq!(meter.bytes(), 0, "{first} leaked");
        }
        Ok(())
    }
}

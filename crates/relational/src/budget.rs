//! Growing the parts of a structure under one memory limit.

use lanework_core::{Error, Result};

pub(crate) struct Budget {
    /// The bytes of all parts.
    pub(crate) held: usize,
    pub(crate) limit: u64,
}

impl Budget {
    pub(crate) const UNLIMITED: Self = Self { held: 0, limit: u64::MAX };

    /// Makes what replaces a part of the `old` size. It has the `roomy` size, so that growing a little at a time stays cheap,
    /// unless that would take over half of what the limit leaves the other parts, or the device lacks it.
    pub(crate) fn grow<T>(
        &mut self,
        [old, least, roomy]: [u64; 3],
        bytes_of: impl Fn(u64) -> usize,
        make: impl Fn(u64) -> Result<T>,
    ) -> Result<T> {
        let others = self.held.saturating_sub(bytes_of(old));
        let Some(spare) = self.limit.checked_sub(others.saturating_add(bytes_of(least)) as u64) else {
            return Err(Error::MemoryLimit { bytes: self.limit });
        };
        let is_affordable = roomy > least && (bytes_of(roomy) - bytes_of(least)) as u64 <= spare / 2;
        let attempt = |size| make(size).map(|part| (size, part));
        let (size, part) =
            if is_affordable { attempt(roomy).or_else(|_| attempt(least)) } else { attempt(least) }?;
        self.held = others + bytes_of(size);
        Ok(part)
    }
}

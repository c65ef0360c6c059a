//! One memory limit for several parts that grow: the trees of a store, or a tree and its strings.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lanework_core::sync::Mutex;
use lanework_core::{Error, Result};

pub(super) struct Quota {
    limit: u64,
    free: Mutex<u64>,
    has_refused: AtomicBool,
}

/// What one part has taken. It goes back when this is dropped.
pub(super) struct Share {
    quota: Arc<Quota>,
    bytes: u64,
}

impl Quota {
    pub(super) fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, free: Mutex::new(limit), has_refused: false.into() })
    }

    pub(super) fn limit(&self) -> u64 {
        self.limit
    }

    pub(super) fn has_refused(&self) -> bool {
        self.has_refused.load(Ordering::Relaxed)
    }

    pub(super) fn forget_refusals(&self) {
        self.has_refused.store(false, Ordering::Relaxed);
    }

    pub(super) fn share(self: &Arc<Self>) -> Share {
        Share { quota: self.clone(), bytes: 0 }
    }
}

impl Share {
    /// Grows to `needed` bytes, and on toward `wanted`, and returns its size. Room to spare takes at most a quarter of what is
    /// left, as the other parts can't get it back.
    pub(super) fn grow(&mut self, needed: u64, wanted: u64) -> Result<u64> {
        let mut free = self.quota.free.lock();
        if needed.saturating_sub(self.bytes) > *free {
            return Err(self.refuse());
        }
        let added = wanted.saturating_sub(self.bytes).min(*free / 4).max(needed.saturating_sub(self.bytes));
        *free -= added;
        self.bytes += added;
        Ok(self.bytes)
    }

    pub(super) fn shrink(&mut self, bytes: u64) {
        *self.quota.free.lock() += self.bytes.saturating_sub(bytes);
        self.bytes = self.bytes.min(bytes);
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Whether it can still take so many bytes to spare.
    pub(super) fn can_spare(&self, bytes: u64) -> bool {
        *self.quota.free.lock() / 4 >= bytes
    }

    pub(super) fn refuse(&self) -> Error {
        self.quota.has_refused.store(true, Ordering::Relaxed);
        Error::MemoryLimit { bytes: self.quota.limit }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink(0);
    }
}

//! Host memory that is used again. To fault fresh pages in takes longer than to fill them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_buffer::{Buffer, MutableBuffer};

/// Every buffer that has been filled. One is free once this has its only handle.
#[derive(Default)]
pub(super) struct HostBuffers(Mutex<Vec<Buffer>>);

impl HostBuffers {
    /// A buffer of `len` bytes, which `write` fills.
    pub(super) fn fill<E>(
        &self,
        len: usize,
        write: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Buffer, E> {
        let free = self.all().extract_if(.., |buffer| buffer.strong_count() == 1).next();
        let fitting = free.and_then(|buffer| buffer.into_mutable().ok()).filter(|bytes| bytes.len() >= len);
        let mut bytes = fitting.unwrap_or_else(|| MutableBuffer::from(vec![0u64; len.div_ceil(8)]));
        write(&mut bytes[..len])?;
        let buffer = Buffer::from(bytes);
        self.all().push(buffer.clone());
        Ok(buffer.slice_with_length(0, len))
    }

    fn all(&self) -> MutexGuard<'_, Vec<Buffer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! What only the thread that writes may touch.

use std::ops::{Deref, DerefMut};
use std::thread::{self, ThreadId};

use parking_lot::{Mutex, MutexGuard};

use crate::appender::Appender;
use crate::counter::Counter;
use crate::file::{Log, Place};
use crate::waste::Waste;
use crate::{Error, Result};

pub(crate) struct Writer {
    pub(crate) log: Option<Log>,
    pub(crate) counter: Counter,
    pub(crate) appender: Appender,
    pub(crate) waste: Waste,
}

/// A point that the writer can roll back to.
#[derive(Clone)]
pub(crate) struct Savepoint {
    pub(crate) appender: Appender,
    place: Option<Place>,
}

impl Savepoint {
    pub(crate) fn of(appender: &Appender, log: Option<&Log>) -> Self {
        Self { appender: appender.clone(), place: log.map(Log::place) }
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        self.place.map_or(0, |place| place.end)
    }
}

impl Writer {
    pub(crate) fn savepoint(&self) -> Savepoint {
        Savepoint::of(&self.appender, self.log.as_ref())
    }

    /// # Safety
    /// No version that searches can have includes the rows after the savepoint.
    pub(crate) unsafe fn roll_back(&mut self, savepoint: Savepoint) {
        // SAFETY: so nothing reads those rows again.
        unsafe { self.appender.roll_back_to(savepoint.appender) };
        if let (Some(log), Some(place)) = (&mut self.log, savepoint.place) {
            log.cut_back(place);
        }
    }

    /// Does nothing if there is no file.
    pub(crate) fn record(&mut self, change: impl FnOnce(&mut Log) -> Result<()>) -> Result<()> {
        self.log.as_mut().map_or(Ok(()), change)
    }
}

/// Gives the writer to one thread at a time.
pub(crate) struct WriterLock {
    writer: Mutex<Writer>,
    thread: Mutex<Option<ThreadId>>,
}

/// A thread's turn to write.
pub(crate) struct WriterGuard<'a> {
    writer: MutexGuard<'a, Writer>,
    thread: &'a Mutex<Option<ThreadId>>,
}

impl WriterLock {
    pub(crate) fn new(writer: Writer) -> Self {
        Self { writer: Mutex::new(writer), thread: Mutex::default() }
    }

    pub(crate) fn take(&self) -> Result<WriterGuard<'_>> {
        let this_thread = Some(thread::current().id());
        if *self.thread.lock() == this_thread {
            return Err(Error::WouldDeadlock);
        }
        let mut writer = self.writer.lock();
        writer.record(|log| log.check())?;
        *self.thread.lock() = this_thread;
        Ok(WriterGuard { writer, thread: &self.thread })
    }
}

impl Deref for WriterGuard<'_> {
    type Target = Writer;

    fn deref(&self) -> &Writer {
        &self.writer
    }
}

impl DerefMut for WriterGuard<'_> {
    fn deref_mut(&mut self) -> &mut Writer {
        &mut self.writer
    }
}

impl Drop for WriterGuard<'_> {
    fn drop(&mut self) {
        *self.thread.lock() = None;
    }
}

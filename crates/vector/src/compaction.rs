//! Copying the live rows to a new store and a new file, while searches use the old ones.

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::appender::Appender;
use crate::export::LivePieces;
use crate::file::{Header, Successor};
use crate::id_columns::IdColumns;
use crate::store::Store;
use crate::version::Version;
use crate::writer::{Savepoint, Writer};

/// Dropping it leaves the index as it was.
pub(crate) struct Compaction {
    appender: Appender,
    successor: Option<Successor>,
}

impl Compaction {
    /// Copies the live rows of the last commit. If it has no others, only the file is rewritten, and the writer must then
    /// have no rows past it.
    pub(crate) fn start(version: &Version, writer: &Writer, header: &Header) -> Result<Self> {
        let (has_dead_rows, next_number) = (version.live_count < version.rows, writer.counter.next);
        let mut appender = writer.appender.clone();
        if has_dead_rows {
            appender = Appender::new(&version.store.device, header.schema, appender.memory_limit);
            // A device with too little room fails now, and not after it has been filled under the searches.
            appender.reserve(version.live_count, &IdColumns::default())?;
        }
        let mut successor =
            writer.log.as_ref().map(|log| Successor::of(log, header, next_number)).transpose()?;
        if has_dead_rows || successor.is_some() {
            let mut rows = 0;
            for piece in LivePieces::new(version.clone())? {
                let piece = piece?;
                if has_dead_rows {
                    // SAFETY: nothing else knows the new store, and each of its rows is written once.
                    unsafe { appender.write_at(rows, &piece.ids, (&piece.vectors).into()) }?;
                }
                rows += piece.ids.len() as u64;
                if let Some(successor) = &mut successor {
                    // With a commit for each piece, a repair keeps the pieces before any damage.
                    successor.log.append_rows(&piece.ids, &piece.vectors)?;
                    successor.log.append_unsynced_commit(rows, next_number)?;
                }
            }
        }
        Ok(Self { appender, successor })
    }

    pub(crate) fn savepoint(&self) -> Savepoint {
        Savepoint::of(&self.appender, self.successor.as_ref().map(|successor| &successor.log))
    }

    /// Brings along some rows of a batch that is under way. They stay uncommitted.
    pub(crate) fn carry(&mut self, store: &Arc<Store>, rows: Range<u64>) -> Result<()> {
        for piece in LivePieces::all_of(store.clone(), rows)? {
            let piece = piece?;
            // SAFETY: there are such rows only if the store is a new one, and savepoints never append.
            unsafe { self.appender.append(&piece.ids, (&piece.vectors).into()) }?;
            if let Some(successor) = &mut self.successor {
                successor.log.append_rows(&piece.ids, &piece.vectors)?;
            }
        }
        Ok(())
    }

    /// Makes the copy the writer's. The caller publishes it.
    pub(crate) fn finish(self, writer: &mut Writer) -> Result<()> {
        self.appender.store.device.synchronize()?;
        if let (Some(successor), Some(log)) = (self.successor, &mut writer.log) {
            successor.take_over(log)?;
        }
        writer.appender = self.appender;
        writer.waste = Default::default();
        Ok(())
    }
}

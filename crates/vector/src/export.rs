//! Reading a version's live rows back, a piece at a time.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::store::{PIECE_BYTES, Piece, Store};
use crate::version::{HostRowSet, RowSet, Version};
use crate::{Id, Result, Vector};

/// It ends after an error.
pub(crate) struct LivePieces {
    version: Version,
    live: HostRowSet,
    next_row: u32,
}

impl LivePieces {
    pub(crate) fn new(version: Version) -> Result<Self> {
        Ok(Self { live: version.live.on_host()?, version, next_row: 0 })
    }

    /// Some rows that are written, whether a version has them or not.
    pub(crate) fn all_of(store: Arc<Store>, rows: Range<u64>) -> Result<Self> {
        let version = Version { store, rows: rows.end, live: RowSet::ALL, live_count: rows.end };
        Ok(Self { next_row: rows.start as u32, ..Self::new(version)? })
    }

    fn read(&self, rows: &[u32]) -> Result<Piece> {
        let store = &self.version.store;
        // SAFETY: the rows are the version's.
        unsafe {
            let ids = store.read_ids(rows.into(), PIECE_BYTES)?;
            Ok(Piece { vectors: store.read_vectors(rows[..ids.len()].into())?, ids })
        }
    }
}

impl Iterator for LivePieces {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Result<Piece>> {
        let end = self.version.rows as u32;
        let rows = self.live.first_in(self.next_row..end, self.version.store.piece_rows());
        let piece = (!rows.is_empty()).then(|| self.read(&rows));
        self.next_row = if let Some(Ok(piece)) = &piece { rows[piece.ids.len() - 1] + 1 } else { end };
        piece
    }
}

/// The rows that an index had when [`VectorIndex::export`](crate::VectorIndex::export) was called.
pub struct Export {
    pieces: LivePieces,
    piece: Piece,
    position: usize,
}

impl Export {
    pub(crate) fn new(pieces: LivePieces) -> Self {
        Self { pieces, piece: Piece::default(), position: 0 }
    }
}

impl Iterator for Export {
    type Item = Result<(Id, Vector)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.position == self.piece.ids.len() {
            match self.pieces.next()? {
                Ok(piece) => (self.piece, self.position) = (piece, 0),
                Err(error) => return Some(Err(error)),
            }
        }
        let (schema, i) = (self.pieces.version.store.schema, self.position);
        self.position += 1;
        Some(Ok((
            self.piece.ids.id(i),
            Vector::decode(schema, &self.piece.vectors[i * schema.row_bytes()..][..schema.row_bytes()]),
        )))
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Export").finish_non_exhaustive()
    }
}

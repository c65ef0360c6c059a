//! Writes a snapshot in pieces. The calling thread downloads the next while another writes the last.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use lanework_core::Result;
use lanework_core::raw::{KeyType, RawKeys};

use super::buffers::HostBuffers;
use super::sealed::{Kind, Writer};
use super::{at, columns};
use crate::version::RawSnapshot;

/// Large enough that several threads stage each column's copy.
const PIECE_BYTES: usize = 32 << 20;
/// Pieces start small, so that the writer starts early, and the size of strings is known before many are asked for.
const FIRST_ROWS: usize = 1 << 10;
const GROWTH: usize = 8;
/// The next strings may be far longer than the last. So many of the longest take 1 GiB.
const MOST_STRINGS: usize = 1 << 15;

/// Fills an empty file, syncs it, and returns its seal. Errors name `path`.
pub(super) fn write_tree(snapshot: &RawSnapshot, file: File, path: &Path) -> Result<u32> {
    let schema = columns::schema(snapshot.tree().types());
    let mut writer = Writer::new(file, Kind::Tree, &schema).map_err(at(path))?;
    thread::scope(|scope| {
        let (sender, pieces) = sync_channel(1);
        let write = || pieces.into_iter().try_for_each(|piece| writer.write(&piece));
        let writing = thread::Builder::new().spawn_scoped(scope, write).map_err(at(path))?;
        let sent = send_pieces(snapshot, &schema, sender);
        writing.join().expect("writing doesn't panic").map_err(at(path)).and(sent)
    })?;
    writer.finish().map_err(at(path))
}

/// It stops early if the writer does, which then has the error.
fn send_pieces(snapshot: &RawSnapshot, schema: &SchemaRef, writer: SyncSender<RecordBatch>) -> Result<()> {
    let (tree, buffers) = (snapshot.tree(), HostBuffers::default());
    let (kind, reads) = (tree.types().0, tree.reads(Some(snapshot)));
    let (mut first_row, mut rows) = (None, FIRST_ROWS);
    let mut most_rows = if kind == KeyType::String { MOST_STRINGS } else { usize::MAX };
    loop {
        // The one row more is where the next piece starts.
        let export = |from: Option<RawKeys<'_>>| reads.export_from(from, rows as u64 + 1);
        let exported = match &first_row {
            Some(row) => columns::with_pairs(row, kind, tree.device(), |key, _| export(Some(key))),
            None => export(None),
        };
        let piece = match exported {
            Err(error) if error.is_lack_of_room() && rows > 1 => {
                rows /= 2;
                most_rows = rows;
                continue;
            }
            exported => columns::download(exported?, schema, &buffers)?,
        };
        let len = piece.num_rows();
        if len == 0 || writer.send(piece.slice(0, len.min(rows))).is_err() || len <= rows {
            return Ok(());
        }
        first_row = Some(piece.slice(rows, 1));
        rows = (PIECE_BYTES / columns::bytes_per_row(&piece)).min(rows * GROWTH).min(most_rows);
    }
}

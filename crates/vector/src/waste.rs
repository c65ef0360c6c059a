//! When to compact. That copies the live rows, so it waits for waste in proportion to them, and each byte that is written
//! causes a bounded amount of copying.

use crate::Result;
use crate::appender::Appender;
use crate::version::Version;

/// Less waste than this isn't worth a compaction's two syncs.
const LEAST_BYTES: u64 = 16 << 10;

/// The chances that pass after a first failure. Each further one doubles that.
const FIRST_PAUSE: u32 = 4;
const LONGEST_PAUSE: u32 = 1 << 16;

/// At three quarters, the rows and the room that they have to grow stay within three times the live data.
fn is_too_much(bytes: u64, live_bytes: u64) -> bool {
    bytes.saturating_sub(live_bytes) >= (live_bytes / 4 * 3).max(LEAST_BYTES)
}

/// What the writer knows beyond the counts of rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Waste {
    /// What the dead rows' ids take in a file.
    pub(crate) dead_id_bytes: u64,
    pause: u32,
    chances_to_pass: u32,
}

impl Waste {
    pub(crate) fn of(version: &Version, appender: &Appender) -> Result<Self> {
        let mut dead_id_bytes = 0;
        if let Some(each) = appender.uniform_id_bytes() {
            dead_id_bytes = each * (version.rows - version.live_count);
        } else {
            const WORDS: usize = 1 << 15;
            for (piece, words) in version.live.on_host()?.bitmap.chunks(WORDS).enumerate() {
                let dead = (0..32 * words.len()).filter(|bit| words[bit / 32] >> (bit % 32) & 1 == 1);
                let rows = Vec::from_iter(dead.map(|bit| (32 * WORDS * piece + bit) as u32));
                // SAFETY: only the version's rows have their bits set.
                dead_id_bytes += unsafe { appender.id_bytes_of(&rows) }?;
            }
        }
        Ok(Self { dead_id_bytes, ..Self::default() })
    }

    /// Whether the device or the file has too much. The appender ends where the version does.
    pub(crate) fn is_too_much(&self, version: &Version, appender: &Appender, record_bytes: u64) -> bool {
        let (live, live_id_bytes) = (version.live_count, appender.id_bytes() - self.dead_id_bytes);
        let live_in_file = live * (version.store.schema.row_bytes() as u64 + 1) + live_id_bytes;
        // A row's fixed size has 8 bytes for its id.
        let on_device =
            |rows: u64, id_bytes: u64| rows * appender.fixed_row_bytes() + id_bytes.saturating_sub(8 * rows);
        is_too_much(record_bytes, live_in_file)
            || is_too_much(on_device(version.rows, appender.id_bytes()), on_device(live, live_id_bytes))
    }

    /// Whether to try this time. A compaction that found no room would most likely find none at the next write.
    pub(crate) fn should_try_compacting(&mut self) -> bool {
        let is_time = self.chances_to_pass == 0;
        self.chances_to_pass = self.chances_to_pass.saturating_sub(1);
        is_time
    }

    pub(crate) fn note_failure(&mut self) {
        self.pause = (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.chances_to_pass = self.pause;
    }
}

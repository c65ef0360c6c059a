//! An Arrow IPC file that has a checksum for every byte, so that Arrow's parser never sees damage.
//!
//! The footer's metadata lists a CRC-32 of the file's head and of each batch. The footer's own is in a *seal*, which has a
//! fixed place, and so is found without parsing. It follows the footer's flatbuffer, where other readers don't look.

mod reader;
mod writer;

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{fmt, io};

use bytemuck::{Pod, Zeroable};
pub(super) use reader::Reader;
pub(super) use writer::Writer;

use super::occupied;

const VERSION: u32 = 1;
const ARROW_MAGIC: [u8; 6] = *b"ARROW1";
/// The mark that ends the batches, before the footer.
const END_MARK_BYTES: usize = 8;

/// Keys of the footer's metadata.
const CHECKSUMS_KEY: &str = "lanework.checksums";
const ROWS_KEY: &str = "lanework.rows";

/// What a file holds.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Tree,
    /// Its catalog.
    Store,
}

impl Kind {
    fn magic(self) -> [u8; 8] {
        match self {
            Self::Tree => *b"LWTREE\0\0",
            Self::Store => *b"LWSTORE\0",
        }
    }

    /// A key that its schema's metadata has.
    pub(super) fn schema_key(self) -> &'static str {
        match self {
            Self::Tree => "lanework.tree",
            Self::Store => "lanework.store",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Tree => "tree",
            Self::Store => "store",
        })
    }
}

/// The last bytes of a file, in every version: the seal, and Arrow's own ending. Numbers are little-endian.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ending {
    magic: [u8; 8],
    version: [u8; 4],
    /// Of all from the end mark up to here.
    checksum: [u8; 4],
    /// With the seal.
    footer_bytes: [u8; 4],
    arrow_magic: [u8; 6],
}

impl Ending {
    const SEAL_BYTES: usize = std::mem::offset_of!(Self, footer_bytes);

    /// Zeroes, if the file is too short for one.
    fn read(file: &File, len: u64) -> io::Result<Self> {
        let mut ending = Self::zeroed();
        if let Some(start) = len.checked_sub(size_of::<Self>() as u64) {
            file.read_exact_at(bytemuck::bytes_of_mut(&mut ending), start)?;
        }
        Ok(ending)
    }

    /// `footer` starts at the end mark, and stops before the seal.
    fn checksum_with(&self, footer: &[u8]) -> u32 {
        crc32fast::hash(&[footer, &self.magic, &self.version].concat())
    }
}

/// Fails if a save to `path` would destroy anything but a file of its own kind, which may be damaged or cut.
pub(super) fn check_replaceable(path: &Path, kind: Kind) -> io::Result<()> {
    let len = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error),
        Ok(found) if found.is_file() => found.len(),
        Ok(_) => return Err(occupied(kind)),
    };
    let file = File::open(path)?;
    let (ending, mut head) = (Ending::read(&file, len)?, vec![0; len.min(1024) as usize]);
    file.read_exact_at(&mut head, 0)?;
    // A whole file with our schema and no seal is another program's copy.
    let key = kind.schema_key().as_bytes();
    let is_cut = ending.arrow_magic != ARROW_MAGIC
        && head.starts_with(&ARROW_MAGIC)
        && head.windows(key.len()).any(|bytes| bytes == key);
    if len == 0 || ending.magic == kind.magic() || is_cut { Ok(()) } else { Err(occupied(kind)) }
}

//! The skip list and the memtable, on both back ends.

mod drops;
mod graphs;
mod kernels;
mod limits;
mod memtable;
mod model;
mod nulls;
mod outputs;
mod refusals;
mod waits;

use fastrand::Rng;
use lanework_skiplist::{ByteStringBuffer, Device};

/// Keys that are empty, share long prefixes, start with each other, and have bytes of 0 and 0xff.
fn awkward_key(rng: &mut Rng) -> Vec<u8> {
    let prefix =
        [&b""[..], b"", b"\0\0\0\0\0\0\0", b"a long prefix that many keys share", &[0xff; 8]][rng.usize(..5)];
    prefix
        .iter()
        .copied()
        .chain((0..rng.usize(..6)).map(|_| [0, 1, b'a', 0x80, 0xff][rng.usize(..5)]))
        .collect()
}

fn strings(device: &Device, all: &[Vec<u8>]) -> ByteStringBuffer {
    ByteStringBuffer::from_strings(device, all).unwrap()
}

/// What a limit leaves of a range.
fn first<T>(range: &[T], limit: u64) -> &[T] {
    &range[..range.len().min(limit as usize)]
}

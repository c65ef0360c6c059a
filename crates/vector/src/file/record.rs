//! The bytes of records.

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use half::{bf16, f16};

use crate::id::Form;
use crate::id_columns::{IdColumns, NUMBER, PENDING, TEXT, UPPER_UUID, UUID};
use crate::store::Piece;
use crate::{Element, Id, Schema};

pub(super) const ROWS: u32 = 1;
pub(super) const NUMBERS: u32 = 2;
pub(super) const DELETES: u32 = 3;
pub(super) const COMMIT: u32 = 4;

pub(super) const FRAME_BYTES: usize = size_of::<Frame>();
const MOST_PAYLOAD: u32 = 64 << 20;

/// What comes before a record's payload.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Frame {
    pub(super) kind: u32,
    /// The rows, runs or deletes in the payload.
    pub(super) count: u32,
    pub(super) payload_bytes: u32,
    payload_checksum: u32,
    checksum: u32,
}

/// A commit record's payload.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Commit {
    /// In the whole file, up to here.
    pub(super) rows: u64,
    pub(super) next_number: u64,
    /// That of the seal when it was written. Version 1 has none.
    pub(super) nonce: u64,
}

impl Commit {
    pub(super) fn bytes_after(place: &Place) -> usize {
        size_of::<Self>() - if place.is_chained { 0 } else { 8 }
    }
}

/// A point between records.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// Of the record before it.
    pub(crate) end: u64,
    frame: Frame,
    frame_offset: u64,
    /// Whether each frame's checksum covers the one before, as from version 2 on.
    pub(super) is_chained: bool,
}

impl Place {
    /// Before the first record. The header's bytes 4 to 24 stand in for a frame, as they too end in their checksum.
    pub(super) fn first(header: &[u8], start: u64, is_chained: bool) -> Self {
        Self {
            end: start,
            frame: pod_read_unaligned(&header[4..][..FRAME_BYTES]),
            frame_offset: 4,
            is_chained,
        }
    }

    /// After the record that starts here.
    pub(super) fn after(&self, frame: Frame) -> Self {
        Self { end: self.end + frame.record_bytes(), frame, frame_offset: self.end, ..*self }
    }

    /// Where the frame before it lies, and its bytes.
    pub(super) fn last_frame(&self) -> (u64, &[u8]) {
        (self.frame_offset, bytes_of(&self.frame))
    }
}

impl Frame {
    pub(super) fn new(place: &Place, kind: u32, count: usize, payload: &[u8]) -> Self {
        assert!(payload.len() <= MOST_PAYLOAD as usize);
        let frame = Self {
            kind,
            count: count as u32,
            payload_bytes: payload.len() as u32,
            payload_checksum: crc32fast::hash(payload),
            checksum: 0,
        };
        Self { checksum: frame.own_checksum(place), ..frame }
    }

    /// From the start of `bytes`, which lies at `place` in the file.
    pub(super) fn read(bytes: &[u8], place: &Place) -> Result<Self, String> {
        let frame: Self =
            pod_read_unaligned(bytes.get(..FRAME_BYTES).ok_or("a record's frame is cut short")?);
        if frame.checksum != frame.own_checksum(place) {
            return Err("a record's frame has a wrong checksum".into());
        }
        if frame.payload_bytes > MOST_PAYLOAD {
            return Err(format!("a record claims {} bytes", frame.payload_bytes));
        }
        Ok(frame)
    }

    /// It covers the place, so that a record shows if it was moved or repeated, or was written after other records than these.
    fn own_checksum(&self, place: &Place) -> u32 {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&place.end.to_le_bytes());
        if place.is_chained {
            checksum.update(&place.frame.checksum.to_le_bytes());
        }
        checksum.update(&bytes_of(self)[..FRAME_BYTES - 4]);
        checksum.finalize()
    }

    pub(super) fn record_bytes(&self) -> u64 {
        FRAME_BYTES as u64 + u64::from(self.payload_bytes)
    }

    /// From the start of `bytes`.
    pub(super) fn payload<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8], String> {
        let payload = bytes
            .get(..self.payload_bytes as usize)
            .filter(|payload| crc32fast::hash(payload) == self.payload_checksum);
        payload.ok_or_else(|| "a record has a wrong checksum".into())
    }

    /// A payload that is an array.
    pub(super) fn items<T: Pod>(&self, payload: &[u8]) -> Result<Vec<T>, String> {
        if payload.len() != self.count as usize * size_of::<T>() {
            return Err(format!("a record of {} bytes claims {} items", payload.len(), self.count));
        }
        Ok(bytemuck::pod_collect_to_vec(payload))
    }
}

pub(super) fn encode_rows(ids: &IdColumns, vectors: &[u8], payload: &mut Vec<u8>) {
    payload.extend_from_slice(vectors);
    payload.extend_from_slice(ids.kinds());
    for (i, &kind) in ids.kinds().iter().enumerate() {
        match kind {
            NUMBER => payload.extend_from_slice(bytes_of(&ids.low()[i])),
            UUID | UPPER_UUID => payload.extend_from_slice(bytes_of(&[ids.low()[i], ids.high()[i]])),
            TEXT => {
                payload.extend_from_slice(&(ids.text_at(i).len() as u16).to_le_bytes());
                payload.extend_from_slice(ids.text_at(i).as_bytes());
            }
            _ => (),
        }
    }
}

/// Searches count on what a writer has checked: that spare bits are clear, and floats finite.
fn check_vectors(vectors: &[u8], schema: Schema) -> Result<(), &'static str> {
    match schema.element() {
        Element::Bit => {
            let spare = (1 << (8 * schema.row_bytes() - schema.width())) - 1;
            let is_bad = spare != 0
                && vectors.chunks(schema.row_bytes()).any(|code| code[code.len() - 1] & spare != 0);
            if is_bad { Err("a code has a bit set past its width") } else { Ok(()) }
        }
        Element::F32 => check_floats(vectors, |bytes| f32::from_le_bytes(bytes).is_finite()),
        Element::F16 => check_floats(vectors, |bytes| f16::from_le_bytes(bytes).is_finite()),
        Element::Bf16 => check_floats(vectors, |bytes| bf16::from_le_bytes(bytes).is_finite()),
        Element::I8 | Element::U8 => Ok(()),
    }
}

fn check_floats<const SIZE: usize>(
    floats: &[u8],
    is_finite: impl Fn([u8; SIZE]) -> bool,
) -> Result<(), &'static str> {
    // With no early exit, this is done many floats at a time.
    let faults: u32 =
        floats.as_chunks().0.iter().fold(0, |faults, &float| faults | u32::from(!is_finite(float)));
    if faults == 0 { Ok(()) } else { Err("a vector has a NaN or an infinity") }
}

/// Adds the rows to `piece`.
pub(super) fn decode_rows(
    mut payload: &[u8],
    count: usize,
    schema: Schema,
    piece: &mut Piece,
) -> Result<(), String> {
    let mut take = |bytes: usize| payload.split_off(..bytes).ok_or("a record is too short for its rows");
    // No lookup would find such an id.
    let wrong_kind = |id: &Id| format!("the id {id} is stored as the wrong kind");
    let vectors = take(count * schema.row_bytes())?;
    check_vectors(vectors, schema)?;
    piece.vectors.extend_from_slice(vectors);
    for &kind in take(count)? {
        match kind {
            NUMBER => piece.ids.push_words(kind, [pod_read_unaligned(take(8)?), 0]),
            UUID => piece.ids.push_words(kind, pod_read_unaligned(take(16)?)),
            UPPER_UUID => match Id::from_uuid(pod_read_unaligned(take(16)?)).to_ascii_uppercase() {
                id @ Id(Form::UpperUuid(_)) => piece.ids.push(&id)?,
                id => return Err(wrong_kind(&id)),
            },
            TEXT => {
                let len: u16 = pod_read_unaligned(take(2)?);
                let text = str::from_utf8(take(len.into())?).map_err(|_| "an id is not UTF-8")?;
                match Form::compact(text) {
                    None => piece.ids.push_text(text)?,
                    Some(form) => return Err(wrong_kind(&Id(form))),
                }
            }
            PENDING => piece.ids.push_pending(),
            _ => return Err(format!("an id has the unknown kind {kind}")),
        }
    }
    if payload.is_empty() { Ok(()) } else { Err("a record is too long for its rows".into()) }
}

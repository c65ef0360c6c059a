//! Some ids on the host, in the columns that `lw_vector_ids` describes.

use crate::Id;
use crate::ffi;
use crate::id::Form;

pub(crate) const NUMBER: u8 = ffi::LW_ID_NUMBER as u8;
pub(crate) const UUID: u8 = ffi::LW_ID_UUID as u8;
pub(crate) const UPPER_UUID: u8 = ffi::LW_ID_UPPER_UUID as u8;
pub(crate) const TEXT: u8 = ffi::LW_ID_TEXT as u8;
pub(crate) const PENDING: u8 = ffi::LW_ID_PENDING as u8;

const OFFSET_BITS: u32 = ffi::LW_ID_TEXT_OFFSET_BITS;

/// The offset and length in a text id's low word.
pub(crate) fn place_of_text(low: u64) -> (usize, usize) {
    ((low & ((1 << OFFSET_BITS) - 1)) as usize, (low >> OFFSET_BITS) as usize)
}

/// What an id takes in a file, once it has any automatic number.
pub(crate) fn bytes_in_file(kind: u8, low: u64) -> u64 {
    match kind {
        UUID | UPPER_UUID => 16,
        TEXT => 2 + place_of_text(low).1 as u64,
        _ => 8,
    }
}

/// The columns are equally long, and every text id lies within `text`.
#[derive(Default)]
pub(crate) struct IdColumns {
    kinds: Vec<u8>,
    low: Vec<u64>,
    high: Vec<u64>,
    text: String,
    bytes_in_file: u64,
}

impl IdColumns {
    /// For looking up.
    pub(crate) fn of(ids: impl IntoIterator<Item = impl Into<Id>>) -> Self {
        let mut columns = Self::default();
        columns.extend(ids);
        columns
    }

    /// An id that is too long to be stored becomes one that matches nothing.
    pub(crate) fn extend(&mut self, ids: impl IntoIterator<Item = impl Into<Id>>) {
        for id in ids {
            if self.push(&id.into()).is_err() {
                self.push_pending();
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.kinds.len()
    }

    pub(crate) fn kinds(&self) -> &[u8] {
        &self.kinds
    }

    pub(crate) fn low(&self) -> &[u64] {
        &self.low
    }

    pub(crate) fn high(&self) -> &[u64] {
        &self.high
    }

    pub(crate) fn text(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub(crate) fn bytes_in_file(&self) -> u64 {
        self.bytes_in_file
    }

    pub(crate) fn has_uuids(&self) -> bool {
        self.kinds.contains(&UUID) || self.kinds.contains(&UPPER_UUID)
    }

    pub(crate) fn clear(&mut self) {
        self.kinds.clear();
        self.low.clear();
        self.high.clear();
        self.text.clear();
        self.bytes_in_file = 0;
    }

    /// Any kind but text.
    pub(crate) fn push_words(&mut self, kind: u8, [low, high]: [u64; 2]) {
        assert_ne!(kind, TEXT);
        self.kinds.push(kind);
        self.low.push(low);
        self.high.push(high);
        self.bytes_in_file += bytes_in_file(kind, low);
    }

    pub(crate) fn push_pending(&mut self) {
        self.push_words(PENDING, [0, 0]);
    }

    /// A text that has no compact form. The error is why it can't be stored.
    pub(crate) fn push_text(&mut self, text: &str) -> Result<(), String> {
        if !(1..=Id::MAX_BYTES).contains(&text.len()) {
            return Err(format!("an id has from 1 to {} bytes, not {}", Id::MAX_BYTES, text.len()));
        }
        let low = (text.len() as u64) << OFFSET_BITS | self.text.len() as u64;
        self.bytes_in_file += bytes_in_file(TEXT, low);
        self.kinds.push(TEXT);
        self.low.push(low);
        self.high.push(0);
        self.text.push_str(text);
        Ok(())
    }

    pub(crate) fn push(&mut self, id: &Id) -> Result<(), String> {
        match &id.0 {
            Form::Number(number) => self.push_words(NUMBER, [*number, 0]),
            Form::Uuid(bytes) => self.push_words(UUID, bytemuck::cast(*bytes)),
            Form::UpperUuid(bytes) => self.push_words(UPPER_UUID, bytemuck::cast(*bytes)),
            Form::Text(text) => return self.push_text(text),
        }
        Ok(())
    }

    pub(crate) fn text_at(&self, i: usize) -> &str {
        let (offset, len) = place_of_text(self.low[i]);
        &self.text[offset..][..len]
    }

    pub(crate) fn id(&self, i: usize) -> Id {
        let bytes = bytemuck::cast([self.low[i], self.high[i]]);
        Id(match self.kinds[i] {
            UUID => Form::Uuid(bytes),
            UPPER_UUID => Form::UpperUuid(bytes),
            TEXT => Form::Text(self.text_at(i).into()),
            _ => Form::Number(self.low[i]),
        })
    }

    pub(crate) fn numbers(&self) -> impl Iterator<Item = u64> {
        self.kinds.iter().zip(&self.low).filter(|&(&kind, _)| kind == NUMBER).map(|(_, &number)| number)
    }

    /// For when the text is put `offset` bytes into a larger one.
    pub(crate) fn low_with_text_at(&self, offset: u64) -> Vec<u64> {
        self.kinds
            .iter()
            .zip(&self.low)
            .map(|(&kind, &low)| if kind == TEXT { low + offset } else { low })
            .collect()
    }
}

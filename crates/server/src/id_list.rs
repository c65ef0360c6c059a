//! A request's ids, as text end to end. As [`Id`]s, a million short ones would take ten times that, in a million allocations.

use std::fmt;

use lanework_vector::Id;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::json::JsonId;
use crate::json_counts::JsonCounts;

const MOST_IDS: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct IdList {
    text: String,
    /// A body has less than 2^32 bytes.
    ends: Vec<u32>,
}

impl IdList {
    /// The most that a body's list takes while it grows, and then in the index, which looks the ids up in columns of its own.
    pub(crate) fn most_bytes(counts: &JsonCounts) -> usize {
        4 * counts.bytes + 80 * (counts.commas + 1).min(MOST_IDS)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.capacity() + 4 * self.ends.capacity()
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Id> {
        let starts = [&0].into_iter().chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| self.text[start as usize..end as usize].into())
    }
}

impl<'de> Deserialize<'de> for IdList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for IdList {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut ids: A) -> Result<Self, A::Error> {
        while let Some(JsonId(id)) = ids.next_element()? {
            if self.len() == MOST_IDS {
                return Err(de::Error::custom(format_args!("give at most {MOST_IDS}")));
            }
            id.with_text(|text| self.text.push_str(text));
            self.ends.push(self.text.len() as u32);
        }
        Ok(self)
    }
}

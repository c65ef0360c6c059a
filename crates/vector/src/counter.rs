//! Automatic ids: numbers from 0 that never repeat, and skip ids in use.

use std::ops::Range;

use crate::ffi::lw_vector_run;
use crate::version::Version;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Counter {
    pub(crate) next: u64,
    /// No id is a number from `next` to before this. That usually saves looking through the rows.
    free_until: u64,
}

impl Counter {
    pub(crate) fn starting_at(next: u64) -> Self {
        Self { next, free_until: next }
    }

    /// For ids that a caller chose.
    pub(crate) fn note(&mut self, numbers: impl Iterator<Item = u64>) {
        self.free_until = numbers.filter(|&number| number >= self.next).fold(self.free_until, u64::min);
    }

    /// Numbers for some of the version's rows.
    pub(crate) fn assign(&mut self, version: &Version, pending: &[Range<u64>]) -> Result<Vec<lw_vector_run>> {
        let wanted: u64 = pending.iter().map(|rows| rows.end - rows.start).sum();
        let mut taken = Vec::new();
        if wanted > self.free_until - self.next {
            // Even if every other row has a number in this range, enough are left.
            let end = self.next.checked_add(version.rows + (1 << 20));
            self.free_until =
                end.ok_or_else(|| Error::InvalidInput("the automatic ids have run out".into()))?;
            taken = version.numbers_in_use(self.next..self.free_until)?;
        }
        let (mut taken, mut runs) = (taken.into_iter().peekable(), Vec::new());
        for mut rows in pending.iter().cloned() {
            while !rows.is_empty() {
                while let Some(number) = taken.next_if(|&number| number <= self.next) {
                    self.next = number + 1;
                }
                let count =
                    (rows.end - rows.start).min(taken.peek().map_or(u64::MAX, |number| number - self.next));
                runs.push(lw_vector_run { first_row: rows.start, count, first_number: self.next });
                rows.start += count;
                self.next += count;
            }
        }
        self.note(taken);
        Ok(runs)
    }
}

//! The steps on a factorizer and a join's table that all threads share, and on joins of a thread's own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use fastrand::Rng;
use lanework_core::{ByteStringBuffer, Device};
use lanework_relational::{Factorizer, Join, MultiMap, factorize, isin, join};

use super::{Exercise, Seat};

/// The host's model is slow.
const MOST_KEYS: u32 = 1 << 14;
/// How often the shared table has each of its keys.
const REPEATS: u32 = 3;

pub struct Relations {
    factorizer: Factorizer,
    /// The code that any thread has seen for each id, or -1.
    codes: Arc<Vec<AtomicI64>>,
    /// Its row `i` has the key `i % span`.
    table: MultiMap,
    span: u32,
}

fn names_of(device: &Device, ids: &[u32]) -> Result<ByteStringBuffer> {
    Ok(ByteStringBuffer::from_strings(device, ids.iter().map(|id| format!("the customer {id}")))?)
}

impl Relations {
    pub fn new(device: &Device, seat: Seat) -> Result<Self> {
        let span = seat.keys_each.min(MOST_KEYS);
        Ok(Self {
            factorizer: Factorizer::new(device),
            codes: Arc::new((0..2 * span).map(|_| AtomicI64::new(-1)).collect()),
            table: MultiMap::new(device, &Vec::from_iter((0..REPEATS * span).map(|row| row % span)))?,
            span,
        })
    }

    pub fn on(&self, stream: &Device) -> Result<Self> {
        let (factorizer, table) = (self.factorizer.on(stream)?, self.table.on(stream)?);
        Ok(Self { factorizer, codes: self.codes.clone(), table, span: self.span })
    }

    /// Half of them are in the shared table.
    fn any_ids(&self, rng: &mut Rng) -> Vec<u32> {
        let most = self.span >> rng.u32(..6);
        (0..rng.u32(1..=most)).map(|_| rng.u32(..2 * self.span)).collect()
    }

    fn share_codes(&self, ids: &[u32], adds: bool) -> Result<()> {
        let names = names_of(self.factorizer.device(), ids)?;
        let were_known = Vec::from_iter(ids.iter().map(|&id| self.codes[id as usize].load(Relaxed) >= 0));
        let codes = if adds { self.factorizer.factorize(&names) } else { self.factorizer.get(&names) };
        for ((&id, code), was_known) in ids.iter().zip(codes?.to_vec()?).zip(were_known) {
            if code < 0 {
                ensure!(!adds && !was_known, "id {id} has no code");
                continue;
            }
            let seen = self.codes[id as usize].swap(code, Relaxed);
            ensure!(seen < 0 || seen == code, "id {id} has the codes {seen} and {code}");
        }
        Ok(())
    }

    fn probe(&self, ids: &[u32]) -> Result<()> {
        let matches = |id: u32| match id < self.span {
            true => (0..REPEATS).map(|turn| i64::from(id + turn * self.span)).collect(),
            false => vec![-1],
        };
        let expected = (0..).zip(ids).flat_map(|(row, &id)| matches(id).into_iter().map(move |to| (row, to)));
        let pairs = self.table.join(ids, Join::Left)?.to_vec()?;
        ensure!(pairs.into_iter().eq(expected), "a probe gave the wrong pairs");
        Ok(())
    }

    fn relate(&self, left: &[u32], right: &[u32]) -> Result<()> {
        let (device, mut rows) = (self.table.device(), HashMap::<u32, Vec<i64>>::new());
        (0..).zip(right).for_each(|(row, &id)| rows.entry(id).or_default().push(row));
        let mut pairs =
            join(device, &names_of(device, left)?, &names_of(device, right)?, Join::Inner)?.to_vec()?;
        pairs.sort_unstable();
        let expected = (0..)
            .zip(left)
            .flat_map(|(row, id)| rows.get(id).into_iter().flatten().map(move |&to| (row, to)));
        ensure!(pairs.into_iter().eq(expected), "a join gave the wrong pairs");

        let found = isin(device, left, right)?.to_vec()?;
        ensure!(found.into_iter().eq(left.iter().map(|id| rows.contains_key(id))), "an isin is wrong");

        let mut codes = HashMap::new();
        let expected = left.iter().map(|id| {
            let next = codes.len() as i64;
            *codes.entry(id).or_insert(next)
        });
        let given = factorize(device, (left, left))?.codes().to_vec()?;
        ensure!(given.into_iter().eq(expected), "a batch has the wrong codes");
        Ok(())
    }
}

impl Exercise for Relations {
    fn step(&mut self, rng: &mut Rng) -> Result<u64> {
        let ids = self.any_ids(rng);
        match rng.u32(..4) {
            0 | 1 => self.share_codes(&ids, rng.bool())?,
            2 => self.probe(&ids)?,
            _ => self.relate(&ids, &self.any_ids(rng))?,
        }
        Ok(ids.len() as u64)
    }

    fn audit(&self) -> Result<()> {
        let codes =
            Vec::from_iter(self.codes.iter().map(|code| code.load(Relaxed)).filter(|&code| code >= 0));
        let dense = HashSet::<_>::from_iter(0..self.factorizer.len() as i64);
        ensure!(codes.len() == dense.len() && HashSet::from_iter(codes) == dense, "the codes are not dense");
        Ok(())
    }
}

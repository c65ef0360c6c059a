//! The steps on two row tables that all threads share. One grows. The other evicts, and must lose nothing that was added to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use fastrand::Rng;
use lanework_core::{Buffer, Device};
use lanework_rows::RowTable;

use super::share::Share;
use super::{Exercise, Seat};

const WIDTH: usize = 3;
/// The host copies each row that is evicted.
const MOST_COUNTED_KEYS: u32 = 1 << 13;

pub struct Tables {
    growing: RowTable<u32, u32>,
    share: Share,
    /// Each row is a count, in every column. All threads add to the same keys.
    evicting: RowTable<u32, u64>,
    capacity: u32,
    /// What was added, less what was handed back, with wrap-around.
    balance: Arc<AtomicU64>,
}

/// A torn row shows.
fn rows_of(values: impl IntoIterator<Item = Option<u32>>) -> Vec<u32> {
    let row = |value: u32| [value, !value, value.swap_bytes()];
    values.into_iter().flat_map(|value| value.map_or([0; WIDTH], row)).collect()
}

fn total_of(counts: Vec<(u32, Vec<u64>)>) -> Result<u64> {
    ensure!(counts.iter().all(|(_, row)| *row == [row[0]; WIDTH]), "a row of counts is torn");
    Ok(counts.iter().map(|(_, row)| row[0]).sum())
}

impl Tables {
    pub fn new(device: &Device, seat: Seat) -> Result<Self> {
        let capacity = seat.keys_each.min(MOST_COUNTED_KEYS);
        Ok(Self {
            growing: RowTable::new(device, WIDTH)?,
            share: Share::new(seat),
            evicting: RowTable::builder(WIDTH).evicting(capacity.into()).build(device)?,
            capacity,
            balance: Arc::default(),
        })
    }

    pub fn on(&self, stream: &Device, seat: Seat) -> Result<Self> {
        Ok(Self {
            growing: self.growing.on(stream)?,
            share: Share::new(seat),
            evicting: self.evicting.on(stream)?,
            capacity: self.capacity,
            balance: self.balance.clone(),
        })
    }

    fn use_own_keys(&mut self, rng: &mut Rng) -> Result<usize> {
        let (Self { growing, share, .. }, choice) = (self, rng.u32(..4));
        let keys = share.any_keys(rng);
        let values = Vec::from_iter(keys.iter().map(|&key| Some(share.fresh_value(key))));
        let (rows, pairs) = (rows_of(values.iter().copied()), keys.iter().copied().zip(values));
        let were_there = Vec::from_iter(keys.iter().map(|&key| share.get(key).is_some()));
        let got = match choice {
            0 => {
                pairs.for_each(|(key, value)| _ = share.set(key, value));
                return Ok(growing.insert(&keys, &rows).map(|_| keys.len())?);
            }
            1 => {
                pairs.for_each(|(key, _)| _ = share.set(key, None));
                return Ok(growing.erase(&keys).map(|()| keys.len())?);
            }
            2 => {
                pairs.for_each(|(key, value)| _ = share.set(key, share.get(key).or(value)));
                growing.get_or_insert(&keys, &rows)?.0
            }
            _ => growing.get(&keys)?,
        };
        ensure!(got.found().to_vec()? == were_there, "the wrong keys were found");
        ensure!(got.rows().to_vec()? == rows_of(keys.iter().map(|&key| share.get(key))), "a row is wrong");
        Ok(keys.len())
    }

    /// A plain call, and then replays of the same.
    fn count(&self, rng: &mut Rng) -> Result<usize> {
        let (device, len, replays) =
            (self.evicting.device(), rng.u32(1..=self.capacity) as usize, rng.usize(..3));
        let mut draw = || Vec::from_iter((0..len).map(|_| rng.u32(..4 * self.capacity)));
        let (mut keys, ones) =
            (Buffer::from_slice(device, &draw())?, Buffer::from_slice(device, &[1; WIDTH])?);
        let mut evicted = total_of(self.evicting.add(&keys, &ones)?.to_vec()?)?;
        if replays > 0 {
            let (graph, handed_back) = device.capture(|| self.evicting.add(&keys, &ones))?;
            for _ in 0..replays {
                keys.copy_from(&draw())?;
                graph.replay()?;
                evicted += total_of(handed_back.to_vec()?)?;
            }
        }
        let added = (1 + replays) * len;
        self.balance.fetch_add((added as u64).wrapping_sub(evicted), Relaxed);
        Ok(added)
    }
}

impl Exercise for Tables {
    fn step(&mut self, rng: &mut Rng) -> Result<u64> {
        let done = match rng.u32(..64) {
            0 => self.growing.compact().map(|()| 1)?,
            1..=20 => self.count(rng)?,
            _ => self.use_own_keys(rng)?,
        };
        Ok(done as u64)
    }

    fn audit(&self) -> Result<()> {
        self.growing.validate()?;
        self.evicting.validate().and(self.evicting.check())?;
        let (held, balance) = (total_of(self.evicting.export()?.to_vec()?)?, self.balance.load(Relaxed));
        ensure!(held == balance, "the table that evicts holds counts of {held}, and not {balance}");
        Ok(())
    }
}

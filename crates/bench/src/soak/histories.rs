//! A few callers fight over each small window of keys, and the record of their calls must be linearizable.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use lanework_core::Device;

use super::script::{call, can_be_ordered, play};
use super::subjects::{List, NarrowMap, Plain, Subject, Versioned, WideMap};
use super::{Exercise, Seat};
use crate::ffi::*;

/// The first and last key of a window stay, so no call looks outside it. It can fill three leaves or more.
const WINDOW: u32 = 40;
const CALLERS: u32 = 4;
const CALLS_EACH: u32 = 12;

static CHECKED: AtomicU64 = AtomicU64::new(0);
static OVERLAPPING: AtomicU64 = AtomicU64::new(0);

/// Fails if there were histories, and each had its calls one after another.
pub fn summary() -> Result<String> {
    let (checked, overlapping) = (CHECKED.load(Relaxed), OVERLAPPING.load(Relaxed));
    ensure!(
        checked == 0 || overlapping > 0,
        "no calls overlapped in {checked} histories, so they show nothing"
    );
    Ok(format!("{checked} histories are linearizable. Calls overlapped in {overlapping} of them."))
}

/// Calls that were refused are no part of a history.
fn has_overlap(calls: &[lw_call]) -> bool {
    let made = calls.iter().filter(|call| call.rows != LW_CALL_REFUSED);
    let mut spans = Vec::from_iter(made.map(|call| (call.began, call.ended)));
    spans.sort_unstable();
    spans.windows(2).any(|pair| pair[1].0 < pair[0].1)
}

pub struct Histories {
    device: Device,
    windows: u32,
}

impl Histories {
    pub fn new(device: &Device, seat: Seat) -> Self {
        Self { device: device.clone(), windows: (seat.keys_each / 256).clamp(1, 128) }
    }

    fn record_and_check<S: Subject>(&self, rng: &mut Rng) -> Result<u64> {
        let (eighths, hot) = (rng.u32(..8), [2, 8, WINDOW - 2][rng.usize(..3)]);
        let is_held = |key: &u32| (key + 1) % WINDOW < 2 || rng.u32(..8) < eighths;
        let held: Vec<_> = (0..self.windows * WINDOW).filter(is_held).collect();
        let subject = S::crowded(&self.device, held.len() as u64)?;
        subject.put(&held, &held)?;
        let before = sorted(subject.pairs()?);

        let each_window = CALLERS * CALLS_EACH;
        let random_call = |n: u32| {
            let (kind, base) = (S::CALLS[rng.usize(..S::CALLS.len())], n / each_window * WINDOW);
            let key = base + 1 + rng.u32(..hot) * ((WINDOW - 2) / hot);
            match kind {
                LW_CALL_RANGE | LW_CALL_SNAPSHOT => {
                    call(kind, rng.u32(base..=key), rng.u32(key..base + WINDOW))
                }
                _ => call(kind, key, (1 << 20) + n),
            }
        };
        let calls: Vec<_> = (0..self.windows * each_window).map(random_call).collect();
        let script = lw_script { calls_each: CALLS_EACH, by_tiles: rng.u32(..2), are_apart: rng.u32(..4) };
        let (calls, rows) = play(&subject, script, &calls, WINDOW as usize, self.windows as usize)?;
        let after = sorted(subject.pairs()?);

        let windows = calls.chunks(each_window as usize).zip(rows.chunks((each_window * WINDOW) as usize));
        for (window, (calls, rows)) in (0..).zip(windows) {
            let ends = [within(&before, window), within(&after, window)];
            if !can_be_ordered(CALLS_EACH, calls, rows, ends)? {
                let answers: Vec<_> = calls
                    .iter()
                    .zip(rows.chunks(WINDOW as usize))
                    .map(|(call, rows)| (call, rows.get(..call.rows as usize)))
                    .collect();
                bail!(
                    "this history of a {} is not linearizable: {script:?}, {ends:?}, {answers:?}",
                    std::any::type_name::<S>()
                );
            }
            OVERLAPPING.fetch_add(has_overlap(calls).into(), Relaxed);
        }
        CHECKED.fetch_add(self.windows.into(), Relaxed);
        Ok(calls.len() as u64)
    }
}

fn sorted(mut rows: Vec<lw_row>) -> Vec<lw_row> {
    rows.sort_unstable_by_key(|row| row.key);
    rows
}

fn within(rows: &[lw_row], window: u32) -> &[lw_row] {
    &rows[rows.partition_point(|row| row.key / WINDOW < window)
        ..rows.partition_point(|row| row.key / WINDOW <= window)]
}

impl Exercise for Histories {
    fn step(&mut self, rng: &mut Rng) -> Result<u64> {
        match rng.u32(..6) {
            0 => self.record_and_check::<Plain>(rng),
            1 => self.record_and_check::<NarrowMap>(rng),
            2 => self.record_and_check::<WideMap>(rng),
            3 => self.record_and_check::<List>(rng),
            _ => self.record_and_check::<Versioned>(rng),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_that_were_made_at_once_overlap() {
        let span = |began, ended, rows| lw_call { began, ended, rows, ..lw_call::default() };
        assert!(has_overlap(&[span(2, 3, 0), span(1, 4, 0)]));
        assert!(!has_overlap(&[span(3, 4, 0), span(1, 2, 0)]));
        assert!(!has_overlap(&[span(2, 3, LW_CALL_REFUSED), span(1, 4, 0)]));
    }
}

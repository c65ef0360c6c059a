//! A structure's counts, as the host knows them without waiting.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use super::Call;
use super::ffi::{LW_STATUS_VALUE_BITS, LW_STATUS_WORDS, lw_status};
use crate::backend::Mirror;
use crate::{Device, Result};

const TAGS: u64 = 1 << (64 - LW_STATUS_VALUE_BITS);

/// `N` counts, each below 2^40, that a call's last kernel stores in host memory with C++'s `publish`. The last report
/// plus the worst cases of the calls since is an upper bound on each.
///
/// Calls that report must not overlap on the device, and the owner waits for them before it drops this.
pub struct Status<const N: usize> {
    mirror: Box<dyn Mirror>,
    reported: [u64; N],
    /// That report's tag. Each word of a report carries it, so a torn one is seen as such.
    tag: u64,
    /// The worst case of each later call, oldest first.
    in_flight: VecDeque<[u64; N]>,
    /// Of work since the newest of those, which won't report.
    unreported: Option<[u64; N]>,
    /// The sum of both.
    rise: [u128; N],
}

impl<const N: usize> Status<N> {
    /// Counts that start as zeroes.
    pub fn new(device: &Device) -> Result<Self> {
        const { assert!(N <= LW_STATUS_WORDS as usize) };
        let mirror = device.stream().mirror()?;
        mirror.words().iter().for_each(|word| word.store(0, Ordering::Relaxed));
        Ok(Self {
            mirror,
            reported: [0; N],
            tag: 0,
            in_flight: VecDeque::new(),
            unreported: None,
            rise: [0; N],
        })
    }

    /// For a launch that will report, and that raises each count by at most `worst`. Under capture nothing is reported,
    /// so while a graph lives the bounds mean nothing.
    pub fn begin(&mut self, call: &Call<'_>, worst: [u64; N]) -> lw_status {
        if call.is_captured() {
            return lw_status::default();
        }
        self.refresh();
        self.note(worst);
        self.in_flight.extend(self.unreported.take());
        let tag = (self.tag + self.in_flight.len() as u64) % TAGS;
        lw_status { words: self.mirror.words().as_ptr() as u64, tag }
    }

    /// For work that won't report.
    pub fn note(&mut self, worst: [u64; N]) {
        let unreported = self.unreported.get_or_insert([0; N]);
        for ((sum, own), worst) in self.rise.iter_mut().zip(unreported).zip(worst) {
            let before = std::mem::replace(own, own.saturating_add(worst));
            *sum += u128::from(*own - before);
        }
    }

    /// The latest report, and the most that each count can have risen since.
    pub fn latest(&mut self) -> ([u64; N], [u64; N]) {
        self.refresh();
        (self.reported, self.rise.map(|rise| rise.try_into().unwrap_or(u64::MAX)))
    }

    /// An upper bound on each count.
    pub fn bounds(&mut self) -> [u64; N] {
        let (reported, rise) = self.latest();
        std::array::from_fn(|i| reported[i].saturating_add(rise[i]))
    }

    /// Whether the latest report covers all work so far.
    pub fn is_exact(&mut self) -> bool {
        self.refresh();
        self.in_flight.is_empty() && self.unreported.is_none()
    }

    /// Waits for the stream, which follows every launch that reports, and gives the last report.
    pub fn wait(&mut self, device: &Device) -> Result<[u64; N]> {
        device.stream().synchronize()?;
        Ok(self.latest().0)
    }

    fn refresh(&mut self) {
        if self.in_flight.is_empty() {
            return;
        }
        let words: [u64; N] = std::array::from_fn(|i| self.mirror.words()[i].load(Ordering::Relaxed));
        let tag = words[0] >> LW_STATUS_VALUE_BITS;
        if words.iter().any(|word| word >> LW_STATUS_VALUE_BITS != tag) {
            return;
        }
        let ended = ((tag + TAGS - self.tag) % TAGS) as usize;
        for worst in self.in_flight.drain(..ended.min(self.in_flight.len())) {
            self.rise.iter_mut().zip(worst).for_each(|(sum, own)| *sum -= u128::from(own));
        }
        (self.tag, self.reported) = (tag, words.map(|word| word % (1 << LW_STATUS_VALUE_BITS)));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn bounds_follow_whole_reports_only() -> Result<()> {
        let device = Device::cpu();
        let (call, mut status) = (Call::new(&device, "test")?, Status::<2>::new(&device)?);
        let (first, second) = (status.begin(&call, [10, 1]), status.begin(&call, [20, 1]));
        let store = |status: &Status<2>, report: lw_status, word: usize, value: u64| {
            status.mirror.words()[word].store(report.tag << LW_STATUS_VALUE_BITS | value, Ordering::Relaxed)
        };
        store(&status, first, 0, 3);
        assert_eq!(status.bounds(), [30, 2]);
        store(&status, first, 1, 0);
        assert_eq!(status.bounds(), [23, 1]);
        status.note([100, 0]);
        store(&status, second, 0, 5);
        store(&status, second, 1, 1);
        assert_eq!((status.bounds(), status.is_exact()), ([105, 1], false));
        let third = status.begin(&call, [0, 0]);
        store(&status, third, 0, 50);
        store(&status, third, 1, 1);
        assert_eq!((status.bounds(), status.is_exact()), ([50, 1], true));
        Ok(())
    }
}

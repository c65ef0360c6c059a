//! How a row is timed.

use std::time::Instant;

use anyhow::Result;
use lanework_core::Device;

pub struct Timer<'a> {
    pub device: &'a Device,
    pub runs: usize,
}

impl Timer<'_> {
    /// Times `work` from the call until the stream is idle, on a fresh `prepare()` each time. Returns the median in
    /// seconds of the runs after a warm-up, and the last run's state and result for checking.
    pub fn time<S, T>(
        &self,
        mut prepare: impl FnMut() -> Result<S>,
        mut work: impl FnMut(&mut S) -> Result<T>,
    ) -> Result<(f64, S, T)> {
        let mut seconds = Vec::new();
        loop {
            let mut state = prepare()?;
            self.device.synchronize()?;
            let start = Instant::now();
            let result = work(&mut state)?;
            self.device.synchronize()?;
            seconds.push(start.elapsed().as_secs_f64());
            if seconds.len() > self.runs {
                seconds[1..].sort_by(f64::total_cmp);
                return Ok((seconds[1 + self.runs / 2], state, result));
            }
        }
    }

    /// For work that changes nothing.
    pub fn time_read<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
        self.time(|| Ok(()), |()| work()).map(|(seconds, (), result)| (seconds, result))
    }
}

/// A row's result.
pub struct Figure {
    pub value: f64,
    pub unit: &'static str,
    pub baseline: Option<(&'static str, f64)>,
}

impl Figure {
    pub fn new(value: f64, unit: &'static str) -> Self {
        Self { value, unit, baseline: None }
    }

    pub fn rate(operations: usize, seconds: f64) -> Self {
        Self::new(operations as f64 / seconds / 1e9, "G/s")
    }

    pub fn milliseconds(seconds: f64) -> Self {
        Self::new(seconds * 1e3, "ms")
    }

    pub fn beside(self, name: &'static str, baseline: Self) -> Self {
        Self { baseline: Some((name, baseline.value)), ..self }
    }
}

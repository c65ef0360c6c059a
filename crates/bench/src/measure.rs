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
        let mut last = None;
        let seconds = self.median(|| {
            // Two states at once might not fit.
            last = None;
            let mut state = prepare()?;
            let (seconds, result) = self.once(|| work(&mut state))?;
            last = Some((state, result));
            Ok(seconds)
        })?;
        let (state, result) = last.expect("there was a run");
        Ok((seconds, state, result))
    }

    /// The seconds from the call until the stream is idle, and the call's result.
    pub fn once<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
        self.device.synchronize()?;
        let start = Instant::now();
        let result = work()?;
        self.device.synchronize()?;
        Ok((start.elapsed().as_secs_f64(), result))
    }

    /// The median of what `run` returns, after a warm-up.
    pub fn median(&self, mut run: impl FnMut() -> Result<f64>) -> Result<f64> {
        run()?;
        let mut seconds = (0..self.runs).map(|_| run()).collect::<Result<Vec<_>>>()?;
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[self.runs / 2])
    }

    /// The runs and the warm-up.
    pub fn calls(&self) -> usize {
        self.runs + 1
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

    pub fn microseconds(seconds: f64) -> Self {
        Self::new(seconds * 1e6, "us")
    }

    pub fn beside(self, name: &'static str, baseline: Self) -> Self {
        Self { baseline: Some((name, baseline.value)), ..self }
    }
}

//! What the examples in `src/bin` share. Each takes a device as its one optional argument, checks its answer against a simple
//! version for one CPU core, and prints both times.

use std::time::{Duration, Instant};

use anyhow::Result;
use lanework_cuckoo::Device;

/// The device that the program's argument names, or else the best.
pub fn device() -> Result<Device> {
    let device = std::env::args().nth(1).map_or_else(Device::best, |name| name.parse())?;
    match device.why_not_gpu() {
        Some(reason) => println!("On the CPU, as {reason}."),
        None => println!("On {device}."),
    }
    Ok(device)
}

/// The larger size on a GPU, unless `LANEWORK_SANITIZER` says that a slow checking tool is watching.
pub fn sized<T>(device: &Device, small: T, large: T) -> T {
    if device.is_gpu() && std::env::var_os("LANEWORK_SANITIZER").is_none() { large } else { small }
}

/// Runs `work` twice, and times the second run until its stream is idle. The first loads kernels and maps memory.
pub fn timed<T>(device: &Device, mut work: impl FnMut() -> Result<T>) -> Result<(T, Duration)> {
    work()?;
    device.synchronize()?;
    let (result, time) =
        timed_once(|| work().and_then(|result| Ok(device.synchronize().map(|()| result)?)));
    Ok((result?, time))
}

/// Times one run of `work`.
pub fn timed_once<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

/// Prints Lanework's time beside the simple version's.
pub fn report(work: &str, ours: Duration, simple: Duration) {
    println!("{work}: {ours:.2?}, against {simple:.2?} on one core.");
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/calls.md")]
struct Calls;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/relational.md")]
struct Relational;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rows.md")]
struct Rows;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/saves.md")]
struct Saves;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/store.md")]
struct Stores;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/trees.md")]
struct Trees;

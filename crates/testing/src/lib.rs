//! What every crate's tests share. It depends on no structure.

pub mod drops;
pub mod kernels;
pub mod nulls;
pub mod refusals;
pub mod regrouped;

use std::num::NonZeroU32;
use std::process::{ExitCode, Termination};

use lanework_core::kernel::Output;
use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Result};

/// Makes each `fn(&Device) -> Result<()>` two tests. The GPU's is ignored unless asked for, and then needs a GPU.
#[macro_export]
macro_rules! on_both_back_ends {
    ($($test:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $test() -> impl std::process::Termination {
                $crate::repeated(|| super::$test(&lanework_core::Device::cpu()))
            })*
        }

        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $test() -> impl std::process::Termination {
                $crate::repeated(|| super::$test(&lanework_core::Device::cuda(0).unwrap()))
            })*
        }
    };
}

/// Runs a test once, or as often as `LANEWORK_REPEATS` says, and stops at its first failure.
#[doc(hidden)]
pub fn repeated<T: Termination>(test: impl Fn() -> T) -> ExitCode {
    let repeats =
        std::env::var("LANEWORK_REPEATS").map_or(1, |repeats| repeats.parse::<NonZeroU32>().unwrap().get());
    (0..repeats).map(|_| test().report()).find(|&code| code != ExitCode::SUCCESS).unwrap_or(ExitCode::SUCCESS)
}

/// Whether `LANEWORK_SANITIZER` is set, as it should be under `compute-sanitizer`. Tests are then small. They also map
/// a pool's memory before its kernels start, because memcheck takes memory that is mapped later for out of bounds.
pub fn is_under_sanitizer() -> bool {
    std::env::var_os("LANEWORK_SANITIZER").is_some()
}

/// The larger size on a GPU, except under a sanitizer.
pub fn sized(device: &Device, small: usize, large: usize) -> usize {
    if device.is_gpu() && !is_under_sanitizer() { large } else { small }
}

/// All the cases, or under a sanitizer one in every `step`.
pub fn thinned<T>(cases: impl IntoIterator<Item = T>, step: usize) -> impl Iterator<Item = T> {
    cases.into_iter().step_by(if is_under_sanitizer() { step } else { 1 })
}

/// 1, or `divisor` if `LANEWORK_SANITIZER` is `racecheck`. That tool takes tens of milliseconds for each call, so a long
/// test divides its rounds by this.
pub fn racecheck_divisor(divisor: usize) -> usize {
    if std::env::var_os("LANEWORK_SANITIZER").is_some_and(|tool| tool == "racecheck") { divisor } else { 1 }
}

/// All the cases, or under racecheck one in every `step`.
pub fn racecheck_thinned<T>(cases: impl IntoIterator<Item = T>, step: usize) -> impl Iterator<Item = T> {
    cases.into_iter().step_by(racecheck_divisor(step))
}

/// Calls a kernel from [`judged_functions!`], and returns how much it did. It needs an `unsafe` block.
///
/// # Panics
/// If the kernel saw a wrong answer.
#[macro_export]
macro_rules! judged {
    ($kernel:ident($device:expr, $($argument:expr),*)) => {
        $crate::judge($device, |verdict| $kernel($device, $($argument,)* verdict))
    };
}

#[doc(hidden)]
pub fn judge(device: &Device, launch: impl FnOnce(Output<'_, u64>) -> Result<()>) -> Result<u64> {
    let mut verdict = Buffer::zeroed(device, 2)?;
    launch((&mut verdict).into())?;
    let [wrong, done] = verdict.to_vec()?[..] else { unreachable!() };
    assert_eq!(wrong, 0, "the kernel saw wrong answers");
    Ok(done)
}

/// The waits and allocations of a call, once it has been made before.
pub fn cost(device: &Device, meter: &Meter, mut call: impl FnMut() -> Result<()>) -> Result<[u64; 2]> {
    call().and(device.synchronize())?;
    let before = [meter.waits(), meter.allocations()];
    call()?;
    Ok([meter.waits() - before[0], meter.allocations() - before[1]])
}

/// Arrow's bitmap of these bits.
pub fn bitmap(bits: impl IntoIterator<Item = bool>) -> Vec<u8> {
    let bits = Vec::from_iter(bits);
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |all, &bit| all << 1 | u8::from(bit))).collect()
}

/// Distinct keys in no order.
pub fn scattered(positions: std::ops::Range<usize>) -> Vec<u32> {
    positions.map(|i| (i ^ i >> 7) as u32).map(|i| i.wrapping_mul(0x9e37_79b1)).collect()
}

/// The positions themselves, as keys.
pub fn counting(positions: std::ops::Range<usize>) -> Vec<u32> {
    positions.map(|i| i as u32).collect()
}

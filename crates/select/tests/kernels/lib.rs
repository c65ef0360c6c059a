//! The C++ that the tests of `lanework-select` call. It is a crate apart, so that users don't compile it.

use lanework_core::raw::PerBackend;
use lanework_core::{Device, Result};

/// The positions that a top-k of one array samples, for building input that misleads it.
pub fn sampled_positions(device: &Device, len: usize, k: usize) -> Result<Vec<usize>> {
    let position: PerBackend<unsafe extern "C" fn(u64, u64, u64) -> u64> =
        lanework_core::__exported!(lw_sampled_position(len: u64, k: u64, draw: u64) -> u64);
    let position = position.choose(device);
    // SAFETY: the function is only arithmetic.
    let positions = (0..).map(|draw| unsafe { position(len as u64, k as u64, draw) } as usize);
    Ok(positions.take_while(|&position| position < len).collect())
}

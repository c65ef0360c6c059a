//! The map's lookups into the caller's memory.

use anyhow::Result;
use lanework_core::Buffer;

use super::data::Keys;
use super::filled::{Filled, Map};
use crate::measure::{Figure, Timer};

pub fn get_into(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let device = timer.device;
    let mut filled = Filled::<Map>::new(device, Keys::Random, built, 0)?;
    let (mut values, mut found) = (Buffer::zeroed(device, len)?, Buffer::zeroed(device, len.div_ceil(8))?);
    let seconds = timer.median(|| {
        let batch = filled.held_batch(len)?;
        let (seconds, ()) =
            timer.once(|| Ok(filled.structure.get_into(&batch.keys, &mut values, &mut found)?))?;
        batch.check_lookups(true, values.view(), found.view()).map(|()| seconds)
    })?;
    Ok(Figure::microseconds(seconds))
}

/// The keys and the answers are in ordinary vectors.
pub fn get_from_host(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let mut filled = Filled::<Map>::new(timer.device, Keys::Random, built, 0)?;
    let (mut values, mut found) = (vec![0u64; len], vec![0u8; len.div_ceil(8)]);
    let seconds = timer.median(|| {
        let batch = filled.held_batch(len)?;
        let keys = batch.keys.to_vec()?;
        let (seconds, ()) =
            timer.once(|| Ok(filled.structure.get_into(&keys, &mut values[..], &mut found[..])?))?;
        batch.check_lookups(true, (&values).into(), (&found).into()).map(|()| seconds)
    })?;
    Ok(Figure::milliseconds(seconds))
}

//! Membership.

use lanework_core::raw::Call;
use lanework_core::{Buffer, Device, Mask, Output, Result};

use crate::{Keys, functions, random_seed};

/// Whether each of `keys` is one of `among`. It waits for the stream only if both have millions of rows.
///
/// # Errors
/// If their columns differ in type.
pub fn isin<'a>(device: &Device, keys: impl Into<Keys<'a>>, among: impl Into<Keys<'a>>) -> Result<Mask> {
    let keys = keys.into();
    let len = keys.len();
    // SAFETY: the call fills it, and on failure it is dropped unread.
    let mut found = unsafe { Buffer::uninitialized(device, len.div_ceil(8)) }?;
    isin_into(device, keys, among, &mut found)?;
    Ok(Mask::new(found, len))
}

/// Likewise, into your own bitmap, with a bit for each key, lowest first.
pub fn isin_into<'a, 'o>(
    device: &Device,
    keys: impl Into<Keys<'a>>,
    among: impl Into<Keys<'a>>,
    found_out: impl Into<Output<'o, u8>>,
) -> Result<()> {
    find_members(device, &keys.into(), &among.into(), found_out.into(), 0)
}

fn find_members(
    device: &Device,
    keys: &Keys<'_>,
    among: &Keys<'_>,
    found: Output<'_, u8>,
    expected_keys: u64,
) -> Result<()> {
    keys.check_shapes(&among.shapes())?;
    let call = Call::new(device, "isin")?;
    let found = call.output("the found bits", found, keys.len().div_ceil(8))?;
    let (keys, among, isin) =
        (keys.input_of(&call)?, among.input_of(&call)?, functions(device).isin.unwrap());
    // SAFETY: the columns are this call's, and have the same shapes.
    unsafe { call.run(|queue| isin(queue, &keys.raw, &among.raw, random_seed(), expected_keys, found)) }?;
    call.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_that_is_far_too_low_changes_no_answer() -> Result<()> {
        let keys = Vec::from_iter(0..8000u32);
        for evens in [4000, 40_000] {
            let (among, mut found) = (Vec::from_iter((0..evens).map(|i| 2 * i as u32)), [0; 1000]);
            find_members(&Device::cpu(), &(&keys).into(), &(&among).into(), (&mut found).into(), 100)?;
            assert_eq!(found, [0x55; 1000]);
        }
        Ok(())
    }
}

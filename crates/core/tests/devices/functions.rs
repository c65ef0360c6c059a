//! A user's C++ functions, called from Rust.

use lanework_core::{Buffer, Device, Error, Result};
use lanework_testing::kernels::{count_up, wrong};
use lanework_testing::on_both_back_ends;

on_both_back_ends!(a_function_that_is_declared_wrongly_is_not_called);

fn a_function_that_is_declared_wrongly_is_not_called(device: &Device) -> Result<()> {
    // SAFETY: the first call is refused, and the others write only their outputs.
    unsafe {
        let refusal = wrong::count_up(device, 5).unwrap_err().to_string();
        assert_eq!(
            refusal,
            "`count_up` takes arguments of [16] bytes in C++, but is declared with [4] in Rust"
        );
        let mut numbers = Buffer::zeroed(device, 3)?;
        if device.is_gpu() {
            assert!(matches!(
                count_up(&device.new_stream()?, (&mut numbers).into()),
                Err(Error::InvalidInput(_))
            ));
            assert!(matches!(count_up(&Device::cpu(), (&mut numbers).into()), Err(Error::InvalidInput(_))));
        }
        count_up(device, (&mut numbers).into())?;
        assert_eq!(numbers.to_vec()?, [0, 1, 2]);
    }
    Ok(())
}

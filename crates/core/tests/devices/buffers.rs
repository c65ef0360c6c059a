//! Devices and buffers.

use lanework_core::{Buffer, Device, Error, Result};
use lanework_testing::on_both_back_ends;

on_both_back_ends!(buffers_hold_what_was_put_in);

fn buffers_hold_what_was_put_in(device: &Device) -> Result<()> {
    let buffer = Buffer::from_slice(device, &[1u64, 2, 3, 4])?;
    assert_eq!(buffer.slice(1..=2).to_vec(device)?, [2, 3]);
    assert_eq!(buffer.resized(&device.new_stream()?, 5)?.to_vec()?, [1, 2, 3, 4, 0]);
    assert_eq!(Buffer::<u32>::zeroed(device, 0)?.to_vec()?, [0u32; 0]);
    for len in [usize::MAX, 1 << 50] {
        assert!(matches!(Buffer::<u64>::zeroed(device, len), Err(Error::OutOfMemory { .. })));
    }
    Ok(())
}

#[test]
fn a_device_that_is_not_there_is_an_error() {
    assert!(matches!(Device::cuda(9999), Err(Error::NoDevice(_))));
    assert!(matches!("cuda:x".parse::<Device>(), Err(Error::InvalidInput(_))));
    assert!(!" CPU ".parse::<Device>().unwrap().is_gpu());
    let best = Device::best().unwrap();
    assert_eq!(best.is_gpu(), best.why_not_gpu().is_none());
}

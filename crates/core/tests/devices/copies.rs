//! Copies to and from the host, around the sizes at which a GPU stages them.

use lanework_core::{Buffer, Device, Result};
use lanework_testing::{on_both_back_ends, scattered, sized};

on_both_back_ends!(every_size_comes_back_and_its_source_can_be_reused, streams_copy_side_by_side);

fn every_size_comes_back_and_its_source_can_be_reused(device: &Device) -> Result<()> {
    let words = scattered(0..sized(device, 3 << 20, 40 << 20));
    let bytes: &[u8] = lanework_core::bytemuck::cast_slice(&words);
    for len in [64 << 10, 2 << 20, 8 << 20, bytes.len() - 2].into_iter().flat_map(|len| len - 1..=len + 1) {
        let mut source = bytes[..=len].to_vec();
        let buffer = Buffer::from_slice(device, &source[1..])?;
        source.fill(0);
        assert!(buffer.to_vec()? == bytes[1..=len], "{len} bytes came back changed");
    }
    Ok(())
}

fn streams_copy_side_by_side(device: &Device) -> Result<()> {
    let copy = |first: usize| {
        let (stream, words) =
            (device.new_stream()?, scattered(first..first + sized(device, 1 << 16, 9 << 20)));
        for _ in 0..4 {
            assert!(Buffer::from_slice(&stream, &words)?.to_vec()? == words);
            stream.trim()?;
        }
        Ok(())
    };
    std::thread::scope(|threads| {
        let workers = [0, 1, 2, 3, 4, 5].map(|first| threads.spawn(move || copy(first)));
        workers.into_iter().try_for_each(|worker| worker.join().unwrap())
    })
}

//! Alone in its process, as a test that dropped a structure beside it would spoil the capture.
#![cfg(feature = "cuda")]

use lanework_btree::BTree;
use lanework_core::cudarc::driver::{result, sys};
use lanework_core::{Buffer, Device, Result};

#[test]
#[ignore = "needs a GPU"]
fn a_stream_that_is_being_captured_is_refused() -> Result<()> {
    let device = Device::cuda(0)?;
    let (tree, keys) = (BTree::<u32, u32>::new(&device)?, Buffer::from_slice(&device, &[1])?);
    let (stream, dropped) = (device.cuda_stream().unwrap(), Buffer::<u8>::zeroed(&device, 1)?);
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    let errors = [
        tree.insert(&keys, &keys).unwrap_err(),
        Buffer::<u8>::zeroed(&device, 1).unwrap_err(),
        device.synchronize().unwrap_err(),
    ];
    drop(dropped);
    // SAFETY: the stream is being captured, and nothing else has the graph.
    unsafe { result::graph::destroy(result::stream::end_capture(stream.cu_stream())?) }?;
    assert!(errors.iter().all(|error| error.to_string().contains("captured")), "{errors:?}");
    tree.insert(&keys, &keys)?;
    assert_eq!(tree.get(&keys)?.to_vec()?, [Some(1)]);
    Ok(())
}

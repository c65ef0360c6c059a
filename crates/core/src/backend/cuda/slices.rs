//! cudarc's slices as inputs, with no copy.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, SyncOnDrop};

use crate::view::{Foreign, Guard, Source};
use crate::{Device, Error, Result, View};

/// Held until the work that reads a slice has been queued.
struct Reading<'a> {
    _cudarc: SyncOnDrop<'a>,
    owner: &'a CudaStream,
    reader: &'a CudaStream,
}

impl Guard for Reading<'_> {}

impl Drop for Reading<'_> {
    // cudarc keeps one read event for each slice, which a second stream overwrites. So the stream that will free
    // the slice waits for each reader itself.
    fn drop(&mut self) {
        if self.owner != self.reader && self.owner.join(self.reader).is_err() {
            let _ = self.reader.synchronize();
        }
    }
}

fn read<'a, T>(slice: &'a impl DevicePtr<T>, device: &'a Device) -> Result<(u64, Box<dyn Guard + 'a>)> {
    let owner: &Arc<CudaStream> = slice.stream();
    let reader = device.cuda_stream().filter(|reader| reader.context() == owner.context());
    let reader = reader
        .ok_or_else(|| Error::InvalidInput(format!("a cudarc slice is not in the memory of {device}")))?;
    if owner != reader {
        reader.join(owner)?;
    }
    let (address, guard) = slice.device_ptr(reader);
    Ok((address, Box::new(Reading { _cudarc: guard, owner, reader })))
}

macro_rules! views_of {
    ($($slice:ty),*) => {$(
        impl<T: Sync> Foreign for $slice {
            fn read<'a>(&'a self, device: &'a Device) -> Result<(u64, Box<dyn Guard + 'a>)> {
                read(self, device)
            }
        }

        impl<'a, T: Pod + Sync> From<&'a $slice> for View<'a, T> {
            fn from(slice: &'a $slice) -> Self {
                Self::new(Source::Foreign(slice), slice.len())
            }
        }
    )*};
}

views_of!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);

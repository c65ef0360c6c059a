//! cudarc's slices as inputs and outputs, with no copy.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop};

use super::Binding;
use crate::output::{ForeignMut, Target};
use crate::view::{Foreign, Guard, Source};
use crate::{Device, Error, Output, Result, View};

/// Held until the work that uses a slice has been queued.
struct InUse<'a> {
    cudarc: Option<SyncOnDrop<'a>>,
    /// The slice's own stream, if it isn't the user's.
    owner: Option<&'a CudaStream>,
    user: &'a CudaStream,
}

impl Guard for InUse<'_> {}

impl Drop for InUse<'_> {
    // cudarc keeps one read event for each slice, which a second stream overwrites. So the stream that will free
    // the slice waits for each reader itself.
    fn drop(&mut self) {
        let _restored = Binding::save();
        self.cudarc = None;
        if self.owner.is_some_and(|owner| owner.join(self.user).is_err()) {
            let _ = self.user.synchronize();
        }
    }
}

/// Under capture, the stream on which cudarc can wait for a slice's events, as the graph can't.
fn stream_outside_capture(device: &Device) -> Result<Option<Arc<CudaStream>>> {
    if device.stream().capture()?.is_none() {
        return Ok(None);
    }
    if device.0.recording.lock().is_some() {
        return Err(Error::NotCapturable("a cudarc slice, which a `Graph` couldn't keep alive,".into()));
    }
    Ok(device.outside_capture()?.cuda_stream().cloned())
}

fn read<'a, T>(slice: &'a impl DevicePtr<T>, device: &'a Device) -> Result<(u64, Box<dyn Guard + 'a>)> {
    let owner: &Arc<CudaStream> = slice.stream();
    let user = device.cuda_stream().filter(|user| user.context() == owner.context());
    let user =
        user.ok_or_else(|| Error::InvalidInput(format!("a cudarc slice is not in the memory of {device}")))?;
    let _restored = Binding::save();
    if let Some(outside) = stream_outside_capture(device)? {
        let address = slice.device_ptr(&outside).0;
        outside.synchronize()?;
        return Ok((address, Box::new(())));
    }
    let owner = (owner != user).then_some(&**owner);
    owner.iter().try_for_each(|owner| user.join(owner))?;
    let (address, guard) = slice.device_ptr(user);
    Ok((address, Box::new(InUse { cudarc: Some(guard), owner, user })))
}

fn write<'a, T>(
    slice: &'a mut impl DevicePtrMut<T>,
    device: &'a Device,
) -> Result<Option<(u64, Box<dyn Guard + 'a>)>> {
    let Some(user) = device.cuda_stream().filter(|&user| user == slice.stream()) else { return Ok(None) };
    let _restored = Binding::save();
    if let Some(outside) = stream_outside_capture(device)? {
        let address = slice.device_ptr_mut(&outside).0;
        outside.synchronize()?;
        return Ok(Some((address, Box::new(()))));
    }
    let (address, guard) = slice.device_ptr_mut(user);
    Ok(Some((address, Box::new(InUse { cudarc: Some(guard), owner: None, user }))))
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

macro_rules! outputs_of {
    ($($slice:ty: [$($bounds:tt)*]),*) => {$(
        impl<T: $($bounds)*> ForeignMut for $slice {
            fn write<'a>(&'a mut self, device: &'a Device) -> Result<Option<(u64, Box<dyn Guard + 'a>)>> {
                write(self, device)
            }
        }

        impl<'a, T: $($bounds)*> From<&'a mut $slice> for Output<'a, T> {
            fn from(slice: &'a mut $slice) -> Self {
                let len = slice.len();
                Self::new(Target::Foreign(slice), len)
            }
        }
    )*};
}

views_of!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
outputs_of!(CudaSlice<T>: [], CudaViewMut<'_, T>: [Send + Sync]);

//! One call on a structure, from its arguments to its launches.
//!
//! A call *prepares*: it checks its arguments, and bounds the room that it needs from what the host knows. It *reserves*
//! that room, its results and its scratch, which is the only step that can fail for lack of memory. Then it *launches*
//! kernels that read their sizes on the device.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use super::ffi::{self, lw_failure, lw_queue, lw_validity};
use super::workspace::Scratch;
use super::{ColumnMut, Scalar, Validity, core_functions};
use crate::backend::Binding;
use crate::output::Target;
use crate::view::Guard;
use crate::{Buffer, Device, Error, Gate, Output, Pass, Phase, Result, View, deferred};

thread_local! {
    static FAILED_CALLS: Cell<u64> = const { Cell::new(0) };
}

/// This thread's calls into C++ that stopped at a place that they didn't choose, as when a kernel can't be launched.
pub(crate) fn failed_calls() -> u64 {
    FAILED_CALLS.get()
}

/// The Rust side of C++'s `lanework::Queue`. Its inputs, outputs and scratch memory last until it is dropped.
pub struct Call<'a> {
    device: &'a Device,
    name: &'static str,
    /// Tells the capture that the stream is in from all others.
    capture: Option<u64>,
    is_replay: bool,
    scratch: RefCell<Scratch>,
    guards: RefCell<Vec<Box<dyn Guard + 'a>>>,
    /// Outputs on the host, and the device memory that stands in for them.
    downloads: RefCell<Vec<(&'a mut [u8], Buffer<u8>)>>,
    /// For a lookup: the validity of each of its columns of keys that has one.
    nulls: RefCell<Option<Vec<lw_validity>>>,
    cause: Cell<Option<Error>>,
    _bound: Binding,
}

impl<'a> Call<'a> {
    /// Begins a call that can't go in a graph. Errors and profilers show its name.
    pub fn new(device: &'a Device, name: &'static str) -> Result<Self> {
        let call = Self::capturable(device, name)?;
        call.refuse_capture("")?;
        Ok(call)
    }

    /// Begins a call that can. Under capture it must not wait, and launches only with [`launch`](Self::launch).
    pub fn capturable(device: &'a Device, name: &'static str) -> Result<Self> {
        let (bound, capture) = (device.stream().bind()?, device.stream().capture()?);
        #[cfg(feature = "cuda")]
        nvtx::range_push!("{name}");
        let (scratch, guards, downloads, nulls, cause) = Default::default();
        Ok(Self {
            device,
            name,
            capture,
            is_replay: false,
            scratch,
            guards,
            downloads,
            nulls,
            cause,
            _bound: bound,
        })
    }

    /// The device.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// Whether the stream is being captured.
    pub fn is_captured(&self) -> bool {
        self.capture.is_some()
    }

    /// Fails under capture. `case` completes the call's name, as in " on a shared allocator".
    pub fn refuse_capture(&self, case: &str) -> Result<()> {
        self.capture.map_or(Ok(()), |_| Err(Error::NotCapturable(format!("`{}`{case}", self.name))))
    }

    /// Like [`Gate::enter`]. Under capture the host waits for earlier work, and our own graphs enter again for each replay.
    pub fn enter<'g>(&self, gate: &'g Arc<Gate>, phase: Phase) -> Result<Pass<'g>> {
        if !self.is_captured() {
            deferred::run();
        } else if let Some(recording) = &mut *self.device.0.recording.lock() {
            recording.gates.push((gate.clone(), phase));
        }
        gate.admit(self.device, phase, self.is_captured())
    }

    /// Likewise outside a capture, unless that takes longer than `timeout`.
    pub fn enter_within<'g>(
        &self,
        gate: &'g Gate,
        phase: Phase,
        timeout: Duration,
    ) -> Result<Option<Pass<'g>>> {
        self.refuse_capture("")?;
        gate.admit_within(self.device, phase, timeout)
    }

    /// Under capture, keeps something alive for as long as the graph can run.
    pub fn hold_for_graph(&self, held: &Arc<impl Any + Send + Sync>) -> Result<()> {
        if self.is_captured() { self.device.hold_for_graph(held.clone()) } else { Ok(()) }
    }

    /// Makes an input readable by the call's kernels, and gives its address.
    pub fn input<T: Pod>(&self, view: View<'a, T>) -> Result<*const T> {
        self.note_validity(view.validity())?;
        let resident = view.without_validity().resident_on(self.device)?;
        let address = resident.as_ptr();
        self.guards.borrow_mut().extend(resident.guard);
        Ok(address)
    }

    /// Makes this a lookup, whose inputs may have nulls. It then passes each of its answers to
    /// [`blank_nulls`](Self::blank_nulls).
    pub fn accept_nulls(&self) {
        self.nulls.borrow_mut().get_or_insert_default();
    }

    /// For an input's validity. Unless this is a lookup, it fails if a row is null.
    pub fn note_validity(&self, validity: Option<Validity<'a>>) -> Result<()> {
        let Some(validity) = validity else { return Ok(()) };
        if self.nulls.borrow().is_none() {
            return validity.refuse_nulls(self.device);
        }
        let raw = validity.input_of(self)?;
        self.nulls.borrow_mut().iter_mut().for_each(|nulls| nulls.push(raw));
        Ok(())
    }

    /// Zeroes the answers to null keys, so that they read as not found. Each column is an address, which may be null, and the
    /// bytes of an element, which are 0 for a bitmap.
    ///
    /// # Safety
    /// Every input has `len` rows. The columns are outputs of this call, with as many, whose kernels are queued.
    pub unsafe fn blank_nulls(&self, len: usize, columns: &[(*mut c_void, usize)]) -> Result<()> {
        for &validity in self.nulls.borrow().iter().flatten() {
            let blank = core_functions(self.device).blank_nulls.unwrap();
            for &(column, bytes) in columns.iter().filter(|(column, _)| !column.is_null()) {
                // SAFETY: the caller vouches for the column, and the bitmap is an input of this call.
                unsafe {
                    self.launch(move |queue| blank(queue, validity, len as u64, column.cast(), bytes as u64))
                }?;
            }
        }
        Ok(())
    }

    /// Likewise for an output, which must have at least `len` elements. Call [`finish`](Self::finish) in the end.
    pub fn output<'o: 'a, T: Pod>(&self, what: &str, output: Output<'o, T>, len: usize) -> Result<*mut T> {
        if output.len() < len {
            return Err(Error::InvalidInput(format!(
                "the output for {what} needs {} bytes, and has {}",
                len * size_of::<T>(),
                output.len() * size_of::<T>()
            )));
        }
        let address = match output.shorten() {
            Target::Host(bytes) => {
                self.refuse_capture(" with an output in host memory")?;
                self.stage_output(&mut bytes[..len * size_of::<T>()])?
            }
            Target::Own(memory) if memory.device.is_same_stream(self.device) => {
                memory.device.check_same_memory(self.device)?;
                memory.end_sharing()?;
                if self.is_captured() {
                    self.device.write_in_graph(memory)?;
                }
                memory.address
            }
            Target::Own(_) => return Err(other_stream(what)),
            Target::Foreign(slice) => {
                let (address, guard) = slice.write(self.device)?.ok_or_else(|| other_stream(what))?;
                self.guards.borrow_mut().push(guard);
                address
            }
            Target::Raw(address) => address,
        };
        Ok(address as *mut T)
    }

    /// Likewise for a column, which must hold `scalar`.
    pub fn column_output<'o: 'a>(
        &self,
        what: &str,
        column: ColumnMut<'o>,
        scalar: Scalar,
        len: usize,
    ) -> Result<*mut c_void> {
        Ok(self.output(what, column.holding(scalar)?, len.saturating_mul(scalar.bytes()))?.cast())
    }

    fn stage_output(&self, host: &'a mut [u8]) -> Result<u64> {
        if !self.device.is_gpu() {
            return Ok(host.as_mut_ptr() as u64);
        }
        // SAFETY: it is only copied out, and any bytes are legal there.
        let buffer = unsafe { Buffer::<u8>::uninitialized(self.device, host.len()) }?;
        let address = buffer.memory.address;
        self.downloads.borrow_mut().push((host, buffer));
        Ok(address)
    }

    /// Fills the outputs that are on the host.
    pub fn finish(self) -> Result<()> {
        let mut downloads = self.downloads.take().into_iter().filter(|(host, _)| !host.is_empty());
        // SAFETY: each buffer is as long as its slice, and belongs to this stream.
        downloads.try_for_each(|(host, buffer)| unsafe {
            self.device.stream().download(host, buffer.memory.address)
        })
    }

    /// Uninitialised device memory, for this call's kernels. Under capture on the CPU, too, it lasts as long as the graph.
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<*mut T> {
        let (mut scratch, bytes) = (self.scratch.borrow_mut(), len.saturating_mul(size_of::<T>()));
        let address = match self.capture {
            Some(capture) => scratch.take_for_graph(self.device, capture, bytes),
            None => scratch.take(self.device, bytes),
        };
        Ok(address? as *mut T)
    }

    /// Runs `work`, and then gives back the scratch that it took.
    ///
    /// # Safety
    /// No later launch uses that scratch.
    pub unsafe fn with_temporary_scratch<T>(&self, work: impl FnOnce() -> T) -> T {
        let level = self.scratch.borrow().level();
        let outcome = work();
        self.scratch.borrow_mut().return_to(level);
        outcome
    }

    /// Runs a call into C++ that can't go in a graph.
    ///
    /// # Safety
    /// `call` returns null or a static C string.
    pub unsafe fn run(&self, call: impl FnOnce(*const lw_queue) -> lw_failure) -> Result<()> {
        self.refuse_capture("")?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.invoke(call) }
    }

    /// Runs one that can. The CPU back end keeps `call` under capture, and runs it for each replay.
    ///
    /// # Safety
    /// As for [`run`](Self::run). Under capture `call` doesn't wait, can run on any thread, and uses only addresses that
    /// came from this call or belong to what the graph holds.
    pub unsafe fn launch(&self, call: impl Fn(*const lw_queue) -> lw_failure + 'static) -> Result<()> {
        if self.is_captured()
            && !self.device.is_gpu()
            && let Some(recording) = &mut *self.device.0.recording.lock()
        {
            recording.launches.push(RecordedLaunch(Box::new(call)));
            return Ok(());
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.invoke(call) }
    }

    unsafe fn invoke(&self, call: impl FnOnce(*const lw_queue) -> lw_failure) -> Result<()> {
        let queue = lw_queue {
            stream: self.device.stream().handle(),
            allocate: Some(allocate),
            read: Some(read),
            owner: ptr::from_ref(self).cast_mut().cast(),
        };
        let failure = call(&queue);
        // SAFETY: the caller vouches for the string.
        unsafe { self.outcome(failure) }
    }

    unsafe fn outcome(&self, failure: lw_failure) -> Result<()> {
        let cause = self.cause.take();
        if failure.is_null() {
            return Ok(());
        }
        // SAFETY: the caller vouches for the string.
        let reason = unsafe { CStr::from_ptr(failure) }.to_string_lossy();
        Err(cause.unwrap_or_else(|| {
            FAILED_CALLS.set(failed_calls() + 1);
            Error::Device(reason.into_owned())
        }))
    }

    /// For a callback that is about to make the C++ call fail: the error that it should then return.
    pub fn fail_with(&self, cause: Error) {
        self.cause.set(Some(cause));
    }

    /// Takes over memory that C++ got from `Queue::result`.
    ///
    /// # Safety
    /// The queued work writes the first `len` elements.
    ///
    /// # Panics
    /// If `address` is not the start of such memory of at least that size.
    pub unsafe fn adopt<T: Pod>(&self, address: *const c_void, len: usize) -> Buffer<T> {
        let memory = self.scratch.borrow_mut().remove(address as u64);
        Buffer::over(memory.expect("the address is of one of this call's results"), len)
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.scratch.get_mut().end(self.device);
        #[cfg(feature = "cuda")]
        nvtx::range_pop!();
    }
}

fn other_stream(what: &str) -> Error {
    Error::InvalidInput(format!("the output for {what} must belong to the call's stream"))
}

unsafe extern "C" fn allocate(owner: *mut c_void, bytes: u64, purpose: u32) -> *mut c_void {
    // SAFETY: `invoke` passes its own call, which it borrows until C++ returns.
    let call = unsafe { &*owner.cast::<Call<'_>>() };
    let memory = if purpose == ffi::LW_FOR_RESULT {
        let address = call.scratch.borrow_mut().take_separately(call.device, bytes as usize);
        call.refuse_capture("").and(address).map(|address| address as *mut u8)
    } else {
        call.scratch::<u8>(bytes as usize)
    };
    memory.map(<*mut u8>::cast).unwrap_or_else(|error| {
        if purpose != ffi::LW_FOR_OPTIONAL_SCRATCH {
            call.fail_with(error);
        }
        ptr::null_mut()
    })
}

unsafe extern "C" fn read(owner: *mut c_void, to: *mut c_void, from: *const c_void, bytes: u64) -> u32 {
    // SAFETY: as in `allocate`. C++ passes a zeroed value of this size, and the device address of another.
    let (call, to) =
        unsafe { (&*owner.cast::<Call<'_>>(), std::slice::from_raw_parts_mut(to.cast(), bytes as usize)) };
    let outcome = if call.is_replay {
        Err(Error::NotCapturable("a wait for the stream".into()))
    } else {
        // SAFETY: likewise.
        unsafe { call.device.stream().download(to, from as u64) }
    };
    outcome.map_err(|error| call.fail_with(error)).is_ok().into()
}

/// A launch that the CPU back end has captured.
pub(crate) struct RecordedLaunch(Box<dyn Fn(*const lw_queue) -> lw_failure>);

// SAFETY: `Call::launch` asks for that.
unsafe impl Send for RecordedLaunch {}
// SAFETY: as for `Send`.
unsafe impl Sync for RecordedLaunch {}

impl RecordedLaunch {
    pub(crate) fn replay(&self, device: &Device) -> Result<()> {
        let mut call = Call::new(device, "Graph::replay")?;
        call.is_replay = true;
        // SAFETY: whoever recorded it vouched for that, and the graph holds what it uses.
        unsafe { call.invoke(&self.0) }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::raw::Meter;

    #[test]
    fn only_needed_scratch_is_blamed_for_a_failure() -> Result<()> {
        let (device, meter) = Meter::attach(&Device::cpu())?;
        let fail_after_refusal = |purpose| {
            meter.refuse(0..u64::MAX);
            // SAFETY: the queue outlives the callback, and the string is static.
            unsafe {
                Call::new(&device, "test")?.run(|queue| {
                    assert!(allocate((*queue).owner, 8, purpose).is_null());
                    c"no launch".as_ptr()
                })
            }
        };
        assert!(matches!(fail_after_refusal(ffi::LW_FOR_SCRATCH), Err(Error::OutOfMemory { .. })));
        let optional = fail_after_refusal(ffi::LW_FOR_OPTIONAL_SCRATCH);
        assert!(matches!(optional, Err(Error::Device(reason)) if reason == "no launch"));
        Ok(())
    }

    #[test]
    fn a_repeated_call_allocates_no_scratch() -> Result<()> {
        let (device, meter) = Meter::attach(&Device::cpu())?;
        let allocations_of_a_call = || {
            let (before, call) = (meter.allocations(), Call::new(&device, "test")?);
            let (first, second) = (call.scratch::<u8>(1000)?, call.scratch::<u64>(5000)?);
            assert!(first.addr() + 1000 <= second.addr() || second.addr() + 40_000 <= first.addr());
            drop(call);
            Ok::<_, Error>(meter.allocations() - before)
        };
        assert_eq!([allocations_of_a_call()?, allocations_of_a_call()?], [3, 0]);
        device.trim()?;
        assert_eq!(allocations_of_a_call()?, 3);
        Ok(())
    }
}

//! A call's scratch memory. Most of it is cut from a workspace that the stream keeps between calls, which is safe as
//! the next call's kernels run after this one's.

use std::sync::{Arc, Weak};

use crate::memory::Memory;
use crate::stream::Stream;
use crate::{Device, Result};

/// The most that a stream keeps. What a call needs beyond this is allocated for that call.
const MOST_BYTES: usize = 64 << 20;
const ALIGNMENT: usize = 256;

pub(crate) struct Workspace {
    stream: Arc<Stream>,
    address: u64,
    bytes: usize,
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // SAFETY: it was allocated there with this size, and only that stream's calls have used it.
        unsafe { self.stream.free(self.address, self.bytes) }
    }
}

/// What a stream keeps between calls.
#[derive(Default)]
pub(crate) struct Kept {
    workspace: Option<Workspace>,
    /// The scratch of the last capture, which its graph owns and its calls share.
    captured: (u64, Vec<Weak<Memory>>),
}

impl Kept {
    pub(crate) fn take_workspace(&mut self) -> Option<Workspace> {
        let workspace = self.workspace.take()?;
        workspace.stream.meter.iter().for_each(|meter| meter.count_idle(-(workspace.bytes as i64)));
        Some(workspace)
    }

    /// Two threads' calls on one stream may each have had one.
    fn put_workspace(&mut self, workspace: Workspace) {
        let larger = self.take_workspace().filter(|other| other.bytes > workspace.bytes).unwrap_or(workspace);
        larger.stream.meter.iter().for_each(|meter| meter.count_idle(larger.bytes as i64));
        self.workspace = Some(larger);
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.take_workspace();
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    workspace: Option<Workspace>,
    /// The bytes that a large enough workspace would have out now, and the most that it ever would have.
    taken: usize,
    wanted: usize,
    separate: Vec<Arc<Memory>>,
}

impl Scratch {
    pub(super) fn take(&mut self, device: &Device, bytes: usize) -> Result<u64> {
        if self.wanted == 0 {
            self.workspace = device.0.kept.lock().take_workspace();
        }
        let start = self.taken;
        if bytes <= MOST_BYTES - start {
            self.taken += bytes.max(1).next_multiple_of(ALIGNMENT).min(MOST_BYTES - start);
            self.wanted = self.wanted.max(self.taken);
            if let Some(workspace) = self.workspace.as_ref().filter(|held| self.taken <= held.bytes) {
                return Ok(workspace.address + start as u64);
            }
        }
        self.take_separately(device, bytes)
    }

    pub(super) fn take_separately(&mut self, device: &Device, bytes: usize) -> Result<u64> {
        let memory = Memory::new(device, bytes)?;
        let address = memory.address;
        self.separate.push(memory);
        Ok(address)
    }

    pub(super) fn take_for_graph(&mut self, device: &Device, capture: u64, bytes: usize) -> Result<u64> {
        let mut kept = device.0.kept.lock();
        if kept.captured.0 != capture {
            kept.captured = (capture, Vec::new());
        }
        let is_taken = |piece: &Arc<Memory>| self.separate.iter().any(|taken| Arc::ptr_eq(taken, piece));
        let pieces = kept.captured.1.iter().filter_map(Weak::upgrade);
        let fitting = pieces.filter(|piece| piece.bytes >= bytes && !is_taken(piece));
        let piece = match fitting.min_by_key(|piece| piece.bytes) {
            Some(piece) => piece,
            None => {
                let piece = Memory::new(device, bytes)?;
                device.hold_for_graph(piece.clone())?;
                kept.captured.1.push(Arc::downgrade(&piece));
                piece
            }
        };
        self.separate.push(piece.clone());
        Ok(piece.address)
    }

    pub(super) fn level(&self) -> (usize, usize) {
        (self.taken, self.separate.len())
    }

    pub(super) fn return_to(&mut self, (taken, separate): (usize, usize)) {
        self.taken = taken;
        self.separate.truncate(separate);
    }

    /// Takes a separate piece out of the call.
    pub(super) fn remove(&mut self, address: u64) -> Option<Arc<Memory>> {
        let position = self.separate.iter().position(|memory| memory.address == address)?;
        Some(self.separate.swap_remove(position))
    }

    /// Leaves the stream a workspace in which a call like this one needs no allocation, if there is room for that.
    pub(super) fn end(&mut self, device: &Device) {
        self.separate.clear();
        let mut workspace = self.workspace.take();
        if self.wanted > workspace.as_ref().map_or(0, |held| held.bytes) {
            let (stream, bytes) = (device.stream().clone(), self.wanted.next_power_of_two());
            drop(workspace);
            workspace = stream.allocate(bytes).ok().map(|address| Workspace { stream, address, bytes });
        }
        workspace.into_iter().for_each(|workspace| device.0.kept.lock().put_workspace(workspace));
    }
}

//! Capturing calls, to replay them with one launch.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::backend::Executable;
use crate::memory::Memory;
use crate::raw::{Call, RecordedLaunch};
use crate::{Device, Error, Gate, Phase, Result, deferred};

/// What the calls of one [`Device::capture`] have used so far.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) held: Vec<Arc<dyn Any + Send + Sync>>,
    pub(crate) inputs: Vec<Arc<Memory>>,
    pub(crate) outputs: Vec<Arc<Memory>>,
    pub(crate) gates: Vec<(Arc<Gate>, Phase)>,
    /// On the CPU, where no driver records them.
    pub(crate) launches: Vec<RecordedLaunch>,
}

impl Drop for Recording {
    fn drop(&mut self) {
        for output in &self.outputs {
            output.writing_graphs.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// Calls that were captured by [`Device::capture`]: a CUDA graph, or on the CPU a list of the same steps.
///
/// It keeps alive the structures and buffers that they use.
pub struct Graph {
    device: Device,
    executable: Option<Box<dyn Executable>>,
    recording: Recording,
}

impl Device {
    /// Records the calls that `record` makes on this stream, without running them. The results that they return, and
    /// the outputs that they are given, are filled by each [`Graph::replay`]. Results are zeroes until the first.
    /// Give a replay new inputs with
    /// [`Buffer::copy_from`](crate::Buffer::copy_from).
    ///
    /// A capture that you begin through CUDA itself works too, but its replays are not ordered with other streams' calls.
    ///
    /// # Errors
    /// `record`'s own. A call that can't be captured returns [`Error::NotCapturable`], and records nothing.
    pub fn capture<T, E: From<Error>>(&self, record: impl FnOnce() -> Result<T, E>) -> Result<(Graph, T), E> {
        /// Ends the capture if `record` fails or panics.
        struct Unfinished<'a>(&'a Device);

        impl Drop for Unfinished<'_> {
            fn drop(&mut self) {
                drop(self.0.end_capture());
            }
        }

        self.stream().refuse_capture("another capture")?;
        self.stream().begin_capture()?;
        *self.0.recording.lock() = Some(Recording::default());
        let unfinished = Unfinished(self);
        let result = record()?;
        std::mem::forget(unfinished);
        Ok((self.end_capture()?, result))
    }

    fn end_capture(&self) -> Result<Graph> {
        let executable = self.stream().end_capture();
        let mut recording = self.0.recording.lock().take().unwrap_or_default();
        // Each gate once, in its strictest phase, and in the same order in every graph.
        recording.gates.sort_by_key(|(gate, phase)| (Arc::as_ptr(gate), *phase == Phase::Read));
        recording.gates.dedup_by_key(|(gate, _)| Arc::as_ptr(gate));
        recording.inputs.sort_by_key(Arc::as_ptr);
        recording.inputs.dedup_by_key(|input| Arc::as_ptr(input));
        Ok(Graph { device: self.clone(), executable: executable?, recording })
    }
}

impl Graph {
    /// Queues the calls again, on the stream that they were captured on, and doesn't wait. They take effect in order with
    /// other calls, on whichever streams.
    ///
    /// A write that finds no room changes nothing, and its structure's `check` then says so.
    ///
    /// # Errors
    /// If another thread's call is reading one of the outputs.
    pub fn replay(&self) -> Result<()> {
        let Recording { inputs, outputs, gates, launches, .. } = &self.recording;
        let call = Call::new(&self.device, "Graph::replay")?;
        let passes = gates.iter().map(|(gate, phase)| call.enter(gate, *phase));
        let _passes = passes.collect::<Result<Vec<_>>>()?;
        let _unread: Vec<_> =
            outputs.iter().map(|output| output.replaying.try_write()).collect::<Option<_>>().ok_or_else(
                || Error::InvalidInput("another call is reading an output of this graph".into()),
            )?;
        inputs.iter().try_for_each(|input| input.share_with(&self.device))?;
        outputs.iter().try_for_each(|output| output.end_sharing())?;
        launches.iter().try_for_each(|launch| launch.replay(&self.device))?;
        self.executable.iter().try_for_each(|executable| executable.launch())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // Whatever it holds is released in order after the replays: buffers on their streams, structures by their gates.
        drop((self.executable.take(), std::mem::take(&mut self.recording)));
        deferred::run();
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Graph").field("device", &self.device).finish_non_exhaustive()
    }
}

use std::any::Any;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

#[cfg(feature = "cuda")]
use cudarc::driver::CudaStream;
use parking_lot::Mutex;

use crate::backend::Cpu;
#[cfg(feature = "cuda")]
use crate::backend::cuda::Cuda;
use crate::graph::Recording;
use crate::memory::Memory;
use crate::raw::Kept;
use crate::stream::Stream;
use crate::{Error, MemorySource, Result, deferred};

/// Where data lives and work runs: the CPU, or one stream of a GPU. Clones share the stream.
///
/// It parses from `cpu`, `cuda` and `cuda:N`. With the `cuda` feature, `Device::try_from` takes a cudarc stream.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Context>);

/// What a device's clones share.
pub(crate) struct Context {
    stream: Arc<Stream>,
    pub(crate) kept: Mutex<Kept>,
    /// During [`Device::capture`].
    pub(crate) recording: Mutex<Option<Recording>>,
    /// Does what can't go in a graph, while this stream is being captured.
    outside_capture: OnceLock<Device>,
    /// Why [`Device::best`] chose the CPU.
    passed_over: OnceLock<Error>,
}

impl Device {
    pub(crate) fn over(stream: Stream) -> Self {
        let (kept, recording, outside_capture, passed_over) = Default::default();
        Self(Arc::new(Context { stream: Arc::new(stream), kept, recording, outside_capture, passed_over }))
    }

    /// The CPU, with all its cores.
    pub fn cpu() -> Self {
        Self::over(Stream::new(Arc::new(Cpu::default())))
    }

    /// A new stream on the GPU with this number.
    ///
    /// # Errors
    /// [`Error::NoDevice`] if there is no such GPU, no driver, or no `cuda` feature.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        #[cfg(feature = "cuda")]
        return Ok(Self::over(Stream::new(Arc::new(Cuda::open(ordinal)?))));
        #[cfg(not(feature = "cuda"))]
        Err(Error::NoDevice(if std::path::Path::new(&format!("/dev/nvidia{ordinal}")).exists() {
            "this machine has an NVIDIA GPU, but the program was built without the `cuda` feature".into()
        } else {
            "the program was built without the `cuda` feature, which a GPU needs".into()
        }))
    }

    /// The first GPU if there is one, and otherwise the CPU. [`Device::why_not_gpu`] gives the reason.
    ///
    /// # Errors
    /// If there is a GPU, but opening it fails.
    pub fn best() -> Result<Self> {
        match Self::cuda(0) {
            Err(reason @ Error::NoDevice(_)) => {
                let cpu = Self::cpu();
                cpu.0.passed_over.get_or_init(|| reason);
                Ok(cpu)
            }
            opened => opened,
        }
    }

    /// Why [`Device::best`] chose the CPU, if it did.
    pub fn why_not_gpu(&self) -> Option<&Error> {
        self.0.passed_over.get()
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.stream().context() != 0
    }

    /// `CPU`, or the GPU's model.
    pub fn name(&self) -> &str {
        self.stream().name()
    }

    /// The device's memory in bytes, used or not.
    pub fn total_memory(&self) -> u64 {
        self.stream().total_memory()
    }

    /// The same device with a stream of its own, whose work can overlap this one's.
    pub fn new_stream(&self) -> Result<Self> {
        self.stream().fork().map(Self::over)
    }

    /// The same stream, whose buffers, results, scratch and small structures take their memory from `source`. So do the
    /// streams that are made from it. What has to grow in place, as a large tree does, is still mapped by Lanework.
    pub fn with_memory(&self, source: Arc<dyn MemorySource>) -> Self {
        let mut stream = self.stream().duplicate();
        stream.source = Some(source);
        Self::over(stream)
    }

    /// Waits for all work queued on this stream.
    pub fn synchronize(&self) -> Result<()> {
        self.stream().synchronize()
    }

    /// Fails if the device has had an error that it can't recover from, such as a kernel's illegal access. Only a new process
    /// can then use it. This doesn't wait for the queued work.
    pub fn check(&self) -> Result<()> {
        self.stream().check()
    }

    /// Waits for this stream, and gives back the memory that nothing uses: its workspace of up to 64 MiB, and what the
    /// GPU's pool keeps. Unasked, the pool gives back all but 64 MiB within two seconds. Copies to and from the host keep
    /// up to 64 MiB of pinned host memory, which goes too. To free that, the driver may wait for the GPU's other streams.
    pub fn trim(&self) -> Result<()> {
        self.stream().refuse_capture("`Device::trim`")?;
        deferred::run();
        drop(self.0.kept.lock().take_workspace());
        self.synchronize()?;
        self.stream().trim()
    }

    /// This device or, while it is being captured, another stream on which work runs at once.
    #[doc(hidden)]
    pub fn outside_capture(&self) -> Result<&Self> {
        if self.stream().capture()?.is_none() {
            return Ok(self);
        }
        if let Some(outside) = self.0.outside_capture.get() {
            return Ok(outside);
        }
        let outside = self.new_stream()?;
        Ok(self.0.outside_capture.get_or_init(|| outside))
    }

    /// Checks that `other` can use this device's memory.
    #[doc(hidden)]
    pub fn check_same_memory(&self, other: &Self) -> Result<()> {
        if self.stream().context() == other.stream().context() {
            return Ok(());
        }
        Err(Error::InvalidInput(format!(
            "data that lives on {self} can't be used on another device, here {other}"
        )))
    }

    /// The stream, for launching kernels through cudarc. `None` on the CPU.
    #[cfg(feature = "cuda")]
    pub fn cuda_stream(&self) -> Option<&Arc<CudaStream>> {
        self.stream().cuda_stream()
    }

    pub(crate) fn stream(&self) -> &Arc<Stream> {
        &self.0.stream
    }

    #[doc(hidden)]
    pub fn is_same_stream(&self, other: &Self) -> bool {
        self.stream().is(other.stream())
    }

    /// The stream is being captured, here and below.
    pub(crate) fn hold_for_graph(&self, held: Arc<dyn Any + Send + Sync>) -> Result<()> {
        match &mut *self.0.recording.lock() {
            Some(recording) => recording.held.push(held),
            None => self.stream().hold_for_graph(held)?,
        }
        Ok(())
    }

    pub(crate) fn read_in_graph(&self, memory: &Arc<Memory>) -> Result<()> {
        self.0.recording.lock().iter_mut().for_each(|recording| recording.inputs.push(memory.clone()));
        self.hold_for_graph(memory.clone())
    }

    pub(crate) fn write_in_graph(&self, memory: &Arc<Memory>) -> Result<()> {
        if let Some(recording) = &mut *self.0.recording.lock()
            && !recording.outputs.iter().any(|known| Arc::ptr_eq(known, memory))
        {
            memory.writing_graphs.fetch_add(1, Ordering::Relaxed);
            recording.outputs.push(memory.clone());
        }
        self.hold_for_graph(memory.clone())
    }
}

#[cfg(feature = "cuda")]
impl TryFrom<Arc<CudaStream>> for Device {
    type Error = Error;

    fn try_from(stream: Arc<CudaStream>) -> Result<Self> {
        Ok(Self::over(Stream::new(Arc::new(Cuda::on_stream(stream)?))))
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "cpu" => Ok(Self::cpu()),
            "cuda" => Self::cuda(0),
            other => match other.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(ordinal)) => Self::cuda(ordinal),
                _ => Err(Error::InvalidInput(format!("`{text}` is not a device: give cpu, cuda or cuda:N"))),
            },
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Device").field(&self.name()).finish()
    }
}

use crate::backend::Event;
use crate::{Device, Result};

/// The end of the work that had been queued on a stream at some time.
pub struct StreamEvent {
    device: Device,
    event: Option<Event>,
}

impl StreamEvent {
    /// After the work that is queued now. It fails under capture.
    pub fn now(device: &Device) -> Result<Self> {
        Ok(Self { event: device.stream().record_event()?, device: device.clone() })
    }

    /// Whether that work has ended. It doesn't wait.
    pub fn has_passed(&self) -> bool {
        self.event.as_ref().is_none_or(|event| self.device.stream().has_passed(event))
    }

    /// Orders another stream's later work after it.
    pub fn order_before(&self, other: &Device) -> Result<()> {
        self.device.check_same_memory(other)?;
        self.event.iter().try_for_each(|event| other.stream().wait(event))
    }
}

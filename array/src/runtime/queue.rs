//! Queues, as users see them, and the choice of a queue for an operation whose operands have
//! several.

use super::context::Context;
use super::device::Device;
use super::event::Event;
use super::recorder::check_not_recording;
use super::timeline::Timeline;
use crate::Result;
use crate::backend::Driver;
use crate::error::ensure;
use std::fmt;
use std::sync::Arc;

/// A sequence of operations that a device runs in order. Clones are the same queue.
///
/// Operations on different queues may overlap. Where they touch the same array, cluda makes the
/// later one wait for the earlier, so programs need no waits of their own.
///
/// Every array and view carries a queue. An operation runs on the first one, among its destination
/// and its operands, that is not the device's default.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let queue = device.new_queue()?;
/// let x = Array::full(&device, [1000], 1.0f32)?;
/// let y = (x.view().on(&queue) * 2.0).eval()?; // Waits for `full` by itself.
/// assert_eq!(y.sum()?.item()?, 2000.0);
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue {
    device: Device,
    /// None for the device's default.
    timeline: Option<Arc<Timeline>>,
}

impl Queue {
    pub(crate) fn new(device: Device, timeline: Option<Arc<Timeline>>) -> Self {
        Self { device, timeline }
    }

    /// The device that it feeds.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Marks the point after everything enqueued so far.
    ///
    /// # Errors
    /// If the driver cannot.
    pub fn record(&self) -> Result<Event> {
        check_not_recording("an event")?;
        let (context, timeline) = (self.context(), self.timeline());
        let record = || {
            timeline.check_not_captured()?;
            let mut latest = timeline.backlog.latest.lock();
            Ok(latest.insert(Arc::new(context.driver.record_timed(&timeline.queue)?)).clone())
        };
        Ok(Event::new(context.check("record an event", record())?, self.device.clone()))
    }

    /// Waits until everything enqueued so far has finished.
    ///
    /// # Errors
    /// If that work has faulted.
    pub fn finish(&self) -> Result<()> {
        check_not_recording("`finish`")?;
        self.context().finish_timeline(self.timeline())
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        self.device.context()
    }

    pub(crate) fn timeline(&self) -> &Timeline {
        self.timeline.as_deref().unwrap_or(&self.context().default_timeline)
    }

    /// Whether another is the same queue through the same handle, so that [joining](Self::join) them would change nothing.
    #[inline]
    pub(crate) fn is_same_handle(&self, other: &Self) -> bool {
        std::ptr::eq(self.device.compiler(), other.device.compiler()) && self == other
    }

    /// The queue for an operation on two operands, of which the first has this queue and the second `other`.
    pub(crate) fn join(self, other: &Self) -> Result<Self> {
        ensure!(
            self.device == other.device,
            Invalid,
            "cannot combine an array on {} with one on {}{}: copy one of them with `to_device`",
            self.device,
            other.device,
            other.context().told_from(self.context())
        );
        if self.device.is_fast() != other.device.is_fast() {
            // The order of the operands must not decide the arithmetic, so the exact handle is used.
            let device = if self.device.is_fast() { other.device.clone() } else { self.device };
            return Ok(Self::new(device, self.timeline.or_else(|| other.timeline.clone())));
        }
        Ok(if self.timeline.is_none() && other.timeline.is_some() { other.clone() } else { self })
    }
}

impl Device {
    /// The queue on which operations run unless they are given another.
    pub fn default_queue(&self) -> Queue {
        Queue::new(self.clone(), None)
    }

    /// Makes another queue, whose work can overlap with that of the rest.
    ///
    /// # Errors
    /// If the driver cannot.
    pub fn new_queue(&self) -> Result<Queue> {
        let context = self.context();
        let queue = context.check("make a queue", context.driver.new_queue())?;
        Ok(Queue::new(self.clone(), Some(context.add_timeline(Timeline::new(queue))?)))
    }
}

/// A device stands for its default queue.
impl From<&Device> for Queue {
    fn from(device: &Device) -> Self {
        device.default_queue()
    }
}

impl From<&Queue> for Queue {
    fn from(queue: &Queue) -> Self {
        queue.clone()
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.timeline(), other.timeline())
    }
}

impl Eq for Queue {}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({} on {})", self.timeline().id, self.device.info().id)
    }
}

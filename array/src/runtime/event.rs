//! Events, as users see them: points in a queue that can be waited for, awaited and timed.

use super::device::Device;
use super::watcher::Chore;
use crate::Result;
use crate::backend::{self, Driver};
use crate::error::ensure;
use parking_lot::Mutex;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// A point in a [`Queue`](crate::Queue).
///
/// It is a future too, which any executor can `await`.
pub struct Event {
    event: Arc<backend::Event>,
    device: Device,
    /// Once it has been polled: the task to wake.
    task: Option<Arc<Mutex<Waker>>>,
}

impl Event {
    pub(crate) fn new(event: Arc<backend::Event>, device: Device) -> Self {
        Self { event, device, task: None }
    }

    /// Keeps a value alive until the queue has passed this point, without waiting for that.
    pub(crate) fn outlive(&self, kept: impl Send + 'static) {
        self.device.context().watcher.add(Chore::after(self.event.clone()).keeping(kept));
    }

    /// Whether the queue has passed this point.
    ///
    /// # Errors
    /// If the work before it has faulted.
    pub fn is_complete(&self) -> Result<bool> {
        let context = self.device.context();
        context.check("query an event", self.event.is_complete())
    }

    /// Waits until the queue has passed this point.
    ///
    /// # Errors
    /// If the work before it has faulted.
    pub fn wait(&self) -> Result<()> {
        let context = self.device.context();
        context.check("wait for an event", self.event.wait())
    }

    /// Waits for both events, and gives the device's time from `start` to this one. It is zero if
    /// `start` came later.
    ///
    /// # Errors
    /// If the events are of different devices, or the work before them has faulted.
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        let (own, other) = (&self.device, &start.device);
        ensure!(own == other, Invalid, "cannot time an event on {own} from one on {other}");
        start.wait()?;
        self.wait()?;
        let context = own.context();
        context.check("time two events", context.driver.elapsed(&start.event, &self.event))
    }
}

impl Clone for Event {
    fn clone(&self) -> Self {
        Self { event: self.event.clone(), device: self.device.clone(), task: None }
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Result<()>> {
        // The waker changes before the query, so that the old one is never the last to be woken.
        if let Some(waker) = &self.task {
            waker.lock().clone_from(task.waker());
        }
        if self.is_complete()? {
            return Poll::Ready(Ok(()));
        }
        if self.task.is_none() {
            let waker =
                Arc::downgrade(self.task.insert(Arc::new(Mutex::new(task.waker().clone()))));
            let wake = move || {
                if let Some(waker) = waker.upgrade().map(|waker| waker.lock().clone()) {
                    waker.wake();
                }
            };
            self.device.context().watcher.add(Chore::after(self.event.clone()).then(wake));
        }
        Poll::Pending
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event(on {})", self.device.info().id)
    }
}

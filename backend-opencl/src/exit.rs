//! Waits for queues as the process ends, for drivers that may still be compiling a kernel then. Such a
//! compiler crashes when `exit` runs its destructors.
//!
//! An `atexit` handler would come too late, since the compiler adds destructors as it goes and the newest
//! run first. But `exit` runs those of the calling thread's own variables before any of them. So each thread
//! waits, as it ends, for the queues that it made or launched on.

use crate::driver::{Owned, call};
use std::cell::RefCell;
use std::process;
use std::sync::{Arc, Weak};

struct Watched {
    /// A forked child has none of the driver's threads, so it must not wait for them.
    process: u32,
    queue: Weak<Owned>,
}

impl Drop for Watched {
    fn drop(&mut self) {
        if let Some(queue) = self.queue.upgrade().filter(|_| self.process == process::id()) {
            let _ = call!(clFinish(queue.raw()));
        }
    }
}

thread_local! {
    static WATCHED: RefCell<Vec<Watched>> = const { RefCell::new(Vec::new()) };
}

/// Has this thread wait for a queue as it ends, if the queue is still there.
pub(crate) fn watch(queue: &Arc<Owned>) {
    let _ = WATCHED.try_with(|watched| {
        let mut watched = watched.borrow_mut();
        if !watched.iter().any(|known| known.queue.as_ptr() == Arc::as_ptr(queue)) {
            watched.retain(|known| known.queue.strong_count() > 0);
            watched.push(Watched { process: process::id(), queue: Arc::downgrade(queue) });
        }
    });
}

//! Does things on the host once the device has passed an event: wakes futures, frees memory that a
//! copy was using, and tells the owners of foreign memory.
//!
//! A thread polls the events, and ends soon after the last. Drivers' callbacks would not do: they may
//! not call the driver, and some never come after a fault.

use crate::backend::Event;
use parking_lot::{Condvar, Mutex, ReentrantMutex};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

/// The pause between polls after a new chore. It grows while nothing more arrives.
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// How long an idle thread waits for another chore.
const LINGER: Duration = Duration::from_millis(100);

type Action = Box<dyn FnOnce() + Send>;

/// What to do once an event has passed.
#[derive(Default)]
pub(crate) struct Chore {
    event: Option<Arc<Event>>,
    kept: Option<Box<dyn Send>>,
    action: Option<Action>,
}

impl Chore {
    pub(crate) fn after(event: Arc<Event>) -> Self {
        Self { event: Some(event), ..Self::default() }
    }

    /// Keeps a driver's objects, or plain memory, alive until the event has passed. They must hold
    /// no `Context`.
    pub(crate) fn keeping(self, kept: impl Send + 'static) -> Self {
        Self { kept: Some(Box::new(kept)), ..self }
    }

    /// Runs an action once the event has passed and what was kept is dropped. The action may use
    /// the device.
    pub(crate) fn then(self, action: impl FnOnce() + Send + 'static) -> Self {
        Self { action: Some(Box::new(action)), ..self }
    }

    fn is_due(&self) -> bool {
        self.event.as_ref().is_none_or(|event| event.is_complete().unwrap_or(true))
    }

    /// Waits for the event, lets go of what is kept, and gives what is left to do.
    fn finish(self) -> Option<Action> {
        // After a fault, nothing is running either.
        let _ = self.event.map(|event| event.wait());
        drop(self.kept);
        self.action
    }
}

#[derive(Clone, Default)]
pub(crate) struct Watcher(Arc<Shared>);

#[derive(Default)]
struct Shared {
    inbox: Mutex<Inbox>,
    arrived: Condvar,
    /// The thread holds this while it calls the driver.
    watched: Mutex<Vec<Chore>>,
    /// Held from taking chores until their actions have run. An action may ask for a flush.
    acting: ReentrantMutex<()>,
}

#[derive(Default)]
struct Inbox {
    chores: Vec<Chore>,
    has_thread: bool,
}

impl Watcher {
    pub(crate) fn add(&self, chore: Chore) {
        let mut inbox = self.0.inbox.lock();
        inbox.chores.push(chore);
        self.0.arrived.notify_one();
        if !inbox.has_thread {
            let shared = self.0.clone();
            inbox.has_thread = thread::Builder::new()
                .name("cluda-watcher".into())
                .spawn(move || shared.watch())
                .is_ok();
            if !inbox.has_thread {
                drop(inbox);
                self.drain();
            }
        }
    }

    /// Like [`drain`](Self::drain), but also waits for the actions that the polling thread has
    /// begun, and finishes the chores that actions add.
    pub(crate) fn flush(&self) {
        let _acting = self.0.acting.lock();
        while self.drain() > 0 {}
    }

    /// Finishes every chore on the calling thread, and gives the number of actions that it ran.
    /// Afterwards, the polling thread calls the driver no more.
    pub(super) fn drain(&self) -> usize {
        let mut watched = self.0.watched.lock();
        watched.append(&mut self.0.inbox.lock().chores);
        let actions = watched.drain(..).filter_map(Chore::finish).collect();
        drop(watched);
        run(actions)
    }
}

impl Shared {
    fn watch(&self) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let acting = self.acting.lock();
            let mut watched = self.watched.lock();
            watched.append(&mut self.inbox.lock().chores);
            let actions =
                watched.extract_if(.., |chore| chore.is_due()).filter_map(Chore::finish).collect();
            let is_idle = watched.is_empty();
            drop(watched);
            run(actions);
            drop(acting);

            let mut inbox = self.inbox.lock();
            let longest = if is_idle { LINGER } else { pause };
            self.arrived.wait_while_for(&mut inbox, |inbox| inbox.chores.is_empty(), longest);
            if is_idle && inbox.chores.is_empty() {
                inbox.has_thread = false;
                return;
            }
            pause = if inbox.chores.is_empty() {
                (pause * 9 / 8).min(LONGEST_PAUSE)
            } else {
                SHORTEST_PAUSE
            };
        }
    }
}

/// Runs actions, and gives their number. A user's callback that panics does not keep the others
/// from running.
fn run(actions: Vec<Action>) -> usize {
    let count = actions.len();
    for action in actions {
        let _ = panic::catch_unwind(AssertUnwindSafe(action));
    }
    count
}

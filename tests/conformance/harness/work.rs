//! Counts the launches and compiles of the calling thread, from the events that cluda logs.

use std::cell::RefCell;
use std::fmt::Debug;
use std::sync::Once;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// What some calls have had the device do.
#[derive(Debug, Default)]
pub struct Work {
    /// The name of each kernel that was launched.
    pub launches: Vec<String>,
    /// The programs that were compiled, or loaded from the cache on disk.
    pub compiles: usize,
    /// The driver's graphs that some of the launches were in.
    pub graphs: usize,
}

thread_local! {
    static WORK: RefCell<Option<Work>> = const { RefCell::new(None) };
}

/// Runs some calls, and gives their result and their work.
pub fn work_of<R>(calls: impl FnOnce() -> cluda::Result<R>) -> cluda::Result<(R, Work)> {
    static LISTEN: Once = Once::new();
    LISTEN.call_once(|| tracing_subscriber::registry().with(Counter).init());
    WORK.set(Some(Work::default()));
    let result = calls();
    let work = WORK.take().expect("counts do not nest");
    Ok((result?, work))
}

struct Counter;

impl<S: Subscriber> Layer<S> for Counter {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let _ = WORK.try_with(|work| {
            let Some(work) = &mut *work.borrow_mut() else { return };
            let mut said = Said::default();
            event.record(&mut said);
            match said.message.as_str() {
                "launch" => work.launches.push(said.kernel),
                "graph" => work.graphs += 1,
                "compiled a program" | "loaded a cached program" => work.compiles += 1,
                _ => {}
            }
        });
    }
}

#[derive(Default)]
struct Said {
    message: String,
    kernel: String,
}

impl Visit for Said {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "kernel" {
            self.kernel = value.into();
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        }
    }
}

//! Counts the launches and compiles of some calls, from the events that cluda logs within their span.

use std::fmt::Debug;
use std::sync::Once;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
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

/// Runs some calls, and gives their result and their work.
pub fn work_of<R>(calls: impl FnOnce() -> cluda::Result<R>) -> cluda::Result<(R, Work)> {
    static LISTEN: Once = Once::new();
    LISTEN.call_once(|| tracing_subscriber::registry().with(Counter).init());
    let span = tracing::info_span!("work");
    let result = span.in_scope(calls)?;
    let work = span.with_subscriber(|(id, subscriber)| {
        subscriber.downcast_ref::<Registry>()?.span(id)?.extensions_mut().remove::<Work>()
    });
    Ok((result, work.expect("the span is enabled").unwrap_or_default()))
}

struct Counter;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Counter {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let Some(span) = context.event_span(event) else { return };
        let mut said = Said::default();
        event.record(&mut said);
        let mut extensions = span.extensions_mut();
        let mut work = extensions.remove::<Work>().unwrap_or_default();
        match said.message.as_str() {
            "launch" => work.launches.push(said.kernel),
            "graph" => work.graphs += 1,
            "compiled a program" | "loaded a cached program" => work.compiles += 1,
            _ => {}
        }
        extensions.insert(work);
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

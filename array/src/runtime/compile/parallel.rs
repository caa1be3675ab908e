//! Shares slow jobs, such as compiling, among the host's cores.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use tracing::{Dispatch, Span, dispatcher};

/// What `work` makes of each job. The calling thread takes part, and what the others log counts as its own.
pub(crate) fn map_in_parallel<J: Sync, R: Send + Sync>(
    jobs: &[J],
    work: impl Fn(&J) -> R + Sync,
) -> Vec<R> {
    let results = Vec::from_iter(jobs.iter().map(|_| OnceLock::new()));
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        loop {
            let number = next.fetch_add(1, Relaxed);
            let Some(job) = jobs.get(number) else { break };
            results[number].get_or_init(|| work(job));
        }
    };
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let (subscriber, span) = (dispatcher::get_default(Dispatch::clone), Span::current());
    thread::scope(|scope| {
        for _ in 1..cores.min(jobs.len()) {
            let help = || dispatcher::with_default(&subscriber, || span.in_scope(take_jobs));
            // If a thread cannot start, the others do its share.
            let _ = thread::Builder::new().name("cluda compiler".into()).spawn_scoped(scope, help);
        }
        take_jobs();
    });
    results.into_iter().map(|result| result.into_inner().expect("every job is taken")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn there_is_a_job_under_way_on_each_core_and_the_results_keep_their_order() {
        let cores = thread::available_parallelism().unwrap().get();
        let all_under_way = Barrier::new(cores);
        let jobs = Vec::from_iter(0..3 * cores);
        let doubled = map_in_parallel(&jobs, |job| {
            all_under_way.wait();
            2 * job
        });
        assert!(doubled.into_iter().eq((0..3 * cores).map(|job| 2 * job)));
    }
}

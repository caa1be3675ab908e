//! Runs a recording: as graphs where the driver has them, and otherwise a command at a time.

use crate::Result;
use crate::backend::{self, Driver, Graph};
use crate::runtime::queue::Queue;
use crate::runtime::recorder::{self, Command, Recording, Rights};
use cluda_hal as hal;
use smallvec::SmallVec;
use tracing::Level;

/// A graph holds several runs of a recording, up to this many commands in all, because launching a
/// graph costs as much as a few commands.
const GRAPH_COMMANDS: usize = 32;

pub(crate) struct Player {
    /// Entry `n` is a graph of `2^n` runs, made when it is first needed. The list is empty if the
    /// driver has no graphs.
    graphs: Vec<Option<Graph>>,
    recording: Recording,
    queue: Queue,
}

impl Player {
    /// Records this thread's commands during some calls, to run on a queue.
    pub(crate) fn record(
        queue: Queue,
        rights: Rights<'_>,
        calls: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let recording = recorder::record(queue.context(), rights, calls)?;
        let most_runs = (GRAPH_COMMANDS / recording.commands().len().max(1)).max(1);
        // A profile times each launch apart.
        let sizes = if queue.device().compiler().profiles { 0 } else { most_runs.ilog2() + 1 };
        Ok(Self { graphs: (0..sizes).map(|_| None).collect(), recording, queue })
    }

    /// Enqueues some runs.
    ///
    /// # Safety
    /// No borrow is held of what the recording had the right to write, but by the caller. If it had all rights, what it
    /// reads is still borrowed.
    pub(crate) unsafe fn run(&mut self, times: usize) -> Result<()> {
        recorder::check_not_recording("`Replay::run`")?;
        let mut left = if self.recording.commands().is_empty() { 0 } else { times };
        while left > 0 {
            let graph = self.graph_for(left);
            // SAFETY: the caller keeps the same contract.
            unsafe { self.submit(graph) }?;
            left -= 1 << graph.unwrap_or(0);
        }
        Ok(())
    }

    /// The index of the largest graph that has no more than `runs` runs, if there can be a graph.
    fn graph_for(&mut self, runs: usize) -> Option<usize> {
        let size = self.graphs.len().checked_sub(1)?.min(runs.ilog2() as usize);
        if self.graphs[size].is_none() {
            let commands = (0..1 << size).flat_map(|_| self.recording.commands());
            let commands = Vec::from_iter(commands.map(|command| self.recording.resolve(command)));
            // SAFETY: each launch's arguments were checked against its kernel, which the recording keeps.
            match unsafe {
                self.queue.context().driver.new_graph(&self.queue.timeline().queue, &commands)
            } {
                Ok(Some(graph)) => self.graphs[size] = Some(graph),
                Ok(None) => self.graphs.clear(),
                Err(cause) => {
                    tracing::warn!(%cause, "a graph was refused, so the host will replay its commands");
                    self.graphs.clear();
                }
            }
        }
        (size < self.graphs.len()).then_some(size)
    }

    /// Enqueues the graph with an index, or else one run command by command, as a single use of all
    /// the recording's memory.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn submit(&mut self, graph: Option<usize>) -> Result<()> {
        let Self { graphs, recording, queue } = self;
        let (context, timeline) = (queue.context(), queue.timeline());
        let mut uses = SmallVec::<[_; 16]>::from_iter(recording.uses_of_arrays());
        queue.admit(&uses)?;
        uses.extend(recording.uses_of_temporaries());
        if tracing::enabled!(Level::TRACE) {
            log(recording, graph);
        }
        let enqueue = || match graph.and_then(|size| graphs[size].as_mut()) {
            // SAFETY: the recording keeps the graph's memory and kernels, and `submit` orders it.
            Some(graph) => unsafe { graph.launch(&timeline.queue) },
            None => {
                // SAFETY: likewise.
                let each =
                    |command| context.retrying(|| unsafe { enqueue(queue, recording, command) });
                // After a failure no event is recorded for later commands to wait for, so the host
                // waits.
                recording
                    .commands()
                    .iter()
                    .try_for_each(each)
                    .inspect_err(|_| drop(timeline.queue.finish()))
            }
        };
        // A graph is one command to its driver, and `submit` counts one.
        let more_commands = if graph.is_some() { 0 } else { recording.commands().len() - 1 };
        let result = (timeline.check_not_captured())
            .and_then(|()| timeline.throttle.admit(&context.driver, &timeline.queue, more_commands))
            .and_then(|()| context.submit(timeline, &uses, enqueue));
        context.check("run a replay", result)
    }
}

/// # Safety
/// Nothing else uses the command's memory meanwhile in a way that conflicts.
unsafe fn enqueue(queue: &Queue, recording: &Recording, command: &Command) -> hal::Result<()> {
    let (driver, raw) = (&queue.context().driver, &queue.timeline().queue);
    // SAFETY: the command was checked as it was recorded, and the rest is the caller's duty.
    let enqueue = || unsafe {
        match recording.resolve(command) {
            backend::Command::Launch(kernel, launch, arguments) => {
                driver.launch(raw, kernel, &launch, &arguments)
            }
            backend::Command::Copy { from, to, len } => driver.copy(raw, from, to, len),
            backend::Command::Clear(buffer) => driver.clear(raw, buffer),
        }
    };
    match command {
        Command::Launch { label, .. } if queue.device().compiler().profiles => {
            queue.profile(label.borrowed(), &enqueue)
        }
        _ => enqueue(),
    }
}

#[cold]
fn log(recording: &Recording, graph: Option<usize>) {
    let runs = 1 << graph.unwrap_or(0);
    if graph.is_some() {
        tracing::trace!(runs, "graph");
    }
    for command in (0..runs).flat_map(|_| recording.commands()) {
        if let Command::Launch { label, launch, .. } = command {
            super::launch::log(label.borrowed(), launch);
        }
    }
}

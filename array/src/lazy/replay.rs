//! Replays of steps on lazy arrays.

use super::array::Array;
use super::graph::Graph;
use super::node::Content;
use super::random::Generator;
use super::sharing::{self, Sharing};
use crate::replay::UntypedState;
use crate::{Random, Result};
use std::mem::swap;

/// A [`Replay`](crate::Replay) whose state the program still holds, and can read or write between runs.
pub struct Replay {
    recorded: crate::Replay<UntypedState>,
    arrays: Vec<Array>,
    generators: Vec<Generator>,
}

impl Replay {
    /// Records what `step` does on this thread. It may write only these arrays and its own, and draw only from these generators.
    pub fn record(
        mut arrays: Vec<Array>,
        generators: Vec<Generator>,
        step: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        arrays.iter().try_for_each(Array::check_writable)?;
        arrays.sort_by_key(|array| array.node().serial);
        arrays.dedup_by_key(|array| array.node().serial);
        let mut graph = Graph::enter()?;
        // Otherwise the step could be the first to need an earlier value, whose work would be recorded instead of run.
        let earlier = graph.pending_nodes().into_iter().filter(|node| node.is_held()).collect();
        graph.store(earlier)?;
        let mut state = UntypedState::default();
        for own in arrays.iter().map(Array::elements) {
            state.arrays.push(graph.open_all_for_writing(&own)?);
            let sharing = &mut own.node.state().sharing;
            if sharing.is_private() {
                *sharing = Sharing::Fixed;
            }
        }
        drop(graph);
        state.generators = generators.iter().map(|generator| generator.0.lock().clone()).collect();

        let recorded = crate::Replay::record(state, |lent| {
            exchange(&generators, lent);
            let result = step();
            exchange(&generators, lent);
            let abandoned = Graph::lock().pending_nodes();
            abandoned.iter().for_each(|node| node.replace_content(Content::Abandoned));
            result
        })?;
        Ok(Self { recorded, arrays, generators })
    }

    /// Enqueues the step so many times.
    pub fn run(&mut self, times: usize) -> Result<()> {
        exchange(&self.generators, self.recorded.views());
        let result = self.run_lent(times);
        exchange(&self.generators, self.recorded.views());
        result
    }

    fn run_lent(&mut self, times: usize) -> Result<()> {
        let mut graph = Graph::enter()?;
        let state = Vec::from_iter(self.arrays.iter().map(Array::elements));
        for own in &state {
            graph.open_all_for_writing(own)?;
        }
        let queue = state[1..]
            .iter()
            .try_fold(state[0].queue.clone(), |queue, own| queue.join(&own.queue))?;
        sharing::among(state.iter().map(|own| &own.node))
            .in_turn(&queue, || self.recorded.run(times))
    }
}

/// Swaps the program's generators with the replay's.
fn exchange(generators: &[Generator], lent: &mut [Random]) {
    generators.iter().zip(lent).for_each(|(own, lent)| swap(&mut *own.0.lock(), lent));
}

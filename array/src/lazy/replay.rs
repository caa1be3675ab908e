//! Replays of steps on lazy arrays.

use super::array::Array;
use super::graph::Graph;
use super::node::{Content, exported_among};
use super::random::Generator;
use crate::replay::UntypedState;
use crate::{Random, Result};
use std::mem::swap;
use std::sync::Arc;

/// A [`Replay`](crate::Replay) whose state the program still holds, and can read or write between runs.
pub struct Replay {
    recorded: crate::Replay<UntypedState>,
    arrays: Vec<Array>,
    generators: Vec<Generator>,
    /// What keeps the arrays [fixed](sharing::Sharing::Fixed).
    _tokens: Vec<Arc<()>>,
}

impl Replay {
    /// Records what `step` does on this thread. It may write only these arrays and its own, and draw only from these generators.
    pub fn record(
        mut arrays: Vec<Array>,
        mut generators: Vec<Generator>,
        step: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        arrays.iter().try_for_each(Array::check_writable)?;
        arrays.sort_by_key(|array| array.node().serial);
        arrays.dedup_by_key(|array| array.node().serial);
        // Each run locks them in this order.
        generators.sort_by_key(|generator| Arc::as_ptr(&generator.0));
        generators.dedup_by_key(|generator| Arc::as_ptr(&generator.0));
        let mut graph = Graph::lock_and_trim()?;
        let (mut state, mut tokens) = (UntypedState::default(), Vec::new());
        for own in arrays.iter().map(Array::elements) {
            state.arrays.push(graph.open_all_for_writing(&own)?);
            tokens.push(own.node.state().sharing.fix());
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
        Ok(Self { recorded, arrays, generators, _tokens: tokens })
    }

    /// Enqueues the step so many times.
    pub fn run(&mut self, times: usize) -> Result<()> {
        // A draw takes its generator's lock before the graph's too.
        let mut generators =
            Vec::from_iter(self.generators.iter().map(|generator| generator.0.lock()));
        let mut graph = Graph::lock_and_trim()?;
        let state = Vec::from_iter(self.arrays.iter().map(Array::elements));
        for own in &state {
            graph.open_all_for_writing(own)?;
        }
        let queue = state[1..]
            .iter()
            .try_fold(state[0].queue.clone(), |queue, own| queue.join(&own.queue))?;
        let recorded = &mut self.recorded;
        recorded.views().iter_mut().zip(&generators).for_each(|(lent, own)| lent.clone_from(own));
        let result = exported_among(state.iter().map(|own| &own.node))
            .in_turn(&queue, || recorded.run(times));
        generators.iter_mut().zip(recorded.views()).for_each(|(own, lent)| own.clone_from(lent));
        result
    }
}

/// Swaps the program's generators with the replay's.
fn exchange(generators: &[Generator], lent: &mut [Random]) {
    generators.iter().zip(lent).for_each(|(own, lent)| swap(&mut *own.0.lock(), lent));
}

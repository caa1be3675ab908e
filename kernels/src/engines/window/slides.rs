//! Finds overlapping windows in a space, from the strides of its streams alone.

use crate::ir::{Graph, INPUT};
use crate::plan::space::{Space, Traversal};
use crate::plan::staging::Slide;
use crate::plan::{Axis, AxisSet, Job};

/// The space of a fold along some axes, in which each axis that numbers windows is still one of its own.
pub(super) fn space(job: &Job, axes: AxisSet, commutative: bool) -> Space {
    let streams = Vec::from_iter(job.graph.streams_loaded_by(job.graph.root(&INPUT)));
    let (folded, kept): (Vec<_>, Vec<_>) =
        (0..job.axes.len()).partition(|&axis| axes.contains(axis));
    let slides = |&across: &usize| {
        let mut pairs =
            folded.iter().flat_map(|within| streams.iter().map(move |own| (within, own)));
        pairs.any(|(&within, &stream)| {
            step([&job.axes[across], &job.axes[within]], stream).is_some()
        })
    };
    let apart = kept.into_iter().filter(slides).fold(AxisSet::default(), AxisSet::with);
    let traversal = if commutative { Traversal::Free } else { Traversal::RowMajor };
    let mut space = job.space_with(axes, traversal, job.leader(), apart);
    if commutative {
        put_longest_last(&job.graph, &mut space);
    }
    space
}

/// How far apart a stream's windows are, if they overlap.
fn step([across, within]: [&Axis; 2], stream: usize) -> Option<usize> {
    let (far, near) = (across.strides[stream], within.strides[stream]);
    let step = far.checked_div(near).filter(|step| (1..within.extent).contains(step))?;
    (step * near == far).then_some(step as usize)
}

/// Pairs each inner axis with an outer axis along which some stream of the input comes to the same elements again. Of
/// several candidates, the one with the shortest step is taken.
pub(super) fn find(graph: &Graph, space: &Space) -> Vec<Slide> {
    let streams = Vec::from_iter(graph.streams_loaded_by(graph.root(&INPUT)));
    let mut slides = Vec::<Slide>::new();
    for within in space.outer.len()..space.rank() {
        let window = space.axis(within);
        let is_free = |across: &usize| slides.iter().all(|slide| slide.across != *across);
        let candidates = (0..space.outer.len()).filter(is_free).flat_map(|across| {
            let steps = streams
                .iter()
                .filter_map(move |&stream| step([space.axis(across), window], stream));
            steps.map(move |step| Slide { across, within, step })
        });
        // A coordinate of a padded axis has the strides of any other, so the slide that holds for the most streams is the real one.
        let holds_for =
            |slide: &Slide| streams.iter().filter(|&&s| slide.holds(space, &[s])).count();
        let best = candidates.min_by_key(|slide| (streams.len() - holds_for(slide), slide.step));
        slides.extend(best);
    }
    slides
}

/// Makes the longest axis that slides the last of the inner ones, along which a block's results share their loads.
fn put_longest_last(graph: &Graph, space: &mut Space) {
    let lengths = |slide: &Slide| [slide.within, slide.across].map(|axis| space.axis(axis).extent);
    if let Some(longest) = find(graph, space).iter().max_by_key(|slide| lengths(slide)) {
        let axis = space.inner.remove(longest.within - space.outer.len());
        space.inner.push(axis);
    }
}

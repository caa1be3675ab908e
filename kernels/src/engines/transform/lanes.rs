//! Plans transforms for work-items that run alone, as a CPU's do. Each lane of a vector has a line.

use super::{Chain, LANES, LongestLines};
use crate::ir::Type;
use crate::plan::draft::Draft;
use crate::plan::key::named;
use crate::plan::packing::Packing;
use crate::plan::space::points;
use crate::plan::{Job, Plan, Target};

/// A point of a transform takes as long as this many points of ordinary elementwise work.
const WORK_PER_POINT: usize = 4;
/// The most lines to transform at once. Lines that start a power of two apart share one set of the cache, which may have
/// only eight ways.
const MOST_LANES: usize = 8;
/// Fewer lanes let longer lines fit. With fewer than this, several passes over memory are quicker.
const FEWEST_LANES: usize = 4;

/// The lanes that the target's vectors have for the parts of a complex type, up to `most`.
fn lanes_up_to(most: usize, ty: Type, target: &Target) -> usize {
    (target.vector_bytes / ty.real().size()).clamp(1, most)
}

/// The longest line for which both buffers fit in local memory.
fn longest_with(lanes: usize, ty: Type, target: &Target) -> usize {
    target.solitary_local_bytes() / (2 * lanes * ty.size())
}

pub(super) fn longest(ty: Type, target: &Target) -> LongestLines {
    let longest = |most| longest_with(lanes_up_to(most, ty, target), ty, target);
    LongestLines { in_any_layout: longest(MOST_LANES), at_best: longest(FEWEST_LANES) }
}

pub(super) fn plan(mut job: Job, chain: &Chain<'_>, target: &Target) -> Option<Plan> {
    let (space, len) = (chain.space, chain.request.radices.line_len());
    let choices = [MOST_LANES, FEWEST_LANES].map(|most| lanes_up_to(most, chain.ty, target));
    let lanes = choices.into_iter().find(|&lanes| len <= longest_with(lanes, chain.ty, target))?;
    let lines = points(&space.outer);
    let draft = Draft {
        template: &LANES,
        constants: chain.constants(lanes, |_| Vec::new(), |_, _| Vec::new()),
        indices: named![lines, fine_bits = chain.fine_bits()],
        packing: Packing::new(chain.graph, space, target, (space.rank() - 1, 1), None),
        groups: lines.div_ceil(lanes),
        group_size: 1,
        status_tiles: None,
    };
    // This forces 64-bit indices. With narrower ones, a CPU's compiler cannot tell that neighbouring points are contiguous.
    job.reach = u64::MAX;
    Some(draft.finish_as(WORK_PER_POINT * lines * len, job, space, target))
}

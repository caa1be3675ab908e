//! Plans transforms for work-items that run alone, as a CPU's do. Each lane of a vector has a line.

use super::{Chain, LANES};
use crate::ir::Type;
use crate::plan::draft::Draft;
use crate::plan::key::named;
use crate::plan::packing::Packing;
use crate::plan::space::points;
use crate::plan::{Job, Plan, Target};

/// The points of other work that take as long as one of a transform.
const WORK_PER_POINT: usize = 4;

fn lanes(ty: Type, target: &Target) -> usize {
    (target.vector_bytes / ty.real().size()).clamp(1, 16)
}

/// The longest line of which local memory holds two copies.
pub(super) fn longest(ty: Type, target: &Target) -> usize {
    target.solitary_local_bytes() / (2 * lanes(ty, target) * ty.size())
}

pub(super) fn plan(mut job: Job, chain: &Chain<'_>, target: &Target) -> Option<Plan> {
    let (space, len) = (chain.space, chain.request.radices.line_len());
    if len > longest(chain.ty, target) {
        return None;
    }
    let (lines, lanes) = (points(&space.outer), lanes(chain.ty, target));
    let draft = Draft {
        template: &LANES,
        constants: chain.constants(lanes, |_, _| Vec::new()),
        indices: named![lines, fine_bits = chain.fine_bits()],
        packing: Packing::new(chain.graph, space, target, (space.rank() - 1, 1), None),
        groups: lines.div_ceil(lanes),
        group_size: 1,
        status_tiles: None,
    };
    // A CPU's compiler sees that neighbours are neighbours only through indices as wide as its addresses.
    job.reach = u64::MAX;
    Some(draft.finish_as(WORK_PER_POINT * lines * len, job, space, target))
}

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
/// The most lines at once, and the fewest that still beat passes over memory. Lines that start a power of two apart
/// share one set of the cache, which may have only eight ways.
const LANES_RANGE: [usize; 2] = [8, 4];

/// Those numbers of lanes, as far as the target's vectors allow, each with the longest line of which there is room for
/// two copies.
fn widths(ty: Type, target: &Target) -> [(usize, usize); 2] {
    LANES_RANGE.map(|most| {
        let lanes = (target.vector_bytes / ty.real().size()).clamp(1, most);
        (lanes, target.solitary_local_bytes() / (2 * lanes * ty.size()))
    })
}

pub(super) fn longest(ty: Type, target: &Target) -> [usize; 2] {
    widths(ty, target).map(|(_, longest)| longest)
}

pub(super) fn plan(mut job: Job, chain: &Chain<'_>, target: &Target) -> Option<Plan> {
    let (space, len) = (chain.space, chain.request.radices.line_len());
    let (lanes, _) = widths(chain.ty, target).into_iter().find(|&(_, longest)| len <= longest)?;
    let lines = points(&space.outer);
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

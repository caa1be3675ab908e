//! Stream compaction in one pass: a prefix count of the chosen points by decoupled look-back, whose output runs only at
//! those points.
//!
//! The graph's input is 1 at a chosen point and 0 elsewhere, and its operator adds. Its output runs at each chosen
//! point, and then once more with [`IS_FINAL`].

use crate::ir::{StateVariable, Type, Variable};
use crate::plan::draft::Draft;
use crate::plan::key::{Constant, Template, named};
use crate::plan::packing::{Packing, dividing_packet};
use crate::plan::space::{Traversal, points};
use crate::plan::tuning::{CPU_GRAIN, GROUP_SIZE, max_unroll};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};

/// For the output: the number of chosen points in row-major order, up to and including this one.
pub static COUNT: StateVariable = StateVariable { name: "count" };
/// For the output: whether this is the extra, last run. It belongs to no point, and [`COUNT`] is the number of all the
/// chosen points.
pub static IS_FINAL: Variable = Variable { name: "is_final", ty: Type::Bool };

static COMPACT: Template = Template {
    name: "compact",
    text: concat!(include_str!("roots.cl"), include_str!("compact.cl")),
};
static RECOUNTING: Template = Template {
    name: "compact",
    text: concat!(include_str!("roots.cl"), include_str!("recount.cl"), include_str!("compact.cl")),
};
static SERIAL: Template = Template {
    name: "compact",
    text: concat!(include_str!("roots.cl"), include_str!("serial.cl")),
};

/// The local memory in which a tile's chosen points are packed.
const STAGING_BYTES: usize = 40 << 10;
/// The most bytes that a work-item loads.
const BYTES_IN_FLIGHT: usize = 160;
/// The look-back window: how many earlier tiles a work-group polls at once.
const WINDOW: usize = 64;

/// Whether the kernel may compute a point's input twice (see `recount.cl`), so that the input must give the same value each time.
pub fn may_recount(target: &Target) -> bool {
    !target.is_cpu() && !target.groups_can_wait()
}

/// The request. It is declined if the target lacks 64-bit atomic operations or enough local memory. A scan then does
/// the same work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compact;

impl Compact {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        if target.is_cpu() {
            return plan_serial(job, target);
        }
        let graph = &job.graph;
        let group_size = target.group_size(GROUP_SIZE, 0);
        // The streams that the output reads go through local memory, where the chosen points' elements are packed.
        let staged: Vec<_> = graph.output_streams().collect();
        let staged_bytes: usize =
            staged.iter().map(|&stream| graph.streams[stream].ty.size()).sum();
        let local_bytes = STAGING_BYTES.min(target.local_memory_bytes * 7 / 8);
        let fitting_items = local_bytes / (group_size * staged_bytes.max(1));
        let items =
            fitting_items.min(BYTES_IN_FLIGHT / graph.read_bytes().max(2)).min(max_unroll(graph));
        let waits = target.groups_can_wait();
        if items == 0 || !(waits || target.atomics64 && !graph.is_observable()) {
            return Err(MultiPass::Decline);
        }
        let space = job.space(AxisSet::all(job.axes.len()), Traversal::RowMajor, None);
        let (length, last) = (points(&space.inner), space.rank() - 1);
        let mut packet = target.packet(graph).min(1 << items.ilog2());
        if last > 0 {
            packet = dividing_packet(space.axis(last).extent, packet);
        }
        let tile_len = group_size * (items / packet) * packet;
        let tiles = length.div_ceil(tile_len);
        let draft = Draft {
            template: if waits { &COMPACT } else { &RECOUNTING },
            constants: named![
                batch = items / packet,
                window = WINDOW.min(group_size),
                waits,
                tile_len,
                segmented = false,
                staged = Constant::Numbers(staged)
            ],
            indices: named![length, tiles],
            packing: Packing::new(graph, &space, target, (last, packet), None),
            groups: tiles,
            group_size,
            status_tiles: Some(tiles),
        };
        Ok(draft.finish(job, &space, target))
    }
}

fn plan_serial(job: Job, target: &Target) -> Result<Plan, MultiPass> {
    if !target.threads_can_wait() {
        return Err(MultiPass::Decline);
    }
    let space = job.space(AxisSet::all(job.axes.len()), Traversal::RowMajor, None);
    let length = points(&space.inner);
    let tiles = length.div_ceil(CPU_GRAIN);
    let run = (space.rank() - 1, target.run(&job.graph));
    let draft = Draft {
        template: &SERIAL,
        constants: named![tile = CPU_GRAIN],
        indices: named![length, tiles],
        packing: Packing::new(&job.graph, &space, target, run, None),
        groups: tiles,
        group_size: 1,
        status_tiles: Some(tiles),
    };
    Ok(draft.finish(job, &space, target))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::{Gpu, Portable};
    use crate::plan::testing::{job, target};

    #[test]
    fn a_tile_fits_in_local_memory() {
        for local_memory_bytes in [2 << 10, 16 << 10, 48 << 10] {
            let target = Target { local_memory_bytes, ..target(Gpu) };
            let plan = Compact.plan(job(&[(1 << 20, [1, 0])]), &target).unwrap();
            assert!(4 * (1 << 20) / plan.groups() < local_memory_bytes);
        }
    }

    #[test]
    fn it_is_declined_without_atomics_or_local_memory() {
        for target in [
            Target { atomics64: false, ..target(Portable) },
            Target { local_memory_bytes: 1024, ..target(Gpu) },
        ] {
            assert_eq!(
                Compact.plan(job(&[(1000, [1, 0])]), &target).unwrap_err(),
                MultiPass::Decline
            );
        }
    }
}

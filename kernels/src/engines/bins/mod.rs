//! A privatised histogram: sums into a few bins, for which atomic additions to global memory would contend. Each
//! work-group sums into copies of the bins in local memory, and adds those to the real bins at the end.
//!
//! The graph's input is a bin's number, a value, and whether the point counts. Its output adds [`SUM`] to [`BIN`]
//! atomically. The output runs any number of times for each bin, but never with a sum of zero.
//!
//! A CPU has [`FoldIntoCopies`] instead, for any number of bins and any operator.

mod serial;

pub use serial::{COPIES, FoldIntoCopies, NEUTRAL, copies_for};

use crate::ir::{Root, StateVariable, Type, Variable, Yield};
use crate::plan::draft::Draft;
use crate::plan::key::{Constant, Template, named};
use crate::plan::packing::{Packing, dividing_packet};
use crate::plan::space::{Traversal, points};
use crate::plan::tuning::{GROUP_SIZE, batch, floor_power_of_two};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};

/// The address of the bins, of 64 bits each, if the kernel is to clear them first. See [`can_clear`].
pub static BINS_TO_CLEAR: Root = Root { name: "bins_to_clear", yields: Yield::Value };

/// For the output: a state whose [`VALUE`] is the sum of some of a bin's points.
pub static SUM: StateVariable = StateVariable { name: "sum" };
/// For the output: the bin's number.
pub static BIN: Variable = Variable { name: "bin", ty: Type::Index };

/// The field of the state that is summed.
pub const VALUE: u8 = 1;

static BINS: Template = Template { name: "bins", text: include_str!("bins.cl") };

/// The local memory for the copies, each bin of which is a *slot*. It is enough for each lane of a subgroup to have its
/// own copy of 256 bins of 32 bits.
const SLOT_BYTES: usize = 32 << 10;
/// The bytes of loads that a work-item keeps in flight.
const BYTES_IN_FLIGHT: usize = 64;
/// The work-groups for each compute unit: as many as its local memory holds at once. More would only clear and fold
/// more copies.
const GROUPS_PER_UNIT: usize = 6;
/// A work-group has at least this many copies of each bin, if they fit, so that its work-items seldom contend for one.
const FEWEST_COPIES: usize = 8;
/// Copies take time to clear and to fold, so beyond the fewest, a work-group has one slot for this many of its points.
const POINTS_PER_SLOT: usize = 8;

/// The most bins that values of this type can be summed into. It is zero on a CPU, which has no local memory to gain from.
pub fn capacity(value: Type, target: &Target) -> usize {
    if target.is_cpu() { 0 } else { slots(value, target) }
}

/// The values that a work-group has room for, in all its copies of the bins.
fn slots(value: Type, target: &Target) -> usize {
    SLOT_BYTES.min(floor_power_of_two(target.local_memory_bytes.saturating_sub(1024)))
        / value.size()
}

/// Whether the kernel can clear the bins itself. That saves a launch, but every work-group must wait for the one that does it.
pub fn can_clear(target: &Target) -> bool {
    target.groups_can_wait()
}

/// The request. It is always one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SumIntoBins {
    /// The number of bins, which is at most the [`capacity`].
    pub bins: usize,
}

impl SumIntoBins {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let bins = self.bins;
        let graph = &job.graph;
        let space = job.space(AxisSet::all(job.axes.len()), Traversal::Free, job.leader());
        let (length, last) = (points(&space.inner), space.rank() - 1);
        let mut packet = target.packet(graph);
        if last > 0 {
            packet = dividing_packet(space.axis(last).extent, packet);
        }
        let batch = batch(graph, packet, BYTES_IN_FLIGHT);
        let group_size = target.group_size(GROUP_SIZE, 0);
        let value = graph.state().nth(VALUE.into()).expect("the input has a value");
        // A GPU's request comes here in the `cpu` shape if a compiler allows this kernel less than a subgroup.
        let slots = slots(value, target);

        // A chunk must be long for clearing and folding the copies to pay, and short for a 32-bit count.
        let round = group_size * batch * packet;
        let share = length.div_ceil(GROUPS_PER_UNIT * target.compute_units);
        let wanted = (share / (POINTS_PER_SLOT * bins)).max(FEWEST_COPIES);
        let copies = floor_power_of_two(wanted.min(slots / bins)).min(group_size);
        let chunk_len = share.clamp(bins * copies, 1 << 24).next_multiple_of(round);
        let groups = length.div_ceil(chunk_len);
        let clears = !graph.root(&BINS_TO_CLEAR).is_empty();
        let draft = Draft {
            template: &BINS,
            constants: named![batch, slots, clears, letter = Constant::Text(value.atomic_letter())],
            indices: named![
                length,
                chunk_length = chunk_len,
                tiles = groups,
                bin_count = bins,
                copy_bits = copies.ilog2() as usize
            ],
            packing: Packing::new(graph, &space, target, (last, packet), None),
            groups,
            group_size,
            // Only the work-group that clears the bins publishes anything.
            status_tiles: clears.then_some(1),
        };
        Ok(draft.finish(job, &space, target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::Gpu;
    use crate::plan::testing::{job, target};

    #[test]
    fn the_copies_fit_in_the_slots_and_the_chunks_cover_the_points() {
        let target = target(Gpu);
        let slots = capacity(Type::F32, &target);
        for (bins, len) in [(1, 10), (256, 1 << 28), (1000, 5000), (slots, 1 << 20)] {
            let mut job = job(&[(len as i64, [1, 0])]);
            job.graph.roots[0].1 = [0, 0, 0][..].into();
            let plan = SumIntoBins { bins }.plan(job, &target).unwrap();
            assert!(bins << plan.index("copy_bits") <= slots, "{bins} bins");
            assert_eq!(plan.groups(), usize::div_ceil(len, plan.index("chunk_length")));
        }
    }
}

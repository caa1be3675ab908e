//! The tuning values and rules that planners share.

use super::target::{SUBGROUP_SIZE, Target};
use crate::ir::Graph;
use cluda_hal::DeviceKind;

/// The usual work-group size, which is also the largest that NVIDIA's OpenCL reports for a kernel.
pub(crate) const GROUP_SIZE: usize = 256;
/// Enough independent operations to fill a CPU's vector units.
const CPU_PACKET: usize = 32;
/// The usual length of a *run*: the neighbouring points that a CPU's work-item takes in one vectorised loop. A run of
/// this length takes far longer than starting it.
const RUN: usize = 256;
/// The private memory for a run's operands and states. Few of those arrays are really used, so the L1 cache holds them.
const RUN_BYTES: usize = 64 << 10;
/// The widest access of a GPU.
pub const VECTOR_BYTES: usize = 16;
/// The size of the code for one random value, in graph nodes.
const DRAW_WEIGHT: usize = 48;
/// The most graph nodes that a kernel has once it is unrolled.
const MOST_UNROLLED_NODES: usize = 2048;
/// The local memory to use for states, which every device has.
const LOCAL_BYTES: usize = 16 << 10;
/// The fewest points that are worth handing to another thread of a CPU.
pub(crate) const CPU_GRAIN: usize = 1 << 14;

impl Target {
    /// The local memory that a kernel can declare. A GPU that has more gives it only on request.
    pub(crate) fn declarable_bytes(&self) -> usize {
        self.local_memory_bytes.min(48 << 10)
    }

    /// A work-group of up to `wanted` work-items that each keep `local_bytes` in local memory.
    pub(crate) fn group_size(&self, wanted: usize, local_bytes: usize) -> usize {
        let fitting = floor_power_of_two(LOCAL_BYTES / local_bytes.max(1));
        if self.is_cpu() {
            1
        } else {
            wanted.min(self.max_group_size).min(fitting).max(SUBGROUP_SIZE)
        }
    }

    /// The most points in a run of `blocks/runs.cl`.
    pub(crate) fn run(&self, graph: &Graph) -> usize {
        self.long_run(graph).min(RUN)
    }

    /// The longest run whose operands and states fit in private memory. It suits a kernel whose next run is elsewhere
    /// in memory, so that each run starts with a cache miss.
    pub(crate) fn long_run(&self, graph: &Graph) -> usize {
        let point_bytes = graph.element_sizes().sum::<usize>() + 2 * graph.state_bytes();
        let budget_bytes =
            if self.device_kind == DeviceKind::Cpu { RUN_BYTES } else { RUN_BYTES / 64 };
        floor_power_of_two(budget_bytes / point_bytes.max(8))
    }

    /// The most elements that a work-item should move at once: a vector of the widest type on a
    /// GPU, and enough to fill several vector registers on a CPU.
    pub(crate) fn packet(&self, graph: &Graph) -> usize {
        if graph.element_sizes().any(|size| !size.is_power_of_two() || size > VECTOR_BYTES) {
            return 1;
        }
        let widest = graph.element_sizes().max().unwrap_or(4);
        if self.is_cpu() { CPU_PACKET } else { (VECTOR_BYTES / widest).clamp(1, max_unroll(graph)) }
    }
}

/// A work-item's *batch*: how many packets it loads before it uses any, in order to have `bytes` of loads in flight.
pub(crate) fn batch(graph: &Graph, packet: usize, bytes: usize) -> usize {
    let wanted = bytes / (packet * graph.read_bytes().max(1));
    floor_power_of_two(wanted.min(max_unroll(graph) / packet).min(16))
}

/// How many copies of a graph's code unrolling may make, before the kernel takes too long to compile.
pub(crate) fn max_unroll(graph: &Graph) -> usize {
    let weight = graph.nodes.len() + graph.routines().map(|routine| routine.weight).sum::<usize>();
    floor_power_of_two(MOST_UNROLLED_NODES / (weight + DRAW_WEIGHT * graph.draws()).max(1))
}

pub(crate) fn floor_power_of_two(n: usize) -> usize {
    1 << n.max(1).ilog2()
}

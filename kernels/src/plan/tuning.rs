//! The tuning values and rules that planners share.

use super::target::{SUBGROUP_SIZE, Target};
use crate::ir::Graph;
use cluda_hal::DeviceKind;

/// The usual work-group, and the largest that NVIDIA's OpenCL admits to.
pub(crate) const GROUP_SIZE: usize = 256;
/// Enough independent operations to fill a CPU's vector units.
const CPU_PACKET: usize = 32;
/// A run this long takes far longer than starting it.
const RUN: usize = 256;
/// The private memory for a run's operands and states. Few of them are used, so a CPU's first cache holds those.
const RUN_BYTES: usize = 64 << 10;
/// The widest access of a GPU.
pub const VECTOR_BYTES: usize = 16;
/// The operations in a random value.
const DRAW_WEIGHT: usize = 48;
/// The local memory to use for states, which any device has room for.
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

    /// The same, where the next run is elsewhere in memory.
    pub(crate) fn long_run(&self, graph: &Graph) -> usize {
        let point_bytes = graph.element_sizes().sum::<usize>() + 2 * graph.state_bytes();
        let room = if self.device_kind == DeviceKind::Cpu { RUN_BYTES } else { RUN_BYTES / 64 };
        floor_power_of_two(room / point_bytes.max(8))
    }

    /// The most elements that a work-item should move at once: a vector of the widest type on a
    /// GPU, and enough to fill several vector registers on a CPU.
    pub(crate) fn packet(&self, graph: &Graph) -> usize {
        if graph.element_sizes().any(|size| !size.is_power_of_two() || size > VECTOR_BYTES) {
            return 1;
        }
        let widest = graph.element_sizes().max().unwrap_or(4);
        if self.is_cpu() { CPU_PACKET } else { (VECTOR_BYTES / widest).clamp(1, copies_of(graph)) }
    }
}

/// How many packets a work-item should take at once, to have `bytes` of loads in flight.
pub(crate) fn batch(graph: &Graph, packet: usize, bytes: usize) -> usize {
    let wanted = bytes / (packet * graph.read_bytes().max(1));
    floor_power_of_two(wanted.min(copies_of(graph) / packet).min(16))
}

/// How often a graph can be unrolled before compiling it takes too long.
pub(crate) fn copies_of(graph: &Graph) -> usize {
    let weight = graph.nodes.len() + graph.routines().map(|routine| routine.weight).sum::<usize>();
    floor_power_of_two(2048 / (weight + DRAW_WEIGHT * graph.draws()).max(1))
}

pub(crate) fn floor_power_of_two(n: usize) -> usize {
    1 << n.max(1).ilog2()
}

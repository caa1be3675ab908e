//! What the planners know of a device, and the tuning values that they share.

use crate::graph::Graph;
use cluda_hal::{Api, DeviceInfo, DeviceKind, FloatMode};

/// The form that kernels take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Cooperating work-groups and 16-byte accesses. A scan's tiles wait for each other.
    Gpu,
    /// The same, with subgroups emulated in local memory and no waiting between work-groups.
    Portable,
    /// Each work-item runs alone over a contiguous chunk.
    Cpu,
}

impl Shape {
    /// The fastest shape that is safe on a device.
    pub fn best_for(info: &DeviceInfo) -> Self {
        match info.kind {
            DeviceKind::Cpu => Self::Cpu,
            _ if Self::Gpu.lacks(info).is_none() && info.forward_progress => Self::Gpu,
            _ if Self::Portable.lacks(info).is_none() => Self::Portable,
            _ => Self::Cpu,
        }
    }

    /// What a device would need in order to run this shape at all.
    pub fn lacks(self, info: &DeviceInfo) -> Option<&'static str> {
        match self {
            Self::Gpu | Self::Portable if info.max_group_size < 64 => Some("work-groups of 64"),
            Self::Gpu if !info.atomics64 => Some("64-bit atomics"),
            _ => None,
        }
    }
}

/// A device, and how to write kernels for it.
#[derive(Clone, Debug)]
pub struct Target {
    /// The form of its kernels.
    pub shape: Shape,
    /// Its floating-point rules.
    pub floats: FloatMode,
    /// The most work-items to put in a work-group.
    pub max_group_size: usize,
    pub(crate) api: Api,
    pub(crate) compute_units: usize,
    pub(crate) local_memory_bytes: usize,
    pub(crate) fp64: bool,
    pub(crate) atomics64: bool,
    /// The compute capability, if the compiler takes inline PTX.
    pub(crate) ptx: Option<u32>,
    /// CPU compilers take seconds over unrolled kernels, and gain nothing.
    pub(crate) unrolls: bool,
}

impl Target {
    /// The target for a device.
    pub fn new(info: &DeviceInfo, shape: Shape, floats: FloatMode) -> Self {
        Self {
            shape,
            floats,
            max_group_size: 1 << info.max_group_size.max(1).ilog2(),
            api: info.id.api,
            compute_units: info.compute_units.max(1),
            local_memory_bytes: info.local_memory_bytes,
            fp64: info.fp64,
            atomics64: info.atomics64,
            ptx: info.compute_capability,
            unrolls: info.kind == DeviceKind::Gpu,
        }
    }

    /// The target for a kernel whose own limit on work-groups is under the device's.
    #[must_use]
    pub fn with_groups_of_at_most(self, most: usize) -> Self {
        let shape = if most < SUBGROUP_SIZE { Shape::Cpu } else { self.shape };
        Self { shape, max_group_size: floor_power_of_two(most), ..self }
    }

    pub(crate) fn is_cpu(&self) -> bool {
        self.shape == Shape::Cpu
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

/// The usual work-group, and the largest that NVIDIA's OpenCL admits to.
pub(crate) const GROUP_SIZE: usize = 256;
/// The fewest work-items that can cooperate.
const SUBGROUP_SIZE: usize = 32;
/// Enough independent operations to fill a CPU's vector units.
const CPU_PACKET: usize = 32;
/// The widest access of a GPU.
pub const VECTOR_BYTES: usize = 16;
/// The operations in a random value.
const DRAW_WEIGHT: usize = 48;
/// The local memory to use for states, which any device has room for.
const LOCAL_BYTES: usize = 16 << 10;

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

//! How much local memory a kernel can have if it takes all that there is, as products and transforms do.

use super::draft::Plan;
use super::target::Target;
use cluda_hal::Api;

/// What a compute unit of Hopper has, though OpenCL does not say so.
const HOPPER_BYTES: usize = 228 << 10;
/// What NVIDIA's driver keeps of that for each work-group.
const RESERVED_BYTES: usize = 1 << 10;
/// What any other GPU's compute unit is taken to have.
const USUAL_BYTES: usize = 64 << 10;
/// The most that is worth a CPU's while: about its second cache.
const CACHE_BYTES: usize = 1 << 20;

impl Target {
    /// The most for one work-group.
    pub(crate) fn most_local_bytes(&self) -> usize {
        match self.api {
            Api::Cuda => self.local_memory_bytes,
            _ if self.exact_architecture => HOPPER_BYTES - RESERVED_BYTES,
            _ => self.declarable_bytes(),
        }
    }

    /// How many work-groups that each have so much fit in a compute unit.
    pub(crate) fn groups_with(&self, bytes: usize) -> usize {
        (self.most_local_bytes() + RESERVED_BYTES).max(USUAL_BYTES) / (bytes + RESERVED_BYTES)
    }

    /// Whether a kernel can have so much only if it is built for the exact architecture.
    pub(crate) fn needs_exact_architecture(&self, bytes: usize) -> bool {
        self.api != Api::Cuda && bytes > self.declarable_bytes()
    }

    /// What a work-item that runs alone can declare, less some room for alignment.
    pub(crate) fn solitary_local_bytes(&self) -> usize {
        let most = if self.ptx.is_some() { self.declarable_bytes() } else { CACHE_BYTES };
        self.local_memory_bytes.min(most) - RESERVED_BYTES
    }
}

impl Plan {
    /// The same launch, of a kernel that takes so many bytes through `blocks/local_memory.cl`.
    pub(crate) fn with_local_memory(mut self, bytes: usize, target: &Target) -> Self {
        self.key.exact_architecture |= target.needs_exact_architecture(bytes);
        // OpenCL's kernels declare theirs.
        self.launch.local_bytes = if target.api == Api::Cuda { bytes } else { 0 };
        self
    }
}

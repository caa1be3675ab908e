//! How much local memory a kernel can have if it takes all that there is, as products and transforms do.

use super::draft::Plan;
use super::target::Target;
use cluda_hal::Api;

/// The local memory of one of Hopper's compute units. OpenCL reports less.
const HOPPER_BYTES: usize = 228 << 10;
/// The local memory that NVIDIA's driver reserves for each work-group.
const RESERVED_BYTES: usize = 1 << 10;
/// The local memory that any other GPU's compute unit is assumed to have.
const USUAL_BYTES: usize = 64 << 10;
/// The most local memory that is worth using on a CPU: about the size of its L2 cache.
const CACHE_BYTES: usize = 1 << 20;

impl Target {
    /// The most local memory that one work-group can have.
    pub(crate) fn most_local_bytes(&self) -> usize {
        match self.api {
            Api::Cuda => self.local_memory_bytes,
            _ if self.exact_architecture => HOPPER_BYTES - RESERVED_BYTES,
            _ => self.declarable_bytes(),
        }
    }

    /// How many work-groups fit in a compute unit at once, if each has `bytes` of local memory.
    pub(crate) fn groups_with(&self, bytes: usize) -> usize {
        (self.most_local_bytes() + RESERVED_BYTES).max(USUAL_BYTES) / (bytes + RESERVED_BYTES)
    }

    /// Whether a kernel can have `bytes` of local memory only if it is built for the exact architecture.
    pub(crate) fn needs_exact_architecture(&self, bytes: usize) -> bool {
        self.api != Api::Cuda && bytes > self.declarable_bytes()
    }

    /// The local memory that a work-group of a single work-item can declare, less a margin for alignment.
    pub(crate) fn solitary_local_bytes(&self) -> usize {
        let most = if self.ptx.is_some() { self.declarable_bytes() } else { CACHE_BYTES };
        self.local_memory_bytes.min(most) - RESERVED_BYTES
    }
}

impl Plan {
    /// The same launch, for a kernel that takes `bytes` of local memory through `blocks/local_memory.cl`.
    pub(crate) fn with_local_memory(mut self, bytes: usize, target: &Target) -> Self {
        self.key.exact_architecture |= target.needs_exact_architecture(bytes);
        // On CUDA that is dynamic shared memory. An OpenCL kernel declares the size in its source.
        self.launch.local_bytes = if target.api == Api::Cuda { bytes } else { 0 };
        self
    }
}

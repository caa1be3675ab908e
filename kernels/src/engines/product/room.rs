//! How much local memory a product can have, which is more than other kernels take.

use crate::plan::Target;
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
    pub(super) fn product_local_bytes(&self) -> usize {
        match self.api {
            Api::Cuda => self.local_memory_bytes,
            _ if self.exact_architecture => HOPPER_BYTES - RESERVED_BYTES,
            _ => self.declarable_bytes(),
        }
    }

    /// How many work-groups that each have so much fit in a compute unit.
    pub(super) fn groups_with(&self, bytes: usize) -> usize {
        (self.product_local_bytes() + RESERVED_BYTES).max(USUAL_BYTES) / (bytes + RESERVED_BYTES)
    }

    /// Whether a kernel can have so much only if it is built for the exact architecture.
    pub(super) fn needs_exact_architecture(&self, bytes: usize) -> bool {
        self.api != Api::Cuda && bytes > self.declarable_bytes()
    }

    /// What a launch asks for, of so much. OpenCL's kernels declare theirs.
    pub(super) fn requested_bytes(&self, bytes: usize) -> usize {
        if self.api == Api::Cuda { bytes } else { 0 }
    }

    /// What a work-item that runs alone can declare, less some room for alignment.
    pub(super) fn panel_bytes(&self) -> usize {
        let most = if self.ptx.is_some() { self.declarable_bytes() } else { CACHE_BYTES };
        self.local_memory_bytes.min(most) - RESERVED_BYTES
    }
}

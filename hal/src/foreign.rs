//! The plain data of sharing memory with the host and with other libraries.

use std::ffi::c_void;

/// Memory that something else has allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ForeignMemory {
    /// A CUDA device pointer, and a number of bytes.
    Cuda(u64, usize),
    /// A `cl_mem`.
    OpenCl(*mut c_void),
    /// A pointer to the host's memory, and a number of bytes.
    Host(*mut c_void, usize),
}

// SAFETY: these are only addresses, and using them is `unsafe`.
unsafe impl Send for ForeignMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for ForeignMemory {}

/// What the host does with memory that it maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// It only reads.
    Read,
    /// It reads and writes.
    ReadWrite,
}

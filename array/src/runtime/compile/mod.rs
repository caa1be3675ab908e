//! Compiles kernels, and remembers them and their launches.
//!
//! A launch is found by its [`Signature`], a kernel by its key, and a binary on disk by a digest of its source.

mod compiler;
mod disk_cache;
mod memo;
mod plans;
mod signature;

pub(crate) use compiler::{Caching, Compiler};
#[cfg(feature = "cli")]
pub(crate) use disk_cache::DiskCache;
pub(super) use plans::{Kernels, Loaded, Prepared};
pub(crate) use signature::Signature;

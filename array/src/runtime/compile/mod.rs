//! Plans launches and compiles kernels, and remembers both.
//!
//! A plan is found by its [`Signature`], a kernel by its key, and a binary on disk by a digest of its source.

mod compiler;
mod disk_cache;
mod memo;
mod parallel;
mod planner;
mod signature;
mod words;

pub(crate) use compiler::{Caching, Compiler};
#[cfg(feature = "cli")]
pub(crate) use disk_cache::DiskCache;
pub(super) use memo::Memo;
pub(super) use parallel::map_in_parallel;
pub(super) use planner::{Kernels, Loaded, Refusal};
pub(crate) use planner::{Planned, Planner};
pub(crate) use signature::Signature;
pub(crate) use words::Words;

//! Plans launches and compiles kernels, and caches both. Whole schedules are cached above this, by the scheduler.
//!
//! | Cached | Under | Which holds |
//! | --- | --- | --- |
//! | A plan | Its [`Signature`] | The request, the graph, the shape and the strides |
//! | A loaded kernel | Its key | All that the kernel's source depends on |
//! | A binary on disk | A digest | The source, the options, the device and the driver |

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
pub(crate) use memo::Memo;
pub(super) use parallel::map_in_parallel;
pub(super) use planner::{Kernels, Loaded, Refusal};
pub(crate) use planner::{Planned, Planner};
pub(crate) use signature::Signature;
pub(crate) use words::Words;

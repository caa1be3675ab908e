//! What every operation needs, done in one place: memory, ordering, compiling and launching.

mod allocation;
mod capture;
mod commands;
mod compiler;
mod context;
mod copies;
mod disk_cache;
mod hazards;
mod idle;
mod loans;
mod memo;
mod parts;
mod plans;
mod pool;
mod signature;
mod staging;
mod tile_status;
mod watcher;

pub(crate) use allocation::Allocation;
pub(crate) use commands::{Bindings, Bytes};
pub(crate) use compiler::{Caching, Compiler};
pub(crate) use context::{Context, Stream};
pub(crate) use copies::Mapping;
#[cfg(feature = "cli")]
pub(crate) use disk_cache::DiskCache;
pub(crate) use hazards::Use;
pub(crate) use loans::Owner;
pub use pool::MemoryUsage;
pub(crate) use signature::Signature;
pub(crate) use watcher::Job;

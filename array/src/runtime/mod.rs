//! What every operation needs, done in one place: memory, ordering, compiling and launching.

mod commands;
mod compiler;
mod context;
mod disk_cache;
mod hazards;
mod memo;
mod pool;
mod tile_status;

pub(crate) use commands::{Bindings, Bytes};
pub(crate) use compiler::{Caching, Compiler};
pub(crate) use context::{Context, Stream};
pub(crate) use hazards::Use;
pub(crate) use pool::Allocation;
pub use pool::MemoryUsage;

//! What every operation needs, done in one place: memory, compiling, ordering and launching. It
//! knows no engine.
//!
//! A [`Context`] holds the state of one open device. Generated kernels reach it as a [`Schedule`],
//! and go through these modules:
//!
//! 1. [`kernels`] and [`compile`] build the kernels that the schedule lacks, or load them from a
//!    cache.
//! 2. [`submit`] runs its steps. It takes each temporary from the pool in [`memory`], and orders
//!    each launch after conflicting work on other queues.
//! 3. If the thread is recording a `Replay`, the launches go to the [`recorder`] instead of the
//!    device.

mod allocation;
mod call;
mod claim;
mod compile;
mod context;
mod device;
mod event;
mod kernels;
mod label;
mod memory;
mod queue;
pub(crate) mod recorder;
mod schedule;
mod submit;
mod throttle;
mod tile_status;
mod timeline;
mod watcher;

pub(crate) use allocation::{Allocation, Owner};
pub(crate) use call::Call;
#[cfg(feature = "cli")]
pub(crate) use compile::DiskCache;
pub(crate) use compile::{Caching, Memo, Planned, Planner, Signature, Words};
pub(crate) use context::Context;
#[cfg(feature = "mpi")]
pub(crate) use device::list_devices;
#[cfg(all(feature = "vulkan", target_os = "linux"))]
pub(crate) use device::uuid_text;
pub use device::{Device, devices};
pub use event::Event;
pub(crate) use kernels::Compiled;
pub use memory::MemoryUsage;
pub(crate) use memory::Use;
pub use queue::Queue;
pub(crate) use recorder::{Rights, check_not_recording, is_active as is_recording};
pub use schedule::Explanation;
pub(crate) use schedule::{Arguments, Buffer, InPlace, Line, Schedule, Step, Table, Value};
pub(crate) use submit::{Mapping, Player};
pub(crate) use timeline::Timeline;

//! What every operation needs, done in one place: memory, compiling, ordering and launching.
//!
//! A [`Context`] holds what [`memory`] and [`compile`] keep for one device, and [`submit`] puts commands on its
//! queues. Generated kernels reach it as a [`Schedule`]. It knows no engine.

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
pub(crate) use compile::{Caching, Planned, Planner, Signature, Words};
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

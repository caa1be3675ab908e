//! cluda's OpenCL back end: the traits of [`cluda_hal`] on OpenCL 1.2 and later.
//!
//! The ICD loader is opened when first needed, so this builds and starts without it. Queries go
//! through `opencl3`. Objects and commands use the raw entry points under it, because its wrappers
//! panic when a release fails and make an event for every command.

mod context;
mod device;
mod driver;
mod exact;
mod exit;
mod fill;
#[cfg(target_os = "linux")]
mod huge_pages;
mod image;
mod memory;
mod pinned;
mod platform;
mod probe;
mod program;
mod queue;
mod quirks;
mod sampler;
#[cfg(unix)]
mod vulkan;

pub use device::Device;
pub use memory::Buffer;
pub use pinned::Pinned;
pub use platform::OpenCl;
pub use program::{Kernel, Program};
pub use queue::{Event, Queue};

//! cluda's CUDA back end: the traits of [`cluda_hal`] on the CUDA driver and NVRTC.
//!
//! Both libraries are loaded when first needed, so this builds and starts without them.

mod capture;
mod context;
mod copy;
mod declarations;
mod device;
mod driver;
mod graph;
mod image;
mod kernel;
mod memory;
mod nvrtc;
mod opengl;
mod parameters;
mod program;
mod queue;
#[cfg(unix)]
mod vulkan;

pub use device::{Cuda, Device};
pub use kernel::Kernel;
pub use memory::{Buffer, Pinned};
pub use nvrtc::{Compiled, Nvrtc};
pub use program::Program;
pub use queue::{Event, Queue};

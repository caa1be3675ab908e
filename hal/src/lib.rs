//! The hardware abstraction layer of cluda: the traits that a back end implements, and the plain
//! data that crosses them.
//!
//! A back end only translates these calls to its driver. It checks nothing that the contracts here
//! leave to the caller, and knows no array, pool or cache. Most programs want the `cluda` crate,
//! which is the safe layer on top. Methods that the traits gain will have defaults.

mod buffer;
#[cfg(unix)]
mod descriptor;
mod error;
mod foreign;
mod graph;
mod graphics;
mod image;
mod info;
mod launch;
mod region;
mod traits;

pub use buffer::Buffer;
#[cfg(unix)]
pub use descriptor::import_descriptor;
pub use error::{Error, ErrorKind, Result};
pub use foreign::{Access, ForeignMemory};
pub use graph::{Command, Graph};
pub use graphics::{GraphicsMemory, Semaphore, SharedMemory};
pub use image::{Channel, Edges, ImageFormat, Sampling};
pub use info::{Api, DeviceId, DeviceInfo, DeviceKind};
pub use launch::{Argument, BuildOptions, FloatMode, KernelInfo, Launch, Parameter, ParameterKind};
pub use region::Region;
pub use traits::{Backend, Device, Event, Kernel, Pinned, Program, Queue};

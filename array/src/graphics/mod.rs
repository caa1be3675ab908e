//! Uses the memory of graphics APIs as arrays.
//!
//! Each module has a Cargo feature of its name, with `-` for `_`. In each, a buffer is taken up once, and then lent to
//! closures as an array. It goes back when a closure ends, whether by returning, failing or panicking.

#[cfg(feature = "opengl")]
pub mod opengl;
mod turn;
#[cfg(all(feature = "vulkan", target_os = "linux"))]
pub mod vulkan;
#[cfg(all(feature = "wgpu-31", target_os = "linux"))]
pub mod wgpu_31;

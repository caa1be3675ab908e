//! Plans and writes cluda's kernels. **This crate is internal to cluda**, and may change in any
//! release.
//!
//! Everything here is a pure function. Each module is a stage, and uses only those listed before it.
//!
//! 1. [`ir`] says what a kernel computes.
//! 2. [`plan`] says at which points, on what device, and in what launch.
//! 3. [`emit`] writes a plan's source text.
//! 4. [`engines`] are the algorithms, which make plans.
//! 5. [`user`] reads the C that users write.

pub mod emit;
pub mod engines;
pub mod ir;
pub mod plan;
pub mod user;

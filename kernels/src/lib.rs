//! Plans and writes cluda's kernels. **This crate is internal to cluda**, and may change in any
//! release.
//!
//! Everything here is a pure function. Each module is a layer, and uses only those listed before it.
//!
//! 1. `syntax` cuts C into tokens, and finds what it declares.
//! 2. [`ir`] says what a kernel computes.
//! 3. [`plan`] says at which points, on what device, and in what launch.
//! 4. [`emit`] writes a plan's source text.
//! 5. [`engines`] are the algorithms, which make plans.
//! 6. [`user`] reads the C that users write, and gives it what it needs.

pub mod emit;
pub mod engines;
pub mod ir;
pub mod plan;
mod syntax;
pub mod user;

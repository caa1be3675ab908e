//! GPU arrays that run on CUDA or OpenCL, chosen at run time.
//!
//! ```
//! use cluda::prelude::*;
//!
//! let device = Device::from_config()?;
//! let x = Array::from_slice(&device, &[1.0f32, 2.0, 3.0])?;
//! let y = Array::full(&device, [3], 0.5f32)?;
//!
//! let z = ((-&x * &y).exp() + 2.0 * &x).eval()?; // One kernel.
//! let distance = (&x - &y).square().sum()?.item()?; // One pass, and no temporary.
//! assert_eq!(distance, 8.75);
//! assert_eq!(x.cumsum(0)?.to_vec()?, [1.0, 3.0, 6.0]);
//! # Ok::<(), cluda::Error>(())
//! ```
//!
//! - A [`Device`] is chosen by a selector or a [`Config`].
//! - An [`Array`] owns device memory, an [`ArrayView`] shares it and an [`ArrayViewMut`] has it alone.
//! - Operators build an [`Expr`], which launches nothing until it is evaluated, reduced or scanned.
//! - [`Expression`] has the operations that all of these share.
//! - [`Elementwise`], [`Reduction`] and [`Scan`] run snippets of C, and a [`Source`] is a whole program.
//! - [`Random`] makes random expressions, [`Csr`] is a sparse matrix, and [`solver`] has conjugate gradients.
//! - [`Pinned`], [`Foreign`] and [`DlPack`] share memory with the host and with other libraries.
//!
//! Calls return before the device has finished, unless their documentation says that they wait.

#[cfg(target_endian = "big")]
compile_error!("cluda passes values to little-endian devices as they are in memory");

mod array;
mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod config;
mod device;
mod element;
mod engine;
mod error;
mod event;
mod expr;
mod files;
mod floats;
mod interop;
mod kernel;
mod layout;
#[cfg(feature = "mpi")]
pub mod mpi;
mod ops;
mod pinned;
mod queue;
mod random;
mod record;
mod runtime;
mod snippet;
pub mod solver;
mod sparse;

pub use array::{Array, ArrayView, ArrayViewMut};
pub use cluda_hal::{Api, DeviceId, DeviceInfo, DeviceKind, KernelInfo, Parameter, ParameterKind};
pub use cluda_kernels::user::TemplateValue;
pub use config::{Config, KernelShape};
pub use device::{Device, devices};
pub use element::{Bits, Element, Float, Inexact, Integer, Mask, Number, Ordered, Real, Scalar};
pub use error::{Error, Refused, Result};
pub use event::Event;
pub use expr::{Expr, Traced};
pub use half::{bf16, f16};
pub use interop::{DlPack, Foreign, Raw};
pub use kernel::{Arg, Argument, Arguments, Extent, Grid, Kernel, Program, Source};
pub use layout::{Along, Axes, NewAxis, Order, Slice};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex::Complex;
pub use ops::{
    Boundary, Destinations, Elements, Expression, Expressions, Numbers, OutOfRange, Segmented,
    Side, Sorting, concatenate, stack,
};
pub use pinned::{Pinned, Transfer};
pub use queue::Queue;
pub use random::Random;
pub use record::FieldsMut;
#[doc(hidden)]
pub use record::private as __private;
pub use runtime::MemoryUsage;
pub use snippet::{Elementwise, Reduction, Scan};
pub use sparse::Csr;

/// What most programs need: `use cluda::prelude::*;`.
pub mod prelude {
    pub use crate::{
        Along, Array, ArrayView, ArrayViewMut, Axes, Boundary, Csr, Destinations, Device,
        Elementwise, Expr, Expression, Expressions, Float, Foreign, Grid, NewAxis, Number,
        OutOfRange, Pinned, Random, Reduction, Scan, Side, Sorting, Source, s,
    };
}

/// Runs the Rust in the README and the manual as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../../docs/kernels.md")]
    struct Kernels;
    #[doc = include_str!("../../docs/interoperation.md")]
    struct Interoperation;
}

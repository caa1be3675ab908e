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
//! - [`Elementwise`], [`Reduction`] and [`Scan`] run snippets of C, and a [`Source`] is a whole program, which can sample an [`Image`].
//! - [`linalg`] solves dense systems, and finds factorisations, eigenvalues and singular values.
//! - [`Random`] makes random expressions, [`Csr`] is a sparse matrix, and [`solver`] has iterative solvers and multigrid.
//! - A [`Replay`] records small steps once, and runs them without the host.
//! - [`Pinned`], [`Foreign`] and [`DlPack`] share memory with the host and with other libraries, and `graphics` with OpenGL, Vulkan and wgpu.
//!
//! Calls return before the device has finished, unless their documentation says that they wait.

#[cfg(target_endian = "big")]
compile_error!("cluda passes values to little-endian devices as they are in memory");

// Each module uses only those in the groups before its own, which `tests/layers.rs` checks.
mod backend;
mod config;
mod element;
mod error;
mod files;
mod floats;
mod layout;

mod runtime;

mod term;

mod scheduler;

mod engine;

mod ops;

mod api;

mod user;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(any(feature = "opengl", all(feature = "vulkan", target_os = "linux")))]
pub mod graphics;
mod interop;
#[cfg(feature = "mpi")]
pub mod mpi;
mod random;
mod replay;
pub mod solver;
mod sparse;

#[doc(hidden)]
pub mod lazy;

#[doc(hidden)]
pub use api::private as __private;
pub use api::{
    Array, ArrayView, ArrayViewMut, Boundary, Destinations, Elements, Expr, Expression,
    Expressions, FieldsMut, IntoExpr, Numbers, Over, Pinned, Segment, Segmented, Traced, Transfer,
    Vector, concatenate, concatenate_into, einsum, linalg, matches, stack, stack_into,
};
pub use cluda_hal::{
    Api, DeviceId, DeviceInfo, DeviceKind, Edges, KernelInfo, Parameter, ParameterKind, Sampling,
};
pub use cluda_kernels::user::TemplateValue;
pub use config::{Config, KernelShape, ProductForm};
pub use element::{
    Bits, Element, Float, HostFloat, Inexact, Integer, Mask, Number, Ordered, Real, Scalar,
};
pub use error::{Error, OtherError, Refused, Result};
pub use half::{bf16, f16};
pub use interop::{DlPack, Foreign, Raw};
pub use layout::{Along, Axes, NewAxis, Order, Slice};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex::Complex;
pub use ops::{
    conv::Conv, convolve::ConvolveMode, fourier::FftNorm, multiplication::Precision,
    scatter::OutOfRange, search::Side, sorting::Sorting,
};
pub use random::Random;
#[doc(hidden)]
pub use replay::Parts as __StateParts;
pub use replay::{Recordable, Replay};
pub use runtime::{Device, Event, Explanation, MemoryUsage, Queue, devices};
pub use sparse::Csr;
pub use user::{
    Arg, Argument, Arguments, Elementwise, Extent, Grid, Image, Indices, Kernel, Program,
    Reduction, Scan, Source,
};

/// What most programs need: `use cluda::prelude::*;`.
pub mod prelude {
    pub use crate::{
        Along, Array, ArrayView, ArrayViewMut, Axes, Boundary, Conv, ConvolveMode, Csr,
        Destinations, Device, Elementwise, Expr, Expression, Expressions, FftNorm, Float, Foreign,
        Grid, NewAxis, Number, OutOfRange, Pinned, Precision, Random, Reduction, Replay, Scan,
        Side, Sorting, Source, s,
    };
}

/// Runs the Rust in the README and the manual as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/tutorial.md")]
    struct Tutorial;
    #[doc = include_str!("../../docs/guide/arrays.md")]
    struct Arrays;
    #[doc = include_str!("../../docs/guide/expressions.md")]
    struct Expressions;
    #[doc = include_str!("../../docs/guide/reductions.md")]
    struct Reductions;
    #[doc = include_str!("../../docs/guide/windows.md")]
    struct Windows;
    #[doc = include_str!("../../docs/guide/indexing.md")]
    struct Indexing;
    #[doc = include_str!("../../docs/guide/products.md")]
    struct Products;
    #[doc = include_str!("../../docs/guide/sparse.md")]
    struct Sparse;
    #[doc = include_str!("../../docs/guide/linalg.md")]
    struct Linalg;
    #[doc = include_str!("../../docs/guide/fourier.md")]
    struct Fourier;
    #[doc = include_str!("../../docs/guide/replay.md")]
    struct Replay;
    #[doc = include_str!("../../docs/kernels.md")]
    struct Kernels;
    #[doc = include_str!("../../docs/interoperation.md")]
    struct Interoperation;
    #[cfg(all(feature = "opengl", feature = "wgpu-31"))]
    #[doc = include_str!("../../docs/graphics.md")]
    struct Graphics;
}

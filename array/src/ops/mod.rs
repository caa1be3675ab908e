//! The untyped operations, on storage and formulas. They check types, shapes and devices, and choose what the engines run.
//!
//! Where a comment says that an operation *waits*, the host blocks until the device has computed something that it needs.

mod attention;
pub(crate) mod binning;
pub(crate) mod conv;
pub(crate) mod convolve;
mod counts;
pub(crate) mod create;
pub(crate) mod display;
pub(crate) mod einsum;
pub(crate) mod elementwise;
pub(crate) mod evaluate;
pub(crate) mod folds;
pub(crate) mod fourier;
pub(crate) mod gather;
pub(crate) mod image;
pub(crate) mod indices;
pub(crate) mod interpolate;
pub(crate) mod join;
pub(crate) mod linalg;
pub(crate) mod matches;
pub(crate) mod multilinear;
pub(crate) mod multiplication;
pub(crate) mod nanmedian;
mod powers;
pub(crate) mod product;
pub(crate) mod quantile;
pub(crate) mod reductions;
pub(crate) mod scans;
pub(crate) mod scatter;
pub(crate) mod search;
pub(crate) mod segments;
pub(crate) mod select;
pub(crate) mod sets;
pub(crate) mod softmax;
pub(crate) mod sorting;
pub(crate) mod sparse;
mod table;
pub(crate) mod top_k;
pub(crate) mod transfer;
pub(crate) mod types;
pub(crate) mod value;
pub(crate) mod views;

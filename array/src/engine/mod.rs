//! Runs terms on the three engines, in as many passes as their planners ask for.

mod chunks;
mod compact;
mod lower;
mod operator;
mod rank;
mod reduce;
mod scan;
mod scatter;
mod segments;
mod sort;
mod split;

pub(crate) use compact::count_chosen;
pub(crate) use operator::Operator;
pub(crate) use rank::{sort_by_rank, suits_ranking};
pub(crate) use reduce::reduce;
pub(crate) use scan::{Running, scan};
pub(crate) use scatter::{Sums, scatter_add};
pub(crate) use segments::Segments;
pub(crate) use sort::{SortKey, sort};
pub(crate) use split::{check_operator, fit, settle};

use crate::array::Storage;
use crate::expr::{Term, Terms};
use crate::{Queue, Result};
use cluda_kernels::{AxisSet, Request};
use lower::Roots;

/// Where some work runs, and over which points.
#[derive(Clone, Copy)]
pub(crate) struct Domain<'a> {
    pub(crate) queue: &'a Queue,
    pub(crate) shape: &'a [usize],
    /// The axes along which states are combined.
    pub(crate) axes: AxisSet,
}

impl Domain<'_> {
    /// The number of points that each result combines.
    pub(crate) fn row_len(&self) -> usize {
        let along = self.shape.iter().enumerate().filter(|&(axis, _)| self.axes.contains(axis));
        along.map(|(_, extent)| extent).product()
    }
}

/// Writes values to destinations of one shape, in one kernel if they fit in one.
///
/// A value may read a destination only at the point that is being written.
pub(crate) fn assign(queue: &Queue, to: &[&Storage], values: &mut [Term]) -> Result<()> {
    let shape = to[0].shape();
    fit(queue, shape, values, to.len())?;
    if let ([to], [value]) = (to, &*values) {
        return for_each(queue, shape, &[Term::store(to, value.clone())]);
    }
    let stores: Terms =
        to.iter().zip(values).map(|(to, value)| Term::store(to, value.clone())).collect();
    for_each(queue, shape, &stores)
}

/// Runs effects, which fit in one kernel, at every point of a shape.
pub(crate) fn for_each(queue: &Queue, shape: &[usize], effects: &[Term]) -> Result<()> {
    if shape.contains(&0) {
        return Ok(());
    }
    // SAFETY: terms stay within their memory.
    unsafe { Roots { output: effects, ..Roots::default() }.run(queue, shape, Request::Elementwise) }
        .map(drop)
}

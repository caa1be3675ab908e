//! Where an array's elements are. All index arithmetic on the host is here.
//!
//! A layout starts out contiguous, with its size checked, and a view of a layout reaches only
//! elements that the original reached. So the arithmetic of views cannot overflow.

mod axes;
mod compose;
mod overlap;
mod reshape;
mod slice;
mod windows;

pub use axes::{Along, Axes};
pub use slice::{NewAxis, Slice};
pub(crate) use windows::{WindowAxes, Windows};

use crate::Result;
use crate::error::{ensure, error};
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};

/// The most axes that an array can have.
pub(crate) const MAX_RANK: usize = 32;
/// The most elements that a shape can have, so that their bytes can be counted in an `isize`.
const MAX_LEN: usize = isize::MAX as usize / 16;

pub(crate) type Dims = SmallVec<[usize; 4]>;

/// The order of a contiguous array's elements in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// Row-major: the last index changes fastest.
    #[default]
    C,
    /// Column-major, as in Fortran: the first index changes fastest.
    F,
}

/// A map from indices to offsets, in elements: `offset + Σ index[axis] × strides[axis]`.
#[derive(Debug, Default, Eq)]
pub(crate) struct Layout {
    shape: Dims,
    strides: SmallVec<[isize; 4]>,
    offset: isize,
}

impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        if self.shape.spilled() || self.strides.spilled() {
            return Self {
                shape: self.shape.clone(),
                strides: self.strides.clone(),
                offset: self.offset,
            };
        }
        // SAFETY: it holds only numbers, and owns no memory while they are inline.
        unsafe { std::ptr::read(self) }
    }
}

/// Every launch compares its operands' layouts, and for a few numbers a loop is quicker than a call of `memcmp`.
impl PartialEq for Layout {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.offset == other.offset
            && self.shape.len() == other.shape.len()
            && self.axes().zip(other.axes()).all(|(own, theirs)| own == theirs)
    }
}

impl Hash for Layout {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.offset.hash(state);
        self.axes().for_each(|axis| axis.hash(state));
    }
}

/// Copies a shape or strides. For up to four axes this is several times quicker than `SmallVec`'s
/// own copy.
#[inline]
pub(crate) fn copied<T: Copy + Default>(numbers: &[T]) -> SmallVec<[T; 4]> {
    if numbers.len() > 4 {
        return SmallVec::from_slice(numbers);
    }
    let padded = std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or_default());
    SmallVec::from_buf_and_len(padded, numbers.len())
}

/// Collects a few items. `SmallVec`'s own `collect` is several times slower, which matters on the
/// path of every call.
#[inline(always)]
pub(crate) fn few<A: smallvec::Array>(items: impl IntoIterator<Item = A::Item>) -> SmallVec<A> {
    let mut few = SmallVec::new();
    items.into_iter().for_each(|item| few.push(item));
    few
}

/// Checks that a shape is possible.
pub(crate) fn check_shape(shape: &[usize]) -> Result<()> {
    let rank = shape.len();
    ensure!(rank <= MAX_RANK, Shape, "an array can have {MAX_RANK} axes at most, not {rank}");
    let len = shape.iter().try_fold(1usize, |len, &extent| len.checked_mul(extent.max(1)));
    ensure!(
        len.is_some_and(|len| len <= MAX_LEN),
        Shape,
        "the shape {shape:?} is too large: its size overflows"
    );
    Ok(())
}

pub(crate) fn check_axis(axis: usize, shape: &[usize]) -> Result<()> {
    ensure!(axis < shape.len(), Index, "there is no axis {axis} in the shape {shape:?}");
    Ok(())
}

/// The shape that two shapes broadcast to, by NumPy's rule.
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = copied(long);
    for (axis, &other) in (long.len() - short.len()..).zip(short) {
        match (shape[axis], other) {
            (1, _) => shape[axis] = other,
            (own, _) if other == 1 || other == own => {}
            (own, _) => {
                let (left, right) = if a.len() >= b.len() { (own, other) } else { (other, own) };
                return Err(error!(
                    Shape,
                    "cannot broadcast {a:?} with {b:?}: axis {axis} has {left} against {right}"
                ));
            }
        }
    }
    check_shape(&shape)?;
    Ok(shape)
}

/// Whether `from` broadcasts to exactly `to`.
pub(crate) fn broadcasts(from: &[usize], to: &[usize]) -> bool {
    let mut pairs = from.iter().rev().zip(to.iter().rev());
    from.len() <= to.len() && pairs.all(|(from, to)| from == to || *from == 1)
}

pub(crate) fn check_broadcast(from: &[usize], to: &[usize]) -> Result<()> {
    ensure!(broadcasts(from, to), Shape, "cannot broadcast {from:?} to {to:?}");
    Ok(())
}

impl Layout {
    pub(crate) fn contiguous(shape: &[usize], order: Order) -> Result<Self> {
        check_shape(shape)?;
        let mut strides = copied(bytemuck::cast_slice(shape));
        let mut stride = 1;
        for step in 0..shape.len() {
            let axis = if order == Order::C { shape.len() - 1 - step } else { step };
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Ok(Self { shape: copied(shape), strides, offset: 0 })
    }

    /// The layout with these strides whose lowest offset is zero.
    pub(crate) fn strided(shape: &[usize], strides: &[isize]) -> Result<Self> {
        check_shape(shape)?;
        let moving = |(&extent, &stride)| (extent, if extent > 1 { stride } else { 0 });
        let layout = Self::from_axes(shape.iter().zip(strides).map(moving), 0);
        let reach = layout.axes().try_fold(0usize, |reach, (extent, stride)| {
            reach.checked_add(stride.unsigned_abs().checked_mul(extent.saturating_sub(1))?)
        });
        ensure!(
            reach.is_some_and(|reach| reach < MAX_LEN),
            Shape,
            "the strides {strides:?} are too large for the shape {shape:?}: their offsets overflow"
        );
        Ok(Self { offset: -layout.span().start, ..layout })
    }

    /// The same layout, with `by` added to every offset.
    pub(crate) fn shifted(self, by: usize) -> Self {
        Self { offset: self.offset + by as isize, ..self }
    }

    /// Whether two points might have the same offset. They cannot if each stride steps over all
    /// that the shorter strides reach.
    pub(crate) fn may_overlap(&self) -> bool {
        let mut axes: Vec<_> = self
            .axes()
            .filter(|axis| axis.0 > 1)
            .map(|(extent, stride)| (stride.unsigned_abs(), extent))
            .collect();
        axes.sort_unstable();
        let nested = |reach, &(stride, extent): &(usize, usize)| {
            (stride > reach).then(|| reach + stride * (extent - 1))
        };
        self.len() > 0 && axes.iter().try_fold(0, nested).is_none()
    }

    /// The layout whose offsets count the points along some axes, in row-major order, from `first`.
    pub(crate) fn counting(
        shape: &[usize],
        counted: impl Fn(usize) -> bool,
        first: isize,
    ) -> Result<Self> {
        let shape: Dims =
            (0..shape.len()).map(|axis| if counted(axis) { shape[axis] } else { 1 }).collect();
        Ok(Self { offset: first, ..Self::contiguous(&shape, Order::C)? })
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn strides(&self) -> &[isize] {
        &self.strides
    }

    pub(crate) fn offset(&self) -> isize {
        self.offset
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + Clone {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    fn from_axes(axes: impl IntoIterator<Item = (usize, isize)>, offset: isize) -> Self {
        let (shape, strides) = axes.into_iter().unzip();
        Self { shape, strides, offset }
    }

    pub(crate) fn is_contiguous(&self, order: Order) -> bool {
        let mut next = 1;
        let mut follows = |(extent, stride): (usize, isize)| {
            let expected = next;
            next *= extent as isize;
            extent == 1 || stride == expected
        };
        self.len() == 0
            || match order {
                Order::C => self.axes().rev().all(&mut follows),
                Order::F => self.axes().all(&mut follows),
            }
    }

    /// The offsets from the lowest to the highest, if there are any elements.
    pub(crate) fn span(&self) -> std::ops::Range<isize> {
        let mut span = self.offset..self.offset + 1;
        for (extent, stride) in self.axes() {
            *(if stride < 0 { &mut span.start } else { &mut span.end }) +=
                extent.saturating_sub(1) as isize * stride;
        }
        span
    }

    /// A bound on the magnitude of every offset.
    pub(crate) fn reach(&self) -> u64 {
        let span = self.span();
        span.start.unsigned_abs().max(span.end.unsigned_abs()) as u64
    }

    /// The stride along `axis` once this layout has been broadcast to `rank` axes.
    pub(crate) fn broadcast_stride(&self, axis: usize, rank: usize) -> isize {
        match (axis + self.shape.len()).checked_sub(rank) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        }
    }

    pub(crate) fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        check_shape(shape)?;
        check_broadcast(&self.shape, shape)?;
        let strides = (0..shape.len()).map(|axis| self.broadcast_stride(axis, shape.len()));
        Ok(Self { shape: shape.into(), strides: strides.collect(), offset: self.offset })
    }

    /// The same offsets, with one point along each axis on which they do not change.
    pub(crate) fn unbroadcast(&self) -> Self {
        let axes = self
            .axes()
            .map(|(extent, stride)| (if stride == 0 { extent.min(1) } else { extent }, stride));
        Self::from_axes(axes, self.offset)
    }

    pub(crate) fn transposed(&self) -> Self {
        Self::from_axes(self.axes().rev(), self.offset)
    }

    pub(crate) fn permuted(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape.len();
        ensure!(
            axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis)),
            Index,
            "{axes:?} is not an order of the {rank} axes of the shape {:?}",
            self.shape
        );
        Ok(Self::from_axes(
            axes.iter().map(|&axis| (self.shape[axis], self.strides[axis])),
            self.offset,
        ))
    }

    pub(crate) fn flipped(&self, axis: usize) -> Result<Self> {
        check_axis(axis, &self.shape)?;
        let extent = self.shape[axis];
        Ok(self.clone().narrowed(axis, extent.saturating_sub(1), extent, -1))
    }

    /// Keeps `count` points of an axis, `step` apart from `first` on.
    ///
    /// # Panics
    /// Unless they all exist, since a layout that reached further would leave its memory.
    pub(crate) fn narrowed(mut self, axis: usize, first: usize, count: usize, step: isize) -> Self {
        self.narrow(axis, first, count, step);
        self
    }

    #[inline]
    fn narrow(&mut self, axis: usize, first: usize, count: usize, step: isize) {
        if count > 0 {
            let last = first as i128 + (count as i128 - 1) * step as i128;
            let extent = self.shape[axis];
            assert!(
                first < extent && (0..extent as i128).contains(&last),
                "the points from {first} to {last} are not within an axis of {extent}"
            );
            self.offset += first as isize * self.strides[axis];
        }
        if count > 1 {
            self.strides[axis] *= step;
        }
        self.shape[axis] = count;
    }

    pub(crate) fn split_at(&self, axis: usize, index: usize) -> Result<(Self, Self)> {
        check_axis(axis, &self.shape)?;
        let extent = self.shape[axis];
        ensure!(
            index <= extent,
            Index,
            "cannot split at {index} along axis {axis}, whose length is {extent}"
        );
        let part = |first, count| self.clone().narrowed(axis, first, count, 1);
        Ok((part(0, index), part(index, extent - index)))
    }

    /// Replaces `removed` axes, from `axis` on, with `added` axes of one point.
    pub(crate) fn spliced(&self, axis: usize, removed: usize, added: usize) -> Self {
        let (before, after) = (self.axes().take(axis), self.axes().skip(axis + removed));
        Self::from_axes(before.chain(std::iter::repeat_n((1, 0), added)).chain(after), self.offset)
    }

    pub(crate) fn with_new_axis(&self, axis: usize) -> Result<Self> {
        ensure!(
            axis <= self.shape.len(),
            Index,
            "cannot insert axis {axis} into the shape {:?}",
            self.shape
        );
        let layout = self.spliced(axis, 0, 1);
        check_shape(&layout.shape)?;
        Ok(layout)
    }

    pub(crate) fn squeezed(&self) -> Self {
        Self::from_axes(self.axes().filter(|&(extent, _)| extent != 1), self.offset)
    }

    /// The same offsets, without an axis that has one point.
    pub(crate) fn without_axis(&self, axis: usize) -> Result<Self> {
        check_axis(axis, &self.shape)?;
        let extent = self.shape[axis];
        ensure!(
            extent == 1,
            Shape,
            "cannot squeeze axis {axis} out of the shape {:?}: its length is {extent}, not 1",
            self.shape
        );
        Ok(self.spliced(axis, 1, 0))
    }

    pub(crate) fn with_swapped_axes(&self, first: usize, second: usize) -> Result<Self> {
        check_axis(first, &self.shape)?;
        check_axis(second, &self.shape)?;
        let mut layout = self.clone();
        layout.shape.swap(first, second);
        layout.strides.swap(first, second);
        Ok(layout)
    }

    /// A diagonal of the first two axes, `above` places over the main one, as a new last axis.
    pub(crate) fn diagonal(&self, above: isize) -> Result<Self> {
        let (&[rows, columns, ..], &[down, across, ..]) = (&self.shape[..], &self.strides[..])
        else {
            return Err(error!(
                Shape,
                "a diagonal needs two axes, but the shape is {:?}", self.shape
            ));
        };
        let (row, column) = (above.min(0).unsigned_abs(), above.max(0).unsigned_abs());
        let len = rows.saturating_sub(row).min(columns.saturating_sub(column));
        let start = if len == 0 { 0 } else { row as isize * down + column as isize * across };
        Ok(Self::from_axes(self.axes().skip(2).chain([(len, down + across)]), self.offset + start))
    }

    /// The first and last `edge` points of each axis that has more than those, for printing. Such
    /// an axis becomes two: which end, and the place within that end.
    pub(crate) fn edges(&self, edge: usize) -> Self {
        let axes = self.axes().flat_map(|(extent, stride)| match extent > 2 * edge {
            true => [(2, (extent - edge) as isize * stride), (edge, stride)],
            false => [(1, 0), (extent, stride)],
        });
        Self::from_axes(axes, self.offset).squeezed()
    }
}

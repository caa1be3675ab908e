//! Views of batches of matrices. A vector is a matrix of one row or one column, so that it broadcasts as it should.

use super::numbers::conjugate;
use crate::layout::{Dims, Layout};
use crate::term::{Formula, Term, View, view_all};
use std::ops::{Bound, RangeBounds};
use std::slice::from_ref;

/// Something whose last two axes are matrices. Any others are the batch.
pub(crate) trait Matrices: Sized {
    fn dims(&self) -> &[usize];

    /// Applies a view to the layout of every element.
    fn through(&self, view: impl Fn(Layout) -> Layout) -> Self;

    fn values(&self) -> Formula;

    fn term(&self) -> Term {
        self.values().term
    }

    fn batch(&self) -> &[usize] {
        &self.dims()[..self.row_axis()]
    }

    fn row_axis(&self) -> usize {
        self.dims().len() - 2
    }

    fn rows(&self) -> usize {
        self.dims()[self.row_axis()]
    }

    fn columns(&self) -> usize {
        self.dims()[self.row_axis() + 1]
    }

    /// The shape of other matrices in the same batch.
    fn resized(&self, rows: usize, columns: usize) -> Dims {
        self.batch().iter().copied().chain([rows, columns]).collect()
    }

    fn block(&self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
        let axis = self.row_axis();
        self.through(|layout| within(within(layout, axis, &rows), axis + 1, &columns))
    }

    fn transposed(&self) -> Self {
        let axis = self.row_axis();
        self.through(|layout| layout.with_swapped_axes(axis, axis + 1).expect(HAS_AXES))
    }

    /// The conjugate transpose.
    fn adjoint(&self) -> Formula {
        self.transposed().values().map(|value| conjugate(&value))
    }

    /// The rows in reverse order.
    fn upside_down(&self) -> Self {
        self.through(|layout| layout.flipped(self.row_axis()).expect(HAS_AXES))
    }

    /// The columns in reverse order.
    fn mirrored(&self) -> Self {
        self.transposed().upside_down().transposed()
    }

    /// The main diagonal, as a column.
    fn diagonal(&self) -> Self {
        let axis = self.row_axis();
        let matrix_first = Dims::from_iter([axis, axis + 1].into_iter().chain(0..axis));
        self.through(|layout| {
            let diagonal = layout.permuted(&matrix_first).and_then(|layout| layout.diagonal(0));
            diagonal.expect(HAS_AXES).spliced(axis + 1, 0, 1)
        })
    }

    /// Cuts each matrix into this many of equal height, along a new last axis of the batch.
    fn stacked(&self, count: usize) -> Self {
        let shape = [self.batch(), &[count, self.rows() / count, self.columns()]].concat();
        self.through(|layout| layout.reshaped(&shape).expect("any axis can be split"))
    }

    /// One index of the batch's last axis, without that axis.
    fn part(&self, index: usize) -> Self {
        let axis = self.row_axis() - 1;
        self.through(|layout| layout.narrowed(axis, index, 1, 1).spliced(axis, 1, 0))
    }

    /// Each element's row and column, as indices.
    fn coordinates(&self) -> [Term; 2] {
        let shape = [self.rows(), self.columns()];
        [0, 1].map(|axis| Term::coordinate(&shape, axis).expect(HAS_AXES))
    }
}

const HAS_AXES: &str = "a matrix has two axes, and a shape that has been checked";

fn within(layout: Layout, axis: usize, range: &impl RangeBounds<usize>) -> Layout {
    let first = match range.start_bound() {
        Bound::Included(&first) => first,
        Bound::Excluded(&before) => before + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last + 1,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => layout.shape()[axis],
    };
    layout.narrowed(axis, first, end - first, 1)
}

impl Matrices for View {
    fn dims(&self) -> &[usize] {
        self.shape()
    }

    fn through(&self, view: impl Fn(Layout) -> Layout) -> Self {
        self.with_layout(view(self.layout().clone()))
    }

    fn values(&self) -> Formula {
        Formula::new(Term::load(self), self.shape(), None)
    }
}

impl Matrices for Formula {
    fn dims(&self) -> &[usize] {
        &self.shape
    }

    fn through(&self, view: impl Fn(Layout) -> Layout) -> Self {
        let view = |layout: &Layout| layout.broadcast(&self.shape).map(&view);
        let shape = view(&Layout::default()).expect(HAS_AXES).shape().into();
        let term = view_all(from_ref(&self.term), view).expect("its layouts broadcast").remove(0);
        Self { term, shape, ..self.clone() }
    }

    fn values(&self) -> Formula {
        self.clone()
    }
}

/// Where matrices' rows and columns lie among three last axes, such as those of a product.
#[derive(Clone, Copy)]
pub(super) enum Placement {
    FirstAndSecond,
    FirstAndThird,
    SecondAndThird,
    ThirdAndSecond,
}

impl Placement {
    /// Moves a term, whose layouts broadcast to matrices, to the points of a shape that has one more axis.
    pub(super) fn apply(self, term: &Term) -> Term {
        let view = |layout: &Layout| {
            let layout = layout.spliced(0, 0, 2usize.saturating_sub(layout.shape().len()));
            let row_axis = layout.shape().len() - 2;
            Ok(match self {
                Self::FirstAndSecond => layout.spliced(row_axis + 2, 0, 1),
                Self::FirstAndThird => layout.spliced(row_axis + 1, 0, 1),
                Self::SecondAndThird => layout.spliced(row_axis, 0, 1),
                Self::ThirdAndSecond => {
                    layout.with_swapped_axes(row_axis, row_axis + 1)?.spliced(row_axis, 0, 1)
                }
            })
        };
        view_all(from_ref(term), view).expect(HAS_AXES).remove(0)
    }
}

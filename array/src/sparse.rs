//! Sparse matrices.

use crate::engine::Segments;
use crate::error::{ensure, error};
use crate::layout::{Layout, check_broadcast};
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage, Term};
use crate::{
    Array, ArrayView, ArrayViewMut, Boundary, Expr, Expression, Expressions, Integer, Number,
    Order, OutOfRange, Result, Side, ops, s,
};
use cluda_kernels::ir::Function;
use std::fmt;

/// A sparse matrix in compressed sparse row form. Each row's entries are in order of column, with one at
/// most in each place.
///
/// Indices are 32-bit, so the columns, and the rows and entries together, number fewer than 2^32.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let rows = Array::from_slice(&device, &[1, 0, 1, 1])?;
/// let columns = Array::from_slice(&device, &[2, 0, 0, 2])?;
/// let values = Array::from_slice(&device, &[1.0f32, 2.0, 3.0, 4.0])?;
/// let a = Csr::from_triplets([2, 3], &rows, &columns, &values)?; // [[2, 0, 0], [3, 0, 5]]
/// let x = Array::from_slice(&device, &[1.0, 10.0, 100.0])?;
/// assert_eq!(a.dot(&x)?.to_vec()?, [2.0, 503.0]);
/// # Ok::<(), cluda::Error>(())
/// ```
pub struct Csr<T: Number> {
    shape: [usize; 2],
    rows: Segments,
    columns: Array<u32>,
    values: Array<T>,
}

const MOST: usize = u32::MAX as usize;
/// What can be wrong with a triplet. One pass finds the worse.
const OUT_OF_ORDER: u8 = 1;
const OUT_OF_RANGE: u8 = 2;

impl<T: Number> Csr<T> {
    /// The matrix with a value at each row and column of three vectors, which broadcast together and may
    /// be in any order. Values in one place are summed. Triplets that are already in order of row and then of
    /// column are not sorted again. This **waits**.
    ///
    /// # Errors
    /// If an index is negative or out of range, or the matrix is too large.
    pub fn from_triplets<'a, I: Integer>(
        shape: [usize; 2],
        rows: impl Into<Expr<'a, I>>,
        columns: impl Into<Expr<'a, I>>,
        values: impl Into<Expr<'a, T>>,
    ) -> Result<Self> {
        ensure!(
            shape[0] < MOST && shape[1] <= MOST,
            Shape,
            "a sparse matrix's indices are 32-bit, so its shape cannot be {shape:?}"
        );
        check_not_recording("the making of a `Csr`")?;
        let (rows, columns) = (rows.into(), columns.into());
        // An index that is negative or too large for its half becomes one that no shape allows.
        let half = |indices: &Expr<'a, I>| indices.cast::<u64>().minimum(MOST as u64);
        let (mut places, mut values) =
            (half(&rows) << 32 | half(&columns), values.into()).eval()?;
        ensure!(
            places.ndim() == 1,
            Shape,
            "triplets are vectors, not of the shape {:?}",
            places.shape()
        );
        // The stored indices are checked, since computing an expression again need not round it alike.
        let axes = [(rows, 32, shape[0], "row"), (columns, 0, shape[1], "column")];
        let is_wrong = |shift: u64, len: usize| (&places >> shift & MOST as u64).ge(len as u64);
        let is_late = places.shift(0, 1, Boundary::Edge).ge(&places)
            & Expr::<u64>::coordinate(places.queue(), places.shape(), 0).gt(0);
        let faults = (is_wrong(32, shape[0]) | is_wrong(0, shape[1]))
            .if_else(OUT_OF_RANGE, is_late.if_else(OUT_OF_ORDER, 0));
        let worst = if places.is_empty() { 0 } else { faults.max()?.item()? };
        for (given, shift, len, name) in axes {
            let is_wrong = is_wrong(shift, len);
            if worst == OUT_OF_RANGE && is_wrong.any()?.item()? {
                let at = is_wrong.argmax()?.item()? as usize;
                let mut index = Array::zeros(places.queue(), [])?;
                index.assign(given.broadcast(places.shape()).slice(s![at]))?;
                let index = index.item()?;
                return Err(error!(
                    Index,
                    "triplet {at} has the {name} {index:?}, which is out of range for the shape {shape:?}"
                ));
            }
        }

        if worst == OUT_OF_ORDER {
            places.sort_pairs(0, &mut values)?;
            (places, values) = values.reduce_by_key(&places, |a, b| a + b)?;
        }
        let len = places.len();
        ensure!(
            len + shape[0] < MOST,
            Shape,
            "a sparse matrix's indices are 32-bit, so it cannot have {len} entries in {} rows",
            shape[0]
        );
        let row_starts = Expr::<u64>::coordinate(places.queue(), [shape[0] + 1], 0) << 32;
        let offsets = places.searchsorted(row_starts, Side::Left).cast::<u32>().into_formula()?;
        // SAFETY: the places are sorted, and all are before the start of the row after the last.
        let rows = unsafe { ops::segments::tile(offsets, len) }?;
        Ok(Self { shape, rows, columns: places.cast().eval()?, values })
    }

    /// The matrix whose row `r` has the columns and values from `offsets[r]` up to `offsets[r + 1]`, in any
    /// order. This **waits**.
    ///
    /// # Errors
    /// As for [`from_triplets`](Self::from_triplets), or unless there is an offset for each row and one
    /// more, which run from 0 to the number of entries and never decrease.
    pub fn from_offsets<'a, I: Integer>(
        shape: [usize; 2],
        offsets: impl Into<Expr<'a, I>>,
        columns: impl Into<Expr<'a, I>>,
        values: impl Into<Expr<'a, T>>,
    ) -> Result<Self> {
        check_not_recording("the making of a `Csr`")?;
        let (offsets, columns) = (offsets.into(), columns.into());
        let own = offsets.shape()?;
        ensure!(
            own == [shape[0].saturating_add(1)],
            Shape,
            "offsets of the shape {own:?} do not fit a matrix of {shape:?}"
        );
        let offsets = ops::segments::checked_offsets(columns.shape()?, offsets.into_formula()?)?;
        let (len, values) = (columns.shape()?[0], values.into());
        check_broadcast(values.shape()?, &[len])?;
        let rows = row_of_each(Expr::new(Ok(offsets)), len)?;
        Self::from_triplets(shape, rows.cast::<i64>(), columns.cast(), values)
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Where each row's entries start, and where the last one's end.
    pub fn offsets(&self) -> ArrayView<'_, u32> {
        ArrayView::new(self.rows.offsets().clone())
    }

    /// The column of each entry.
    pub fn columns(&self) -> ArrayView<'_, u32> {
        self.columns.view()
    }

    /// The value of each entry. Some may be zero.
    pub fn values(&self) -> ArrayView<'_, T> {
        self.values.view()
    }

    /// The value of each entry, for writing.
    pub fn values_mut(&mut self) -> ArrayViewMut<'_, T> {
        self.values.view_mut()
    }

    /// The product with a vector. Its time depends on the numbers of rows and entries, not on how unevenly
    /// those are spread, and floats give the same bits on every run.
    ///
    /// An expression is computed for each entry that uses it, so `eval` a costly one first.
    ///
    /// # Errors
    /// If the vector has another length or device.
    pub fn dot<'a>(&self, x: impl Into<Expr<'a, T>>) -> Result<Array<T>> {
        let x = x.into();
        let queue = x.clone().into_formula()?.queue_to_write(&self.values.storage)?;
        let mut product = Array::new(Storage::uninit(&queue, T::TYPE, &self.shape[..1])?);
        self.dot_into(x, &mut product).map(|()| product)
    }

    /// [`dot`](Self::dot) into an existing vector.
    pub fn dot_into<'a, 'o>(
        &self,
        x: impl Into<Expr<'a, T>>,
        out: impl Into<ArrayViewMut<'o, T>>,
    ) -> Result<()> {
        let x = x.into().into_formula()?;
        let out = out.into().storage;
        let shape = self.shape;
        ensure!(
            x.shape[..] == shape[1..] && out.shape() == &shape[..1],
            Shape,
            "cannot multiply a matrix of the shape {shape:?} by {:?} to give {:?}",
            x.shape,
            out.shape()
        );
        self.multiply(x, &out)
    }

    /// The product with a matrix, or with a vector as for [`dot`](Self::dot). It has the same bits on every run.
    ///
    /// The result is in column-major order if `dense` is an array in that order, and otherwise in row-major order.
    ///
    /// # Errors
    /// If `dense` has another number of rows, more than two axes, or another device.
    pub fn matmul<'a>(&self, dense: impl Into<Expr<'a, T>>) -> Result<Array<T>> {
        let dense = dense.into().into_formula()?;
        ensure!(
            dense.shape.len() <= 2 && dense.shape.first() == Some(&self.shape[1]),
            Shape,
            "cannot multiply a sparse matrix of the shape {:?} by {:?}",
            self.shape,
            dense.shape
        );
        let order = match dense.term.layout().map(Layout::strides) {
            Some(&[down, across]) if down.abs() < across.abs() => Order::F,
            _ => Order::C,
        };
        let queue = dense.queue_to_write(&self.values.storage)?;
        let shape = [&self.shape[..1], &dense.shape[1..]].concat();
        let product = Storage::uninit_with(&queue, T::TYPE, &shape, order, None)?;
        self.multiply(dense, &product).map(|()| Array::new(product))
    }

    fn multiply(&self, dense: Formula, out: &Storage) -> Result<()> {
        let per_entry = [self.values.len(), 1];
        let values = Formula::load(&self.values.storage.reshaped(&per_entry[..out.shape().len()])?);
        let rows = ops::gather::take_clamped(dense, 0, Formula::load(&self.columns.storage))?;
        let products = rows.map(Term::computed).with(Function::Mul, values.map(Term::computed))?;
        crate::scheduler::run(&products.queue_to_write(out)?, |builder| {
            self.rows.sum(builder, products.term.clone(), out)
        })
    }

    /// The transpose, as a new matrix. This **waits**.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_transposed(&self) -> Result<Self> {
        Self::from_triplets(
            [self.shape[1], self.shape[0]],
            &self.columns,
            &self.row_of_each()?,
            &self.values,
        )
    }

    /// The main diagonal, with zeros where there is no entry.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_diagonal(&self) -> Result<Array<T>> {
        let mut diagonal = Array::zeros(self.values.queue(), [self.shape[0].min(self.shape[1])])?;
        let places = self.columns.eq(self.row_of_each()?).if_else(&self.columns, u32::MAX);
        diagonal.put_with(0, places, &self.values, OutOfRange::Skip).map(|()| diagonal)
    }

    fn row_of_each(&self) -> Result<Array<u32>> {
        row_of_each(self.offsets().cast(), self.values.len())?.eval()
    }
}

impl<T: Number> fmt::Debug for Csr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Csr")
            .field("shape", &self.shape)
            .field("values", &self.values)
            .finish_non_exhaustive()
    }
}

fn row_of_each(offsets: Expr<'_, u64>, entries: usize) -> Result<Expr<'_, u32>> {
    let entries = Expr::coordinate(offsets.clone().into_formula()?.own_queue()?, [entries], 0);
    Ok((offsets.searchsorted(entries, Side::Right) - 1).cast())
}

//! What every operation of dense linear algebra does with its operands and its results.

use crate::engine::dense::{Matrices, Procedure, epsilon};
use crate::error::{ensure, error};
use crate::layout::{Dims, MAX_RANK, broadcast_shapes, check_shape};
use crate::ops::types::Operation;
use crate::term::{Formula, Storage, Term, Terms, View};
use crate::{Queue, Result, scheduler};
use cluda_kernels::engines::dense::Failure;
use cluda_kernels::ir::Function::Eq;
use cluda_kernels::ir::Type;
use std::hash::Hash;

/// The kernels count rows and columns in 32 bits, and the SVD works on twice as many.
const MOST_ROWS: usize = 1 << 30;
/// The axes that the procedures add to a batch of matrices, for their blocks and their products.
const WORKING_AXES: usize = 3;

/// Results, and a `u32` status for each matrix of their batch.
pub(crate) struct Outcome<R> {
    pub(crate) results: R,
    pub(crate) status: Storage,
}

impl<R> Outcome<R> {
    pub(crate) fn map<S>(self, f: impl FnOnce(R) -> S) -> Outcome<S> {
        Outcome { results: f(self.results), status: self.status }
    }

    pub(super) fn try_map<S>(self, f: impl FnOnce(R) -> Result<S>) -> Result<Outcome<S>> {
        Ok(Outcome { results: f(self.results)?, status: self.status })
    }
}

/// Checks that an operand is a batch of matrices, and makes it cheap to view.
pub(super) fn matrices(operation: Operation, a: Formula) -> Result<Formula> {
    let (name, shape) = (operation.name(), &a.shape);
    ensure!(shape.len() >= 2, Shape, "`{name}` needs a matrix, but the shape is {shape:?}");
    let most_axes = MAX_RANK - WORKING_AXES;
    ensure!(
        shape.len() <= most_axes && a.rows().max(a.columns()) <= MOST_ROWS,
        Shape,
        "`{name}` takes at most {most_axes} axes, and {MOST_ROWS} rows or columns, but the shape is {shape:?}"
    );
    a.ready_to_view()
}

/// Like [`matrices`], for square ones.
pub(super) fn square(operation: Operation, a: Formula) -> Result<Formula> {
    let (name, a) = (operation.name(), matrices(operation, a)?);
    ensure!(
        a.rows() == a.columns(),
        Shape,
        "`{name}` needs a square matrix, but the shape is {:?}",
        a.shape
    );
    Ok(a)
}

/// Identity matrices of the same shape and type.
pub(super) fn identity_like(a: &Formula) -> Formula {
    let [row, column] = a.coordinates();
    Formula { term: row.compare(Eq, &column).cast(a.ty()), ..a.clone() }
}

/// About the most that rounding changes a QR factorisation or an SVD of some matrices, as a share of their size.
///
/// NumPy's figure is the longer side times ε, which for a million rows of `f32` is an eighth. With sums in several levels,
/// the errors grow only as the root of that side.
pub(super) fn rounding_error(a: &Formula) -> f64 {
    let (shorter, longer) = (a.rows().min(a.columns()), a.rows().max(a.columns()));
    (shorter as f64 + (longer as f64).sqrt()) * epsilon(a.ty())
}

/// Checks a product, and any operand `b` of it that has not been checked. An `earlier` failure of its factors comes first.
pub(super) fn checked_product(
    operation: Operation,
    product: Storage,
    b: Option<&Formula>,
    earlier: &Storage,
) -> Result<Outcome<[Storage; 1]>> {
    let (call, earlier) =
        (Call::new(operation, product.queue(), product.batch()), Formula::load(earlier));
    let inputs = Vec::from_iter([&earlier].into_iter().chain(b));
    call.run(&inputs, (), [product], |procedure, [product]| {
        procedure.check_finite(product, Failure::Overflow)?;
        b.map_or(Ok(()), |b| procedure.check_finite(b, Failure::NonFinite))?;
        procedure.inherit(&earlier)?;
        procedure.spoil(product);
        Ok(())
    })
}

/// Right-hand sides, as the columns of matrices that have the whole batch.
pub(super) struct Sides {
    pub(super) b: Formula,
    /// As in NumPy, `b` is a vector only if it has one axis. The solution then has no axis of columns.
    is_vector: bool,
}

impl Sides {
    pub(super) fn new(operation: Operation, a: &Formula, b: Formula) -> Result<Self> {
        let (name, given) = (operation.name(), b.shape.clone());
        let mismatch = |why: String| {
            error!(
                Shape,
                "`{name}` cannot take the shape {:?} with a right-hand side of {given:?}: {why}",
                a.shape
            )
        };
        let is_vector = given.len() == 1;
        let mut b = match given.len() {
            0 => return Err(mismatch("that needs an axis".into())),
            1 => b.viewed(|layout| layout.with_new_axis(1))?,
            _ => matrices(operation, b)?,
        };
        if b.rows() != a.rows() {
            let is_batch_of_vectors = !is_vector && b.columns() == a.rows();
            let hint = if is_batch_of_vectors {
                ", so give a batch of vectors a last axis of 1"
            } else {
                ""
            };
            return Err(mismatch(format!("they have {} and {} rows{hint}", a.rows(), b.rows())));
        }
        let batch = broadcast_shapes(a.batch(), b.batch())
            .map_err(|_| mismatch("their leading axes do not broadcast together".into()))?;
        b.depend_on(a)?;
        b.shape = [&batch[..], &[b.rows(), b.columns()]].concat().into();
        check_shape(&b.shape)?;
        Ok(Self { b, is_vector })
    }

    /// A solution in the shape that the user expects.
    pub(super) fn shaped(&self, x: Storage) -> Storage {
        if self.is_vector {
            x.with_layout(x.layout().spliced(x.shape().len() - 1, 1, 0))
        } else {
            x
        }
    }
}

/// One procedure on a batch.
pub(super) struct Call {
    operation: Operation,
    queue: Queue,
    batch: Dims,
}

impl Call {
    pub(super) fn new(operation: Operation, queue: &Queue, batch: &[usize]) -> Self {
        Self { operation, queue: queue.clone(), batch: batch.into() }
    }

    /// A call on the queue and the batch of some matrices.
    pub(super) fn on(operation: Operation, matrices: &Formula) -> Result<Self> {
        Ok(Self::new(operation, matrices.own_queue()?, matrices.batch()))
    }

    /// Uninitialised memory, with these axes after the batch's.
    pub(super) fn result(&self, ty: Type, own_axes: &[usize]) -> Result<Storage> {
        Storage::uninit(&self.queue, ty, &[&self.batch, own_axes].concat())
    }

    /// Runs the steps, unless an input is empty. They use no memory but that of the inputs and the results, and depend on
    /// nothing else but `settings`.
    pub(super) fn run<const N: usize>(
        &self,
        inputs: &[&Formula],
        settings: impl Hash,
        results: [Storage; N],
        add_steps: impl Fn(&Procedure<'_>, &[View; N]) -> Result<()>,
    ) -> Result<Outcome<[Storage; N]>> {
        let status = self.result(Type::U32, &[])?;
        let views = results.each_ref().map(|result| result.view().clone());
        let written = Vec::from_iter(views.iter().chain([status.view()]));
        let terms = Terms::from_iter(inputs.iter().map(|input| Term::clone(&input.term)));
        let shapes = Vec::from_iter(inputs.iter().map(|input| &input.shape));
        let is_empty = inputs.iter().any(|input| input.len() == 0);
        let description = (self.operation as u32, shapes, settings);
        scheduler::run_procedure(&self.queue, &description, &written, &terms, |builder| {
            let procedure = Procedure::new(builder, &status)?;
            if is_empty { Ok(()) } else { add_steps(&procedure, &views) }
        })?;
        Ok(Outcome { results, status })
    }
}

/// A batch of vectors as matrices of one row.
pub(super) fn as_row(vectors: &View) -> View {
    vectors.with_layout(vectors.layout().spliced(vectors.shape().len() - 1, 0, 1))
}

/// A batch of numbers as matrices of one element.
pub(super) fn as_element(numbers: &View) -> View {
    numbers.with_layout(numbers.layout().spliced(numbers.shape().len(), 0, 2))
}

//! The steps that factorisations are made of, and the statuses that they report to.

use super::matrices::{Matrices, Placement};
use super::numbers::{inverse_scale, is_not_finite, not_a_number, size};
use crate::engine::{Domain, product, reduce};
use crate::layout::{Dims, check_shape};
use crate::term::{Builder, Formula, Operator, Term, Terms, View};
use crate::{Result, scheduler};
use cluda_kernels::engines::Request;
use cluda_kernels::engines::dense::large::{
    COUNTERS, COUNTERS_LEN, FactorPanel, INTEGER_SCRATCH, MATRIX, PHASES, Panel, Phases,
};
use cluda_kernels::engines::dense::{Failure, SCRATCH};
use cluda_kernels::engines::product::Multiply;
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::ir::Function::{Eq, Maximum, Mul, Ne, Sub};
use cluda_kernels::ir::{Root, Type};
use cluda_kernels::plan::{AxisSet, Target, VECTOR_BYTES};
use smallvec::smallvec;
use std::slice::from_ref;

/// The most arrays that a step reads or writes besides those of a user's expression.
pub(super) const OWN_STREAMS: usize = 10;
/// A workspace's rows start at multiples of this, if they are several times as long.
const CACHE_LINE_BYTES: usize = 128;
/// Rows that are a multiple of this apart would crowd a few sets of a cache.
const CONFLICTING_BYTES: usize = 1 << 10;

/// Adds steps for a batch of matrices, none of which is empty.
#[derive(Clone)]
pub(crate) struct Procedure<'a> {
    pub(super) builder: &'a Builder<'a>,
    /// A `u32` for each matrix, as a matrix of one element.
    status: View,
}

/// What has one scale.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scaling {
    EachColumn,
    EachMatrix,
}

impl<'a> Procedure<'a> {
    /// Starts by clearing the statuses, whose shape is the batch's.
    pub(crate) fn new(builder: &'a Builder<'a>, status: &View) -> Result<Self> {
        let status = status.with_layout(status.layout().spliced(status.shape().len(), 0, 2));
        let this = Self { builder, status };
        this.assign(&this.status, Term::zero(Type::U32))?;
        Ok(this)
    }

    /// The same, for matrices that have been [stacked](Matrices::stacked), and share a status.
    pub(super) fn for_parts(&self) -> Self {
        Self { builder: self.builder, status: self.status.stacked(1) }
    }

    /// The same batch, with statuses that no user sees.
    pub(super) fn with_new_statuses(&self) -> Result<Self> {
        Self::new(self.builder, &self.builder.temporary(Type::U32, self.status.batch())?)
    }

    /// The same, for steps on vectors along one axis, whose other axes are the batch.
    pub(super) fn along(&self, axis: usize) -> Self {
        let batch = self.status.layout().spliced(self.status.row_axis(), 2, 0);
        Self { builder: self.builder, status: self.status.with_layout(batch.spliced(axis, 0, 1)) }
    }

    pub(super) fn target(&self) -> &'a Target {
        self.builder.target()
    }

    /// Uninitialised matrices of a shape, whose rows are padded for speed.
    pub(super) fn workspace(&self, ty: Type, shape: &[usize]) -> Result<View> {
        let (&columns, outer) = shape.split_last().expect("a matrix has two axes");
        let bytes = columns * ty.size();
        let alignment = if bytes < 4 * CACHE_LINE_BYTES { VECTOR_BYTES } else { CACHE_LINE_BYTES };
        let mut padded = bytes.next_multiple_of(alignment);
        if padded.is_multiple_of(CONFLICTING_BYTES) {
            padded += CACHE_LINE_BYTES;
        }
        let all = self.builder.temporary(ty, &[outer, &[padded / ty.size()]].concat())?;
        Ok(all.block(.., ..columns))
    }

    /// An uninitialised, contiguous column for each of some matrices.
    pub(super) fn column(&self, ty: Type, like: &impl Matrices, len: usize) -> Result<View> {
        self.builder.temporary(ty, &like.resized(len, 1))
    }

    /// The same values, in a form that any step can read.
    pub(super) fn fitted(&self, values: &Formula) -> Result<Formula> {
        let terms = from_ref(&values.term);
        let term = scheduler::fit(self.builder, &values.shape, terms, OWN_STREAMS)?.remove(0);
        Ok(Formula { term, ..values.clone() })
    }

    /// Writes a value, which reads its destination at no other point.
    pub(super) fn assign(&self, to: &View, value: Term) -> Result<()> {
        scheduler::assign(self.builder, &[to], &[value])
    }

    /// Some values in a new workspace.
    pub(super) fn copied(&self, values: &Formula) -> Result<View> {
        let copy = self.workspace(values.ty(), &values.shape)?;
        self.assign(&copy, values.term()).map(|()| copy)
    }

    /// Runs stores and [flags](Self::flag) of fitted values at the points of some matrices. No store is read at another point.
    pub(super) fn for_each(&self, points: &impl Matrices, effects: &[Term]) {
        // SAFETY: the only scatters are this module's, whose offsets are those of views. Flags are atomic.
        unsafe { self.builder.for_each(points.dims(), effects) }
    }

    /// The effect that records a failure if a condition holds.
    pub(super) fn flag(&self, condition: Term, failure: Failure) -> Term {
        self.raise(Term::scalar(failure.code()), condition)
    }

    /// The effect that records a status, unless it is zero.
    pub(super) fn report(&self, status: Term) -> Term {
        let has_failed = status.compare(Ne, &Term::zero(Type::U32));
        self.raise(status, has_failed)
    }

    fn raise(&self, status: Term, condition: Term) -> Term {
        let offset = Term::position(self.status.layout().clone());
        // SAFETY: those are the offsets of the statuses.
        unsafe { Term::scatter_by(Maximum, self.status.memory(), offset, status, Some(condition)) }
    }

    /// Copies values, and records a failure for any that is not finite.
    pub(super) fn copy_checked(&self, to: &View, from: &Formula, failure: Failure) -> Result<()> {
        let value = self.fitted(from)?.term;
        self.for_each(to, &[self.flag(is_not_finite(&value), failure), Term::store(to, value)]);
        Ok(())
    }

    /// Records a failure for each matrix in which a condition holds anywhere.
    pub(crate) fn fail_where(&self, condition: &Formula, failure: Failure) -> Result<()> {
        let shape = self.status.resized(condition.rows(), condition.columns());
        let condition = self.fitted(&Formula { shape, ..condition.clone() })?;
        self.for_each(&condition, &[self.flag(condition.term(), failure)]);
        Ok(())
    }

    /// Records a failure for each matrix that has an element which is not finite.
    pub(crate) fn check_finite(&self, values: &impl Matrices, failure: Failure) -> Result<()> {
        self.fail_where(&values.values().map(|value| is_not_finite(&value)), failure)
    }

    /// Gives each matrix the status of an earlier procedure, where that failed, since it is the cause of any failure here.
    pub(crate) fn inherit(&self, earlier: &Formula) -> Result<()> {
        let earlier = earlier.through(|layout| layout.spliced(earlier.shape.len(), 0, 2)).term;
        let is_sound = earlier.compare(Eq, &Term::zero(Type::U32));
        self.assign(&self.status, is_sound.select(&self.status.term(), &earlier))
    }

    /// Whether a matrix has not failed so far.
    pub(super) fn is_sound(&self) -> Term {
        Term::load(&self.status).compare(Eq, &Term::zero(Type::U32))
    }

    /// Fills the results of failed matrices with NaN. It touches no others.
    pub(crate) fn spoil(&self, results: &View) {
        let (offset, value) =
            (Term::position(results.layout().clone()), not_a_number(results.ty()));
        // SAFETY: those are the offsets of the results.
        let fill =
            unsafe { Term::scatter(results.memory(), offset, value, Some(self.is_sound().not())) };
        self.for_each(results, &[fill]);
    }

    /// Finds the powers of two that bring the largest of some fitted values to about 1, and checks that they are finite.
    pub(super) fn scales(&self, values: &Formula, scaling: Scaling) -> Result<View> {
        let down = AxisSet::only(values.row_axis());
        let axes =
            if scaling == Scaling::EachColumn { down } else { down.with(values.row_axis() + 1) };
        let scales = self.builder.temporary(values.ty().real(), &axes.collapsed(&values.shape))?;
        let (domain, size) = (self.domain(values, axes), size(&values.term));
        reduce(domain, from_ref(&size), &Operator::of(Maximum, &size), |largest| {
            let check = self.flag(is_not_finite(&largest[0]), Failure::NonFinite);
            smallvec![Term::store(&scales, inverse_scale(&largest[0])), check]
        })?;
        Ok(scales)
    }

    /// A value times its scale. A matrix that has failed becomes zero, so that no later step meets NaN.
    pub(super) fn scaled(&self, value: &Term, scales: &View) -> Term {
        self.is_sound().select(&value.with_real(Mul, &scales.term()), &Term::zero(value.ty()))
    }

    pub(super) fn domain<'b>(&'b self, points: &'b impl Matrices, axes: AxisSet) -> Domain<'b> {
        Domain { builder: self.builder, shape: points.dims(), axes }
    }

    /// `to = a b`, for fitted factors that are apart from `to`.
    pub(super) fn multiply(&self, to: &View, a: &impl Matrices, b: &impl Matrices) -> Result<()> {
        self.product(to, a, b, |product| product)
    }

    /// `to -= a b`, likewise.
    pub(super) fn subtract_product(
        &self,
        to: &View,
        a: &impl Matrices,
        b: &impl Matrices,
    ) -> Result<()> {
        self.product(to, a, b, |product| to.term().with(Sub, &product))
    }

    /// `to = epilogue(a b)`, likewise.
    pub(super) fn product(
        &self,
        to: &View,
        a: &impl Matrices,
        b: &impl Matrices,
        epilogue: impl FnOnce(Term) -> Term,
    ) -> Result<()> {
        if to.len() == 0 {
            return Ok(());
        }
        let shape = [to.batch(), &[to.rows(), a.columns(), to.columns()]].concat();
        check_shape(&shape)?;
        let axis = to.row_axis() + 1;
        let factors = [
            Placement::FirstAndSecond.apply(&a.term()),
            Placement::SecondAndThird.apply(&b.term()),
        ];
        let store = Term::store(to, epilogue(Term::state_field(&TOTAL, 0, to.ty())));
        let domain = Domain { builder: self.builder, shape: &shape, axes: AxisSet::only(axis) };
        let request = Multiply { shares_kernels: true, ..Multiply::along(axis) };
        product::multiply(domain, request, factors, &[Placement::FirstAndThird.apply(&store)])
    }

    /// Adds the launches of a kernel for large matrices, each of whose operands has the same batch.
    ///
    /// # Safety
    /// The operands have the sizes and the pitches that the requests say.
    pub(super) unsafe fn run_phases<R: Into<Request>>(
        &self,
        launches: Vec<Phases<R>>,
        operands: &[(&'static Root, &View)],
    ) {
        let addresses = Addresses::of(operands);
        for Phases { request, range } in launches {
            let phases = [range.start, range.end].map(|phase| Term::index(phase as isize));
            // SAFETY: the caller keeps the same contract.
            unsafe { addresses.launch(self.builder, request, &phases) };
        }
    }

    /// Factorises a tall panel, whose operands lack only the kernel's scratch arrays.
    ///
    /// # Safety
    /// The operands are those that `kind` names, with an element for each column of `panel` or a square of them.
    pub(super) unsafe fn run_panel(
        &self,
        kind: Panel,
        panel: &View,
        operands: &[(&'static Root, &View)],
    ) -> Result<()> {
        let (batch, size) = (panel.batch().iter().product(), [panel.rows(), panel.columns()]);
        let request = FactorPanel::new(kind, batch, size, pitch(panel), self.target());
        let mut own = vec![
            (&MATRIX, panel.clone()),
            (&SCRATCH, self.column(panel.ty(), panel, request.scratch_len())?),
        ];
        if kind == Panel::Lu {
            own.push((
                &INTEGER_SCRATCH,
                self.column(Type::I32, panel, request.integer_scratch_len())?,
            ));
        }
        if request.needs_counters(self.target()) {
            let counters = self.builder.temporary(Type::U64, &[COUNTERS_LEN, 1])?;
            self.assign(&counters, Term::zero(Type::U64))?;
            own.push((
                &COUNTERS,
                counters.with_layout(counters.layout().broadcast(&panel.resized(COUNTERS_LEN, 1))?),
            ));
        }
        let all = own.iter().map(|(root, view)| (*root, view)).chain(operands.iter().copied());
        // SAFETY: the request has the panel's sizes, the scratch arrays have the request's, and the caller vouches for the rest.
        unsafe { self.run_phases(request.launches(self.target()), &Vec::from_iter(all)) };
        Ok(())
    }

    /// Like [`run_phases`](Self::run_phases), for a kernel that has none.
    ///
    /// # Safety
    /// As for that.
    pub(super) unsafe fn run(
        &self,
        request: impl Into<Request>,
        operands: &[(&'static Root, &View)],
    ) {
        // SAFETY: the caller keeps the same contract.
        unsafe { Addresses::of(operands).launch(self.builder, request, &[]) };
    }
}

/// The address of the first element of each operand's matrices, at the points of their batch.
struct Addresses {
    batch: Dims,
    roots: Vec<&'static Root>,
    terms: Terms,
}

impl Addresses {
    fn of(operands: &[(&'static Root, &View)]) -> Self {
        let address = |(_, view): &(_, &View)| {
            let starts = Term::position(view.layout().spliced(view.row_axis(), 2, 0));
            // SAFETY: whoever launches them vouches for the kernel's accesses.
            unsafe { Term::address(view.memory(), view.ty(), starts, true) }
        };
        Self {
            batch: operands[0].1.batch().into(),
            roots: operands.iter().map(|&(root, _)| root).collect(),
            terms: operands.iter().map(address).collect(),
        }
    }

    /// # Safety
    /// As for [`Procedure::run_phases`].
    unsafe fn launch(&self, builder: &Builder<'_>, request: impl Into<Request>, phases: &[Term]) {
        let operands = self.roots.iter().copied().zip(self.terms.iter().map(from_ref));
        let roots = Vec::from_iter(operands.chain([(&PHASES, phases)]));
        // SAFETY: each matrix's work-groups keep to its own operands, and to parts of them that no other writes in that phase.
        unsafe { builder.launch(&self.batch, request, &roots) };
    }
}

/// The elements from one row of a matrix to the next.
///
/// # Panics
/// Unless its rows are contiguous, and in order.
pub(super) fn pitch(matrices: &View) -> usize {
    let &[.., down, across] = matrices.layout().strides() else { unreachable!("it has two axes") };
    assert!(across == 1 || matrices.columns() == 1, "a row is not contiguous");
    usize::try_from(down).expect("the rows are in order")
}

/// Where a recursive algorithm cuts a length: at a power of two, so that most blocks are aligned, but no later than `most`.
pub(super) fn split(len: usize, most: usize) -> usize {
    (len.next_power_of_two() / 2).min(most)
}

//! Direct convolutions of floats, as deferred work: sums of the products of a signal's windows with a filter.
//!
//! Each sum is first taken with fused multiply-adds. A sum that is not finite is taken again with a *careful* state of
//! three fields: the plain sum, the sum of the products in which a factor is infinite or NaN, and the sum of the other
//! products with each factor scaled down. If every factor is finite, then a partial sum has overflowed, which the
//! scaled sum cannot do. What underflows in the scaled sum is far below the rounding error of the terms that
//! overflowed.

use super::domain::Domain;
use super::reduce::reduce_with_shortcut;
use crate::Result;
use crate::layout::Dims;
use crate::runtime::Words;
use crate::term::{
    Consumer, Epilogue, Operator, Primitive, Prologue, Scheduling, Term, Terms, View, instructions,
};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::engines::window::{IS_FINAL, QUICK_STEP};
use cluda_kernels::ir::Function::{
    Add, And, Complex, CopySign, Eq, Im, IsFinite, Lt, Mul, MulAdd, Neg, Re,
};
use cluda_kernels::ir::{LEFT, Type};
use cluda_kernels::plan::{AxisSet, Rates};
use smallvec::{SmallVec, smallvec};

/// The streams to reserve in a kernel: for the result, for the careful state's fields if the sums are split, and for
/// its constants.
const OWN_STREAMS: usize = 6;

/// The sums along some axes, which the result keeps with one point each. Its inputs are the windows and the filter.
pub(crate) struct Convolution {
    /// The shape that the inputs broadcast to.
    pub(crate) shape: Dims,
    pub(crate) axes: AxisSet,
    /// Whether the windows reach beyond the signal, into [`padding`](Self::padding).
    pub(crate) is_padded: bool,
    pub(crate) ty: Type,
}

impl Convolution {
    /// What lies beyond a signal: a negative zero, which takes no part in a sum. A plain zero would not do, since that times
    /// infinity is NaN.
    pub(crate) fn padding(ty: Type) -> Term {
        Term::float(ty.real(), -0.0).cast(ty)
    }

    /// A signal's value, with a negative zero made positive so that it cannot be taken for padding.
    pub(crate) fn unlike_padding(value: &Term) -> Term {
        value.with(Add, &Term::zero(value.ty()))
    }

    fn careful_state(&self, signal: &Term, tap: &Term) -> Terms {
        let (zero, real) = (Term::zero(self.ty), self.ty.real());
        let mut product = signal.with(Mul, tap);
        if self.is_padded {
            let (part, no_part) = (signal.map(Re, real), Term::zero(real));
            let is_negative = Term::float(real, 1.0).with(CopySign, &part).compare(Lt, &no_part);
            product = part.compare(Eq, &no_part).with(And, &is_negative).select(&zero, &product);
        }
        let are_finite = is_finite(signal).with(And, &is_finite(tap));
        let down = self.scale(-1);
        let scaled = signal.with_real(Mul, &down).with(Mul, &tap.with_real(Mul, &down));
        smallvec![
            product.clone(),
            are_finite.select(&zero, &product),
            are_finite.select(&scaled, &zero)
        ]
    }

    /// The power of two that scales a factor down if `sign` is -1, and back up if it is 1.
    fn scale(&self, sign: i32) -> Term {
        let exponent = if self.ty.real() == Type::F32 { 80 } else { 528 };
        Term::float(self.ty.real(), 2f64.powi(sign * exponent))
    }

    /// The convolution's value, in terms of the careful state's [`TOTAL`].
    fn result(&self) -> Term {
        let [plain, non_finite, scaled] =
            [0, 1, 2].map(|field| Term::state_field(&TOTAL, field, self.ty));
        let up = self.scale(1);
        let restored = scaled.with_real(Mul, &up).with_real(Mul, &up);
        is_finite(&plain).select(&plain, &is_finite(&non_finite).select(&restored, &non_finite))
    }

    fn add_steps(
        &self,
        inputs: &[Term],
        stores: &[Term],
        scheduler: &dyn Scheduling,
    ) -> Result<()> {
        let state = self.careful_state(&inputs[0], &inputs[1]);
        let sum = Term::state_field(&LEFT, 0, self.ty);
        let (step, is_final) = ([multiply_add(&inputs[0], &inputs[1], &sum)], [is_finite(&sum)]);
        let domain = Domain { builder: scheduler.builder(), shape: &self.shape, axes: self.axes };
        let shortcut = [(&QUICK_STEP, &step[..]), (&IS_FINAL, &is_final)];
        reduce_with_shortcut(domain, &state, &Operator::fieldwise(Add, &state), stores, &shortcut)
    }
}

impl Primitive for Convolution {
    fn results(&self) -> SmallVec<[(Type, Dims); 1]> {
        smallvec![(self.ty, self.axes.collapsed(&self.shape))]
    }

    fn domain(&self) -> Dims {
        self.shape.clone()
    }

    fn instructions(&self, inputs: &[Term], rates: &Rates) -> f64 {
        let points = self.shape.iter().product::<usize>();
        let of_inputs = points / self.axes.points(&self.shape) * instructions(inputs, rates);
        points as f64 * rates.slowdown(self.ty) as f64 + of_inputs as f64
    }

    fn prologue(&self) -> Prologue {
        Prologue::Deferred
    }

    fn epilogue(&self) -> Epilogue {
        Epilogue::Strided
    }

    fn shares_overlaps(&self) -> bool {
        true
    }

    fn describe(&self, words: &mut Words) {
        words.push_fields(&(&self.shape, self.axes, self.is_padded));
    }

    fn store(&self, source: &Term, results: &[View], scheduler: &dyn Scheduling) -> Result<()> {
        let inputs = scheduler.fit(&self.shape, source.args(), OWN_STREAMS)?;
        self.add_steps(&inputs, &[Term::store(&results[0], self.result())], scheduler)
    }

    fn try_lead(
        &self,
        source: &Term,
        consumer: &Consumer,
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        let inputs = scheduler.fit(&self.shape, source.args(), OWN_STREAMS)?;
        let stores =
            consumer.sole_epilogue(self, source, &inputs, self.result(), OWN_STREAMS, scheduler)?;
        let Some(stores) = stores else { return Ok(false) };
        self.add_steps(&inputs, &stores, scheduler).map(|()| true)
    }
}

fn is_finite(value: &Term) -> Term {
    value.map(IsFinite, Type::Bool)
}

/// `a * b + sum`, with no product rounded.
fn multiply_add(a: &Term, b: &Term, sum: &Term) -> Term {
    let real = sum.ty().real();
    let fused = |a: &Term, b: &Term, sum: Term| {
        Term::apply(MulAdd, real, smallvec![a.clone(), b.clone(), sum])
    };
    if sum.ty() == real {
        return fused(a, b, sum.clone());
    }
    let [[a_re, a_im], [b_re, b_im], [re, im]] =
        [a, b, sum].map(|own| [Re, Im].map(|part| own.map(part, real)));
    let re = fused(&a_im.map(Neg, real), &b_im, fused(&a_re, &b_re, re));
    let im = fused(&a_im, &b_re, fused(&a_re, &b_im, im));
    Term::apply(Complex, sum.ty(), smallvec![re, im])
}

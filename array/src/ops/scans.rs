//! Scans along an axis.

use super::evaluate::readable_in_place;
use super::types::Operation;
use super::value::Value;
use crate::engine::Aggregate;
use crate::engine::{Domain, Running, Scan};
use crate::error::ensure;
use crate::layout::{Layout, check_axis, few};
use crate::term::{Formula, Operator, Storage, Term, Terms, view_all};
use crate::{Along, Axes, Result, engine, scheduler};
use cluda_kernels::ir::{Function, Type};
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::borrow::Cow;

/// A built-in scan.
#[derive(Clone, Copy)]
pub(crate) enum Cumulative {
    Sum,
    Product,
    Min,
    Max,
}

impl Cumulative {
    pub(crate) const fn operation(self) -> Operation {
        match self {
            Self::Sum => Operation::CumSum,
            Self::Product => Operation::CumProd,
            Self::Min => Operation::CumMin,
            Self::Max => Operation::CumMax,
        }
    }

    /// Its operator.
    pub(crate) fn function(self) -> Function {
        match self {
            Self::Sum => Function::Add,
            Self::Product => Function::Mul,
            Self::Min => Function::Minimum,
            Self::Max => Function::Maximum,
        }
    }

    /// Its operator's neutral element, in a type that it takes.
    pub(super) fn neutral(self, ty: Type) -> Term {
        match self {
            Self::Sum => Term::zero(ty),
            Self::Product => Value::one(ty).into_term(),
            Self::Min => Value::highest(ty).into_term(),
            Self::Max => Value::lowest(ty).into_term(),
        }
    }

    pub(crate) fn eval(self, input: Formula, along: Along) -> Result<Storage> {
        let ty = self.operation().result(&[input.ty()])?;
        self.eval_rounded(input, along, ty)
    }

    /// Like [`eval`](Self::eval), for values of the type `ty` that may have been widened for their arithmetic already.
    pub(crate) fn eval_rounded(self, input: Formula, along: Along, ty: Type) -> Result<Storage> {
        self.operation().check_into(&[input.ty().computed()], ty.computed())?;
        let result = Storage::uninit(input.own_queue()?, ty, &input.shape)?;
        self.run(input, along, &result).map(|()| result)
    }

    /// The scan as a value, along some axes in row-major order.
    pub(crate) fn over(self, input: Formula, axes: &Axes) -> Result<Formula> {
        let ty = self.operation().result(&[input.ty()])?;
        let (axes, _) = axes.resolve(&input.shape)?;
        // The placeholders of `update` stand for arrays, and those of an operator have no queue.
        let input = if input.queue.is_none() { input.outside_closures()? } else { input };
        if axes.points(&input.shape) == 1 || input.len() == 0 {
            return Ok(input);
        }
        let scan = Scan { shape: input.shape.clone(), axes, function: self.function(), ty };
        let term = Term::results_of(scan, smallvec![input.term.clone().computed()])?.remove(0);
        Ok(Formula { term, ..input })
    }

    pub(crate) fn write(self, input: Formula, along: Along, out: &Storage) -> Result<()> {
        self.operation().check_into(&[input.ty()], out.ty())?;
        self.run(readable_in_place(out, input)?, along, out)
    }

    fn run(self, input: Formula, along: Along, out: &Storage) -> Result<()> {
        let input = input.outside_closures()?;
        let state: Terms = smallvec![input.term.clone().computed()];
        let result = |running: &Running| {
            let [total, previous] =
                [&running.total, &running.previous].map(|state| state[0].clone().cast(out.ty()));
            smallvec![if along.exclusive {
                running.has_previous.select(&previous, &self.neutral(out.ty()))
            } else {
                total
            }]
        };
        let operator = Operator::of(self.function(), &state[0]);
        scan_along(&input, state, along, &operator, std::slice::from_ref(out), &result)
    }
}

/// The reduction that gives a scan's last result.
impl From<Cumulative> for Aggregate {
    fn from(kind: Cumulative) -> Self {
        match kind {
            Cumulative::Sum => Self::Sum,
            Cumulative::Product => Self::Product,
            Cumulative::Min => Self::Min,
            Cumulative::Max => Self::Max,
        }
    }
}

/// Scans a state at the points of a formula, and writes what `results` makes of it at each.
pub(super) fn scan_along(
    points: &Formula,
    mut state: Terms,
    along: Along,
    operator: &Operator,
    outs: &[Storage],
    results: &dyn Fn(&Running) -> Terms,
) -> Result<()> {
    let (shape, own) = (&points.shape[..], outs[0].shape());
    check_axis(along.axis, shape)?;
    ensure!(own == shape, Shape, "cannot write a result of the shape {shape:?} into {own:?}");
    let queue = points.queue_to_write(&outs[0])?;
    let mut outs = Cow::from(outs);
    if along.backwards {
        let flip = |layout: &Layout| layout.broadcast(shape)?.flipped(along.axis);
        state = view_all(&state, flip)?;
        for out in outs.to_mut() {
            *out = out.with_layout(flip(out.layout())?);
        }
    }
    let stores = |running: &Running| {
        Ok(few(outs.iter().zip(results(running)).map(|(out, value)| Term::store(out, value))))
    };
    scheduler::run(&queue, |builder| {
        let state = scheduler::fit(builder, shape, &state, 2 * outs.len() + 1)?;
        let domain = Domain { builder, shape, axes: AxisSet::only(along.axis) };
        engine::scan(domain, &state, operator, None, &stores)
    })
}

//! Scans along an axis.

use crate::engine::{Domain, Running};
use crate::error::ensure;
use crate::layout::{Layout, check_axis};
use crate::term::{Formula, Operator, Storage, Term, Terms, view_all};
use crate::{Along, Result, engine, scheduler};
use cluda_kernels::ir::Function;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::borrow::Cow;

/// A built-in scan.
pub(crate) struct Cumulative {
    function: Function,
    neutral: Term,
    along: Along,
}

impl Cumulative {
    pub(crate) fn new(function: Function, neutral: Term, along: Along) -> Self {
        Self { function, neutral, along }
    }

    pub(crate) fn eval(&self, input: Formula) -> Result<Storage> {
        let result = Storage::uninit(input.own_queue()?, input.term.ty(), &input.shape)?;
        self.write(input, &result)?;
        Ok(result)
    }

    pub(crate) fn write(&self, input: Formula, out: &Storage) -> Result<()> {
        let input = input.outside_closures()?;
        let state: Terms = smallvec![input.term.clone().computed()];
        let result = |running: &Running| {
            let [total, previous] =
                [&running.total, &running.previous].map(|state| state[0].clone().cast(out.ty()));
            smallvec![if self.along.exclusive {
                running.has_previous.select(&previous, &self.neutral)
            } else {
                total
            }]
        };
        let operator = Operator::of(self.function, &state[0]);
        scan_along(&input, state, self.along, &operator, std::slice::from_ref(out), &result)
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
        Ok(outs.iter().zip(results(running)).map(|(out, value)| Term::store(out, value)).collect())
    };
    scheduler::run(&queue, |builder| {
        let state = scheduler::fit(builder, shape, &state, 2 * outs.len() + 1)?;
        let domain = Domain { builder, shape, axes: AxisSet::only(along.axis) };
        engine::scan(domain, &state, operator, None, &stores)
    })
}

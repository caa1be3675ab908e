//! Linear interpolation in a table.

use super::gather;
use super::search::{Side, search};
use super::types::Operation;
use crate::error::ensure;
use crate::term::{Formula, Term};
use crate::{Error, Result, floats};
use cluda_kernels::ir::Function::{
    Abs, Add, And, Div, Eq, Ge, IsFinite, IsNan, Le, Maximum, Mul, Or, Sub,
};
use cluda_kernels::ir::Type;

/// NumPy's `interp`: the piecewise linear function through the points `(xs, ys)`, at some values. `xs` ascend, and the
/// function is constant beyond their ends.
pub(crate) fn interpolate(values: Formula, [xs, ys]: [Formula; 2]) -> Result<Formula> {
    Operation::Interp.check(&[values.ty(), xs.ty(), ys.ty()])?;
    ensure!(
        xs.shape.len() == 1 && xs.shape == ys.shape && xs.len() > 0,
        Shape,
        "can only interpolate between vectors of one length, not the shapes {:?} and {:?}",
        xs.shape,
        ys.shape
    );
    let mut after = search(xs.clone(), values.clone(), Side::Right)?;
    after.depend_on(&ys)?;
    let len = Term::scalar(xs.len() as u64);
    let one = Term::scalar(1u64);
    let is_outside = after.term.with(Sub, &one).compare(Ge, &len.with(Sub, &one));
    let point = |index: &Term| {
        let at = |of: &Formula| {
            gather::take_clamped(of.clone(), 0, after.clone().map(|_| index.clone()))
        };
        Ok::<_, Error>([at(&xs)?.term.computed(), at(&ys)?.term.computed()])
    };
    let [x0, y0] = point(&after.term.with(Maximum, &one).with(Sub, &one))?;
    let [x1, y1] = point(&after.term)?;

    let x = values.term.clone().computed();
    let between = on_line(&x, [&x0, &x1], [&y0, &y1]);
    let y = is_outside.with(Or, &x.compare(Eq, &x0)).select(&y0, &between);
    Ok(after.map(|_| x.map(IsNan, Type::Bool).select(&x, &y).cast(values.ty())))
}

/// The height at `x` of the line between two points, which `x` lies strictly between.
///
/// It is measured from the nearer point, so that a large height at the other cannot swamp it.
fn on_line(x: &Term, [x0, x1]: [&Term; 2], [y0, y1]: [&Term; 2]) -> Term {
    let number = |value| Term::float(x.ty(), value);
    let is_finite = |value: &Term| value.map(IsFinite, Type::Bool);
    // A difference that overflows is halved, and so is whatever it is combined with.
    let span = |from: &Term, to: &Term| {
        let scale = is_finite(&to.with(Sub, from)).select(&number(1.0), &number(0.5));
        (to.with(Mul, &scale).with(Sub, &from.with(Mul, &scale)), scale)
    };
    let ((run, x_scale), (rise, y_scale)) = (span(x0, x1), span(y0, y1));
    let is_near_start = x.with(Sub, x0).compare(Le, &x1.with(Sub, x));
    let distance = x.with(Sub, &is_near_start.select(x0, x1)).with(Mul, &x_scale);

    // Where the slope overflows or underflows, `distance / run * rise` does not.
    let slope = rise.with(Div, &run);
    let has_digits = slope.map(Abs, x.ty()).compare(Ge, &number(floats::least_normal(x.ty())));
    let change = is_finite(&slope)
        .with(And, &has_digits)
        .select(&slope.with(Mul, &distance), &distance.with(Div, &run).with(Mul, &rise));
    let height = is_near_start.select(y0, y1).with(Add, &change.with(Div, &y_scale));

    let height = is_finite(&rise).select(&height, &y0.with(Add, y1));
    y0.compare(Eq, y1).select(y0, &height)
}

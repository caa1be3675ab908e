//! Finds the keys that a mask hides, so that attention can skip them.

use super::weights::{scalar, unrounded};
use crate::engine::Aggregate;
use crate::layout::broadcast_shapes;
use crate::scheduler::varying_shape;
use crate::term::{Formula, Kind, Term, Terms, counter, view_all};
use crate::{Axes, Result};
use cluda_kernels::ir::Function::{Add, And, Div, Eq, Mul, Or, Select, Sub};
use smallvec::smallvec;

/// The most operations between a mask and the scores.
const MOST_DEPTH: usize = 8;
/// An array that is added to the scores is searched for minus infinity only if each element serves this many scores.
const LEAST_USES: usize = 4;

/// For each query, the first key that it sees and the one after the last. There are no such terms if no key is known to be hidden.
/// `table` has the shape and the queue of the scores.
pub(super) fn visible_keys(scores: &Term, table: &Formula) -> Result<Terms> {
    let Some(hidden) = hidden(scores, table.len(), MOST_DEPTH) else { return Ok(Terms::new()) };
    // A mask is usually the same for every head, and is then searched only once.
    let hidden = view_all(&[hidden], |layout| Ok(layout.unbroadcast()))?.remove(0);
    let keys = table.shape[table.shape.len() - 1];
    let shape = broadcast_shapes(&varying_shape(&hidden)?, &[keys])?;
    let (axis, ty) = (shape.len() - 1, counter(keys));
    let key = Term::coordinate(&shape, axis)?.cast(ty);
    let fold = |aggregate: Aggregate, if_hidden, otherwise: &Term| {
        let bounds = Formula::new(
            hidden.select(&Term::whole(ty, if_hidden), otherwise),
            &shape,
            table.queue.clone(),
        );
        aggregate.over(bounds, &Axes::from(axis)).map(|bound| bound.term)
    };
    Ok(smallvec![
        fold(Aggregate::Min, keys, &key)?,
        fold(Aggregate::Max, 0, &key.with(Add, &Term::whole(ty, 1)))?
    ])
}

/// A condition under which a score is minus infinity, unless NaN or an infinity has gone into it. It computes no product.
fn hidden(score: &Term, table_len: usize, depth: usize) -> Option<Term> {
    let score = unrounded(score);
    let of = |part: &Term| hidden(part, table_len, depth.checked_sub(1)?);
    let either =
        |a: Option<Term>, b: Option<Term>| a.into_iter().chain(b).reduce(|a, b| a.with(Or, &b));
    let is_positive =
        |factor| scalar(factor).is_some_and(|factor| factor > 0.0 && factor.is_finite());
    match (score.kind(), score.args()) {
        (Kind::Scalar(_), _) => (scalar(score)? == f64::NEG_INFINITY).then(|| Term::scalar(true)),
        (Kind::Load(_, layout), _) if layout.distinct_offsets() <= table_len / LEAST_USES => {
            Some(score.compare(Eq, &Term::float(score.ty(), f64::NEG_INFINITY)))
        }
        (Kind::Apply(Select), [condition, yes, no]) if !condition.defers() => either(
            of(yes).map(|hidden| condition.with(And, &hidden)),
            of(no).map(|hidden| condition.not().with(And, &hidden)),
        ),
        (Kind::Apply(Add), [a, b]) => either(of(a), of(b)),
        (Kind::Apply(Sub), [a, _]) => of(a),
        (Kind::Apply(Mul | Div), [a, b]) if is_positive(b) => of(a),
        (Kind::Apply(Mul), [a, b]) if is_positive(a) => of(b),
        _ => None,
    }
}

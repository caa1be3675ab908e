//! Recognises attention in its plain formula: a product whose left factor is the softmax, along the summed axis, of elementwise
//! work on another product.

mod mask;
mod weights;

use super::table::Table;
use crate::Result;
use crate::engine::Attention;
use crate::layout::{Dims, MAX_RANK, check_shape};
use crate::term::{Formula, Proxy, Term, Terms, with_more_axes};
use cluda_kernels::engines::product::attention::{ARGUMENT, Sizes};
use cluda_kernels::ir::{Family, Type};
use cluda_kernels::plan::AxisSet;

/// The product of some weights and values as one primitive, if it is attention and that pays. The weights' last axis is the keys,
/// and the values broadcast to their shape followed by the width. The result has one point for the keys and one more after it.
pub(super) fn try_fuse(
    weights: &Formula,
    values: &Formula,
    allows_tf32: bool,
) -> Result<Option<Formula>> {
    let (table_shape, width) = (&weights.shape[..], values.shape[values.shape.len() - 1]);
    let (keys_axis, mut points) = (table_shape.len() - 1, weights.clone());
    let Some(scores) = weights::scores_of(weights) else { return Ok(None) };
    let moves_along_keys =
        |proxy: &Proxy| proxy.layout.broadcast_stride(keys_axis, keys_axis + 1) != 0;
    let Some(table) = Table::of(&scores, table_shape, moves_along_keys) else { return Ok(None) };
    let shape = Dims::from([table_shape, &[table.depth, width]].concat());
    if shape.len() > MAX_RANK || shape.contains(&0) || check_shape(&shape).is_err() {
        return Ok(None);
    }

    // From here on, every term is at the points of `shape`.
    let moves = |term: &Term, axis| term.moves_along(axis, shape.len());
    let mut factors = with_more_axes(&table.factors, 1)?;
    if moves(&factors[0], keys_axis) {
        factors.swap(0, 1);
    }
    factors.push(
        values.clone().viewed(|layout| Ok(layout.spliced(layout.shape().len() - 1, 0, 1)))?.term,
    );
    let types = factors.iter().map(Term::ty).chain([scores.ty()]);
    let Some(ty) = common_type(&Vec::from_iter(types)).filter(|_| !moves(&factors[0], keys_axis))
    else {
        return Ok(None);
    };

    points.depend_on(values)?;
    let shared =
        (0..keys_axis).filter(|&axis| !factors[1..].iter().any(|factor| moves(factor, axis)));
    let queries = shared.map(|axis| shape[axis]).max().unwrap_or(1);
    let sizes = Sizes { queries, keys: shape[keys_axis], width, table_len: weights.len() };
    if !sizes.is_worth_fusing(ty, points.own_queue()?.device().target()) {
        return Ok(None);
    }

    let field = |number: usize, ty| Term::state_field(&ARGUMENT, number as u8, ty);
    let score =
        table.apply(&field(0, ty.computed()), |number, operand| field(number + 1, operand.ty()));
    let visible = mask::visible_keys(&scores, weights)?;
    let attention = Attention {
        shape: shape.clone(),
        score: score.cast(ty.computed()),
        skips_keys: !visible.is_empty(),
        allows_tf32: allows_tf32 && table.allows_tf32,
        ty: weights.ty(),
    };
    let mut inputs = Terms::from_iter(factors.into_iter().map(|factor| factor.cast(ty)));
    inputs.extend(with_more_axes(&[&table.operands[..], &visible].concat(), 2)?);
    let term = Term::results_of(attention, inputs)?.remove(0);
    let shape = AxisSet::only(keys_axis).with(keys_axis + 1).collapsed(&shape);
    Ok(Some(Formula { term, shape, ..points }))
}

/// The type in which to multiply, given those of the query, the key, the value and the score. It loses no bit of any.
fn common_type(types: &[Type]) -> Option<Type> {
    let is_float = |ty: &Type| matches!(ty.family(), Family::Half | Family::Float);
    let widest = types.iter().map(|ty| ty.computed()).max_by_key(|ty| ty.size())?;
    let is_narrow = types[0] == types[1] && types[1] == types[2] && types[0].computed() == widest;
    types.iter().all(is_float).then_some(if is_narrow { types[0] } else { widest })
}

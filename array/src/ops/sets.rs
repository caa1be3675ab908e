//! Set operations: the distinct values of an array, and tests of membership. Each starts with a sort.

use super::evaluate::{eval, in_memory};
use super::gather::{Beyond, shift, take_clamped};
use super::search::{Side, search};
use super::select::{Selection, key_changes};
use super::sorting::{key, sorted};
use super::types::Operation;
use crate::Result;
use crate::term::{Formula, Storage, Term};
use cluda_kernels::ir::Function::{Eq, Sub};

/// All the values in order, as a vector.
fn in_order(values: Formula) -> Result<Formula> {
    Ok(Formula::load(&sorted(values.flattened()?, 0.into())?))
}

/// Where each run of a sorted vector starts. The NaNs are one run.
fn run_starts(ordered: &Formula) -> Result<Formula> {
    key_changes(ordered.clone().map(|value| key(&value).whole()))
}

pub(crate) fn distinct(values: Formula) -> Result<Storage> {
    Operation::Distinct.check(&[values.ty()])?;
    let ordered = in_order(values)?;
    Selection::filter(ordered.clone(), run_starts(&ordered)?)?.eval()
}

/// The distinct values, and how often each occurs.
pub(crate) fn distinct_counts(values: Formula) -> Result<[Storage; 2]> {
    Operation::DistinctCounts.check(&[values.ty()])?;
    let ordered = in_order(values)?;
    let starts = Formula::load(&Selection::nonzero(run_starts(&ordered)?)?.eval()?);
    let ends = shift(starts.clone(), 0, -1, Beyond::fill(Term::scalar(ordered.len() as u64)))?;
    Ok([eval(take_clamped(ordered, 0, starts.clone())?)?, eval(ends.with(Sub, starts)?)?])
}

/// The distinct values, and each value's index among them.
pub(crate) fn distinct_inverse(values: Formula) -> Result<[Storage; 2]> {
    Operation::DistinctInverse.check(&[values.ty()])?;
    // Both passes must see the same values.
    let values = Formula::load(&in_memory(values)?);
    let table = distinct(values.clone())?;
    let inverse = eval(search(Formula::load(&table), values, Side::Left)?)?;
    Ok([table, inverse])
}

pub(crate) fn is_in(mut values: Formula, mut members: Formula) -> Result<Formula> {
    Operation::IsIn.check(&[values.ty(), members.ty()])?;
    if members.len() == 0 {
        values.depend_on(&members)?;
        return Ok(values.map(|_| Term::scalar(false)));
    }
    members.queue = members.queue.or_else(|| values.queue.clone());
    let table = in_order(members)?;
    let nearest = take_clamped(table.clone(), 0, search(table, values.clone(), Side::Left)?)?;
    values.compare(Eq, nearest)
}

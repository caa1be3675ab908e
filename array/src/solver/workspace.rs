//! Where a solve runs: a queue, a type, and perhaps several ranks that each hold a part of every vector.
//!
//! A failure on one rank must become an error on all, and leave none waiting. So every stretch of communication starts with
//! [`Workspace::share`]. A rank that fails between stretches unwinds to [`Workspace::enter`], which shares that failure, and
//! so meets the others wherever they are next. A failure within a stretch is left to the script that is running.

use super::algebra::{Quantity, Variable};
use crate::engine::Aggregate;
use crate::engine::dense::{epsilon, size};
use crate::error::ensure;
use crate::ops::transfer::{download, upload};
use crate::ops::types::Operation;
use crate::ops::value::Value;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage};
use crate::{Axes, Queue, Result, floats};
use cluda_kernels::ir::Type;
use std::cell::Cell;

/// The ranks of an MPI program. Both calls are collective, and fail on every rank if `own` is an error on any.
pub(crate) trait Ranks {
    /// Every rank's numbers, in order of rank. It also fails unless all have the same `terms`.
    fn share(&self, terms: &str, own: Result<[f64; 3]>) -> Result<Vec<[f64; 3]>>;

    /// Replaces each value with its sum over the ranks, which all give as many.
    fn add_up(&self, own: Result<()>, values: &mut [f64]) -> Result<()>;
}

pub(super) struct Workspace<'a> {
    pub(super) queue: Queue,
    pub(super) ty: Type,
    ranks: Option<&'a dyn Ranks>,
    /// Whether a collective call has failed, so that every rank knows already.
    has_failed_everywhere: Cell<bool>,
}

impl<'a> Workspace<'a> {
    /// Runs a solve for `x`. `terms` describes whatever the ranks must agree on, beside their type.
    pub(super) fn enter<R>(
        x: &Storage,
        ranks: Option<&'a dyn Ranks>,
        terms: &str,
        solve: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        let (queue, ty, class) = (x.queue().clone(), x.ty(), Operation::Iterate.class());
        let work = Self { queue, ty, ranks, has_failed_everywhere: Cell::new(false) };
        let check = || {
            check_not_recording("`solve`")?;
            ensure!(class.contains(ty), Unsupported, "the solver needs {class}, not {}", ty.name());
            Ok([0.0; 3])
        };
        work.share_on(&format!("{terms} in {}", ty.name()), check())?;
        let result = solve(&work);
        if !work.has_failed_everywhere.get() {
            work.share(result.as_ref().map(|_| [0.0; 3]).map_err(Clone::clone))?;
        }
        result
    }

    pub(super) fn is_distributed(&self) -> bool {
        self.ranks.is_some()
    }

    /// The distance from 1 to the next number.
    pub(super) fn epsilon(&self) -> f64 {
        epsilon(self.ty)
    }

    /// Zeros of the solve's type.
    pub(super) fn arrays<const N: usize>(&self, shape: &[usize]) -> Result<[Variable; N]> {
        self.variables(self.ty, shape)
    }

    /// Real scalars, which are zero.
    pub(super) fn reals<const N: usize>(&self) -> Result<[Variable; N]> {
        self.variables(self.ty.real(), &[])
    }

    pub(super) fn variables<const N: usize>(
        &self,
        ty: Type,
        shape: &[usize],
    ) -> Result<[Variable; N]> {
        let all = (0..N).map(|_| Variable::zeros(&self.queue, ty, shape));
        let all = all.collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|at| all[at].clone()))
    }

    /// Collective: every rank's numbers.
    pub(super) fn share(&self, own: Result<[f64; 3]>) -> Result<Vec<[f64; 3]>> {
        self.share_on("", own)
    }

    fn share_on(&self, terms: &str, own: Result<[f64; 3]>) -> Result<Vec<[f64; 3]>> {
        match self.ranks {
            Some(ranks) => self.noting_failure(ranks.share(terms, own)),
            None => own.map(|own| vec![own]),
        }
    }

    fn noting_failure<R>(&self, collective: Result<R>) -> Result<R> {
        collective.inspect_err(|_| self.has_failed_everywhere.set(true))
    }

    /// Collective: starts a stretch of communication, unless some rank has failed.
    pub(super) fn meet(&self) -> Result<()> {
        self.share(Ok([0.0; 3])).map(drop)
    }

    /// Collective: every rank's number.
    fn share_one(&self, own: f64) -> Result<impl Iterator<Item = f64>> {
        Ok(self.share(Ok([own, 0.0, 0.0]))?.into_iter().map(|[first, ..]| first))
    }

    /// Collective, within a stretch: replaces some totals with their sums over the ranks. `own` says whether this rank has
    /// failed. The outer error is on every rank, and the inner one on this alone.
    pub(super) fn add_up(&self, own: Result<()>, totals: &Storage) -> Result<Result<()>> {
        let Some(ranks) = self.ranks else { return own.map(Ok) };
        let (real, mut bytes) = (totals.ty().real(), vec![0; totals.byte_len()]);
        let own = own.and_then(|()| download(totals, &mut bytes));
        let mut values = parse(real, &bytes);
        self.noting_failure(ranks.add_up(own, &mut values))?;
        let bytes = values.into_iter().flat_map(|value| floats::to_bytes(real, value));
        Ok(upload(totals, &Vec::from_iter(bytes)))
    }

    /// Collective: the sum of the ranks' counts.
    pub(super) fn count(&self, own: usize) -> Result<usize> {
        Ok(self.share_one(own as f64)?.sum::<f64>() as usize)
    }

    /// Collective: waits, and gives the norm of a vector.
    pub(super) fn norm(&self, vector: &Quantity) -> Result<f64> {
        let own = reduce(Aggregate::Norm, vector.formula(self.ty)?)?;
        Ok(self.share_one(own)?.fold(0.0, f64::hypot))
    }

    /// Collective: waits, and gives the largest magnitude of any real or imaginary part, or NaN if there is one.
    pub(super) fn largest(&self, values: &Quantity) -> Result<f64> {
        let own = reduce(Aggregate::Max, values.formula(self.ty)?.map(|own| size(&own)))?;
        let larger = |most: f64, own: f64| if own > most || own.is_nan() { own } else { most };
        Ok(self.share_one(own)?.fold(0.0, larger))
    }
}

/// Waits, and gives a reduction of this rank's elements, or zero if it has none.
pub(super) fn reduce(aggregate: Aggregate, values: Formula) -> Result<f64> {
    if values.len() == 0 {
        return Ok(0.0);
    }
    Ok(Value::read(&aggregate.eval(values, &Axes::from(..))?)?.to_f64())
}

/// The real floats in some bytes.
pub(super) fn parse(real: Type, bytes: &[u8]) -> Vec<f64> {
    bytes.chunks(real.size()).map(|one| floats::from_bytes(real, one)).collect()
}

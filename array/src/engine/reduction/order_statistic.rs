//! Medians and quantiles of small windows that overlap, by a sorting network. Only the comparisons that the result depends on
//! reach the kernel.

use super::unrolled::state_at;
use crate::Result;
use crate::layout::Dims;
use crate::runtime::Words;
use crate::term::{
    Consumer, Depth, Epilogue, Primitive, Prologue, Scheduling, Term, View, instructions, view_all,
    with_fields,
};
use cluda_kernels::engines::merge::{Comparator, network};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::engines::window::{FoldWindows, PICK, POINTS};
use cluda_kernels::ir::Function::{Larger, Smaller};
use cluda_kernels::ir::{INPUT, OUTPUT, Type};
use cluda_kernels::plan::{AxisSet, Rates, Target};
use smallvec::{SmallVec, smallvec};
use std::slice::from_ref;

/// The largest window. Each size is a kernel to compile, and the network grows faster than the window.
const MOST_POINTS: usize = 49;
/// The room that a kernel keeps for its result, and for the constants between the neighbours.
const OWN_STREAMS: usize = 3;

/// A quantile along some axes: a value between two neighbours in the sorted order of the input. The result keeps those
/// axes with one point each. Both neighbours are NaN if any point is.
pub(crate) struct OrderStatistic {
    pub(crate) shape: Dims,
    pub(crate) axes: AxisSet,
    /// The places of those neighbours.
    pub(crate) places: [usize; 2],
    /// The value, which reads them as the two fields of [`TOTAL`].
    pub(crate) between: Term,
    pub(crate) ty: Type,
}

impl OrderStatistic {
    /// Whether a value's rows along some axes are such windows, and are enough to repay a kernel of their own.
    pub(crate) fn suits(value: &Term, (shape, axes): (&[usize], AxisSet), target: &Target) -> bool {
        let mut layouts = Depth::StopAtProxies.in_order(from_ref(value)).filter_map(Term::layout);
        (2..=MOST_POINTS).contains(&axes.points(shape))
            && target.is_worth_staging(shape.iter().product())
            && layouts.any(|layout| layout.overlap() > 1.0)
    }

    fn of(&self, mut points: Vec<Term>) -> Term {
        for Comparator { low, high } in network(points.len()) {
            let (a, b) = (&points[low], &points[high]);
            (points[low], points[high]) = (a.with(Smaller, b), a.with(Larger, b));
        }
        with_fields(from_ref(&self.between), |_, field| points[self.places[field]].clone())
            .remove(0)
    }

    /// The result as an epilogue reads it, from [`TOTAL`].
    fn result(&self, input: &Term) -> Term {
        Term::state_field(&TOTAL, 0, input.ty()).cast(self.ty)
    }

    /// Adds the steps that pick from each window of `input`, and run stores that read [`result`](Self::result).
    fn add_steps(&self, input: &Term, stores: &[Term], scheduler: &dyn Scheduling) -> Result<()> {
        let (builder, len) = (scheduler.builder(), self.axes.points(&self.shape));
        let point = |number| Term::state_field(&POINTS, number as u8, input.ty());
        let pick = [self.of((0..len).map(point).collect())];
        let roots = [(&INPUT, from_ref(input)), (&PICK, &pick), (&OUTPUT, stores)];
        let request = FoldWindows::Picked { axes: self.axes };
        // SAFETY: terms stay within their memory, and each window stores to elements of its own.
        if unsafe { builder.launch(&self.shape, request, &roots) }.is_none() {
            return Ok(());
        }

        // The rows do not overlap after all, so each result loads its own.
        let loaded = view_all(&[scheduler.materialise(input)?], |layout| Ok(layout.unbroadcast()))?;
        let point = |index| Ok(state_at((&self.shape, self.axes), &loaded, index)?.remove(0));
        let picked = self.of((0..len).map(point).collect::<Result<_>>()?);
        let stores = with_fields(stores, |_, _| picked.clone());
        // SAFETY: the same holds.
        unsafe { builder.for_each(&self.axes.collapsed(&self.shape), &stores) };
        Ok(())
    }
}

impl Primitive for OrderStatistic {
    fn results(&self) -> SmallVec<[(Type, Dims); 1]> {
        smallvec![(self.ty, self.axes.collapsed(&self.shape))]
    }

    fn domain(&self) -> Dims {
        self.shape.clone()
    }

    fn instructions(&self, input: &[Term], rates: &Rates) -> f64 {
        let results = self.shape.iter().product::<usize>() / self.axes.points(&self.shape);
        results as f64
            * (instructions(input, rates) + 2 * network(self.axes.points(&self.shape)).len()) as f64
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
        words.push_fields(&(&self.shape, self.axes, self.places));
    }

    fn own_terms(&self) -> [&[Term]; 2] {
        [from_ref(&self.between), &[]]
    }

    fn store(&self, source: &Term, results: &[View], scheduler: &dyn Scheduling) -> Result<()> {
        let input = scheduler.fit(&self.shape, source.args(), OWN_STREAMS)?;
        self.add_steps(&input[0], &[Term::store(&results[0], self.result(&input[0]))], scheduler)
    }

    fn try_lead(
        &self,
        source: &Term,
        consumer: &Consumer,
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        let input = scheduler.fit(&self.shape, source.args(), OWN_STREAMS)?;
        let result = self.result(&input[0]);
        let stores =
            consumer.sole_epilogue(self, source, &input, result, OWN_STREAMS, scheduler)?;
        let Some(stores) = stores else { return Ok(false) };
        self.add_steps(&input[0], &stores, scheduler).map(|()| true)
    }
}

//! Medians and quantiles of small windows that overlap, by a sorting network. Only the comparisons that the result depends on
//! reach the kernel.

use super::unrolled::state_at;
use crate::Result;
use crate::layout::Dims;
use crate::runtime::Words;
use crate::term::{
    Depth, Epilogue, Primitive, Prologue, Scheduling, Term, Terms, View, instructions, view_all,
    with_fields,
};
use cluda_kernels::engines::merge::network;
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::engines::window::{FoldWindows, PICK, POINTS};
use cluda_kernels::ir::Function::{Larger, Smaller};
use cluda_kernels::ir::{INPUT, OUTPUT, Type};
use cluda_kernels::plan::{AxisSet, Rates, Target};
use smallvec::{SmallVec, smallvec};
use std::slice::from_ref;

/// The largest window. Each size is a kernel to compile, and the network grows faster than the window.
const MOST_POINTS: usize = 49;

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
        let mut layouts = Depth::Leaves.in_order(from_ref(value)).filter_map(Term::layout);
        (2..=MOST_POINTS).contains(&axes.points(shape))
            && target.is_worth_staging(shape.iter().product())
            && layouts.any(|layout| layout.overlap() > 1.0)
    }

    fn of(&self, mut points: Vec<Term>) -> Term {
        for pair in network(points.len()).chunks(2) {
            let (a, b) = (&points[pair[0]], &points[pair[1]]);
            (points[pair[0]], points[pair[1]]) = (a.with(Smaller, b), a.with(Larger, b));
        }
        with_fields(from_ref(&self.between), |_, field| points[self.places[field]].clone())
            .remove(0)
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
            * (instructions(input, rates) + network(self.axes.points(&self.shape)).len()) as f64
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
        let (builder, len) = (scheduler.builder(), self.axes.points(&self.shape));
        // The result and the constants between the neighbours.
        let input = scheduler.fit(&self.shape, source.args(), 3)?;
        let store = |value: Term| [Term::store(&results[0], value.cast(self.ty))];
        let point = |number| Term::state_field(&POINTS, number as u8, input[0].ty());
        let pick = [self.of((0..len).map(point).collect())];
        let output = store(Term::state_field(&TOTAL, 0, input[0].ty()));
        let roots = [(&INPUT, &input[..]), (&PICK, &pick), (&OUTPUT, &output)];
        // SAFETY: terms stay within their memory, and each window stores to an element of its own.
        if unsafe { builder.launch(&self.shape, FoldWindows::Picked { axes: self.axes }, &roots) }
            .is_none()
        {
            return Ok(());
        }

        // The rows do not overlap after all, so each result loads its own.
        let loaded =
            view_all(&[scheduler.materialise(&input[0])?], |layout| Ok(layout.unbroadcast()))?;
        let point = |index| Ok(state_at((&self.shape, self.axes), &loaded, index)?.remove(0));
        let effects: Terms =
            store(self.of((0..len).map(point).collect::<Result<_>>()?)).into_iter().collect();
        // SAFETY: the same holds.
        unsafe { builder.for_each(results[0].shape(), &effects) };
        Ok(())
    }
}

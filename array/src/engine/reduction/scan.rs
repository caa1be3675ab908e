//! Scans as deferred work, which fuse with the reductions and the other scans of their rows.

use super::{SCAN_STREAMS, Scan, phases};
use crate::Result;
use crate::engine::domain::Domain;
use crate::engine::scan::scan;
use crate::layout::Dims;
use crate::runtime::Words;
use crate::term::{
    Consumer, Epilogue, Operator, Points, Primitive, Prologue, Scheduling, Term, View, instructions,
};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Rates;
use smallvec::{SmallVec, smallvec};

impl Primitive for Scan {
    fn results(&self) -> SmallVec<[(Type, Dims); 1]> {
        smallvec![(self.ty, self.shape.clone())]
    }

    fn domain(&self) -> Dims {
        self.shape.clone()
    }

    fn instructions(&self, input: &[Term], rates: &Rates) -> f64 {
        self.shape.iter().product::<usize>() as f64 * (instructions(input, rates) + 2) as f64
    }

    fn prologue(&self) -> Prologue {
        Prologue::Deferred
    }

    fn epilogue(&self) -> Epilogue {
        Epilogue::Broadcast
    }

    fn describe(&self, words: &mut Words) {
        words.push_fields(&(&self.shape, self.axes, self.function));
    }

    fn store(&self, source: &Term, results: &[View], scheduler: &dyn Scheduling) -> Result<()> {
        let stores = smallvec![Term::store(&results[0], source.proxies()?.remove(0))];
        if self.try_lead(source, &Consumer { stores, points: Points::OfResults }, scheduler)? {
            return Ok(());
        }
        let state = scheduler.fit(&self.shape, source.args(), SCAN_STREAMS)?;
        let domain = Domain { builder: scheduler.builder(), shape: &self.shape, axes: self.axes };
        scan(domain, &state, &Operator::of(self.function, &state[0]), None, &|running| {
            Ok(smallvec![Term::store(&results[0], running.total[0].clone().cast(self.ty))])
        })
    }

    fn try_lead(
        &self,
        source: &Term,
        consumer: &Consumer,
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        // Its results are at the points of its domain.
        let consumer = Consumer { points: Points::OfDomain, ..consumer.clone() };
        phases::try_lead((&self.shape, self.axes), source, &consumer, scheduler)
    }
}

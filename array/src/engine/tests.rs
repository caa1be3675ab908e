//! A kind of deferred work that the rest of the crate knows nothing of. It is the example in CONTRIBUTING.md.

use super::{Domain, scan};
use crate::layout::Dims;
use crate::prelude::*;
use crate::runtime::Words;
use crate::term::{
    Consumer, Epilogue, Formula, Operator, Primitive, Prologue, Proxy, Scheduling, Term, View,
    instructions,
};
use crate::{Expr, Result};
use cluda_kernels::engines::scan::TOTAL;
use cluda_kernels::ir::Function::{Add, Maximum};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Rates;
use smallvec::{SmallVec, smallvec};

/// The running sum and the running maximum of a vector, from one pass.
struct SumAndMaximum {
    shape: Dims,
    ty: Type,
}

impl SumAndMaximum {
    fn of<'a>(values: Expr<'a, i32>) -> Result<[Expr<'a, i32>; 2]> {
        let values = values.into_formula()?;
        let primitive = Self { shape: values.shape.clone(), ty: values.ty() };
        let results = Term::results_of(primitive, smallvec![values.term.clone()])?;
        Ok([0, 1].map(|result| {
            Expr::new(Ok(Formula { term: results[result].clone(), ..values.clone() }))
        }))
    }

    fn result(&self, number: usize) -> Term {
        Term::state_field(&TOTAL, number as u8, self.ty)
    }

    fn add_steps(&self, input: &Term, stores: &[Term], scheduler: &dyn Scheduling) -> Result<()> {
        let state = [input.clone(), input.clone()];
        let operator = Operator::commutative(&state, |a, b| {
            smallvec![a[0].with(Add, &b[0]), a[1].with(Maximum, &b[1])]
        });
        scan(Domain::whole(scheduler.builder(), &self.shape), &state, &operator, None, &|_| {
            Ok(stores.into())
        })
    }
}

impl Primitive for SumAndMaximum {
    fn results(&self) -> SmallVec<[(Type, Dims); 1]> {
        smallvec![(self.ty, self.shape.clone()); 2]
    }

    fn domain(&self) -> Dims {
        self.shape.clone()
    }

    fn instructions(&self, inputs: &[Term], rates: &Rates) -> f64 {
        (self.shape[0] * (instructions(inputs, rates) + 2)) as f64
    }

    fn prologue(&self) -> Prologue {
        Prologue::Elementwise
    }

    fn epilogue(&self) -> Epilogue {
        Epilogue::Strided
    }

    fn describe(&self, words: &mut Words) {
        words.push_fields(&self.shape);
    }

    fn store(&self, source: &Term, results: &[View], scheduler: &dyn Scheduling) -> Result<()> {
        let input = scheduler.fit(&self.shape, source.args(), 4)?;
        self.add_steps(
            &input[0],
            &[0, 1].map(|number| Term::store(&results[number], self.result(number))),
            scheduler,
        )
    }

    fn try_lead(
        &self,
        source: &Term,
        consumer: &Consumer,
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        let claim = &mut |proxy: &Proxy| Ok(proxy.is_of(source).then(|| self.result(proxy.result)));
        let stores = scheduler.resolve(&self.shape, &consumer.stores, claim)?;
        if !scheduler.fits(&self.shape, &[source.args(), &stores].concat(), 2) {
            return Ok(false);
        }
        self.add_steps(&source.args()[0], &stores, scheduler).map(|()| true)
    }
}

#[test]
fn a_new_primitive_is_fused_shared_and_materialised_like_the_rest() -> Result<()> {
    let device = Device::from_config()?;
    let x = Array::from_slice(&device, &[3, -1, 4, -5])?;
    // The second is equal work.
    let ([sums, _], [_, peaks]) = (SumAndMaximum::of(&x * 2)?, SumAndMaximum::of(&x * 2)?);

    let fused = &sums - &peaks;
    assert_eq!((fused.explain()?.launches(), fused.to_vec()?), (1, vec![0, -2, 4, -6]));
    let materialised = sums.flip(0) - &peaks;
    assert_eq!(
        (materialised.explain()?.launches(), materialised.to_vec()?),
        (2, vec![-4, 6, -4, -2])
    );
    Ok(())
}

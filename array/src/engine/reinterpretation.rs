//! Reads the bytes of computed values as another type, by way of a temporary.

use crate::layout::{Dims, Layout};
use crate::runtime::Words;
use crate::term::{Epilogue, Primitive, Prologue, Scheduling, Term, View, instructions};
use crate::{Order, Result, scheduler};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Rates;
use smallvec::{SmallVec, smallvec};

/// Stores its one input in row-major order, and has those bytes as its result. The two shapes cover the same number of bytes.
#[derive(Hash)]
pub(crate) struct Reinterpretation {
    pub(crate) input_shape: Dims,
    pub(crate) result_shape: Dims,
    pub(crate) result_type: Type,
}

impl Primitive for Reinterpretation {
    fn results(&self) -> SmallVec<[(Type, Dims); 1]> {
        smallvec![(self.result_type, self.result_shape.clone())]
    }

    fn domain(&self) -> Dims {
        self.input_shape.clone()
    }

    fn instructions(&self, inputs: &[Term], rates: &Rates) -> f64 {
        self.input_shape.iter().product::<usize>() as f64 * instructions(inputs, rates) as f64
    }

    fn prologue(&self) -> Prologue {
        Prologue::Elementwise
    }

    fn epilogue(&self) -> Epilogue {
        Epilogue::Strided
    }

    fn describe(&self, words: &mut Words) {
        words.push_fields(self);
    }

    fn store(&self, source: &Term, results: &[View], scheduling: &dyn Scheduling) -> Result<()> {
        let input = scheduling.fit(&self.input_shape, source.args(), 1)?;
        let layout = Layout::contiguous(&self.input_shape, Order::C)?;
        let as_input = View::new(results[0].memory().clone(), layout, input[0].ty());
        scheduler::assign(scheduling.builder(), &[&as_input], &input)
    }
}

//! A Fourier transform as deferred work. It fuses with what comes before and after it, and with a transform before that.

use super::Chain;
use super::fourier::Fourier;
use crate::Result;
use crate::layout::Dims;
use crate::runtime::Words;
use crate::term::{
    Consumer, Epilogue, Leaf, Primitive, Prologue, Scheduling, Term, Terms, View, in_order,
    instructions,
};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Rates;
use smallvec::{SmallVec, smallvec};

/// The most streams that a pass over long lines adds to a kernel, and the axes that it adds.
const OWN_STREAMS: usize = 4;
const OWN_AXES: [usize; 2] = [2; 2];
/// What a point takes for each doubling of the length: five operations of a butterfly, and its exchanges.
const INSTRUCTIONS_PER_BIT: f64 = 8.0;

/// The transform of its one input along an axis.
pub(crate) struct Transform {
    pub(crate) step: Fourier,
    /// Those of its result.
    pub(crate) shape: Dims,
    pub(crate) ty: Type,
}

impl Primitive for Transform {
    fn results(&self) -> SmallVec<[(Type, Dims); 1]> {
        smallvec![(self.ty, self.shape.clone())]
    }

    fn domain(&self) -> Dims {
        self.step.input_shape(&self.shape)
    }

    fn instructions(&self, input: &[Term], rates: &Rates) -> f64 {
        let lines = self.shape.iter().product::<usize>() / self.shape[self.step.axis];
        let len = self.step.len as f64;
        let butterflies = INSTRUCTIONS_PER_BIT * len.log2() * rates.slowdown(self.ty) as f64;
        lines as f64 * len * (butterflies + instructions(input, rates) as f64)
    }

    fn prologue(&self) -> Prologue {
        Prologue::Deferred
    }

    fn epilogue(&self) -> Epilogue {
        Epilogue::Strided
    }

    fn describe(&self, words: &mut Words) {
        let Fourier { axis, len, is_inverse, is_real, scale, input_len, output } = &self.step;
        words.push_fields(&(
            &self.shape,
            axis,
            len,
            is_inverse,
            is_real,
            scale.to_bits(),
            input_len,
            output,
        ));
    }

    fn store(&self, source: &Term, results: &[View], scheduler: &dyn Scheduling) -> Result<()> {
        let stores = [Term::store(&results[0], self.result())];
        if self.try_with_input(source, &stores, scheduler)? {
            return Ok(());
        }
        let input = scheduler.materialise(&source.args()[0])?;
        Chain::new(scheduler.builder(), &self.shape, &[(&self.step, &input)], &stores)?.add_steps()
    }

    fn try_fuse(
        &self,
        source: &Term,
        consumer: &Consumer,
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        let stores = self.resolve(source, &self.shape, &consumer.stores, scheduler)?;
        self.try_with_input(source, &stores, scheduler)
    }
}

impl Transform {
    /// Its value, as what follows it in a kernel reads that.
    fn result(&self) -> Term {
        Term::state_field(&TOTAL, 0, self.ty)
    }

    /// Terms with no leaves left, which read this transform from the kernel that computes it.
    fn resolve(
        &self,
        source: &Term,
        shape: &[usize],
        terms: &[Term],
        scheduler: &dyn Scheduling,
    ) -> Result<Terms> {
        scheduler.resolve(shape, terms, &mut |leaf| Ok(leaf.is_of(source).then(|| self.result())))
    }

    /// Adds kernels that compute its input, transform that, and run some stores of its result, if they have room.
    fn try_with_input(
        &self,
        source: &Term,
        stores: &[Term],
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        let (input, domain) = (source.args(), self.domain());
        let unfused = |shape: &[usize], terms| scheduler.resolve(shape, terms, &mut |_| Ok(None));
        if let Some((earlier_source, earlier)) = self.earlier_transform(input, scheduler) {
            let first = unfused(&earlier.domain(), earlier_source.args())?;
            let second = earlier.resolve(earlier_source, &domain, input, scheduler)?;
            if self.try_chain(
                &[(&earlier.step, &first[0]), (&self.step, &second[0])],
                stores,
                scheduler,
            )? {
                scheduler.note_fused(earlier_source);
                return Ok(true);
            }
        }
        self.try_chain(&[(&self.step, &unfused(&domain, input)?[0])], stores, scheduler)
    }

    /// A transform that the input reads only in place, and whose lines can go straight on to this one.
    fn earlier_transform<'a>(
        &self,
        input: &'a [Term],
        scheduler: &dyn Scheduling,
    ) -> Option<(&'a Term, &'a Self)> {
        let domain = self.domain();
        let leaves = Vec::from_iter(in_order(input).filter_map(Term::leaf));
        let is_in_place = |leaf: &Leaf| leaf.shape == domain && leaf.is_in_place(&domain);
        leaves.iter().find_map(|leaf| {
            let earlier = leaf.source.primitive_as::<Self>()?;
            let can_lead = self.step.can_follow(&earlier.step)
                && scheduler.is_pending(&leaf.source)
                && leaves.iter().all(|other| !other.is_of(&leaf.source) || is_in_place(other));
            can_lead.then_some((&leaf.source, earlier))
        })
    }

    /// Adds the steps of some transforms, given their inputs, if those fit.
    fn try_chain(
        &self,
        steps: &[(&Fourier, &Term)],
        stores: &[Term],
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        let chain = Chain::new(scheduler.builder(), &self.shape, steps, stores)?;
        if !scheduler.fits(&[&self.shape[..], &OWN_AXES].concat(), &chain.terms(), OWN_STREAMS) {
            return Ok(false);
        }
        chain.add_steps().map(|()| true)
    }
}

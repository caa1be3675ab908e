//! A Fourier transform as deferred work. It fuses with a prologue and an epilogue, and with an earlier transform that
//! its prologue reads, as in `ifft(fft(x) * h)`.

use super::Chain;
use super::fourier::Fourier;
use crate::Result;
use crate::layout::Dims;
use crate::runtime::Words;
use crate::term::{
    Consumer, Epilogue, Primitive, Prologue, Proxy, Scheduling, Term, Terms, View, in_order,
    instructions,
};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Rates;
use smallvec::{SmallVec, smallvec};

/// The most streams that a pass over memory adds to a kernel.
const OWN_STREAMS: usize = 4;
/// Dummy extents for the two axes that such a pass adds, when it splits a long line into three. A budget counts only
/// axes longer than 1.
const OWN_AXES: [usize; 2] = [2; 2];
/// A transform of `n` points takes this times `n log₂ n` instructions: 5 for the arithmetic, and the rest for exchanges.
const INSTRUCTIONS_PER_N_LOG_N: f64 = 8.0;

/// The transform of its one input along an axis.
pub(crate) struct Transform {
    pub(crate) fourier: Fourier,
    /// The shape and the type of its result.
    pub(crate) shape: Dims,
    pub(crate) ty: Type,
}

impl Primitive for Transform {
    fn results(&self) -> SmallVec<[(Type, Dims); 1]> {
        smallvec![(self.ty, self.shape.clone())]
    }

    fn domain(&self) -> Dims {
        self.fourier.input_shape(&self.shape)
    }

    fn instructions(&self, input: &[Term], rates: &Rates) -> f64 {
        let lines = self.shape.iter().product::<usize>() / self.shape[self.fourier.axis];
        let len = self.fourier.len as f64;
        let per_point = INSTRUCTIONS_PER_N_LOG_N * len.log2() * rates.slowdown(self.ty) as f64;
        lines as f64 * len * (per_point + instructions(input, rates) as f64)
    }

    fn prologue(&self) -> Prologue {
        Prologue::Deferred
    }

    fn epilogue(&self) -> Epilogue {
        Epilogue::Strided
    }

    fn describe(&self, words: &mut Words) {
        let Fourier { axis, len, is_inverse, is_real, scale, input_len, output } = &self.fourier;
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
        Chain::new(scheduler.builder(), &self.shape, &[(&self.fourier, &input)], &stores)?
            .add_steps()
    }

    fn try_lead(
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
    /// What stands for its result in an epilogue, until [`Chain::new`] puts the real term there.
    fn result(&self) -> Term {
        Term::state_field(&TOTAL, 0, self.ty)
    }

    /// The same terms with no proxies left. Those of this transform become its [result](Self::result).
    fn resolve(
        &self,
        source: &Term,
        shape: &[usize],
        terms: &[Term],
        scheduler: &dyn Scheduling,
    ) -> Result<Terms> {
        scheduler.resolve(shape, terms, &mut |proxy| Ok(proxy.is_of(source).then(|| self.result())))
    }

    /// Adds the steps of the transform with its input fused as the prologue and `stores` as the epilogue, and says whether
    /// those fit in a kernel.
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
                &[(&earlier.fourier, &first[0]), (&self.fourier, &second[0])],
                stores,
                scheduler,
            )? {
                scheduler.note_computed(earlier_source);
                return Ok(true);
            }
        }
        self.try_chain(&[(&self.fourier, &unfused(&domain, input)?[0])], stores, scheduler)
    }

    /// An earlier transform that can share a chain with this one, and its source. Each point of the input must read only the
    /// same point of its result.
    fn earlier_transform<'a>(
        &self,
        input: &'a [Term],
        scheduler: &dyn Scheduling,
    ) -> Option<(&'a Term, &'a Self)> {
        let domain = self.domain();
        let proxies = Vec::from_iter(in_order(input).filter_map(Term::proxy));
        let is_in_place = |proxy: &Proxy| proxy.shape == domain && proxy.is_in_place(&domain);
        proxies.iter().find_map(|proxy| {
            let earlier = proxy.source.primitive_as::<Self>()?;
            let can_lead = self.fourier.can_follow(&earlier.fourier)
                && scheduler.is_pending(&proxy.source)
                && proxies.iter().all(|other| !other.is_of(&proxy.source) || is_in_place(other));
            can_lead.then_some((&proxy.source, earlier))
        })
    }

    /// Adds the steps of one or two transforms, each paired with its input, and says whether they fit in a kernel.
    fn try_chain(
        &self,
        transforms: &[(&Fourier, &Term)],
        stores: &[Term],
        scheduler: &dyn Scheduling,
    ) -> Result<bool> {
        let chain = Chain::new(scheduler.builder(), &self.shape, transforms, stores)?;
        if !scheduler.fits(&[&self.shape[..], &OWN_AXES].concat(), &chain.terms(), OWN_STREAMS) {
            return Ok(false);
        }
        chain.add_steps().map(|()| true)
    }
}

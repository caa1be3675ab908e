//! The interface between the scheduler and each operation that is not elementwise.
//!
//! A *primitive* is such an operation, which an expression can hold until it is evaluated: a
//! reduction, a scan, a matrix product or an FFT, say. It tells the scheduler what can be fused
//! before it (its *prologue*) and after it (its *epilogue*), and it adds its own steps to a
//! schedule. To do that it calls the scheduler back, through [`Scheduling`].

use super::builder::Builder;
use super::deferred::Proxy;
use super::view::View;
use super::{Kind, Term, Terms};
use crate::Result;
use crate::layout::Dims;
use crate::runtime::Words;
use cluda_kernels::ir::Type;
use cluda_kernels::plan::{Rates, Target};
use smallvec::SmallVec;
use std::any::Any;
use std::sync::Arc;

/// The address that identifies a proxy's source, from [`Term::source_id`].
pub(crate) type SourceId = usize;

/// An operation that is not elementwise. A method's `source` is the term that holds the primitive,
/// whose arguments are the primitive's inputs.
pub(crate) trait Primitive: Any + Send + Sync {
    /// The type and the shape of each result. No shape is empty.
    fn results(&self) -> SmallVec<[(Type, Dims); 1]>;

    /// The points at which it reads its inputs, which broadcast to this shape. For a matrix product
    /// that is `[m, k, n]`, and for a reduction the shape of its input.
    fn domain(&self) -> Dims;

    /// About how many instructions it takes over all its points. That includes its prologue, unless its planner
    /// materialises a costly prologue itself, as a product's does.
    fn instructions(&self, inputs: &[Term], rates: &Rates) -> f64;

    fn prologue(&self) -> Prologue;

    fn epilogue(&self) -> Epilogue;

    /// Whether its kernel computes each point of an input only once, however many overlapping
    /// windows hold that point.
    fn shares_overlaps(&self) -> bool {
        false
    }

    /// Adds everything that distinguishes it from another primitive of its type, apart from its
    /// terms, but including how many of those it has. Equal descriptions are taken to be equal
    /// work.
    fn describe(&self, words: &mut Words);

    /// Any terms that it has besides its inputs, such as those of a reduction's operator. They read
    /// no memory.
    fn own_terms(&self) -> [&[Term]; 2] {
        [&[], &[]]
    }

    /// Materialises the primitive: adds the steps that write its results to the new arrays
    /// `results`.
    fn store(&self, source: &Term, results: &[View], scheduler: &dyn Scheduling) -> Result<()>;

    /// Adds the steps that compute the primitive with a consumer's stores as its epilogue, and
    /// returns true.
    ///
    /// It may decline, and return false. It has then run none of the stores, though it may have
    /// materialised some of their inputs.
    fn try_lead(&self, _source: &Term, _: &Consumer, _: &dyn Scheduling) -> Result<bool> {
        Ok(false)
    }

    /// Whether it can be [expanded](Self::expand), and how that compares with its own kernel.
    fn expansion(&self, _inputs: &[Term], _: &Target) -> Expansion {
        Expansion::Impossible
    }

    /// Its results as elementwise terms, given inputs that have no proxies.
    fn expand(&self, _inputs: &[Term]) -> Result<Terms> {
        unreachable!("only a primitive that has an expansion is expanded")
    }
}

/// What a primitive's kernels can compute as they read an input.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Prologue {
    /// Only elementwise work. The scheduler materialises any input that has a proxy.
    Elementwise,
    /// Perhaps other primitives too. Inputs keep their proxies, for the primitive to [claim](Claim)
    /// those that it can fuse.
    Deferred,
}

/// What a primitive's kernels can do with its results before those reach memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Epilogue {
    /// Elementwise work at the points of a result, where every operand and destination must have
    /// strides.
    Strided,
    /// The same, but the result's axes may be split into several. That allows a reshape followed by
    /// a permutation, as when a product's columns are split into attention heads.
    SplitAxes,
    /// Elementwise work at the points of the results, or at those of the domain, along which the
    /// results are broadcast, as in `x / sum(x)`. Several such primitives can share a kernel.
    Broadcast,
}

/// Whether a primitive's results can be written out as elementwise terms, which then fuse with anything.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Expansion {
    Impossible,
    /// Expanding pays where recomputing costs no more than the traffic that it saves.
    Possible,
    /// The elementwise terms are quicker than the primitive's own kernel.
    Preferred,
}

/// A candidate for a primitive's epilogue: stores that read its results. They have been moved to
/// the primitive's points, so that each of its proxies reads [in place](Proxy::is_in_place).
#[derive(Clone)]
pub(crate) struct Consumer {
    pub(crate) stores: Terms,
    pub(crate) points: Points,
}

/// The points at which an epilogue runs.
#[derive(Clone, PartialEq)]
pub(crate) enum Points {
    OfResults,
    /// The points of the results, with each axis split into these extents. Only for
    /// [`Epilogue::SplitAxes`].
    SplitAxes(Vec<Dims>),
    /// The points of the [domain](Primitive::domain). Only for [`Epilogue::Broadcast`].
    OfDomain,
}

/// A primitive's answer for each proxy in its prologue or epilogue, gathers apart. If its kernel
/// computes that proxy's value itself, it *claims* the proxy by giving the term that stands for the
/// value there.
pub(crate) type Claim<'a> = &'a mut dyn FnMut(&Proxy) -> Result<Option<Term>>;

/// What the scheduler does for a primitive that is adding its steps. Each method may add steps of its own first.
pub(crate) trait Scheduling {
    fn builder(&self) -> &Builder<'_>;

    /// The same terms, at the points of `shape`, with no proxies. A proxy that is claimed becomes
    /// what `claim` gave for it. The primitive of any other is expanded or materialised.
    fn resolve(&self, shape: &[usize], terms: &[Term], claim: Claim<'_>) -> Result<Terms>;

    /// Whether terms that have no proxies fit in one kernel, which also has `own_streams` other
    /// arrays.
    fn fits(&self, shape: &[usize], terms: &[Term], own_streams: usize) -> bool;

    /// The same values with no proxies, and with as much materialised as it takes for the rest to [fit](Self::fits).
    fn fit(&self, shape: &[usize], values: &[Term], own_streams: usize) -> Result<Terms>;

    /// Materialises a value, and gives a load of its temporary.
    fn materialise(&self, value: &Term) -> Result<Term>;

    /// Whether a primitive's results are yet to be materialised.
    fn is_pending(&self, source: &Term) -> bool;

    /// Tells the scheduler that the latest steps also compute `source`, whose proxies were claimed.
    /// It needs that to find the primitives that several kernels compute.
    fn note_computed(&self, source: &Term);
}

impl Consumer {
    /// The stores as the epilogue of `primitive`, whose kernel computes no other primitive. They read its one result as
    /// `result`, in place of the proxies of `source`. Gives `None` if they do not fit in a kernel beside `inputs` and
    /// `own_streams` other arrays.
    pub(crate) fn sole_epilogue(
        &self,
        primitive: &dyn Primitive,
        source: &Term,
        inputs: &[Term],
        result: Term,
        own_streams: usize,
        scheduler: &dyn Scheduling,
    ) -> Result<Option<Terms>> {
        let stores = scheduler.resolve(&primitive.results()[0].1, &self.stores, &mut |proxy| {
            Ok(proxy.is_of(source).then(|| result.clone()))
        })?;
        let fits = scheduler.fits(&primitive.domain(), &[inputs, &stores].concat(), own_streams);
        Ok(fits.then_some(stores))
    }
}

impl Term {
    /// A proxy for each result of a primitive.
    pub(crate) fn results_of(primitive: impl Primitive, inputs: Terms) -> Result<Terms> {
        let results = primitive.results();
        Self::new(Kind::Primitive(Arc::new(primitive)), results[0].0, inputs).proxies_for(&results)
    }

    /// A proxy for each result of the primitive that this term holds.
    pub(crate) fn proxies(&self) -> Result<Terms> {
        self.proxies_for(&self.primitive().expect("only a primitive has results").results())
    }

    #[inline]
    fn proxies_for(&self, results: &[(Type, Dims)]) -> Result<Terms> {
        let mut proxies = Terms::new();
        for (result, (ty, shape)) in results.iter().enumerate() {
            let mut proxy = Box::new(Proxy::whole(self.clone(), shape)?);
            proxy.result = result;
            proxies.push(Self::new(Kind::Proxy(proxy), *ty, Terms::new()));
        }
        Ok(proxies)
    }

    pub(crate) fn primitive(&self) -> Option<&dyn Primitive> {
        if let Kind::Primitive(primitive) = self.kind() { Some(&**primitive) } else { None }
    }

    /// The primitive that this term holds, if it is a `P`.
    pub(crate) fn primitive_as<P: Primitive>(&self) -> Option<&P> {
        (self.primitive()? as &dyn Any).downcast_ref()
    }

    /// What tells a proxy's source from others. A primitive keeps it when the scheduler rewrites its
    /// inputs, which changes the [identity](Self::identity) of the term that holds it.
    pub(crate) fn source_id(&self) -> SourceId {
        match self.kind() {
            Kind::Primitive(primitive) => Arc::as_ptr(primitive).addr(),
            _ => self.identity(),
        }
    }
}

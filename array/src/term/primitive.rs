//! The interface between the scheduler and each kind of deferred work.
//!
//! A *primitive* is an operation that is not elementwise, and that an expression can hold until it is evaluated. It says what
//! can be fused before it (its *prologue*) and after it (its *epilogue*), and adds its own steps to a schedule. The scheduler
//! knows nothing else of it.

use super::builder::Builder;
use super::deferred::Leaf;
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

/// Deferred work. A method's `source` is the term that holds it, whose arguments are its inputs.
pub(crate) trait Primitive: Any + Send + Sync {
    /// The type and the shape of each result. Each has some points.
    fn results(&self) -> SmallVec<[(Type, Dims); 1]>;

    /// The points at which it reads its inputs, which broadcast to this shape.
    fn domain(&self) -> Dims;

    /// About how many instructions it takes in all, with those of its inputs.
    fn instructions(&self, inputs: &[Term], rates: &Rates) -> f64;

    fn prologue(&self) -> Prologue;

    fn epilogue(&self) -> Epilogue;

    /// Whether its kernel computes a point of an input only once, however many of its windows hold that.
    fn shares_overlaps(&self) -> bool {
        false
    }

    /// Adds all that tells it from another of its type, apart from its terms. That must settle how many of those it has.
    fn describe(&self, words: &mut Words);

    /// Any terms that it has besides its inputs, such as an operator's. They read no memory.
    fn own_terms(&self) -> [&[Term]; 2] {
        [&[], &[]]
    }

    /// Adds the steps that write each result to new memory.
    fn store(&self, source: &Term, results: &[View], scheduler: &dyn Scheduling) -> Result<()>;

    /// Adds the steps that run a consumer as its epilogue, and says so. If it declines, the consumer has stored nothing.
    fn try_fuse(&self, _source: &Term, _: &Consumer, _: &dyn Scheduling) -> Result<bool> {
        Ok(false)
    }

    /// Whether it can be [expanded](Self::expand), and how that compares with its own kernel.
    fn expansion(&self, _inputs: &[Term], _: &Target) -> Expansion {
        Expansion::Impossible
    }

    /// Its results as elementwise terms, given inputs that have no leaves.
    fn expand(&self, _inputs: &[Term]) -> Result<Terms> {
        unreachable!("only a primitive that has an expansion is expanded")
    }
}

/// What a primitive's kernels can compute as they read an input.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Prologue {
    /// Elementwise work. An input that has a leaf is materialised first.
    Elementwise,
    /// Other primitives too. It is given their leaves, to [claim](Claim) those that it can fuse.
    Deferred,
}

/// What a primitive's kernels can do with its results before those reach memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Epilogue {
    /// Elementwise work, whose operands and destinations all have strides at the points of a result.
    Strided,
    /// The same, once the result's axes have been split. So a reshape that splits them can be followed by a permutation.
    Split,
    /// Elementwise work at the points of its results, or at those of its domain, along which they are broadcast. Several
    /// such primitives can share a kernel.
    Broadcast,
}

/// Whether a primitive's results can be written out as elementwise terms, which then fuse with anything.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Expansion {
    Impossible,
    /// That pays if it saves a launch and a temporary.
    Possible,
    /// That is quicker than its own kernel.
    Preferred,
}

/// Stores that read a primitive's results, moved to its points so that each of its leaves reads [in place](Leaf::is_in_place).
#[derive(Clone)]
pub(crate) struct Consumer {
    pub(crate) stores: Terms,
    pub(crate) points: Points,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Points {
    OfResults,
    /// Those of the results, with each axis split into these. Only for [`Epilogue::Split`].
    Split(Vec<Dims>),
    /// Only for [`Epilogue::Broadcast`].
    OfDomain,
}

/// Is shown each leaf that has no indices, and gives its value if the kernel that is being built will compute that itself.
pub(crate) type Claim<'a> = &'a mut dyn FnMut(&Leaf) -> Result<Option<Term>>;

/// What the scheduler does for a primitive that is adding its steps. Each method may add steps of its own first.
pub(crate) trait Scheduling {
    fn builder(&self) -> &Builder<'_>;

    /// The same terms at the points of a shape, with no leaves. The primitive of each that is not claimed is expanded or
    /// materialised.
    fn resolve(&self, shape: &[usize], terms: &[Term], claim: Claim<'_>) -> Result<Terms>;

    /// Whether terms that have no leaves fit in one kernel, beside so many streams of its own.
    fn fits(&self, shape: &[usize], terms: &[Term], own_streams: usize) -> bool;

    /// The same values with no leaves, and with as much materialised as it takes for the rest to [fit](Self::fits).
    fn fit(&self, shape: &[usize], values: &[Term], own_streams: usize) -> Result<Terms>;

    /// A load of a value, from a temporary.
    fn materialise(&self, value: &Term) -> Result<Term>;

    /// Whether a primitive's results are yet to be materialised.
    fn is_pending(&self, source: &Term) -> bool;

    /// Says that the latest steps also compute another primitive, whose leaves were claimed.
    fn note_fused(&self, source: &Term);
}

impl Term {
    /// A leaf for each result of a primitive.
    pub(crate) fn results_of(primitive: impl Primitive, inputs: Terms) -> Result<Terms> {
        let results = primitive.results();
        Self::new(Kind::Primitive(Arc::new(primitive)), results[0].0, inputs).leaves_for(&results)
    }

    /// The same, for the term that holds a primitive.
    pub(crate) fn leaves(&self) -> Result<Terms> {
        self.leaves_for(&self.primitive().expect("only a primitive has results").results())
    }

    #[inline]
    fn leaves_for(&self, results: &[(Type, Dims)]) -> Result<Terms> {
        let mut leaves = Terms::new();
        for (result, (ty, shape)) in results.iter().enumerate() {
            let mut leaf = Box::new(Leaf::whole(self.clone(), shape)?);
            leaf.result = result;
            leaves.push(Self::new(Kind::Leaf(leaf), *ty, Terms::new()));
        }
        Ok(leaves)
    }

    pub(crate) fn primitive(&self) -> Option<&dyn Primitive> {
        if let Kind::Primitive(primitive) = self.kind() { Some(&**primitive) } else { None }
    }

    /// Its primitive, if that is of some kind.
    pub(crate) fn primitive_as<P: Primitive>(&self) -> Option<&P> {
        (self.primitive()? as &dyn Any).downcast_ref()
    }

    /// What tells a leaf's source from others. For a primitive it stays the same when the scheduler rewrites its inputs.
    pub(crate) fn source_id(&self) -> usize {
        match self.kind() {
            Kind::Primitive(primitive) => Arc::as_ptr(primitive).addr(),
            _ => self.identity(),
        }
    }
}

//! Estimates how often each term of an expression would be computed if everything were fused.
//!
//! The number of a term's users does not tell that. In `let e = exp(x); e * e`, one kernel computes
//! `e` once for both operands. In `e + transpose(e)`, it computes each element of `e` twice, at two
//! different points. So direct uses count once for each [`Context`] that they are in, and a proxy
//! counts by how many points it reads. The analysis is one pass from the roots down.

use crate::term::{Depth, Proxy, Term, TermId, in_order};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// A term's further contexts are not counted. With this many, all but the cheapest values are
/// materialised anyway.
const MOST_CONTEXTS: usize = 16;
/// A value is sampled if less than this fraction of its points is read.
const SAMPLED_FRACTION: f64 = 0.5;

/// Which kernels will compute the roots of an expression, which are the values that were asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Roots {
    InOneKernel,
    InKernelEach,
}

/// How a term is used.
#[derive(Default)]
pub(super) struct Uses<'a> {
    /// How many times it is an argument of another term, or a root.
    pub(super) direct: usize,
    /// The distinct contexts of those direct uses.
    contexts: SmallVec<[Context; 1]>,
    /// The proxies whose source it is.
    pub(super) proxies: Vec<&'a Proxy>,
    /// How often those proxies read each of its points, on average.
    proxy_repeats: f64,
    /// Whether it is a proxy in the input of a primitive that
    /// [shares overlaps](crate::term::Primitive::shares_overlaps).
    has_shared_overlaps: bool,
    /// False if the term is only sampled: it is read through a single slice or gather that takes few of its points, or
    /// all its elementwise users are sampled. Materialising it would compute all the rest too, so it is left alone
    /// until that view has been applied to it.
    pub(super) is_mostly_needed: bool,
}

/// A set of points at which terms are computed together. A term is computed once for all its direct
/// uses in one context.
#[derive(Clone, Copy, PartialEq)]
struct Context {
    owner: Owner,
    /// The fraction of the owner's points that are computed, from 0 to 1.
    fraction: f64,
}

/// Whose points a context is.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// The kernel that computes the root with this number.
    Kernel(usize),
    /// A value that is read through a proxy, or that has several contexts itself.
    SharedValue(TermId),
}

impl Context {
    fn of_kernel(number: usize) -> Self {
        Self { owner: Owner::Kernel(number), fraction: 1.0 }
    }
}

impl Uses<'_> {
    /// How often each of the term's points is computed, on average, if every use is fused.
    pub(super) fn repeats(&self) -> f64 {
        self.proxy_repeats + self.contexts.iter().map(|context| context.fraction).sum::<f64>()
    }

    /// Whether the term is read through one proxy, which needs only a small part of it.
    fn is_sampled(&self) -> bool {
        self.proxies.len() == 1 && self.repeats() < SAMPLED_FRACTION
    }

    /// The contexts in which the arguments of `term`, whose uses these are, will be computed.
    fn contexts_of_arguments(&self, term: &Term) -> SmallVec<[Context; 1]> {
        if term.primitive().is_some() {
            // Optimistically, count every primitive's inputs as part of the first root's kernel. The scheduler's
            // retries catch a primitive that is then computed twice, but not elementwise work that is.
            smallvec![Context::of_kernel(0)]
        } else if self.proxies.is_empty() && self.contexts.len() == 1 {
            self.contexts.clone()
        } else {
            // The choice to repeat this term will count the cost of its arguments too. They must
            // not be charged for the same repeats again, so to them it is one context, computed
            // once at most.
            let owner = Owner::SharedValue(term.identity());
            smallvec![Context { owner, fraction: self.repeats().min(1.0) }]
        }
    }

    fn add_direct(&mut self, contexts: &[Context]) {
        self.direct += 1;
        for context in contexts {
            if self.contexts.len() < MOST_CONTEXTS && !self.contexts.contains(context) {
                self.contexts.push(*context);
            }
        }
    }
}

/// The uses of every term under the roots `values`.
pub(super) fn uses_of(values: &[Term], roots: Roots) -> FxHashMap<TermId, Uses<'_>> {
    let order = Vec::from_iter(Depth::ThroughProxies.in_order(values));
    let mut all = FxHashMap::<TermId, Uses<'_>>::default();
    all.reserve(order.len());
    for (number, value) in values.iter().enumerate() {
        let kernel = if roots == Roots::InKernelEach { number } else { 0 };
        let uses = all.entry(value.identity()).or_default();
        uses.add_direct(&[Context::of_kernel(kernel)]);
        uses.is_mostly_needed = true;
    }
    // In this order a term comes after all its users, so its own uses are complete when it is
    // reached.
    for term in order.into_iter().rev() {
        let own = all.entry(term.identity()).or_default();
        // A primitive computes all its results, however few of them are read.
        own.is_mostly_needed =
            term.primitive().is_some() || (own.is_mostly_needed && !own.is_sampled());
        let (is_mostly_needed, contexts) = (own.is_mostly_needed, own.contexts_of_arguments(term));
        let has_shared_overlaps = own.has_shared_overlaps;
        if term.primitive().is_some_and(|primitive| primitive.shares_overlaps()) {
            for proxy in in_order(term.args()).filter(|input| input.proxy().is_some()) {
                all.entry(proxy.identity()).or_default().has_shared_overlaps = true;
            }
        }
        for arg in term.args() {
            let uses = all.entry(arg.identity()).or_default();
            uses.add_direct(&contexts);
            uses.is_mostly_needed |= is_mostly_needed;
        }
        if let Some(proxy) = term.proxy() {
            let uses = all.entry(proxy.source.identity()).or_default();
            let overlap = if has_shared_overlaps { overlap(term) } else { 1.0 };
            uses.proxies.push(proxy);
            uses.proxy_repeats += proxy.layout.len() as f64 / overlap / proxy.source_len() as f64;
            // This is withdrawn at the source's own turn, if it proves to be sampled.
            uses.is_mostly_needed = true;
        }
    }
    all
}

/// How many points of a proxy read each point of its source because windows overlap: in the proxy's layout, or in the indices
/// at which it gathers, as when the source has been padded.
fn overlap(term: &Term) -> f64 {
    let proxy = term.proxy().expect("only a proxy has a source");
    let of_index = |index: &Term| {
        let layouts = in_order(std::slice::from_ref(index)).filter_map(Term::layout);
        layouts.map(|layout| layout.overlap()).fold(1.0, f64::max)
    };
    proxy.layout.overlap() * term.args().iter().map(of_index).product::<f64>()
}

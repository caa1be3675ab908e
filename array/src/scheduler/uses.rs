//! Works out how often each term of an expression would be computed if everything were fused.

use crate::term::{Depth, Leaf, Term, in_order};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Further contexts are not counted. With this many, all but the cheapest values are materialised anyway.
const MOST_CONTEXTS: usize = 16;

/// Whether the values of an expression will be computed by one kernel.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Roots {
    Together,
    Apart,
}

/// How a term is used.
#[derive(Default)]
pub(super) struct Uses<'a> {
    /// As an argument or a root.
    pub(super) direct: usize,
    pub(super) views: Vec<&'a Leaf>,
    /// How often those compute each point.
    of_views: f64,
    /// Whether it is a leaf under a primitive that [shares overlaps](crate::term::Primitive::shares_overlaps).
    has_shared_overlaps: bool,
    /// Whether most of its points are needed. Otherwise it is cut up only after the view has dropped the rest.
    pub(super) is_wanted_whole: bool,
    /// Those of its direct uses.
    contexts: SmallVec<[Context; 1]>,
}

/// A set of points at which terms are computed: those of a root, or those of a value that is itself computed for several. All
/// the direct uses of a term in one context share its value.
#[derive(Clone, Copy, PartialEq)]
struct Context {
    /// The identity of that value, or else the number of a kernel.
    owner: usize,
    /// How many of its points are needed, from 0 to 1.
    share: f64,
}

const FIRST_KERNEL: Context = Context { owner: 0, share: 1.0 };

impl Uses<'_> {
    /// How often each point is computed if every use is fused.
    pub(super) fn repeats(&self) -> f64 {
        self.of_views + self.contexts.iter().map(|context| context.share).sum::<f64>()
    }

    /// Whether one view alone uses it, and only a small part.
    fn is_sampled(&self) -> bool {
        self.views.len() == 1 && self.repeats() < 0.5
    }

    /// The contexts in which a term's arguments are computed. A value that has several decides for itself whether to be
    /// repeated, arguments and all, so to those it is one. A primitive often joins the kernel of a root.
    fn contexts_within(&self, term: &Term) -> SmallVec<[Context; 1]> {
        if term.primitive().is_some() {
            smallvec![FIRST_KERNEL]
        } else if self.views.is_empty() && self.contexts.len() == 1 {
            self.contexts.clone()
        } else {
            smallvec![Context { owner: term.identity(), share: self.repeats().min(1.0) }]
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

/// The uses of every term under some values, by its identity.
pub(super) fn uses_of(values: &[Term], roots: Roots) -> FxHashMap<usize, Uses<'_>> {
    let order = Vec::from_iter(Depth::Sources.in_order(values));
    let mut all = FxHashMap::<usize, Uses<'_>>::default();
    all.reserve(order.len());
    for (number, value) in values.iter().enumerate() {
        let owner = if roots == Roots::Apart { number } else { FIRST_KERNEL.owner };
        let uses = all.entry(value.identity()).or_default();
        uses.add_direct(&[Context { owner, ..FIRST_KERNEL }]);
        uses.is_wanted_whole = true;
    }
    // Each term comes after all that use it.
    for term in order.into_iter().rev() {
        let own = all.entry(term.identity()).or_default();
        own.is_wanted_whole =
            term.primitive().is_some() || (own.is_wanted_whole && !own.is_sampled());
        let (is_wanted_whole, contexts) = (own.is_wanted_whole, own.contexts_within(term));
        let has_shared_overlaps = own.has_shared_overlaps;
        if term.primitive().is_some_and(|primitive| primitive.shares_overlaps()) {
            for view in in_order(term.args()).filter(|input| input.leaf().is_some()) {
                all.entry(view.identity()).or_default().has_shared_overlaps = true;
            }
        }
        for arg in term.args() {
            let uses = all.entry(arg.identity()).or_default();
            uses.add_direct(&contexts);
            uses.is_wanted_whole |= is_wanted_whole;
        }
        if let Some(leaf) = term.leaf() {
            let uses = all.entry(leaf.source.identity()).or_default();
            let shared = if has_shared_overlaps { overlap(term) } else { 1.0 };
            uses.views.push(leaf);
            uses.of_views += leaf.layout.len() as f64 / shared / leaf.source_len() as f64;
            uses.is_wanted_whole = true;
        }
    }
    all
}

/// How many points of a leaf read each point of its source because windows overlap: in the leaf's layout, or in the indices
/// at which it gathers, as when the source has been padded.
fn overlap(term: &Term) -> f64 {
    let leaf = term.leaf().expect("only a leaf has a source");
    let of_index = |index: &Term| {
        let layouts = in_order(std::slice::from_ref(index)).filter_map(Term::layout);
        layouts.map(|layout| layout.overlap()).fold(1.0, f64::max)
    };
    leaf.layout.overlap() * term.args().iter().map(of_index).product::<f64>()
}

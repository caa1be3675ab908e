//! Traversals of terms. They use no recursion, since users' expressions can be very deep.

use super::{Term, Terms};
use crate::Result;
use crate::layout::Layout;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

type Stack<T> = SmallVec<[T; 32]>;

/// The capacity to reserve once a traversal meets its first shared term. Growing a map to this size
/// would take longer than the traversal.
const USUAL_SHARED: usize = 28;

/// What a rewrite keeps of a term between its uses.
#[derive(Default)]
struct Shared {
    uses_left: usize,
    rebuilt: Option<Term>,
}

/// How far a traversal goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// The traversal stops at proxies, so every term that it visits is at the same points.
    StopAtProxies,
    /// The traversal goes on into the sources of proxies.
    ThroughProxies,
}

impl Depth {
    /// A term's arguments, and then any source.
    pub(crate) fn children(self, term: &Term) -> impl DoubleEndedIterator<Item = &Term> {
        let proxy = term.proxy().filter(|_| self == Self::ThroughProxies);
        term.args().iter().chain(proxy.map(|proxy| &proxy.source))
    }

    /// Every distinct term under the roots, in post-order: each comes after its children.
    pub(crate) fn in_order(self, roots: &[Term]) -> impl Iterator<Item = &Term> {
        let mut seen = FxHashSet::default();
        let mut stack: Stack<_> = roots.iter().rev().map(|root| (root, false)).collect();
        std::iter::from_fn(move || {
            loop {
                let (term, children_done) = stack.pop()?;
                if children_done {
                    return Some(term);
                }
                let is_new = !term.is_shared() || {
                    seen.reserve(if seen.is_empty() { USUAL_SHARED } else { 0 });
                    seen.insert(term.identity())
                };
                if is_new {
                    stack.push((term, true));
                    stack.extend(self.children(term).rev().map(|child| (child, false)));
                }
            }
        })
    }

    /// Whether a rewrite takes a term's children from the last to the first.
    ///
    /// The scheduler's rewrite materialises values as it goes, so it starts with the taller child,
    /// much as Sethi and Ullman's order of evaluation does. Otherwise a long chain of
    /// `term + total` would hold a temporary for each `term` on the way down.
    fn goes_backwards(self, term: &Term) -> bool {
        let height = |child: Option<&Term>| child.map(|child| child.0.height);
        self == Self::ThroughProxies
            && height(self.children(term).next_back()) > height(self.children(term).next())
    }

    /// Rebuilds the roots from the bottom up. `rebuild` is called once for each distinct term, with
    /// its rebuilt children.
    pub(crate) fn rewrite<E>(
        self,
        roots: &[Term],
        mut rebuild: impl FnMut(&Term, Terms) -> Result<Term, E>,
    ) -> Result<Terms, E> {
        if let [root] = roots
            && self.children(root).next().is_none()
        {
            return Ok(smallvec![rebuild(root, Terms::new())?]);
        }
        let mut shared = self.shared_terms(roots);
        let mut done = Stack::new();
        let mut stack: Stack<_> = roots.iter().rev().map(|root| (root, false)).collect();
        while let Some((term, children_done)) = stack.pop() {
            let mut own = shared.get_mut(&term.identity());
            let new = match own.as_mut().and_then(|own| own.rebuilt.take()) {
                Some(new) => new,
                None if children_done => {
                    let first = done.len() - self.children(term).count();
                    if self.goes_backwards(term) {
                        done[first..].reverse();
                    }
                    rebuild(term, done.drain(first..).collect())?
                }
                None => {
                    stack.push((term, true));
                    let first = stack.len();
                    stack.extend(self.children(term).rev().map(|child| (child, false)));
                    if self.goes_backwards(term) {
                        stack[first..].reverse();
                    }
                    continue;
                }
            };
            if let Some(own) = own {
                own.uses_left -= 1;
                own.rebuilt = (own.uses_left > 0).then(|| new.clone());
            }
            done.push(new);
        }
        Ok(done.into_iter().collect())
    }

    /// The terms under the roots that may have several uses, by identity.
    fn shared_terms(self, roots: &[Term]) -> FxHashMap<usize, Shared> {
        let mut shared = FxHashMap::<usize, Shared>::default();
        let mut stack = Stack::from_iter(roots);
        while let Some(term) = stack.pop() {
            if term.is_shared() {
                shared.reserve(if shared.is_empty() { USUAL_SHARED } else { 0 });
                let own = shared.entry(term.identity()).or_default();
                own.uses_left += 1;
                if own.uses_left > 1 {
                    continue;
                }
            }
            stack.extend(self.children(term));
        }
        shared
    }
}

/// [`Depth::in_order`], as far as the proxies.
pub(crate) fn in_order(roots: &[Term]) -> impl Iterator<Item = &Term> {
    Depth::StopAtProxies.in_order(roots)
}

/// [`Depth::rewrite`], as far as the proxies.
pub(crate) fn rewrite<E>(
    roots: &[Term],
    rebuild: impl FnMut(&Term, Terms) -> Result<Term, E>,
) -> Result<Terms, E> {
    Depth::StopAtProxies.rewrite(roots, rebuild)
}

/// The same values at other indices: `view` is applied to every layout under the roots.
pub(crate) fn view_all(roots: &[Term], view: impl Fn(&Layout) -> Result<Layout>) -> Result<Terms> {
    rewrite(roots, |term, args| {
        Ok(match term.layout() {
            Some(layout) => term.with_layout(args, view(layout)?),
            None => term.with_args(args),
        })
    })
}

/// The same values, with more axes of one point after their own.
pub(crate) fn with_more_axes(roots: &[Term], count: usize) -> Result<Terms> {
    view_all(roots, |layout| Ok(layout.spliced(layout.shape().len(), 0, count)))
}

//! Traversals of terms. They use no recursion, since users' expressions can be very deep.

use super::{Term, Terms};
use crate::Result;
use crate::layout::Layout;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

/// How far a traversal goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// It stops at leaves, so all that it visits is at the same points.
    Leaves,
    /// It goes on into their sources.
    Sources,
}

impl Depth {
    /// A term's arguments, and then any source.
    pub(crate) fn children(self, term: &Term) -> impl DoubleEndedIterator<Item = &Term> {
        let leaf = term.leaf().filter(|_| self == Self::Sources);
        term.args().iter().chain(leaf.map(|leaf| &leaf.source))
    }

    /// Every distinct term under the roots, each after its children.
    pub(crate) fn in_order(self, roots: &[Term]) -> impl Iterator<Item = &Term> {
        let mut seen = FxHashSet::default();
        let mut stack: Vec<_> = roots.iter().rev().map(|root| (root, false)).collect();
        std::iter::from_fn(move || {
            loop {
                let (term, children_done) = stack.pop()?;
                if children_done {
                    return Some(term);
                }
                if seen.insert(term.identity()) {
                    stack.push((term, true));
                    stack.extend(self.children(term).rev().map(|child| (child, false)));
                }
            }
        })
    }

    /// Rebuilds the roots from the bottom up. `rebuild` is given each term with its new children.
    ///
    /// A new term is let go at its last use, so any memory that it alone holds is freed on the way.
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
        let order: Vec<_> = self.in_order(roots).collect();
        let mut rebuilt = FxHashMap::<usize, (usize, Option<Term>)>::default();
        for used in order.iter().flat_map(|term| self.children(term)).chain(roots) {
            rebuilt.entry(used.identity()).or_default().0 += 1;
        }
        let take = |rebuilt: &mut FxHashMap<_, (usize, Option<Term>)>, old: &Term| {
            let (uses_left, new) = rebuilt.entry(old.identity()).or_default();
            *uses_left -= 1;
            let new = if *uses_left == 0 { new.take() } else { new.clone() };
            new.expect("a term is rebuilt before its uses")
        };
        for term in order {
            let children = self.children(term).map(|child| take(&mut rebuilt, child)).collect();
            rebuilt.entry(term.identity()).or_default().1 = Some(rebuild(term, children)?);
        }
        Ok(roots.iter().map(|root| take(&mut rebuilt, root)).collect())
    }
}

/// [`Depth::in_order`], as far as the leaves.
pub(crate) fn in_order(roots: &[Term]) -> impl Iterator<Item = &Term> {
    Depth::Leaves.in_order(roots)
}

/// [`Depth::rewrite`], as far as the leaves.
pub(crate) fn rewrite<E>(
    roots: &[Term],
    rebuild: impl FnMut(&Term, Terms) -> Result<Term, E>,
) -> Result<Terms, E> {
    Depth::Leaves.rewrite(roots, rebuild)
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

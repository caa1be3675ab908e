//! Traversals of terms. They use no recursion, since users' expressions can be very deep.

use super::{Term, Terms};
use crate::Result;
use crate::layout::Layout;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

/// Every distinct term under the roots, each after its arguments.
pub(crate) fn in_order(roots: &[Term]) -> Vec<&Term> {
    let mut order = Vec::new();
    let mut seen = FxHashSet::default();
    let mut stack: Vec<_> = roots.iter().rev().map(|root| (root, false)).collect();
    while let Some((term, args_done)) = stack.pop() {
        if args_done {
            order.push(term);
        } else if seen.insert(term.identity()) {
            stack.push((term, true));
            stack.extend(term.args().iter().rev().map(|arg| (arg, false)));
        }
    }
    order
}

/// Rebuilds the roots from the leaves up. `rebuild` is given each term with its new arguments.
///
/// A new term is let go at its last use, so any memory that it alone holds is freed on the way.
pub(crate) fn rewrite(
    roots: &[Term],
    mut rebuild: impl FnMut(&Term, Terms) -> Result<Term>,
) -> Result<Terms> {
    if let [leaf] = roots
        && leaf.args().is_empty()
    {
        return Ok(smallvec![rebuild(leaf, Terms::new())?]);
    }
    let order = in_order(roots);
    let mut uses = FxHashMap::<usize, usize>::default();
    for used in order.iter().flat_map(|term| term.args()).chain(roots) {
        *uses.entry(used.identity()).or_default() += 1;
    }
    let mut rebuilt = FxHashMap::<usize, Vec<Term>>::default();
    let take = |rebuilt: &mut FxHashMap<_, Vec<_>>, old: &Term| {
        let copies = rebuilt.get_mut(&old.identity());
        copies.and_then(Vec::pop).expect("there is a copy for each use, made before it")
    };
    for term in order {
        let args = term.args().iter().map(|arg| take(&mut rebuilt, arg)).collect();
        rebuilt.insert(term.identity(), vec![rebuild(term, args)?; uses[&term.identity()]]);
    }
    Ok(roots.iter().map(|root| take(&mut rebuilt, root)).collect())
}

/// The same values at other indices: `view` is applied to every layout under the roots.
pub(crate) fn view_all(roots: &[Term], view: impl Fn(&Layout) -> Result<Layout>) -> Result<Terms> {
    rewrite(roots, |term, args| term.viewed(args, &view))
}

//! The pass over a whole expression, which fuses or materialises each shared value, and cuts up
//! what is too large for one kernel.
//!
//! It rewrites the expression from the bottom up. A term that it has rewritten is *partitioned*:
//!
//! - The term fits in one kernel's [`Budget`], and so do the inputs of each primitive under it. A
//!   term of which a view reads only a sample is the exception, until that view has been applied.
//! - Its only proxies are those of primitives. A proxy of an elementwise value has been replaced by
//!   that value seen through the proxy's view, or by a load.
//!
//! So the work at each term is bounded however large the expression is, and so is the depth to
//! which [`primitives`](super::primitives) recurses afterwards.

use super::budget::Budget;
use super::primitives::{exclusive_sources, primitives_under};
use super::uses::{Roots, Uses, uses_of};
use super::{Scheduler, cost, loaded, stored_type};
use crate::Result;
use crate::layout::{Dims, broadcast_shapes, broadcasts};
use crate::term::{Access, Depth, Kind, Prologue, Term, Terms, View, in_order, view_all};
use cluda_kernels::plan::NARROW_REACH;
use std::slice::from_ref;

/// The most primitives, counting those in each other's inputs, that may wait under one proxy to be
/// fused.
const MOST_PRIMITIVES_UNDER: usize = 6;
/// The limit on how many [exclusive](exclusive_sources) primitives, such as products and FFTs, one value may read. All
/// but the lead wait in temporaries until its kernel has run, so this bounds the memory that a long sum of products
/// holds.
const MOST_EXCLUSIVE_READS: usize = 2;

/// The size of the kernels that a pass is cutting the expression up for.
#[derive(Clone, Copy)]
struct Limits {
    budget: Budget,
    /// Whether the whole expression fits in one elementwise kernel, so that nothing need be cut up.
    fits_one_kernel: bool,
}

impl Scheduler<'_> {
    /// Adds the steps that write values to destinations of one shape. Several values are split into
    /// consecutive groups, with a kernel for each group.
    pub(super) fn assign(&self, to: &[&View], values: &[Term]) -> Result<()> {
        let shape = to[0].shape();
        let for_all = self.budget(shape, to.len()).for_results();
        // If a value reads a destination, one kernel must write them all, so that it reads the old
        // elements.
        if to.len() == 1 || self.survey.reads_destination {
            return self.write_partitioned(to, &self.partition_together(values, for_all)?);
        }
        let limits = self.limits(values, for_all);
        let values = if for_all.allows(values, Depth::ThroughProxies) {
            self.partition(values, Roots::InOneKernel, limits)?
        } else {
            let for_each = Limits { budget: self.budget(shape, 1), ..limits };
            self.partition(values, Roots::InKernelEach, for_each)?
        };
        let mut first = 0;
        while first < values.len() {
            let end = first + self.count_sharing_a_kernel(shape, &values[first..]);
            self.write_partitioned(&to[first..end], &values[first..end])?;
            first = end;
        }
        Ok(())
    }

    /// How many of some partitioned values, from the first on, to write with one kernel.
    ///
    /// A value starts a new kernel if it does not fit, or if its exclusive primitives are not those
    /// of the values before it. It can then be the epilogue of its own primitive.
    fn count_sharing_a_kernel(&self, shape: &[usize], values: &[Term]) -> usize {
        let joins = |&next: &usize| {
            let (earlier, own) =
                (exclusive_sources(&values[..next]), exclusive_sources(&values[next..=next]));
            let needs_another_lead = !earlier.is_empty()
                && !own.is_empty()
                && !own.iter().any(|source| earlier.contains(source));
            let budget = self.budget(shape, next + 1).for_results();
            !needs_another_lead && budget.allows(&values[..=next], Depth::StopAtProxies)
        };
        1 + (1..values.len()).take_while(joins).count()
    }

    /// The budget of one of this expression's kernels, which has `own_streams` arrays besides its
    /// terms'.
    pub(super) fn budget(&self, shape: &[usize], own_streams: usize) -> Budget {
        let budget = Budget::new(self.builder.device(), shape, own_streams);
        if self.survey.has_32_bit_indices { budget.with_32_bit_indices() } else { budget }
    }

    fn limits(&self, values: &[Term], budget: Budget) -> Limits {
        Limits {
            budget,
            fits_one_kernel: self.survey.is_elementwise
                && budget.allows(values, Depth::ThroughProxies),
        }
    }

    /// Partitions values so that all of them together fit in one kernel.
    pub(super) fn partition_together(&self, values: &[Term], budget: Budget) -> Result<Terms> {
        let mut values = self.partition(values, Roots::InOneKernel, self.limits(values, budget))?;
        if values.len() > 1 {
            self.shrink_to_fit(&mut values, budget)?;
        }
        Ok(values)
    }

    /// Partitions values so that each of them fits in a kernel by itself.
    fn partition(&self, values: &[Term], roots: Roots, limits: Limits) -> Result<Terms> {
        let all_uses = uses_of(values, roots);
        Depth::ThroughProxies.rewrite(values, |term, mut args| {
            let uses = &all_uses[&term.identity()];
            // A proxy's children are its indices, and then its source.
            let source = term.proxy().and_then(|_| args.pop());
            // A term of which a view needs only a sample is cut up later, by `partition_proxy`.
            if uses.is_mostly_needed {
                self.shrink_to_fit(&mut args, limits.budget)?;
            }
            let value = match source {
                Some(source) => self.partition_proxy(term, source, args, limits.budget)?,
                None if term.primitive().is_some() => {
                    return self.partition_primitive(term, args, limits.budget);
                }
                None => term.with_args(args),
            };
            if self.is_worth_materialising(&value, uses, limits) {
                self.materialise(&value)
            } else {
                Ok(value)
            }
        })
    }

    /// The term that holds a primitive, given its partitioned inputs. The primitive is materialised
    /// now if no consumer will be able to fuse it. Otherwise it stays pending.
    fn partition_primitive(
        &self,
        source: &Term,
        mut inputs: Terms,
        budget: Budget,
    ) -> Result<Term> {
        // This primitive's kernel cannot compute other primitives as it reads its inputs.
        if source.primitive().is_some_and(|primitive| primitive.prologue() == Prologue::Elementwise)
        {
            for input in inputs.iter_mut().filter(|input| input.defers()) {
                *input = self.materialise(input)?;
            }
        }
        let source = source.with_args(inputs);
        let may_be_fused = !self.never_fused.contains(&source.source_id())
            && budget.allows(from_ref(&source), Depth::ThroughProxies)
            && primitives_under(&source) <= MOST_PRIMITIVES_UNDER;
        if !may_be_fused {
            self.materialise_results(&source)?;
        }
        Ok(source)
    }

    /// What replaces a proxy, given its partitioned source and indices.
    ///
    /// The proxy of a pending primitive stays a proxy. Any other becomes its source with the proxy's
    /// view applied to every operand. If strides cannot express that, the source is materialised
    /// and then viewed.
    fn partition_proxy(
        &self,
        term: &Term,
        source: Term,
        indices: Terms,
        budget: Budget,
    ) -> Result<Term> {
        let proxy = term.proxy().expect("only a proxy has a source");
        let source = match self.materialised_results(&source) {
            Some(results) => results[proxy.result].clone(),
            None if source.primitive().is_some() => return Ok(term.with_source(source, indices)),
            None => source,
        };
        let in_memory = || {
            let whole = self.partition_together(from_ref(&source), budget)?;
            self.materialise_at(&proxy.shape, &whole[0])
        };
        if proxy.access == Access::Address {
            return match source.contiguous_address(&proxy.shape) {
                Some(address) => Ok(address),
                None => Ok(in_memory()?
                    .contiguous_address(&proxy.shape)
                    .expect("a new array is contiguous")),
            };
        }
        let value = match proxy.read(&source, &indices) {
            Some(value) => value,
            None => proxy
                .read(&in_memory()?, &indices)
                .expect("any view has strides in contiguous memory"),
        };
        // A gather has given each operand its own arithmetic for its offset, and most of that is
        // the same.
        let mut value = self.merged(from_ref(&value));
        if !budget.allows(&value, Depth::StopAtProxies) {
            value = self.partition_together(&value, budget)?;
        }
        Ok(value.remove(0))
    }

    /// The same terms, with their common subexpressions shared: among themselves, and with all the
    /// terms that this attempt has merged before.
    pub(super) fn merged(&self, terms: &[Term]) -> Terms {
        self.progress.borrow_mut().numbering.merge(terms, Depth::StopAtProxies)
    }

    /// Replaces some of `terms`, each of which fits alone, by loads until they can share a kernel:
    /// first until they read few enough exclusive primitives, and then until they are within the
    /// budget.
    fn shrink_to_fit(&self, terms: &mut [Term], budget: Budget) -> Result<()> {
        let is_crowded = |terms: &[Term]| {
            terms.iter().filter(|term| term.defers()).count() > 1
                && exclusive_sources(terms).len() > MOST_EXCLUSIVE_READS
        };
        let exclusive = |term: &Term| exclusive_sources(from_ref(term)).len();
        while is_crowded(terms) && self.materialise_largest(terms, exclusive)? {}
        while !budget.allows(terms, Depth::StopAtProxies)
            && self.materialise_largest(terms, Term::weight)?
        {}
        Ok(())
    }

    /// Replaces the term for which `measure` is largest by a load. Returns false if no term is
    /// worth that.
    fn materialise_largest(
        &self,
        terms: &mut [Term],
        measure: impl Fn(&Term) -> usize,
    ) -> Result<bool> {
        let candidates = terms.iter().filter(|term| can_shrink(term) && measure(term) > 0);
        let Some(old) = candidates.max_by_key(|term| measure(term)).cloned() else {
            return Ok(false);
        };
        let new = self.materialise(&old)?;
        for term in terms.iter_mut().filter(|term| term.identity() == old.identity()) {
            *term = new.clone();
        }
        Ok(true)
    }

    /// Materialises a partitioned value, and gives a load of it. The temporary leaves out the axes
    /// along which the value is only broadcast.
    pub(super) fn materialise(&self, value: &Term) -> Result<Term> {
        let shape = varying_shape(value)?;
        self.materialise_at(&shape, &narrowed(value, &shape)?)
    }

    /// Materialises a partitioned value at every point of a shape, in row-major order, and gives a
    /// load of it. Equal values share one temporary.
    fn materialise_at(&self, shape: &[usize], value: &Term) -> Result<Term> {
        let key = (self.progress.borrow_mut().numbering.number(value), Dims::from_slice(shape));
        if let Some(load) = self.progress.borrow().materialised_values.get(&key) {
            return Ok(load.clone());
        }
        let temporary = self.builder.temporary(stored_type(value), shape)?;
        if self.budget(shape, 1).is_ready(from_ref(value)) {
            self.add_sibling(&temporary, value);
        } else {
            self.write_partitioned(&[&temporary], from_ref(value))?;
        }
        let reach = if self.survey.has_32_bit_indices { NARROW_REACH } else { u64::MAX };
        let load = loaded(&temporary, value, reach);
        self.progress.borrow_mut().materialised_values.insert(key, load.clone());
        Ok(load)
    }

    /// Whether to compute a partitioned value once, into a temporary, rather than fuse it into each
    /// use.
    fn is_worth_materialising(&self, value: &Term, uses: &Uses<'_>, limits: Limits) -> bool {
        if uses.proxies.iter().any(|proxy| proxy.access == Access::Materialised) {
            return true;
        }
        let is_viewed = !uses.proxies.is_empty();
        let is_shared = is_viewed || uses.direct > 1;
        if !is_shared || !uses.is_mostly_needed || !can_shrink(value) {
            return false;
        }
        // A value of over half a kernel would have to be cut up again within each of its users, and
        // each view would copy all its terms.
        let is_too_large = || {
            (is_viewed || !limits.fits_one_kernel)
                && !limits.budget.halved().allows(from_ref(value), Depth::StopAtProxies)
        };
        // No primitive that read the value could be fused any more.
        let has_too_many_primitives = || primitives_under(value) >= MOST_PRIMITIVES_UNDER;
        // One view needs the value in memory anyway, so the others may as well load it.
        let a_view_needs_memory =
            || uses.proxies.len() > 1 && uses.proxies.iter().any(|proxy| !proxy.can_read(value));

        cost::is_cheaper_materialised(value, uses, self.rates())
            || is_too_large()
            || has_too_many_primitives()
            || a_view_needs_memory()
    }
}

/// Whether materialising a term would make it smaller. What replaces it is a load and perhaps a
/// cast, which are two nodes. An address cannot be kept in memory.
fn can_shrink(term: &Term) -> bool {
    term.weight() > 2 && !matches!(term.kind(), Kind::Address { .. })
}

/// The shape of a value, with one point along each axis on which it does not change.
pub(crate) fn varying_shape(value: &Term) -> Result<Dims> {
    let mut shape = Dims::new();
    for layout in in_order(from_ref(value)).filter_map(Term::layout) {
        // Most layouts add nothing to the shape so far, and are passed over quickly.
        if !broadcasts(layout.shape(), &shape) {
            shape = broadcast_shapes(&shape, layout.unbroadcast().shape())?;
        }
    }
    Ok(shape)
}

/// The same value with its broadcast axes shrunk to one point. `shape` is its [`varying_shape`].
pub(super) fn narrowed(value: &Term, shape: &[usize]) -> Result<Term> {
    let mut layouts = in_order(from_ref(value)).filter_map(Term::layout);
    if layouts.all(|layout| broadcasts(layout.shape(), shape)) {
        return Ok(value.clone());
    }
    Ok(view_all(from_ref(value), |layout| Ok(layout.unbroadcast()))?.remove(0))
}

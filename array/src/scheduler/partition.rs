//! The pass over a whole expression, which fuses or materialises each shared value and cuts up what is too large.
//!
//! It goes from the bottom up, and adds the steps for each value that it materialises as it comes to that. What it leaves of
//! any term fits in one kernel, so the work at each is bounded, and so is the depth of all that follows.

use super::budget::Budget;
use super::kernels::{exclusive_sources, primitives_under};
use super::uses::{Roots, Uses, uses_of};
use super::{Scheduler, loaded, stored_type};
use crate::Result;
use crate::layout::{Dims, broadcast_shapes, broadcasts};
use crate::term::{
    Access, Depth, Kind, Leaf, Prologue, Term, Terms, View, in_order, own_instructions, view_all,
};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::NARROW_REACH;
use std::slice::from_ref;

/// The most primitives that wait to be fused, one within another, under one leaf.
const MOST_NESTED: usize = 6;
/// The most primitives that a kernel reads, of those that cannot share one. All but one wait in temporaries until it has run,
/// so this bounds the memory that a long sum of products holds.
const MOST_EXCLUSIVE: usize = 2;
/// What a load costs more at computed indices, where it is no part of a vector and needs an offset of its own.
const GATHER_INSTRUCTIONS: usize = 12;

/// What a pass knows of the kernels that it is partitioning for.
#[derive(Clone, Copy)]
struct Room {
    budget: Budget,
    /// Whether one elementwise kernel has room for the whole expression.
    holds_all: bool,
}

impl Scheduler<'_> {
    /// Adds the steps that write values to destinations of one shape.
    pub(super) fn assign(&self, to: &[&View], values: &[Term]) -> Result<()> {
        let shape = to[0].shape();
        let for_all = self.budget(shape, to.len()).of_results();
        // Results that read each other's old values must all come from one kernel.
        if to.len() == 1 || self.survey.reads_destination {
            return self.write(to, &self.partition_together(values, for_all)?);
        }
        let room = self.room(values, for_all);
        let values = match for_all.allows(values, Depth::Sources) {
            true => self.partition(values, Roots::Together, room)?,
            false => self.partition(
                values,
                Roots::Apart,
                Room { budget: self.budget(shape, 1), ..room },
            )?,
        };
        let mut first = 0;
        while first < values.len() {
            let end = first + self.sharing_a_kernel(shape, &values[first..]);
            self.write(&to[first..end], &values[first..end])?;
            first = end;
        }
        Ok(())
    }

    /// How many partitioned values, from the first on, to write in one kernel. One that has a primitive of its own is better
    /// off as that primitive's epilogue.
    fn sharing_a_kernel(&self, shape: &[usize], values: &[Term]) -> usize {
        let joins = |&next: &usize| {
            let (earlier, own) =
                (exclusive_sources(&values[..next]), exclusive_sources(&values[next..=next]));
            (earlier.is_empty()
                || own.is_empty()
                || own.iter().any(|source| earlier.contains(source)))
                && self.budget(shape, next + 1).of_results().allows(&values[..=next], Depth::Leaves)
        };
        1 + (1..values.len()).take_while(joins).count()
    }

    /// The room in a kernel of this expression that has so many streams of its own.
    pub(super) fn budget(&self, shape: &[usize], own_streams: usize) -> Budget {
        let budget = Budget::new(self.builder.device(), shape, own_streams);
        if self.survey.is_narrow { budget.narrow() } else { budget }
    }

    fn room(&self, values: &[Term], budget: Budget) -> Room {
        Room {
            budget,
            holds_all: self.survey.is_elementwise && budget.allows(values, Depth::Sources),
        }
    }

    /// The same values, which fit in one kernel and whose only leaves are those of primitives. So do the inputs of those.
    pub(super) fn partition_together(&self, values: &[Term], budget: Budget) -> Result<Terms> {
        let mut values = self.partition(values, Roots::Together, self.room(values, budget))?;
        if values.len() > 1 {
            self.relieve(&mut values, budget)?;
        }
        Ok(values)
    }

    /// The same, except that the values need only fit one by one.
    fn partition(&self, values: &[Term], roots: Roots, room: Room) -> Result<Terms> {
        let all_uses = uses_of(values, roots);
        Depth::Sources.rewrite(values, |term, mut args| {
            let uses = &all_uses[&term.identity()];
            let source = term.leaf().and_then(|_| args.pop());
            if uses.is_wanted_whole {
                self.relieve(&mut args, room.budget)?;
            }
            let value = match source {
                Some(source) => self.read(term, source, args, room.budget)?,
                None if term.primitive().is_some() => {
                    return self.with_inputs(term, args, room.budget);
                }
                None => term.with_args(args),
            };
            if self.is_worth_materialising(&value, uses, room) {
                self.materialise(&value)
            } else {
                Ok(value)
            }
        })
    }

    /// A primitive, given its partitioned inputs. It is materialised now unless a consumer may be able to fuse it.
    fn with_inputs(&self, source: &Term, mut inputs: Terms, budget: Budget) -> Result<Term> {
        if source.primitive().is_some_and(|primitive| primitive.prologue() == Prologue::Elementwise)
        {
            for input in inputs.iter_mut().filter(|input| input.defers()) {
                *input = self.materialise(input)?;
            }
        }
        let source = source.with_args(inputs);
        let may_be_fused = !self.unfused.contains(&source.source_id())
            && budget.allows(from_ref(&source), Depth::Sources)
            && primitives_under(&source) <= MOST_NESTED;
        if !may_be_fused {
            self.materialise_results(&source)?;
        }
        Ok(source)
    }

    /// A leaf's value, given its partitioned source and indices.
    fn read(&self, term: &Term, source: Term, indices: Terms, budget: Budget) -> Result<Term> {
        let leaf = term.leaf().expect("only a leaf has a source");
        let source = match self.materialised_results(&source) {
            Some(results) => results[leaf.result].clone(),
            None if source.primitive().is_some() => return Ok(term.with_source(source, indices)),
            None => source,
        };
        let in_memory = || {
            let whole = self.partition_together(from_ref(&source), budget)?;
            self.materialise_at(&leaf.shape, &whole[0])
        };
        if leaf.access == Access::Address {
            return match source.contiguous_address(&leaf.shape) {
                Some(address) => Ok(address),
                None => Ok(in_memory()?
                    .contiguous_address(&leaf.shape)
                    .expect("a new array is contiguous")),
            };
        }
        let value = match leaf.read(&source, &indices) {
            Some(value) => value,
            None => leaf
                .read(&in_memory()?, &indices)
                .expect("any view has strides in contiguous memory"),
        };
        // Each operand has been given offsets of its own, most of which others have too.
        let mut value = self.merged(from_ref(&value));
        if !budget.allows(&value, Depth::Leaves) {
            value = self.partition_together(&value, budget)?;
        }
        Ok(value.remove(0))
    }

    /// The same terms, in which equal work is shared with each other and with any that were merged before.
    pub(super) fn merged(&self, terms: &[Term]) -> Terms {
        self.progress.borrow_mut().numbering.merge(terms, Depth::Leaves)
    }

    /// Materialises the heaviest of some terms, each of which fits alone, until they fit together.
    fn relieve(&self, terms: &mut [Term], budget: Budget) -> Result<()> {
        let is_crowded = |terms: &[Term]| {
            terms.iter().filter(|term| term.defers()).count() > 1
                && exclusive_sources(terms).len() > MOST_EXCLUSIVE
        };
        let exclusive = |term: &Term| exclusive_sources(from_ref(term)).len();
        while is_crowded(terms) && self.materialise_highest(terms, exclusive)? {}
        while !budget.allows(terms, Depth::Leaves)
            && self.materialise_highest(terms, Term::weight)?
        {}
        Ok(())
    }

    /// Materialises the term that has the most of something, and says whether there was one that had any.
    fn materialise_highest(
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

    /// A load of a partitioned value. It is kept only along the axes on which it changes.
    pub(super) fn materialise(&self, value: &Term) -> Result<Term> {
        let shape = varying_shape(value)?;
        self.materialise_at(&shape, &narrowed(value, &shape)?)
    }

    /// A load of a partitioned value at every point of a shape, in row-major order. Equal values share one.
    fn materialise_at(&self, shape: &[usize], value: &Term) -> Result<Term> {
        let key = (self.progress.borrow_mut().numbering.number(value), Dims::from_slice(shape));
        if let Some(load) = self.progress.borrow().values.get(&key) {
            return Ok(load.clone());
        }
        let temporary = self.builder.temporary(stored_type(value), shape)?;
        if self.budget(shape, 1).is_ready(from_ref(value)) {
            self.add_sibling(&temporary, value);
        } else {
            self.write(&[&temporary], from_ref(value))?;
        }
        let load =
            loaded(&temporary, value, if self.survey.is_narrow { NARROW_REACH } else { u64::MAX });
        self.progress.borrow_mut().values.insert(key, load.clone());
        Ok(load)
    }

    /// Whether to compute a value once for all its uses.
    fn is_worth_materialising(&self, value: &Term, uses: &Uses<'_>, room: Room) -> bool {
        if uses.views.iter().any(|leaf| leaf.access == Access::Table) {
            return true;
        }
        let is_viewed = !uses.views.is_empty();
        if !(is_viewed || uses.direct > 1) || !uses.is_wanted_whole || !can_shrink(value) {
            return false;
        }
        let lacks_strides = |leaf: &&Leaf| !leaf.can_read(value);
        self.costs_more_to_repeat(value, uses)
            // Each use would have to cut it up again, and the next view would copy it all.
            || ((is_viewed || !room.holds_all) && !room.budget.halved().allows(from_ref(value), Depth::Leaves))
            // No more primitives could join those that it has.
            || primitives_under(value) >= MOST_NESTED
            || (uses.views.len() > 1 && uses.views.iter().any(lacks_strides))
    }

    /// Whether `(repeats - 1) * instructions` is over the instructions that a store and a load would take the time of.
    fn costs_more_to_repeat(&self, value: &Term, uses: &Uses<'_>) -> bool {
        let extra = uses.repeats() - 1.0;
        let affordable = 2.0 * self.traffic_instructions(value.ty());
        let is_gathered = uses.views.iter().any(|leaf| !leaf.picked.shape().is_empty());
        let mut instructions = 0;
        extra > 0.0
            && in_order(from_ref(value)).any(|term| {
                instructions += own_instructions(term, &self.builder.target().rates);
                instructions +=
                    if is_gathered && term.layout().is_some() { GATHER_INSTRUCTIONS } else { 0 };
                extra * instructions as f64 > affordable
            })
    }

    /// The instructions that the device runs while one value goes to or from its memory. A narrow one takes a word's time.
    pub(super) fn traffic_instructions(&self, ty: Type) -> f64 {
        self.builder.target().rates.instructions_per_byte() * ty.size().max(4) as f64
    }
}

/// Whether materialising a term would leave less. What is left is a load, and perhaps a cast. An address cannot be
/// kept in memory.
fn can_shrink(term: &Term) -> bool {
    term.weight() > 2 && !matches!(term.kind(), Kind::Address { .. })
}

/// The shape of a value, with one point along each axis on which it does not change.
pub(super) fn varying_shape(value: &Term) -> Result<Dims> {
    let mut shape = Dims::new();
    for layout in in_order(from_ref(value)).filter_map(Term::layout) {
        // Most are no larger than those before them.
        if !broadcasts(layout.shape(), &shape) {
            shape = broadcast_shapes(&shape, layout.unbroadcast().shape())?;
        }
    }
    Ok(shape)
}

/// A value at the points of its [`varying_shape`].
pub(super) fn narrowed(value: &Term, shape: &[usize]) -> Result<Term> {
    let mut layouts = in_order(from_ref(value)).filter_map(Term::layout);
    if layouts.all(|layout| broadcasts(layout.shape(), shape)) {
        return Ok(value.clone());
    }
    Ok(view_all(from_ref(value), |layout| Ok(layout.unbroadcast()))?.remove(0))
}

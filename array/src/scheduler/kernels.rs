//! Settles the primitives that one kernel reads. One may *lead* it: the kernel is then that primitive's, with the stores as its
//! epilogue. Each other is claimed by the lead, expanded into elementwise terms, or materialised first.

use super::budget::{Budget, MOST_NODES};
use super::epilogue::moved_to;
use super::{Scheduler, store, stores};
use crate::Result;
use crate::layout::Dims;
use crate::term::{
    Builder, Claim, Consumer, Depth, Epilogue, Expansion, Leaf, Points, Primitive, Scheduling,
    Term, Terms, View, in_order, rewrite,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::slice::from_ref;

/// A primitive that could lead a kernel.
struct Lead<'a> {
    source: &'a Term,
    consumer: Consumer,
    /// The traffic that fusing would avoid.
    saved_bytes: usize,
}

impl Scheduler<'_> {
    /// Adds the steps that write partitioned values.
    pub(super) fn write(&self, to: &[&View], values: &[Term]) -> Result<()> {
        self.flush_siblings();
        let shape = to[0].shape();
        if values.iter().any(Term::defers) {
            for Lead { source, consumer, .. } in self.leads(shape, &stores(to, values)) {
                // A lead that has declined may have materialised this one.
                if self.is_pending(source)
                    && self.for_line_of(source, || {
                        primitive(source).try_fuse(source, &consumer, self)
                    })?
                {
                    self.note_fused(source);
                    return Ok(());
                }
            }
        }
        let values = self.fit_in(shape, values, self.budget(shape, to.len()).of_results())?;
        self.builder.for_line(None, || store(self.builder, to, &values));
        Ok(())
    }

    /// The primitives that could take some stores as their epilogue, from the one that would save the most.
    fn leads<'a>(&self, shape: &[usize], stores: &'a [Term]) -> Vec<Lead<'a>> {
        let leaves = Vec::from_iter(
            in_order(stores).filter_map(Term::leaf).filter(|leaf| self.is_pending(&leaf.source)),
        );
        let inputs = Vec::from_iter(leaves.iter().flat_map(|leaf| leaf.source.args()).cloned());
        let inner = FxHashSet::from_iter(Depth::Sources.in_order(&inputs).map(Term::source_id));

        let mut leads = Vec::<Lead<'a>>::new();
        for leaf in leaves {
            let (source, work) = (&leaf.source, primitive(&leaf.source));
            // Another primitive needs its results, and could not share its kernel.
            let is_needed_first =
                work.epilogue() != Epilogue::Broadcast && inner.contains(&source.source_id());
            if is_needed_first || leads.iter().any(|lead| leaf.is_of(lead.source)) {
                continue;
            }
            let Some(consumer) = moved_to(leaf, shape, stores) else { continue };
            let read_again = match consumer.points {
                Points::OfResults if self.prefers_expansion(source) => continue,
                Points::OfResults | Points::Split(_) => 0,
                Points::OfDomain => work.domain().iter().product(),
            };
            let saved_bytes =
                (2 * leaf.source_len() + read_again).saturating_mul(source.ty().size());
            leads.push(Lead { source, consumer, saved_bytes });
        }
        leads.sort_by_key(|lead| Reverse(lead.saved_bytes));
        leads
    }

    /// Like [`fit`](super::fit), for partitioned values.
    pub(super) fn fit_partitioned(
        &self,
        shape: &[usize],
        values: &[Term],
        own_streams: usize,
    ) -> Result<Terms> {
        self.fit_in(shape, values, self.budget(shape, own_streams))
    }

    fn fit_in(&self, shape: &[usize], values: &[Term], budget: Budget) -> Result<Terms> {
        let mut values = self.resolve(shape, values, &mut |_| Ok(None))?;
        if !budget.is_ready(&values) {
            values = self.partition_together(&values, budget)?;
        }
        self.flush_siblings();
        Ok(values)
    }

    /// Materialises from one kernel the primitives of the same rows, such as a mean and a variance, that some leaves read and
    /// that will not be expanded. Each comes with how often its results are read.
    fn materialise_together(&self, leaves: &[(&Leaf, f64)]) -> Result<()> {
        let mut waiting = Vec::<&Leaf>::new();
        for &(leaf, repeats) in leaves {
            let is_new = !waiting.iter().any(|other| other.is_of(&leaf.source));
            let work = primitive(&leaf.source);
            // Results that have the shape of the domain do not tell which axes its rows are along.
            let may_share = work.epilogue() == Epilogue::Broadcast && leaf.shape != work.domain();
            if is_new
                && may_share
                && !self.pays_to_expand(&leaf.source, leaf.source.args(), repeats)
            {
                waiting.push(leaf);
            }
        }
        for (number, first) in waiting.iter().enumerate() {
            let domain = primitive(&first.source).domain();
            let has_its_rows = |leaf: &&&Leaf| {
                self.is_pending(&leaf.source)
                    && leaf.shape == first.shape
                    && primitive(&leaf.source).domain() == domain
            };
            let sources = Vec::from_iter(
                waiting[number..].iter().filter(has_its_rows).map(|leaf| &leaf.source),
            );
            if sources.len() > 1 {
                self.try_materialise_all(&sources, &first.shape)?;
            }
        }
        Ok(())
    }

    /// Has the first of some primitives lead a kernel that stores all their results, if it can.
    fn try_materialise_all(&self, sources: &[&Term], shape: &[usize]) -> Result<()> {
        self.flush_siblings();
        let (mut stores, mut all_results) = (Terms::new(), Vec::new());
        for source in sources {
            let mut results = Terms::new();
            for leaf in source.leaves()? {
                let temporary = self.builder.temporary(leaf.ty(), shape)?;
                results.push(Term::load(&temporary));
                stores.push(Term::store(&temporary, leaf));
            }
            all_results.push((source.source_id(), results));
        }
        let (lead, consumer) = (sources[0], Consumer { stores, points: Points::OfResults });
        if self.for_line_of(lead, || primitive(lead).try_fuse(lead, &consumer, self))? {
            self.note_fused(lead);
            self.progress.borrow_mut().results.extend(all_results);
        }
        Ok(())
    }

    /// The value of a primitive's leaf, in a kernel that reads each of that primitive's results so many times.
    fn read_primitive(&self, leaf: &Leaf, indices: &[Term], repeats: f64) -> Result<Term> {
        if self.is_pending(&leaf.source)
            && let Some(results) = self.expanded(&leaf.source, repeats)?
            && let Some(value) = leaf.read(&results[leaf.result], indices)
        {
            return Ok(value);
        }
        let results = self.materialise_results(&leaf.source)?;
        Ok(leaf
            .read(&results[leaf.result], indices)
            .expect("any view has strides in contiguous memory"))
    }

    /// Loads of a primitive's results, if it has been materialised.
    pub(super) fn materialised_results(&self, source: &Term) -> Option<Terms> {
        self.progress.borrow().results.get(&source.source_id()).cloned()
    }

    /// Loads of a partitioned primitive's results, which are computed unless they have been.
    pub(super) fn materialise_results(&self, source: &Term) -> Result<Terms> {
        if let Some(results) = self.materialised_results(source) {
            return Ok(results);
        }
        self.flush_siblings();
        let work = primitive(source);
        let temporary = |(ty, shape): (_, Dims)| self.builder.temporary(ty, &shape);
        let temporaries = work.results().into_iter().map(temporary).collect::<Result<Vec<_>>>()?;
        let expansion =
            if self.prefers_expansion(source) { self.expanded(source, 1.0)? } else { None };
        self.for_line_of(source, || match expansion {
            Some(values) => {
                let values = self.fit_partitioned(temporaries[0].shape(), &values, values.len())?;
                store(self.builder, &Vec::from_iter(&temporaries), &values);
                Ok(())
            }
            None => work.store(source, &temporaries, self),
        })?;
        self.note_fused(source);
        let results = Terms::from_iter(temporaries.iter().map(Term::load));
        self.progress.borrow_mut().results.insert(source.source_id(), results.clone());
        Ok(results)
    }

    /// Whether a primitive is better expanded than run, even at its own points. That is not so if it could fuse others.
    fn prefers_expansion(&self, source: &Term) -> bool {
        !source.args().iter().any(Term::defers)
            && primitive(source).expansion(source.args(), self.builder.target())
                == Expansion::Preferred
    }

    /// A primitive's results as elementwise terms, if computing those so often costs less than materialising them.
    fn expanded(&self, source: &Term, repeats: f64) -> Result<Option<Terms>> {
        let work = primitive(source);
        if !self.pays_to_expand(source, source.args(), repeats) {
            return Ok(None);
        }
        let inputs = self.resolve(&work.domain(), source.args(), &mut |_| Ok(None))?;
        if !self.pays_to_expand(source, &inputs, repeats) {
            return Ok(None);
        }
        let results = work.expand(&inputs)?;
        Ok((in_order(&results).count() <= MOST_NODES).then_some(results))
    }

    /// Whether a primitive can be expanded, and computing it so often from some inputs costs less than materialising it.
    fn pays_to_expand(&self, source: &Term, inputs: &[Term], repeats: f64) -> bool {
        let (work, target) = (primitive(source), self.builder.target());
        let points = |shape: &[usize]| shape.iter().product::<usize>() as f64;
        // Materialising would take a pass over the inputs, and a store and a load of each result.
        let moved = points(&work.domain()) + 2.0 * points(&work.results()[0].1);
        work.expansion(source.args(), target) != Expansion::Impossible
            && (repeats - 1.0) * work.instructions(inputs, &target.rates)
                <= moved * self.traffic_instructions(source.ty())
    }

    fn for_line_of<R>(&self, source: &Term, add_steps: impl FnOnce() -> R) -> R {
        self.builder.for_line(self.survey.lines.get(&source.source_id()).copied(), add_steps)
    }
}

impl Scheduling for Scheduler<'_> {
    fn builder(&self) -> &Builder<'_> {
        self.builder
    }

    fn resolve(&self, shape: &[usize], terms: &[Term], claim: Claim<'_>) -> Result<Terms> {
        if !terms.iter().any(Term::defers) {
            return Ok(terms.into());
        }
        let points: usize = shape.iter().product();
        let (mut claimed, mut others) = (FxHashMap::default(), SmallVec::<[&Leaf; 8]>::new());
        for term in in_order(terms) {
            let Some(leaf) = term.leaf() else { continue };
            match if term.args().is_empty() { claim(leaf)? } else { None } {
                Some(value) => drop(claimed.insert(term.identity(), value)),
                None => others.push(leaf),
            }
        }
        let repeats = |leaf: &Leaf| {
            let alike = others
                .iter()
                .filter(|other| other.is_of(&leaf.source) && other.result == leaf.result);
            alike.count() as f64 * points as f64 / leaf.source_len() as f64
        };
        self.materialise_together(&Vec::from_iter(
            others.iter().map(|&leaf| (leaf, repeats(leaf))),
        ))?;
        let resolved =
            rewrite(terms, |term, args| match (term.leaf(), claimed.get(&term.identity())) {
                (_, Some(value)) => Ok(value.clone()),
                (Some(leaf), None) => self.read_primitive(leaf, &args, repeats(leaf)),
                (None, None) => Ok(term.with_args(args)),
            })?;
        Ok(self.merged(&resolved))
    }

    fn fits(&self, shape: &[usize], terms: &[Term], own_streams: usize) -> bool {
        self.budget(shape, own_streams).allows(terms, Depth::Leaves)
    }

    fn fit(&self, shape: &[usize], values: &[Term], own_streams: usize) -> Result<Terms> {
        self.fit_partitioned(shape, values, own_streams)
    }

    fn materialise(&self, value: &Term) -> Result<Term> {
        Scheduler::materialise(self, value).inspect(|_| self.flush_siblings())
    }

    fn is_pending(&self, source: &Term) -> bool {
        !self.progress.borrow().results.contains_key(&source.source_id())
    }

    fn note_fused(&self, source: &Term) {
        let progress = &mut *self.progress.borrow_mut();
        progress.instructions +=
            primitive(source).instructions(source.args(), &self.builder.target().rates);
        if !progress.computed.insert(source.source_id()) {
            progress.repeated.push(source.clone());
        }
    }
}

/// What a partitioned leaf's source holds.
fn primitive(source: &Term) -> &dyn Primitive {
    source.primitive().expect("a partitioned term has no leaves but those of primitives")
}

/// The primitives that partitioned terms read, of those that cannot share a kernel.
pub(super) fn exclusive_sources(terms: &[Term]) -> SmallVec<[usize; 4]> {
    let mut sources = SmallVec::new();
    for Leaf { source, .. } in in_order(terms).filter_map(Term::leaf) {
        if primitive(source).epilogue() != Epilogue::Broadcast
            && !sources.contains(&source.source_id())
        {
            sources.push(source.source_id());
        }
    }
    sources
}

/// The number of primitives that a partitioned term is or depends on.
pub(super) fn primitives_under(term: &Term) -> usize {
    if !term.defers() {
        return usize::from(term.primitive().is_some());
    }
    Depth::Sources.in_order(from_ref(term)).filter_map(Term::primitive).count()
}

//! Decides how each kernel gets the results of the primitives that it reads. This runs once a kernel's terms have been
//! [partitioned](super::partition), and goes from the top down, since what suits a primitive depends on the points at
//! which its consumer runs.
//!
//! A primitive is *pending* until it has been materialised, so it stays pending after it has been fused. For one
//! kernel, each pending primitive meets one of four fates:
//!
//! | It is | Meaning |
//! | --- | --- |
//! | The *lead* | The kernel is this primitive's own, and the stores run as its epilogue. There is one at most |
//! | *Claimed* by the lead | The lead's kernel computes it too, as a softmax's computes both a maximum and a sum |
//! | *Expanded* | It is written out as elementwise terms, as a sum of three points becomes two additions |
//! | Materialised | Earlier steps compute it into a temporary, which the kernel loads |
//!
//! The scheduler and the primitives call each other. [`Scheduler::write_partitioned`] offers the
//! stores to each possible lead, through [`Primitive::try_lead`]. The lead hands its prologue and
//! epilogue to [`Scheduling::resolve`], claiming the proxies that it can compute, and `resolve`
//! expands or materialises the rest. Materialising a primitive calls [`Primitive::store`], which
//! treats its own inputs in the same way. If no primitive will lead, the kernel is a plain
//! elementwise one.

use super::budget::{Budget, MOST_NODES};
use super::epilogue::as_epilogue_of;
use super::{Scheduler, cost, store, stores};
use crate::Result;
use crate::layout::Dims;
use crate::term::{
    Builder, Claim, Consumer, Depth, Epilogue, Expansion, Points, Primitive, Proxy, Scheduling,
    SourceId, Term, Terms, View, in_order, rewrite,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::slice::from_ref;

/// A primitive that could lead a kernel.
struct Lead<'a> {
    source: &'a Term,
    /// The kernel's stores, as this primitive's epilogue.
    consumer: Consumer,
    /// The memory traffic that leading would avoid.
    saved_bytes: usize,
}

/// A proxy of a primitive that the kernel's lead has not claimed.
struct Unclaimed<'a> {
    proxy: &'a Proxy,
    /// How often the kernel reads each point of the proxy's result, on average, through all its
    /// proxies.
    repeats: f64,
}

impl Scheduler<'_> {
    /// Adds the kernel that writes partitioned values, after any steps that it needs. The first
    /// primitive that accepts the stores as its epilogue leads it.
    pub(super) fn write_partitioned(&self, to: &[&View], values: &[Term]) -> Result<()> {
        self.flush_siblings();
        let shape = to[0].shape();
        if values.iter().any(Term::defers) {
            for Lead { source, consumer, .. } in self.leads(shape, &stores(to, values)) {
                // An earlier candidate may have materialised this primitive before it declined.
                if self.is_pending(source)
                    && self.for_line_of(source, || {
                        primitive(source).try_lead(source, &consumer, self)
                    })?
                {
                    self.note_computed(source);
                    return Ok(());
                }
            }
        }
        let values =
            self.fit_in_budget(shape, values, self.budget(shape, to.len()).for_results())?;
        self.builder.for_line(None, || store(self.builder, to, &values));
        Ok(())
    }

    /// The primitives that could take `stores` as their epilogue, from the one that would save the
    /// most traffic to the one that would save the least.
    fn leads<'a>(&self, shape: &[usize], stores: &'a [Term]) -> Vec<Lead<'a>> {
        let proxies = Vec::from_iter(
            in_order(stores).filter_map(Term::proxy).filter(|proxy| self.is_pending(&proxy.source)),
        );
        // `inner` has everything that those primitives read, directly or not.
        let inputs = Vec::from_iter(proxies.iter().flat_map(|proxy| proxy.source.args()).cloned());
        let inner =
            FxHashSet::from_iter(Depth::ThroughProxies.in_order(&inputs).map(Term::source_id));

        let mut leads = Vec::<Lead<'a>>::new();
        for proxy in proxies {
            let (source, work) = (&proxy.source, primitive(&proxy.source));
            // An exclusive primitive cannot lead if another primitive here needs its result as an input.
            let is_needed_first = is_exclusive(work) && inner.contains(&source.source_id());
            if is_needed_first || leads.iter().any(|lead| proxy.is_of(lead.source)) {
                continue;
            }
            let Some(consumer) = as_epilogue_of(proxy, shape, stores) else { continue };
            // This primitive will be expanded instead.
            if consumer.points == Points::OfResults && self.prefers_expansion(source) {
                continue;
            }
            let saved_bytes = cost::bytes_saved_by_leading(proxy, work, &consumer.points);
            leads.push(Lead { source, consumer, saved_bytes });
        }
        leads.sort_by_key(|lead| Reverse(lead.saved_bytes));
        leads
    }

    /// Like [`fit`](super::fit), for values that are already partitioned.
    pub(super) fn fit_partitioned(
        &self,
        shape: &[usize],
        values: &[Term],
        own_streams: usize,
    ) -> Result<Terms> {
        self.fit_in_budget(shape, values, self.budget(shape, own_streams))
    }

    fn fit_in_budget(&self, shape: &[usize], values: &[Term], budget: Budget) -> Result<Terms> {
        let mut values = self.resolve(shape, values, &mut |_| Ok(None))?;
        // Expanding a primitive may have made the values too large again.
        if !budget.is_ready(&values) {
            values = self.partition_together(&values, budget)?;
        }
        self.flush_siblings();
        Ok(values)
    }

    /// Finds the primitives that are about to be materialised and that run along the same rows,
    /// such as a mean and a variance, and computes each such group in one kernel, which reads the
    /// rows once.
    fn materialise_same_rows(&self, proxies: &[Unclaimed<'_>]) -> Result<()> {
        let mut waiting = Vec::<&Proxy>::new();
        for &Unclaimed { proxy, repeats } in proxies {
            let is_new = !waiting.iter().any(|other| other.is_of(&proxy.source));
            let work = primitive(&proxy.source);
            // Rows are compared by the shapes of the domain and of the results. A scan's results
            // have the shape of its domain, which does not tell what axes its rows are along.
            let may_share = !is_exclusive(work) && proxy.shape != work.domain();
            if is_new
                && may_share
                && !self.pays_to_expand(&proxy.source, proxy.source.args(), repeats)
            {
                waiting.push(proxy);
            }
        }
        for (number, first) in waiting.iter().enumerate() {
            let domain = primitive(&first.source).domain();
            let has_its_rows = |proxy: &&&Proxy| {
                self.is_pending(&proxy.source)
                    && proxy.shape == first.shape
                    && primitive(&proxy.source).domain() == domain
            };
            let sources = Vec::from_iter(
                waiting[number..].iter().filter(has_its_rows).map(|proxy| &proxy.source),
            );
            if sources.len() > 1 {
                self.try_materialise_all(&sources, &first.shape)?;
            }
        }
        Ok(())
    }

    /// Has the first of `sources` lead one kernel that stores the results of them all, which have
    /// `shape`. If it declines, they stay pending.
    fn try_materialise_all(&self, sources: &[&Term], shape: &[usize]) -> Result<()> {
        self.flush_siblings();
        let (mut stores, mut all_results) = (Terms::new(), Vec::new());
        for source in sources {
            let mut results = Terms::new();
            for proxy in source.proxies()? {
                let temporary = self.builder.temporary(proxy.ty(), shape)?;
                results.push(Term::load(&temporary));
                stores.push(Term::store(&temporary, proxy));
            }
            all_results.push((source.source_id(), results));
        }
        let (lead, consumer) = (sources[0], Consumer { stores, points: Points::OfResults });
        if self.for_line_of(lead, || primitive(lead).try_lead(lead, &consumer, self))? {
            self.note_computed(lead);
            self.progress.borrow_mut().materialised_primitives.extend(all_results);
        }
        Ok(())
    }

    /// What replaces an unclaimed proxy: its primitive expanded if that pays, and otherwise a load
    /// of the materialised result. The kernel reads each point of that result `repeats` times.
    fn read_primitive(&self, proxy: &Proxy, indices: &[Term], repeats: f64) -> Result<Term> {
        if self.is_pending(&proxy.source)
            && let Some(results) = self.expanded(&proxy.source, repeats)?
            && let Some(value) = proxy.read(&results[proxy.result], indices)
        {
            return Ok(value);
        }
        let results = self.materialise_results(&proxy.source)?;
        Ok(proxy
            .read(&results[proxy.result], indices)
            .expect("any view has strides in contiguous memory"))
    }

    /// Loads of a primitive's results, if it has been materialised.
    pub(super) fn materialised_results(&self, source: &Term) -> Option<Terms> {
        self.progress.borrow().materialised_primitives.get(&source.source_id()).cloned()
    }

    /// Materialises a partitioned primitive unless that has been done, and gives a load of each
    /// result.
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
        self.note_computed(source);
        let results = Terms::from_iter(temporaries.iter().map(Term::load));
        let mut progress = self.progress.borrow_mut();
        progress.materialised_primitives.insert(source.source_id(), results.clone());
        Ok(results)
    }

    /// Whether a primitive is quicker expanded than run by its own kernel, even if nothing is fused
    /// with it. One whose inputs have proxies keeps its kernel, which may be able to claim those.
    fn prefers_expansion(&self, source: &Term) -> bool {
        !source.args().iter().any(Term::defers)
            && primitive(source).expansion(source.args(), self.builder.target())
                == Expansion::Preferred
    }

    /// A primitive's results as elementwise terms, if they fit in a kernel, and computing them
    /// `repeats` times costs no more than materialising them.
    fn expanded(&self, source: &Term, repeats: f64) -> Result<Option<Terms>> {
        let work = primitive(source);
        if !self.pays_to_expand(source, source.args(), repeats) {
            return Ok(None);
        }
        // Resolving the inputs may expand primitives within them, so the cost is then checked
        // again.
        let inputs = self.resolve(&work.domain(), source.args(), &mut |_| Ok(None))?;
        if !self.pays_to_expand(source, &inputs, repeats) {
            return Ok(None);
        }
        let results = work.expand(&inputs)?;
        Ok((in_order(&results).count() <= MOST_NODES).then_some(results))
    }

    /// Whether a primitive can be expanded, and computing it `repeats` times from `inputs` costs no
    /// more than materialising it.
    fn pays_to_expand(&self, source: &Term, inputs: &[Term], repeats: f64) -> bool {
        let work = primitive(source);
        work.expansion(source.args(), self.builder.target()) != Expansion::Impossible
            && cost::is_cheaper_expanded(work, inputs, repeats, self.rates())
    }

    /// Attributes the steps that `add_steps` adds to the user's line that made a primitive.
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
        let (mut claimed, mut unclaimed) = (FxHashMap::default(), SmallVec::<[&Proxy; 8]>::new());
        for term in in_order(terms) {
            let Some(proxy) = term.proxy() else { continue };
            // A proxy that has arguments is a gather, which no lead can claim.
            match if term.args().is_empty() { claim(proxy)? } else { None } {
                Some(value) => drop(claimed.insert(term.identity(), value)),
                None => unclaimed.push(proxy),
            }
        }
        let repeats = |proxy: &Proxy| {
            let alike = unclaimed
                .iter()
                .filter(|other| other.is_of(&proxy.source) && other.result == proxy.result);
            alike.count() as f64 * points as f64 / proxy.source_len() as f64
        };
        self.materialise_same_rows(&Vec::from_iter(
            unclaimed.iter().map(|&proxy| Unclaimed { proxy, repeats: repeats(proxy) }),
        ))?;
        let resolved =
            rewrite(terms, |term, args| match (term.proxy(), claimed.get(&term.identity())) {
                (_, Some(value)) => Ok(value.clone()),
                (Some(proxy), None) => self.read_primitive(proxy, &args, repeats(proxy)),
                (None, None) => Ok(term.with_args(args)),
            })?;
        Ok(self.merged(&resolved))
    }

    fn fits(&self, shape: &[usize], terms: &[Term], own_streams: usize) -> bool {
        self.budget(shape, own_streams).allows(terms, Depth::StopAtProxies)
    }

    fn fit(&self, shape: &[usize], values: &[Term], own_streams: usize) -> Result<Terms> {
        self.fit_partitioned(shape, values, own_streams)
    }

    fn materialise(&self, value: &Term) -> Result<Term> {
        Scheduler::materialise(self, value).inspect(|_| self.flush_siblings())
    }

    fn is_pending(&self, source: &Term) -> bool {
        !self.progress.borrow().materialised_primitives.contains_key(&source.source_id())
    }

    /// The scheduler calls this too, for each primitive that leads a kernel or is materialised.
    fn note_computed(&self, source: &Term) {
        let progress = &mut *self.progress.borrow_mut();
        progress.primitive_instructions +=
            primitive(source).instructions(source.args(), self.rates());
        if !progress.computed.insert(source.source_id()) {
            progress.repeated.push(source.clone());
        }
    }
}

/// The primitive that the source of a partitioned proxy holds.
fn primitive(source: &Term) -> &dyn Primitive {
    source.primitive().expect("a partitioned term has no proxies but those of primitives")
}

/// Whether a primitive cannot share an epilogue with another. A product and an FFT are exclusive,
/// whereas several reductions and scans can feed one epilogue.
fn is_exclusive(primitive: &dyn Primitive) -> bool {
    primitive.epilogue() != Epilogue::Broadcast
}

/// The [exclusive](is_exclusive) primitives that partitioned terms read.
pub(super) fn exclusive_sources(terms: &[Term]) -> SmallVec<[SourceId; 4]> {
    let mut sources = SmallVec::new();
    for Proxy { source, .. } in in_order(terms).filter_map(Term::proxy) {
        if is_exclusive(primitive(source)) && !sources.contains(&source.source_id()) {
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
    Depth::ThroughProxies.in_order(from_ref(term)).filter_map(Term::primitive).count()
}

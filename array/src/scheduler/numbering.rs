//! Common subexpression elimination, by value numbering: two terms get the same number if they
//! apply the same operation to arguments that have the same numbers.
//!
//! Not all equal terms are merged. The user's scalars (the *data scalars*, as opposed to indices)
//! are arguments of a kernel. If `p * x + q * x` lost a multiplication whenever `p` happened to
//! equal `q`, that call would have to compile another kernel. So a term that contains a data scalar
//! is merged only where it is the whole source of a proxy, as two equal matrix products are, which saves
//! far more.

use crate::runtime::Words;
use crate::term::{Depth, Kind, Memory, Term, TermId, Terms};
use cluda_kernels::ir::Type;
use rustc_hash::FxHashMap;
use std::convert::Infallible;
use std::sync::Arc;

/// Terms that have the same number compute the same value.
pub(super) type ValueNumber = usize;

#[derive(Default)]
pub(super) struct Numbering<'a> {
    /// If this numbers the terms that the scheduler makes: the numbering of the user's own
    /// expression.
    original: Option<&'a Numbering<'a>>,
    /// Every term that has been numbered.
    known: FxHashMap<TermId, Known>,
    /// The number for each [description](Self::description).
    numbers: FxHashMap<Words, ValueNumber>,
    /// What each number stands for.
    values: Vec<Value>,
}

struct Known {
    number: ValueNumber,
    /// Keeps the term alive, so that no new term can have its address, and so its identity.
    _term: Term,
}

struct Value {
    /// The first term that had this number.
    first: Term,
    /// Whether the value contains a data scalar, not counting those in the sources of its proxies.
    has_data_scalars: bool,
}

impl<'a> Numbering<'a> {
    /// A numbering for the terms that the scheduler makes out of those that this one has numbered.
    ///
    /// There, a data scalar that this numbering has not seen is equal to nothing else. It is a
    /// constant of the schedule, whereas the user's scalars are arguments, which may differ when
    /// the schedule is reused.
    pub(super) fn continued(&'a self) -> Self {
        Self { original: Some(self), ..Self::default() }
    }

    /// The same values, with each term replaced by the first that had its number, unless it must
    /// stay apart.
    pub(super) fn merge(&mut self, terms: &[Term], depth: Depth) -> Terms {
        let Ok(merged) = depth.rewrite::<Infallible>(terms, |term, mut args| {
            let source =
                term.proxy().filter(|_| depth == Depth::ThroughProxies).and_then(|_| args.pop());
            let term = match source {
                Some(source) => {
                    let number = self.number_after_children(&source, depth);
                    term.with_source(self.values[number].first.clone(), args)
                }
                None => term.with_args(args),
            };
            let number = self.number_after_children(&term, depth);
            let Value { first, has_data_scalars } = &self.values[number];
            let stays_apart = *has_data_scalars || matches!(term.kind(), Kind::Scalar(_));
            Ok(if stays_apart { term } else { first.clone() })
        });
        merged
    }

    /// Numbers a value, without going into the sources of its proxies. Two proxies get the same
    /// number only if they read the very same source.
    pub(super) fn number(&mut self, value: &Term) -> ValueNumber {
        let terms = Depth::StopAtProxies.in_order(std::slice::from_ref(value));
        terms
            .map(|term| self.number_after_children(term, Depth::StopAtProxies))
            .last()
            .expect("it ends with the value")
    }

    /// The number of a term whose children have been numbered.
    fn number_after_children(&mut self, term: &Term, depth: Depth) -> ValueNumber {
        if let Some(&Known { number, .. }) = self.known.get(&term.identity()) {
            return number;
        }
        let description = self.description(term, depth);
        let next = self.values.len();
        let number = match description {
            Some(words) => *self.numbers.entry(words).or_insert(next),
            None => next,
        };
        if number == next {
            let is_data_scalar = matches!(term.kind(), Kind::Scalar(_)) && term.ty() != Type::Index;
            let has_them =
                |arg: &Term| self.values[self.known[&arg.identity()].number].has_data_scalars;
            let has_data_scalars = is_data_scalar || term.args().iter().any(has_them);
            self.values.push(Value { first: term.clone(), has_data_scalars });
        }
        self.known.insert(term.identity(), Known { number, _term: term.clone() });
        number
    }

    /// All that decides a term's value, given its children's numbers. A term that has no
    /// description, such as a call of the user's C, is equal to no other.
    fn description(&mut self, term: &Term, depth: Depth) -> Option<Words> {
        let own_terms = term.primitive().into_iter().flat_map(|primitive| primitive.own_terms());
        let own_terms = Vec::from_iter(own_terms.flatten().map(|own| self.number(own) as u64));

        let mut words = Words::new();
        term.try_describe(&mut words).then_some(())?;
        words.extend(depth.children(term).map(|child| self.known[&child.identity()].number as u64));
        words.extend(own_terms);
        match (term.kind(), term.memory()) {
            (Kind::Scalar(bytes), _) => match self.original.filter(|_| term.ty() != Type::Index) {
                Some(original) => words.push(original.known.get(&term.identity())?.number as u64),
                None => words.push_fields(bytes),
            },
            (Kind::Proxy(proxy), _) if depth == Depth::StopAtProxies => {
                words.push(proxy.source.source_id() as u64)
            }
            (_, Some(Memory::Allocated(allocation))) => {
                words.push(Arc::as_ptr(allocation).addr() as u64)
            }
            // This adds two words, so it cannot be mistaken for the one word of an allocation.
            (_, Some(Memory::Planned(planned))) => words.push_fields(&planned.buffer),
            _ => {}
        }
        Some(words)
    }
}

//! Finds equal work by value numbering: two terms have one number if they do the same to parts that have the same numbers.
//!
//! Not all equal terms are merged. A user's scalars are arguments of a kernel, which must not be compiled again because two of
//! them happen to agree. So a term that has such a scalar is merged only if it is the whole source of a leaf.

use crate::runtime::Words;
use crate::term::{Depth, Kind, Memory, Term, Terms};
use cluda_kernels::ir::Type;
use rustc_hash::FxHashMap;
use std::convert::Infallible;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Numbering<'a> {
    /// The numbering of the expression as it was written, if this is of the terms that the scheduler makes of that.
    written: Option<&'a Numbering<'a>>,
    /// Every term that has been numbered, by its identity. It is kept so that no other can take that.
    known: FxHashMap<usize, (Term, usize)>,
    numbers: FxHashMap<Words, usize>,
    values: Vec<Value>,
}

struct Value {
    /// The first term that had this number.
    first: Term,
    /// Whether it has a scalar other than an index, apart from through its leaves.
    has_data_scalars: bool,
}

impl<'a> Numbering<'a> {
    /// A numbering for the terms that are made of this one's. A scalar that this one has not seen equals no other, since it is a
    /// constant of the schedule, whose arguments may have other values at the next call.
    pub(super) fn continued(&'a self) -> Self {
        Self { written: Some(self), ..Self::default() }
    }

    /// The same values, in which equal terms are one.
    pub(super) fn merge(&mut self, terms: &[Term], depth: Depth) -> Terms {
        let Ok(merged) = depth.rewrite::<Infallible>(terms, |term, mut args| {
            let source = term.leaf().filter(|_| depth == Depth::Sources).and_then(|_| args.pop());
            let term = match source {
                Some(source) => {
                    let number = self.number_of_parent(&source, depth);
                    term.with_source(self.values[number].first.clone(), args)
                }
                None => term.with_args(args),
            };
            let number = self.number_of_parent(&term, depth);
            let Value { first, has_data_scalars } = &self.values[number];
            let stays_apart = *has_data_scalars || matches!(term.kind(), Kind::Scalar(_));
            Ok(if stays_apart { term } else { first.clone() })
        });
        merged
    }

    /// A value's number. Leaves have the same only if they have the very same source.
    pub(super) fn number(&mut self, value: &Term) -> usize {
        let terms = Depth::Leaves.in_order(std::slice::from_ref(value));
        terms
            .map(|term| self.number_of_parent(term, Depth::Leaves))
            .last()
            .expect("it ends with the value")
    }

    /// The number of a term whose children have been numbered.
    fn number_of_parent(&mut self, term: &Term, depth: Depth) -> usize {
        if let Some(&(_, number)) = self.known.get(&term.identity()) {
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
            let has_them = |arg: &Term| self.values[self.known[&arg.identity()].1].has_data_scalars;
            let has_data_scalars = is_data_scalar || term.args().iter().any(has_them);
            self.values.push(Value { first: term.clone(), has_data_scalars });
        }
        self.known.insert(term.identity(), (term.clone(), number));
        number
    }

    fn description(&mut self, term: &Term, depth: Depth) -> Option<Words> {
        let own_terms = term.primitive().into_iter().flat_map(|primitive| primitive.own_terms());
        let own_terms = Vec::from_iter(own_terms.flatten().map(|own| self.number(own) as u64));

        let mut words = Words::new();
        term.try_describe(&mut words).then_some(())?;
        words.extend(depth.children(term).map(|child| self.known[&child.identity()].1 as u64));
        words.extend(own_terms);
        match (term.kind(), term.memory()) {
            (Kind::Scalar(bytes), _) => match self.written.filter(|_| term.ty() != Type::Index) {
                Some(written) => words.push(written.known.get(&term.identity())?.1 as u64),
                None => words.push_fields(bytes),
            },
            (Kind::Leaf(leaf), _) if depth == Depth::Leaves => {
                words.push(leaf.source.source_id() as u64)
            }
            (_, Some(Memory::Allocated(allocation))) => {
                words.push(Arc::as_ptr(allocation).addr() as u64)
            }
            // That is two words, so it is not an allocation's one.
            (_, Some(Memory::Planned(planned))) => words.push_fields(&planned.buffer),
            _ => {}
        }
        Some(words)
    }
}

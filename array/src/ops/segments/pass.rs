//! Fuses several folds of the same segments into one pass over the values. Its state is a count of elements, if any fold
//! needs that, followed by the fields of each fold.

use super::operator::SegmentOperator;
use crate::engine::Aggregate;
use crate::error::ensure;
use crate::term::{Formula, Operator, Term, Terms, counter, with_fields};
use crate::{Result, scheduler};
use cluda_kernels::engines::segments::TOTAL;
use cluda_kernels::ir::Function::{Add, Eq};
use cluda_kernels::ir::Type;
use smallvec::smallvec;
use std::ops::Range;

/// The most aggregates that one pass takes, which keeps their scalars within a kernel's parameters.
const MOST_AGGREGATES: usize = 32;

/// The number of the placeholder for a segment's length.
const COUNT: usize = MOST_AGGREGATES;

/// What is wanted of each segment.
#[derive(Default)]
pub(crate) struct SegmentResults {
    folds: Vec<SegmentOperator>,
    wants_count: bool,
    /// In these, each field of [`TOTAL`] stands for the result of the fold that has its number, or for the [`COUNT`].
    terms: Terms,
}

impl SegmentResults {
    /// The result of one fold of values of the type `ty`.
    pub(super) fn of(fold: &SegmentOperator, ty: Type) -> Self {
        let terms = smallvec![Term::state_field(&TOTAL, 0, fold.result_type(ty))];
        Self { folds: vec![fold.clone()], wants_count: false, terms }
    }

    /// A placeholder for an aggregate of values of the type `ty`, which the pass will now compute.
    pub(crate) fn placeholder(&mut self, aggregate: Aggregate, ty: Type) -> Result<Term> {
        let fold = SegmentOperator::reduction(aggregate, ty)?;
        let is_same =
            |known: &_| matches!(known, SegmentOperator::BuiltIn(own, _) if *own == aggregate);
        let number = self.folds.iter().position(is_same).unwrap_or(self.folds.len());
        ensure!(
            number < MOST_AGGREGATES,
            Invalid,
            "one pass over segments can have {MOST_AGGREGATES} different aggregates at most"
        );
        let placeholder = Term::state_field(&TOTAL, number as u8, fold.result_type(ty));
        if number == self.folds.len() {
            self.folds.push(fold);
        }
        Ok(placeholder)
    }

    /// A placeholder for the number of elements, as `u64`.
    pub(crate) fn count(&mut self) -> Term {
        self.wants_count = true;
        Term::state_field(&TOTAL, COUNT as u8, Type::U64)
    }

    /// The same folds, with results that are made of their placeholders.
    pub(crate) fn giving(self, results: Vec<Formula>) -> Result<Self> {
        let is_plain = |result: &Formula| {
            result.queue.is_none() && result.shape.is_empty() && !result.term.defers()
        };
        ensure!(
            results.iter().all(is_plain),
            Invalid,
            "the results of `aggregate` can use only its segment's aggregates and constants, not arrays"
        );
        let terms: Terms = results.into_iter().map(|result| result.term).collect();
        scheduler::check_operator(&terms)?;
        Ok(Self { terms, ..self })
    }

    /// Terms that have the results' types.
    pub(super) fn terms(&self) -> &[Term] {
        &self.terms
    }
}

/// One fold that does the work of all the folds of some results.
pub(super) struct FusedFold<'a> {
    results: &'a SegmentResults,
    /// The state of each single point. If any fold needs a count, that is the first field.
    pub(super) state: Terms,
    /// Joins two states, of which the right one must not be empty.
    pub(super) operator: Operator,
    /// Each fold's fields of the state. Folds that accumulate the same thing, such as a sum and a mean, share theirs.
    fields: Vec<Range<usize>>,
    empties: Empties,
    len: usize,
}

/// Whether an engine has empty states, which stand for no elements.
#[derive(Clone, Copy, PartialEq)]
enum Empties {
    Never,
    AreZeros,
}

impl<'a> FusedFold<'a> {
    /// The fold of a value along the first axis of a shape, for an engine whose every state has some elements.
    pub(super) fn new(results: &'a SegmentResults, value: &Term, shape: &[usize]) -> Result<Self> {
        Self::with(results, value, shape, Empties::Never)
    }

    /// The same, for an engine that starts each segment from a state of zeros.
    pub(super) fn from_zeros(
        results: &'a SegmentResults,
        value: &Term,
        shape: &[usize],
    ) -> Result<Self> {
        Self::with(results, value, shape, Empties::AreZeros)
    }

    fn with(
        results: &'a SegmentResults,
        value: &Term,
        shape: &[usize],
        empties: Empties,
    ) -> Result<Self> {
        let (folds, len) = (&results.folds, shape[0]);
        let needs_count =
            |fold: &SegmentOperator| fold.needs_count() || empties.need_a_test_in(fold);
        let mut state = Terms::new();
        if results.wants_count || folds.is_empty() || folds.iter().any(needs_count) {
            state.push(Term::whole(counter(len), 1));
        }
        let mut operator = Operator::fieldwise(Add, &state);
        let mut fields: Vec<Range<usize>> = Vec::new();
        for fold in folds {
            let is_alike = |earlier: &SegmentOperator| {
                fold.accumulates().is_some() && earlier.accumulates() == fold.accumulates()
            };
            if let Some(earlier) = folds[..fields.len()].iter().position(is_alike) {
                fields.push(fields[earlier].clone());
                continue;
            }
            let (own_state, own_operator) = fold.fold(value, shape)?;
            let own = state.len()..state.len() + own_state.len();
            state.extend(own_state);
            operator = operator.beside(&own_operator);
            if empties.need_a_test_in(fold) {
                operator = skipping_empty_left(&operator, &state, own.clone())?;
            }
            fields.push(own);
        }
        Ok(Self { results, state, operator, fields, empties, len })
    }

    /// The operator for the pieces of segments, either of which may have no elements.
    pub(super) fn joining(&self) -> Result<Operator> {
        if !self.results.folds.iter().any(|fold| self.empties.need_a_test_in(fold)) {
            return Ok(self.operator.clone());
        }
        Operator::ordered(&self.state, |a, b| {
            let is_empty = is_zero(&b[0]);
            Ok(a.iter()
                .zip(&self.operator.combined)
                .map(|(a, both)| is_empty.select(a, both))
                .collect())
        })
    }

    /// The results, from a segment's total.
    pub(super) fn finish(&self, total: &[Term]) -> Terms {
        let count = &total[0];
        let result = |(fold, fields): (&SegmentOperator, &Range<usize>)| {
            let result = fold.finish(&total[fields.clone()], count);
            let result = result.clone().cast(fold.result_type(result.ty()));
            match fold.if_empty(self.len).filter(|_| self.empties.need_a_test_in(fold)) {
                Some(if_empty) => is_zero(count).select(&if_empty, &result),
                None => result,
            }
        };
        let of_folds: Terms = self.results.folds.iter().zip(&self.fields).map(result).collect();
        with_fields(&self.results.terms, |_, number| match number {
            COUNT => count.clone().cast(Type::U64),
            _ => of_folds[number].clone(),
        })
    }
}

impl Empties {
    /// Whether a fold must test the count to tell an empty state, because zeros are not its neutral value.
    fn need_a_test_in(self, fold: &SegmentOperator) -> bool {
        self == Self::AreZeros && !fold.starts_from_zero()
    }
}

fn is_zero(count: &Term) -> Term {
    count.compare(Eq, &Term::zero(count.ty()))
}

/// The same operator on states like `state`, except that some fields ignore a left state whose count is zero.
fn skipping_empty_left(
    operator: &Operator,
    state: &[Term],
    fields: Range<usize>,
) -> Result<Operator> {
    Operator::ordered(state, |a, b| {
        let (is_empty, mut combined) = (is_zero(&a[0]), operator.combined.clone());
        for field in fields {
            combined[field] = is_empty.select(&b[field], &combined[field]);
        }
        Ok(combined)
    })
}

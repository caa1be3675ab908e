//! The associative operators of reductions and scans.

use super::{Term, Terms, with_fields};
use crate::Result;
use crate::layout::few;
use cluda_kernels::ir::{Function, LEFT, RIGHT, Type};

/// A way to combine two states. A *state* is what a reduction or a scan accumulates, and has one or
/// more fields.
#[derive(Clone)]
pub(crate) struct Operator {
    /// The fields of the result, in terms of [`LEFT`] and [`RIGHT`].
    pub(crate) combined: Terms,
    pub(crate) commutative: bool,
    /// Whether the last field is only a flag that says whether a segment starts.
    pub(crate) is_segmented: bool,
}

impl Operator {
    /// An operator on states like `state`, whose left operand always comes earlier.
    pub(crate) fn ordered(
        state: &[Term],
        combine: impl FnOnce(&[Term], &[Term]) -> Result<Terms>,
    ) -> Result<Self> {
        let combined = combine(&Term::state(&LEFT, state), &Term::state(&RIGHT, state))?;
        Ok(Self { combined, commutative: false, is_segmented: false })
    }

    /// An operator on states like `state`, whose operands may be swapped.
    pub(crate) fn commutative(
        state: &[Term],
        combine: impl FnOnce(&[Term], &[Term]) -> Terms,
    ) -> Self {
        let combined = combine(&Term::state(&LEFT, state), &Term::state(&RIGHT, state));
        Self { combined, commutative: true, is_segmented: false }
    }

    /// A built-in function that commutes, on states of one field.
    pub(crate) fn of(function: Function, field: &Term) -> Self {
        Self::fieldwise(function, std::slice::from_ref(field))
    }

    /// A built-in function that commutes, on each field of states like `state`.
    pub(crate) fn fieldwise(function: Function, state: &[Term]) -> Self {
        let function = match function {
            Function::Maximum => Function::Larger,
            Function::Minimum => Function::Smaller,
            _ => function,
        };
        Self::commutative(state, |a, b| few(a.iter().zip(b).map(|(a, b)| a.with(function, b))))
    }

    /// Two states, combined.
    pub(crate) fn apply(&self, left: &[Term], right: &[Term]) -> Terms {
        with_fields(&self.combined, |side, field| {
            let state = if side == &LEFT { left } else { right };
            state[field].clone()
        })
    }

    /// Runs this operator and another side by side, on a state that has this one's fields and then
    /// the other's.
    pub(crate) fn beside(&self, other: &Self) -> Self {
        let first = self.combined.len();
        let moved = with_fields(&other.combined, |side, field| {
            Term::state_field(side, (first + field) as u8, other.combined[field].ty())
        });
        Self {
            combined: self.combined.iter().cloned().chain(moved).collect(),
            commutative: self.commutative && other.commutative,
            is_segmented: false,
        }
    }

    /// The operator of a segmented scan, which restarts at each segment. The state gains a last
    /// field: whether a segment starts within the items that it covers. That flag has 32 bits,
    /// because a GPU would have to mask a byte at each use.
    pub(crate) fn segmented(&self) -> Self {
        self.with_starts(Type::U32, Function::Or)
    }

    /// Like [`segmented`](Self::segmented), but the last field counts the segments that start.
    pub(crate) fn counting_segments(&self, counter: Type) -> Self {
        self.with_starts(counter, Function::Add)
    }

    fn with_starts(&self, ty: Type, merge: Function) -> Self {
        let field = self.combined.len() as u8;
        let [left, right] = [&LEFT, &RIGHT].map(|side| Term::state_field(side, field, ty));
        let later = Term::state(&RIGHT, &self.combined);
        let fields = later
            .iter()
            .zip(&self.combined)
            .map(|(alone, both)| right.clone().cast(Type::Bool).select(alone, both));
        Self {
            combined: fields.chain([left.with(merge, &right)]).collect(),
            commutative: false,
            is_segmented: merge == Function::Or,
        }
    }
}

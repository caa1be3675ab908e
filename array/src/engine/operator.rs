//! The associative operators of reductions and scans.

use crate::expr::{Term, Terms};
use cluda_kernels::graph::Variable;
use cluda_kernels::{Function, Type};

/// A way to combine two states, each of one or more fields.
#[derive(Clone)]
pub(crate) struct Operator {
    /// The fields of the result, in terms of [`Variable::Left`] and [`Variable::Right`].
    pub(super) combined: Terms,
    pub(super) commutative: bool,
    /// Whether the last field says that a segment starts, and nothing else.
    pub(super) is_segmented: bool,
}

/// The engine's variables for each field of a state.
pub(super) fn variables(state: &[Term], variable: fn(u8) -> Variable) -> Terms {
    (0..).zip(state).map(|(field, term)| Term::variable(variable(field), term.ty())).collect()
}

impl Operator {
    /// An operator on states like `state`, whose left operand always comes earlier.
    pub(crate) fn ordered(
        state: &[Term],
        combine: impl FnOnce(&[Term], &[Term]) -> crate::Result<Terms>,
    ) -> crate::Result<Self> {
        let combined =
            combine(&variables(state, Variable::Left), &variables(state, Variable::Right))?;
        Ok(Self { combined, commutative: false, is_segmented: false })
    }

    /// An operator on states like `state`, whose operands may be swapped.
    pub(crate) fn commutative(
        state: &[Term],
        combine: impl FnOnce(&[Term], &[Term]) -> Terms,
    ) -> Self {
        let combined =
            combine(&variables(state, Variable::Left), &variables(state, Variable::Right));
        Self { combined, commutative: true, is_segmented: false }
    }

    /// A built-in function that commutes, on states of one field.
    pub(crate) fn of(function: Function, field: &Term) -> Self {
        Self::fieldwise(function, std::slice::from_ref(field))
    }

    /// A built-in function that commutes, on each field of states like `state`.
    pub(crate) fn fieldwise(function: Function, state: &[Term]) -> Self {
        Self::commutative(state, |a, b| a.iter().zip(b).map(|(a, b)| a.with(function, b)).collect())
    }

    /// The same within segments. The state gains a last field: whether a segment starts within it.
    /// That is a word, which a GPU need not mask as it does a byte.
    pub(super) fn segmented(&self) -> Self {
        self.with_starts(Type::U32, Function::Or)
    }

    /// The same within segments. The state gains a last field: how many segments start within it.
    pub(crate) fn counting_segments(&self, counter: Type) -> Self {
        self.with_starts(counter, Function::Add)
    }

    fn with_starts(&self, ty: Type, merge: Function) -> Self {
        let field = self.combined.len() as u8;
        let [left, right] =
            [Variable::Left, Variable::Right].map(|side| Term::variable(side(field), ty));
        let later = variables(&self.combined, Variable::Right);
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

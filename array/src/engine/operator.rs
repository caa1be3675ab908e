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
}

/// The engine's variables for each field of a state.
pub(super) fn variables(state: &[Term], variable: fn(u8) -> Variable) -> Terms {
    (0..).zip(state).map(|(field, term)| Term::variable(variable(field), term.ty())).collect()
}

impl Operator {
    /// An operator on states like `state`, whose left operand always comes earlier.
    pub(crate) fn ordered(state: &[Term], combine: impl FnOnce(&[Term], &[Term]) -> Terms) -> Self {
        let combined =
            combine(&variables(state, Variable::Left), &variables(state, Variable::Right));
        Self { combined, commutative: false }
    }

    /// Like [`ordered`](Self::ordered), for an operator that may be malformed.
    pub(crate) fn try_ordered(
        state: &[Term],
        combine: impl FnOnce(&[Term], &[Term]) -> crate::Result<Terms>,
    ) -> crate::Result<Self> {
        let combined =
            combine(&variables(state, Variable::Left), &variables(state, Variable::Right))?;
        Ok(Self { combined, commutative: false })
    }

    /// An operator on states like `state`, whose operands may be swapped.
    pub(crate) fn commutative(
        state: &[Term],
        combine: impl FnOnce(&[Term], &[Term]) -> Terms,
    ) -> Self {
        Self { commutative: true, ..Self::ordered(state, combine) }
    }

    /// A built-in function that commutes, on states of one field.
    pub(crate) fn of(function: Function, field: &Term) -> Self {
        Self::commutative(std::slice::from_ref(field), |a, b| {
            [a[0].with(function, &b[0])].into_iter().collect()
        })
    }

    /// The same within segments. The state gains a last field: whether a segment starts within it.
    pub(super) fn segmented(&self) -> Self {
        let field = self.combined.len() as u8;
        let [left, right] =
            [Variable::Left, Variable::Right].map(|side| Term::variable(side(field), Type::Bool));
        let later = variables(&self.combined, Variable::Right);
        let fields =
            later.iter().zip(&self.combined).map(|(alone, both)| right.select(alone, both));
        Self {
            combined: fields.chain([left.with(Function::Or, &right)]).collect(),
            commutative: false,
        }
    }
}

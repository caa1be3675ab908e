//! Takes apart elementwise work on a product, for operations that compute the product in a way of their own.

use crate::Result;
use crate::engine::{Aggregate, Fold, Product, Reduction};
use crate::term::{
    Formula, Kind, Proxy, Term, TermId, Terms, in_order, rewrite, with_fields, with_more_axes,
};
use cluda_kernels::engines::product::Multiply;
use cluda_kernels::engines::product::attention::ARGUMENT;
use cluda_kernels::ir::{Family, Function, Type};
use rustc_hash::FxHashSet;
use std::slice::from_ref;

/// The most operations from a product to the values that are made of it.
const MOST_OPERATIONS: usize = 96;

/// A table of products, and a function of each with some other operands.
#[derive(Clone)]
pub(super) struct Table {
    /// They are at the table's points, followed by the axis that is summed.
    pub(super) factors: [Term; 2],
    pub(super) depth: usize,
    pub(super) allows_tf32: bool,
    /// The type that each product is rounded to.
    ty: Type,
    /// It reads the fields of [`ARGUMENT`]: the rounded product, and then the operands.
    function: Term,
    /// The parts of the values that do not depend on the product.
    pub(super) operands: Terms,
}

impl Table {
    /// Takes apart [inlined](Term::inlined) values at the points of a shape, around the first product that `accepts` holds of.
    pub(super) fn of(
        values: &Term,
        shape: &[usize],
        accepts: impl Fn(&Proxy) -> bool,
    ) -> Option<Self> {
        let proxies = in_order(from_ref(values)).filter_map(Term::proxy);
        let (proxy, (factors, depth, allows_tf32)) = proxies
            .filter(|proxy| accepts(proxy))
            .find_map(|proxy| Some((proxy, factors_of(proxy, shape)?)))?;
        let is_product = |term: &Term| {
            term.proxy().is_some_and(|own| {
                own.is_of(&proxy.source) && !own.is_gather() && own.layout == proxy.layout
            })
        };

        let mut dependent = FxHashSet::<TermId>::default();
        for term in in_order(from_ref(values)) {
            if is_product(term) || term.args().iter().any(|arg| dependent.contains(&arg.identity()))
            {
                dependent.insert(term.identity());
            }
        }
        let (ty, mut operands) = (proxy.source.ty(), Terms::new());
        let function = rewrite(from_ref(values), |term, mut args| match term.kind() {
            _ if !dependent.contains(&term.identity()) => Ok(term.clone()),
            Kind::Proxy(_) if is_product(term) => Ok(Term::state_field(&ARGUMENT, 0, ty)),
            Kind::Apply(_) | Kind::Cast if dependent.len() + operands.len() <= MOST_OPERATIONS => {
                for (arg, old) in args.iter_mut().zip(term.args()) {
                    if !dependent.contains(&old.identity()) {
                        operands.push(old.clone());
                        *arg = Term::state_field(&ARGUMENT, operands.len() as u8, old.ty());
                    }
                }
                Ok(term.with_args(args))
            }
            _ => Err(()),
        });
        let function = function.ok()?.remove(0);
        Some(Self { factors, depth, allows_tf32, ty, function, operands })
    }

    /// Its function, of an unrounded product and of `operand(number, term)` in place of each operand.
    pub(super) fn apply(&self, product: &Term, operand: impl Fn(usize, &Term) -> Term) -> Term {
        let field = |_, field: usize| match field {
            0 => product.clone().cast(self.ty),
            _ => operand(field - 1, &self.operands[field - 1]),
        };
        with_fields(from_ref(&self.function), field).remove(0)
    }

    /// The same table, with all its terms as `change` gives them: the operands, and then the factors.
    pub(super) fn map(&self, change: impl FnOnce(&[Term]) -> Result<Terms>) -> Result<Self> {
        let mut operands = change(&[&self.operands[..], &self.factors].concat())?;
        let factors = [0, 1].map(|_| operands.remove(self.operands.len()));
        Ok(Self { factors, operands, ..self.clone() })
    }

    /// The same table with its operands at the factors' points, so that all its terms can be viewed alike.
    pub(super) fn aligned(self) -> Result<Self> {
        Ok(Self { operands: with_more_axes(&self.operands, 1)?, ..self })
    }

    /// The values of an [aligned](Self::aligned) table, from a new product. `shape` ends with one point for the summed axis.
    pub(super) fn values(&self, shape: &[usize]) -> Result<Term> {
        let axis = shape.len() - 1;
        let request = Multiply { allows_tf32: self.allows_tf32, ..Multiply::along(axis) };
        let product = Product {
            shape: [&shape[..axis], &[self.depth]].concat().into(),
            request,
            ty: self.ty,
        };
        let product = Term::results_of(product, self.factors[..].into())?.remove(0);
        Ok(self.apply(&product, |_, operand| operand.clone()))
    }
}

/// Whether some values read a table that is worth not storing.
pub(super) fn reads_table(values: &Formula) -> bool {
    let Some(queue) = values.queue.as_ref().filter(|_| values.term.defers() && values.len() > 0)
    else {
        return false;
    };
    let inlined = [values.term.inlined()];
    let mut proxies = in_order(&inlined).filter_map(Term::proxy);
    proxies.any(|proxy| Product::table_of(proxy, queue.device().target()).is_some())
}

/// The reduction that a proxy reads, with its axis, if it has only one of more than one point.
pub(super) fn reduction_along_one_axis(proxy: &Proxy) -> Option<(&Reduction, usize)> {
    let reduction = proxy.source.primitive_as::<Reduction>().filter(|own| !own.is_overwritten)?;
    let Reduction { shape, axes, .. } = reduction;
    let axis = (0..shape.len()).find(|&axis| axes.contains(axis) && shape[axis] > 1)?;
    (axes.points(shape) == shape[axis]).then_some((reduction, axis))
}

/// If a proxy reads a product: its factors at the points of a shape, its depth, and whether it allows TF32. A thin product is a
/// plain sum of products.
fn factors_of(proxy: &Proxy, shape: &[usize]) -> Option<([Term; 2], usize, bool)> {
    if let Some((product, axis)) = Product::plain(proxy) {
        let factors = proxy.inputs_at(shape, axis)?;
        return Some((
            [0, 1].map(|number| factors[number].clone()),
            product.shape[axis],
            product.request.allows_tf32,
        ));
    }
    let (reduction, axis) = reduction_along_one_axis(proxy)?;
    let is_sum_of_products = matches!(reduction.fold, Fold::BuiltIn(Aggregate::Sum, _))
        && matches!(proxy.source.args()[0].kind(), Kind::Apply(Function::Mul));
    let products = is_sum_of_products.then(|| proxy.inputs_at(shape, axis))??.remove(0);
    // 16-bit factors have been widened.
    let narrow = |factor: &Term| match (factor.kind(), factor.args()) {
        (Kind::Cast, [own]) if own.ty().family() == Family::Half => own.clone(),
        _ => factor.clone(),
    };
    Some(([0, 1].map(|number| narrow(&products.args()[number])), reduction.shape[axis], false))
}

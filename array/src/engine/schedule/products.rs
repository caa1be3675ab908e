//! Fuses what is made of a matrix product into the kernel that computes it.

use super::Scheduler;
use super::budget::Budget;
use super::folds::reads;
use crate::engine::domain::Domain;
use crate::engine::product::multiply;
use crate::layout::{Dims, Layout};
use crate::term::{Depth, Leaf, Term, Terms, in_order, rewrite, view_all};
use crate::{Order, Result};
use std::cmp::Reverse;

impl Scheduler<'_> {
    /// Runs simplified stores in the kernel of a product that they read, if each of its points goes to one of theirs.
    pub(super) fn try_product(&mut self, shape: &[usize], stores: &[Term]) -> Result<bool> {
        let leaves =
            Vec::from_iter(in_order(stores).filter_map(|term| Some((term.leaf()?, term.args()))));
        let is_read_one_way = |leaf: &Leaf| {
            let mut same = leaves
                .iter()
                .filter(|(other, _)| other.source.identity() == leaf.source.identity());
            same.all(|(other, indices)| indices.is_empty() && other.layout == leaf.layout)
        };
        let products = leaves.iter().map(|&(leaf, _)| leaf).filter(|leaf| {
            leaf.source.is_product() && !self.has_computed(&leaf.source) && is_read_one_way(leaf)
        });
        let found = products.filter_map(|leaf| Some((leaf, order_of(leaf, shape)?))).next_back();
        let Some((lead, order)) = found else { return Ok(false) };
        let fold = lead.source.fold().expect("a product is a fold");

        let fused = rewrite(stores, |term, args| match term.leaf() {
            Some(leaf) if leaf.source.identity() == lead.source.identity() => {
                Ok(fold.result.clone())
            }
            Some(_) => self.read_fold(term, &args, reads(shape, stores, term)),
            None => Ok(term.with_args(args)),
        })?;
        let moved =
            |layout: &Layout| layout.broadcast(shape)?.permuted(&order)?.reshaped(&lead.shape);
        let Ok(moved) = view_all(&fused, moved) else { return Ok(false) };
        let all: Terms = lead.source.args().iter().chain(&moved).cloned().collect();
        if !Budget::new(self.queue, &fold.shape, 2).allows(&all, Depth::Leaves) {
            return Ok(false);
        }
        self.multiply(&lead.source, &moved).map(|()| true)
    }

    /// Runs stores that read the totals of a simplified product, at the points of its result.
    pub(super) fn multiply(&self, product: &Term, stores: &[Term]) -> Result<()> {
        let fold = product.fold().expect("a product is a fold");
        let domain = Domain { queue: self.queue, shape: &fold.shape, axes: fold.axes };
        let factors = [0, 1].map(|factor| product.args()[factor].clone());
        multiply(domain, fold.product.expect("a product"), factors, stores)
    }
}

/// The order of a shape's axes in which its points read those of a leaf's source one after another, if there is one.
fn order_of(leaf: &Leaf, shape: &[usize]) -> Option<Dims> {
    let layout = leaf.layout.broadcast(shape).ok()?;
    let mut order: Dims = (0..shape.len()).collect();
    order.sort_by_key(|&axis| Reverse(layout.strides()[axis]));
    let is_whole =
        layout.len() == leaf.source_len() && layout.permuted(&order).ok()?.is_contiguous(Order::C);
    is_whole.then_some(order)
}

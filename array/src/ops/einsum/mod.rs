//! Einstein summation. Each operand first gives up its diagonals and the sums that concern it alone. The operands are then
//! contracted two at a time, in a cheap [`order`], and each contraction is a batched matrix product.

mod order;
mod subscripts;

use super::multiplication::Precision;
use super::product::matmul;
use super::types::Operation;
use crate::engine::Aggregate;
use crate::error::ensure;
use crate::layout::Dims;
use crate::term::Formula;
use crate::{Axes, Result};
use cluda_kernels::ir::Function::Mul;
use order::{Labels, Order, cheap_order, set_of};
use subscripts::{Label, Subscripts, name_of};

/// Values with a label for each axis.
#[derive(Clone)]
struct Tensor {
    values: Formula,
    labels: Dims,
}

/// NumPy's `einsum`.
pub(crate) fn einsum(subscripts: &str, operands: Vec<Formula>) -> Result<Formula> {
    let ranks = Vec::from_iter(operands.iter().map(|operand| operand.shape.len()));
    let Subscripts { operands: labels, result } = Subscripts::parse(subscripts, &ranks)?;
    for operand in &operands {
        Operation::Einsum.check(&[operands[0].ty(), operand.ty()])?;
    }
    let tensors =
        operands.into_iter().zip(labels).map(|(values, labels)| Tensor { values, labels });
    let tensors = tensors.map(Tensor::diagonals).collect::<Result<Vec<_>>>()?;
    let extents = extents(&tensors)?;

    let tensors = tensors.into_iter().map(Tensor::squeezed).collect::<Result<Vec<_>>>()?;
    let needed_beside = |own: usize| {
        let others = tensors.iter().enumerate().filter(|&(number, _)| number != own);
        others.fold(set_of(&result), |needed, (_, other)| needed | set_of(&other.labels))
    };
    let summed =
        |(number, tensor): (usize, &Tensor)| tensor.clone().summed_to(needed_beside(number));
    let tensors = tensors.iter().enumerate().map(summed).collect::<Result<Vec<_>>>()?;

    let sets = Vec::from_iter(tensors.iter().map(|tensor| set_of(&tensor.labels)));
    contract_all(&cheap_order(&sets, set_of(&result), &extents), &tensors)?.arranged(&result)
}

/// The length of each label's axis. An axis of length 1 broadcasts.
fn extents(tensors: &[Tensor]) -> Result<Vec<usize>> {
    let mut extents = Vec::new();
    for Tensor { values, labels } in tensors {
        for (&label, &extent) in labels.iter().zip(&values.shape) {
            extents.resize(extents.len().max(label + 1), 1);
            let known = &mut extents[label];
            ensure!(
                *known == extent || *known == 1 || extent == 1,
                Shape,
                "the axis {} has the length {known} in one operand, and {extent} in another",
                name_of(label)
            );
            *known = if extent == 1 { *known } else { extent };
        }
    }
    Ok(extents)
}

fn contract_all(order: &Order, operands: &[Tensor]) -> Result<Tensor> {
    match order {
        Order::Operand(number) => Ok(operands[*number].clone()),
        Order::Contraction { of, kept } => {
            contract(contract_all(&of[0], operands)?, contract_all(&of[1], operands)?, *kept)
        }
    }
}

/// The product of two tensors, summed along every axis that `kept` lacks. Both tensors have each such axis.
fn contract(a: Tensor, b: Tensor, kept: Labels) -> Result<Tensor> {
    let shared = set_of(&a.labels) & set_of(&b.labels);
    let [batch, depth, rows] = [shared & kept, shared & !kept, !shared].map(|set| a.labels_in(set));
    let columns = b.labels_in(!shared);
    let labels = Dims::from_vec([&batch[..], &rows, &columns].concat());
    if depth.is_empty() {
        return Ok(Tensor {
            values: a.arranged(&labels)?.with(Mul, b.arranged(&labels)?)?,
            labels,
        });
    }
    let shape = [a.shape_of(&batch), a.shape_of(&rows), b.shape_of(&columns)].concat();
    let (left, right) = (a.matrices(&batch, &rows, &depth)?, b.matrices(&batch, &depth, &columns)?);
    let values =
        matmul(left, right, Precision::Full)?.reindexed(|product| product.reshaped(&shape))?;
    Ok(Tensor { values, labels })
}

impl Tensor {
    fn axis_of(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn labels_in(&self, set: Labels) -> Dims {
        self.labels.iter().copied().filter(|label| set >> label & 1 == 1).collect()
    }

    /// The length along each of some labels, which is 1 for a label that the tensor lacks.
    fn shape_of(&self, labels: &[Label]) -> Dims {
        let extent = |&label: &Label| self.axis_of(label).map_or(1, |axis| self.values.shape[axis]);
        labels.iter().map(extent).collect()
    }

    /// Replaces each two axes that have the same label by their diagonal.
    fn diagonals(mut self) -> Result<Self> {
        let repeats = |tensor: &Self| {
            let firsts = tensor.labels.iter().filter_map(|&label| tensor.axis_of(label));
            firsts.zip(0..).find(|(first, axis)| first != axis)
        };
        while let Some((first, second)) = repeats(&self) {
            let (label, shape) = (self.labels[first], &self.values.shape);
            ensure!(
                shape[first] == shape[second],
                Shape,
                "the two axes {} of the shape {shape:?} differ in length, so they have no diagonal",
                name_of(label)
            );
            let others = (0..shape.len()).filter(|&axis| axis != first && axis != second);
            let order = Dims::from_iter([first, second].into_iter().chain(others));
            self.labels = order[2..].iter().map(|&axis| self.labels[axis]).chain([label]).collect();
            self.values = (self.values)
                .reindexed(|values| values.viewed(|layout| layout.permuted(&order)?.diagonal(0)))?;
        }
        Ok(self)
    }

    /// Drops the axes of length 1. The tensor is the same all along those labels, whatever their length in other operands.
    fn squeezed(self) -> Result<Self> {
        let axes = self.labels.iter().zip(&self.values.shape);
        let labels = axes.filter(|(_, extent)| **extent != 1).map(|(&label, _)| label).collect();
        let values =
            self.values.reindexed(|values| values.viewed(|layout| Ok(layout.squeezed())))?;
        Ok(Self { values, labels })
    }

    /// Sums along every axis that `kept` lacks.
    fn summed_to(self, kept: Labels) -> Result<Self> {
        let summed = self.labels_in(!kept);
        let axes = Dims::from_iter(summed.iter().filter_map(|&label| self.axis_of(label)));
        if axes.is_empty() {
            return Ok(self);
        }
        let values = Aggregate::Sum.over(self.values, &Axes::from(&axes[..]))?;
        Self { values, ..self }.squeezed()
    }

    /// The values with an axis for each of some labels, which include all the tensor's own. The other axes have length 1.
    fn arranged(&self, labels: &[Label]) -> Result<Formula> {
        let order = Dims::from_iter(labels.iter().filter_map(|&label| self.axis_of(label)));
        let shape = self.shape_of(labels);
        (self.values.clone())
            .reindexed(|values| values.viewed(|layout| layout.permuted(&order)?.reshaped(&shape)))
    }

    /// The values as a batch of matrices, whose rows and columns each run along several labels.
    fn matrices(&self, batch: &[Label], rows: &[Label], columns: &[Label]) -> Result<Formula> {
        let mut shape = self.shape_of(batch);
        shape.extend([rows, columns].map(|side| self.shape_of(side).iter().product()));
        self.arranged(&[batch, rows, columns].concat())?.reindexed(|values| values.reshaped(&shape))
    }
}

//! Single points of a convolution, each as a loop over its operands' memory. They replace the points that a Fourier
//! transform cannot get right: those that overflow, and those that NaN or an infinity touches.

use crate::layout::Layout;
use crate::ops::fourier::Period;
use crate::term::{Formula, Kind, Term, Terms};
use crate::{Order, Result};
use cluda_kernels::ir::Function::{DirectSum, NonFiniteSum};

/// An operand that a loop reads through its address.
pub(super) struct InMemory {
    address: Term,
    /// Its elements' offsets from the address.
    layout: Layout,
}

impl InMemory {
    /// An array or a view is read where it is. Any other expression is materialised.
    pub(super) fn new(values: &Formula) -> Result<Self> {
        // SAFETY: an `Overlap` reads only the offsets of the layout, which are those of the values.
        let (address, layout) = unsafe {
            match values.term.kind() {
                Kind::Load(memory, layout) => (
                    Term::address(memory, values.ty(), Term::index(0), false),
                    layout.broadcast(&values.shape)?,
                ),
                _ => (
                    values.term.clone().deferred_address(&values.shape)?,
                    Layout::contiguous(&values.shape, Order::C)?,
                ),
            }
        };
        Ok(Self { address, layout })
    }

    /// The address, and at each point the offset of its line's first element. A line is all the convolved axes.
    fn line(&self, periods: &[Period]) -> [Term; 2] {
        let start = periods
            .iter()
            .fold(self.layout.clone(), |layout, period| layout.narrowed(period.axis, 0, 1, 1));
        [self.address.clone(), Term::position(start)]
    }
}

/// The pairs of two operands' elements that meet at each point of a convolution. `functions/convolution.cl` has the loops.
#[derive(Clone, Copy)]
pub(super) struct Overlap<'a> {
    pub(super) periods: &'a [Period],
    /// The result's shape, to which the operands' other axes broadcast.
    pub(super) shape: &'a [usize],
}

impl Overlap<'_> {
    /// The sum of their products where `is_needed`, and elsewhere zero. It overflows only if the result does.
    pub(super) fn sum(self, operands: [&InMemory; 2], is_needed: Term) -> Result<Term> {
        let args = self.arguments(operands, is_needed)?;
        Ok(Term::apply(DirectSum, args[0].ty(), args))
    }

    /// Where `is_needed`, a sum of products that are not finite, or zero if there are none. It includes every product whose
    /// factor from the first operand is not finite.
    ///
    /// # Safety
    /// `peaks` has a value for each block of `1 << block_bits` elements of each line of the first operand, in row-major
    /// order. A block is skipped if its peak is finite.
    pub(super) unsafe fn non_finite_sum(
        self,
        operands: [&InMemory; 2],
        is_needed: Term,
        peaks: &InMemory,
        block_bits: u32,
    ) -> Result<Term> {
        let mut args = self.arguments(operands, is_needed)?;
        // The blocks are along a last axis of their own.
        let first_block = peaks.layout.spliced(self.shape.len(), 1, 0);
        args.extend([peaks.address.clone(), Term::position(first_block), Term::scalar(block_bits)]);
        Ok(Term::apply(NonFiniteSum, args[0].ty(), args))
    }

    fn arguments(self, operands: [&InMemory; 2], is_needed: Term) -> Result<Terms> {
        let mut args: Terms =
            operands.iter().flat_map(|operand| operand.line(self.periods)).collect();
        args.push(is_needed);
        for &Period { axis, ref wanted, .. } in self.periods {
            let places =
                Layout::counting(self.shape, |other| other == axis, wanted.start as isize)?;
            args.push(Term::position(places));
            for InMemory { layout, .. } in operands {
                args.extend(
                    [layout.shape()[axis] as isize, layout.strides()[axis]].map(Term::index),
                );
            }
        }
        Ok(args)
    }
}

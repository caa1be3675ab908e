//! A Fourier transform along one axis.

use crate::layout::Dims;
use std::ops::Range;

#[derive(Clone)]
pub(crate) struct Fourier {
    pub(crate) axis: usize,
    /// The points of the signal, which are at least two.
    pub(crate) len: usize,
    pub(crate) is_inverse: bool,
    /// Whether the signal is real, so that its spectrum ends at the frequency `len / 2`.
    pub(crate) is_real: bool,
    pub(crate) scale: f64,
    /// The points that its input has. Any more that it takes are zeros.
    pub(crate) input_len: usize,
    /// The points of its result that are wanted. A spectrum is wanted whole.
    pub(crate) output: Range<usize>,
}

impl Fourier {
    /// The shape of its input, given that of its result.
    pub(super) fn input_shape(&self, shape: &[usize]) -> Dims {
        let mut shape = Dims::from_slice(shape);
        shape[self.axis] = self.input_len;
        shape
    }

    /// Whether one kernel can take the result of another transform straight on to this one.
    pub(super) fn can_follow(&self, other: &Self) -> bool {
        let kind = |step: &Self| (step.axis, step.len, step.is_real);
        kind(self) == kind(other)
            && other.output.start == 0
            && (!self.is_real || (self.is_inverse && !other.is_inverse))
    }
}

//! The description of a Fourier transform along one axis, as `ops/fourier.rs` asks for it.

use crate::layout::Dims;
use std::ops::Range;

#[derive(Clone)]
pub(crate) struct Fourier {
    pub(crate) axis: usize,
    /// The length of the signal, which is at least 2.
    pub(crate) len: usize,
    pub(crate) is_inverse: bool,
    /// Whether the signal is real, so that its spectrum ends at the frequency `len / 2`.
    pub(crate) is_real: bool,
    /// What the result is multiplied by.
    pub(crate) scale: f64,
    /// The length of the input along the axis. If the transform needs more points, the rest are zeros.
    pub(crate) input_len: usize,
    /// The points of the result that are kept. Only an inverse may keep fewer than all.
    pub(crate) output: Range<usize>,
}

impl Fourier {
    /// The shape of its input, given that of its result.
    pub(super) fn input_shape(&self, shape: &[usize]) -> Dims {
        let mut shape = Dims::from_slice(shape);
        shape[self.axis] = self.input_len;
        shape
    }

    /// Whether this transform can follow another in one chain, so that the other's result never reaches memory. Of real
    /// transforms, only an inverse can follow a forward one: the chain passes on frequencies, and not packed pairs of
    /// real points.
    pub(super) fn can_follow(&self, other: &Self) -> bool {
        let kind = |fourier: &Self| (fourier.axis, fourier.len, fourier.is_real);
        kind(self) == kind(other)
            && other.output.start == 0
            && (!self.is_real || (self.is_inverse && !other.is_inverse))
    }
}

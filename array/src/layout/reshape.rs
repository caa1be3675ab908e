//! Views that regroup the same memory: another shape, or another element size.

use super::{Layout, Order};
use crate::Result;
use crate::error::{ensure, error};

impl Layout {
    /// The same elements, in row-major order, under another shape.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        let mut new = Self { offset: self.offset, ..Self::contiguous(shape, Order::C)? };
        let (old_shape, len) = (&self.shape, self.len());
        ensure!(
            new.len() == len,
            Shape,
            "cannot reshape {old_shape:?} to {shape:?}: {len} elements against {}",
            new.len()
        );
        if len == 0 {
            return Ok(new);
        }
        // From the fastest axis on, each new axis takes its points from a run of old axes whose
        // offsets are evenly spaced. The run has `left` points to give, which are `stride` apart.
        let mut old = self.axes().rev().filter(|&(extent, _)| extent != 1);
        let (mut left, mut stride) = (1, 1);
        for axis in (0..shape.len()).rev() {
            while left % shape[axis] != 0 {
                match old.next() {
                    Some(next) if left == 1 => (left, stride) = next,
                    Some((extent, next)) if next == stride * left as isize => left *= extent,
                    _ => {
                        return Err(error!(
                            Shape,
                            "cannot view {old_shape:?} with strides {:?} as {shape:?}: `eval` it first, \
                             which copies",
                            self.strides
                        ));
                    }
                }
            }
            new.strides[axis] = stride;
            (left, stride) = (left / shape[axis], stride * shape[axis] as isize);
        }
        Ok(new)
    }

    /// The same bytes, as elements of `to` bytes instead of `from`. The last axis takes up the
    /// difference.
    pub(crate) fn resized(&self, from: usize, to: usize) -> Result<Self> {
        if from == to {
            return Ok(self.clone());
        }
        let impossible = |why: &str| {
            let shape = &self.shape;
            error!(
                Shape,
                "cannot view {from}-byte elements of the shape {shape:?} as {to}-byte ones: {why}"
            )
        };
        let (extent, stride) =
            self.axes().next_back().ok_or_else(|| impossible("there is no axis to resize"))?;
        if extent > 1 && stride != 1 && self.len() > 0 {
            return Err(impossible("the last axis is not contiguous"));
        }
        let convert = |elements: isize, why| match elements.checked_mul(from as isize) {
            Some(bytes) if bytes % to as isize == 0 => Ok(bytes / to as isize),
            _ => Err(impossible(why)),
        };
        let last = self.shape.len() - 1;
        let mut new = self.clone();
        new.shape[last] =
            convert(extent as isize, "the last axis is not a whole number of them")? as usize;
        if self.len() == 0 {
            return Self::contiguous(&new.shape, Order::C);
        }
        new.strides[last] = 1;
        new.offset = convert(self.offset, "the first one would not be aligned")?;
        for axis in 0..last {
            let stride = if self.shape[axis] == 1 { 0 } else { self.strides[axis] };
            new.strides[axis] = convert(stride, "some rows would not be aligned")?;
        }
        super::check_shape(&new.shape)?;
        Ok(new)
    }
}

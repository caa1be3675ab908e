//! Layouts of sliding windows, which may overlap.

use super::{Layout, check_shape};
use crate::Result;
use crate::error::ensure;
use smallvec::SmallVec;

/// The two axes that one axis becomes when it is viewed as windows.
#[derive(Clone, Copy)]
pub(crate) struct WindowAxes {
    /// The axis that numbers the windows.
    pub(crate) across: usize,
    /// The axis that numbers the points of one window.
    pub(crate) within: usize,
}

/// Some evenly spaced windows along an axis.
#[derive(Clone, Copy)]
pub(crate) struct Windows {
    pub(crate) first: usize,
    pub(crate) count: usize,
    pub(crate) size: usize,
    pub(crate) step: usize,
}

impl Layout {
    /// Every window of `sizes` along the last axes, as NumPy's `sliding_window_view` gives. Those
    /// axes then number the windows, and new axes after them number the points within a window.
    pub(crate) fn windows(&self, sizes: &[usize]) -> Result<Self> {
        let shape = &self.shape;
        let fits = |(size, extent): (&usize, &usize)| (1..=*extent).contains(size);
        ensure!(
            sizes.len() <= shape.len() && sizes.iter().rev().zip(shape.iter().rev()).all(fits),
            Shape,
            "the shape {shape:?} has no windows of {sizes:?}"
        );
        let mut layout = self.clone();
        for (axis, &size) in (shape.len() - sizes.len()..).zip(sizes) {
            layout.shape[axis] -= size - 1;
            layout.shape.push(size);
            layout.strides.push(self.strides[axis]);
        }
        check_shape(&layout.shape)?;
        Ok(layout)
    }

    /// Views the axis `across` as windows. The axis `within` had one point, and now has each
    /// window's.
    ///
    /// # Panics
    /// Unless they have some points, all of which exist.
    pub(crate) fn with_windows(mut self, axes: WindowAxes, windows: Windows) -> Self {
        let (WindowAxes { across, within }, Windows { first, count, size, step }) = (axes, windows);
        assert!(count > 0 && size > 0 && self.shape[within] == 1);
        self.narrow(across, first, (count - 1) * step + size, 1);
        (self.shape[within], self.strides[within]) = (size, self.strides[across]);
        self.narrow(across, 0, count, step as isize);
        self
    }

    /// Undoes [`with_windows`](Self::with_windows) for windows that are `step` apart: each of their
    /// points appears once, along `across`.
    ///
    /// # Panics
    /// Unless the strides are those of such windows, and no point lies between two of them.
    pub(crate) fn without_windows(
        mut self,
        WindowAxes { across, within }: WindowAxes,
        step: usize,
    ) -> Self {
        assert!(
            self.strides[across] == step as isize * self.strides[within]
                && step <= self.shape[within]
        );
        self.shape[across] = (self.shape[across] - 1) * step + self.shape[within];
        (self.strides[across], self.shape[within]) = (self.strides[within], 1);
        self
    }

    /// A lower bound on how many points share each offset, on average, because windows overlap.
    /// Broadcast axes do not count.
    pub(crate) fn overlap(&self) -> f64 {
        (self.unbroadcast().len() as f64 / self.distinct_offsets().max(1) as f64).max(1.0)
    }

    /// At most how many different offsets the points have. It is exact for windows of an array.
    pub(crate) fn distinct_offsets(&self) -> usize {
        if self.len() == 0 {
            return 0;
        }
        let strides = self.strides().iter().map(|stride| stride.unsigned_abs());
        let mut axes = SmallVec::<[_; 8]>::from_iter(strides.zip(self.shape().iter().copied()));
        axes.sort_unstable();
        // An axis whose steps land within the run of offsets so far lengthens that run. Any other axis repeats it.
        let (mut runs, mut run_step, mut run_len) = (1, 1, 1);
        for (stride, len) in axes.into_iter().filter(|&(_, len)| len > 1) {
            if stride % run_step == 0 && stride / run_step <= run_len {
                run_len += (len - 1) * (stride / run_step);
            } else {
                (runs, run_step, run_len) = (runs * run_len, stride, len);
            }
        }
        runs * run_len
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_counts_the_points_that_share_an_offset_even_between_gaps() {
        let plane = Layout::contiguous(&[100, 50, 1], crate::Order::C).unwrap();
        let down = |layout: Layout, count, step| {
            let windows = Windows { first: 0, count, size: 10, step };
            layout.with_windows(WindowAxes { across: 0, within: 2 }, windows).overlap()
        };
        assert_eq!(plane.overlap(), 1.0);
        assert_eq!(down(plane.clone(), 91, 1), 9.1);
        assert_eq!(down(plane.clone().narrowed(1, 7, 1, 1), 91, 1), 9.1);
        assert_eq!(down(plane.clone(), 19, 5), 1.9);
        assert_eq!(down(plane, 9, 11), 1.0);
    }
}

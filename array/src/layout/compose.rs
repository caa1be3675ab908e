//! Composes layouts, so that a view of deferred work can be applied to each of its operands.

use super::{Layout, copied};
use smallvec::SmallVec;

/// Adjacent axes that have been merged, because their offsets are evenly spaced.
struct Run {
    len: isize,
    step: isize,
}

/// A flat index as a mixed-radix number, with one digit for each run.
type Digits = SmallVec<[isize; 4]>;

impl Layout {
    /// The composition of two layouts, if strides can express it: `view` maps a point to a flat
    /// row-major index into this layout's shape, and this layout maps that to an offset. The view
    /// is not empty.
    ///
    /// A flat index is a mixed-radix number, and an offset is linear in its digits. So the
    /// composition has strides if no move within the view makes a digit carry.
    pub(crate) fn through(&self, view: &Self) -> Option<Self> {
        // The runs, from the fastest to the slowest.
        let mut runs = SmallVec::<[Run; 4]>::new();
        for (extent, stride) in self.axes().rev().filter(|&(extent, _)| extent != 1) {
            match runs.last_mut() {
                Some(Run { len, step }) if stride == *step * *len => *len *= extent as isize,
                _ => runs.push(Run { len: extent as isize, step: stride }),
            }
        }
        let digits = |mut number: isize| -> Digits {
            let mut digits = Digits::new();
            for Run { len, .. } in &runs {
                digits.push(number % len);
                number /= len;
            }
            digits
        };
        let offset = |digits: &Digits| -> isize {
            digits.iter().zip(&runs).map(|(digit, run)| digit * run.step).sum()
        };

        // A step along one of the view's axes changes each digit by a fixed amount. `least` and
        // `most` track the range of each digit over the whole view, which must stay within its
        // radix.
        let first = digits(view.offset);
        let (mut least, mut most) = (first.clone(), first.clone());
        let mut axes = SmallVec::<[(usize, isize); 4]>::new();
        for (extent, stride) in view.axes() {
            let second = digits(view.offset + if extent > 1 { stride } else { 0 });
            for (run, Run { len, .. }) in runs.iter().enumerate() {
                let travel = (second[run] - first[run]).checked_mul(extent as isize - 1)?;
                let end = if travel < 0 { &mut least[run] } else { &mut most[run] };
                *end = end.checked_add(travel).filter(|end| (0..*len).contains(end))?;
            }
            axes.push((extent, offset(&second) - offset(&first)));
        }
        Some(Self::from_axes(axes, self.offset + offset(&first)))
    }

    /// If every offset is even, or every one is odd: which, and the layout of the pairs that they fall in.
    pub(crate) fn as_part_of_pairs(&self) -> Option<(usize, Self)> {
        let is_even = |(extent, stride): (usize, isize)| extent <= 1 || stride % 2 == 0;
        let halved = self.axes().map(|(extent, stride)| (extent, stride / 2));
        (self.axes().all(is_even))
            .then(|| (self.offset as usize % 2, Self::from_axes(halved, self.offset / 2)))
    }

    /// One axis alone, from the offset zero.
    pub(crate) fn axis(&self, axis: usize) -> Self {
        let own = axis..=axis;
        Self {
            shape: copied(&self.shape[own.clone()]),
            strides: copied(&self.strides[own]),
            offset: 0,
        }
    }

    /// These axes, and then another layout's. Their offsets are added.
    pub(crate) fn followed_by(&self, other: &Self) -> Self {
        Self::from_axes(self.axes().chain(other.axes()), self.offset + other.offset)
    }

    /// The first `count` axes from the offset zero, and the rest.
    pub(crate) fn split_axes(&self, count: usize) -> (Self, Self) {
        (Self::from_axes(self.axes().take(count), 0), self.spliced(0, count, 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Order, s};

    fn offsets(layout: &Layout) -> Vec<isize> {
        layout.axes().fold(vec![layout.offset], |starts, (extent, stride)| {
            let run = |start| (0..extent as isize).map(move |step| start + step * stride);
            starts.into_iter().flat_map(run).collect()
        })
    }

    fn contiguous(shape: &[usize]) -> Layout {
        Layout::contiguous(shape, Order::C).unwrap()
    }

    #[test]
    fn a_composed_layout_has_the_offsets_that_the_view_picks() {
        let whole = contiguous(&[4, 6]);
        let inner = [
            whole.clone(),
            contiguous(&[6, 4]).transposed(),
            contiguous(&[6]).broadcast(&[4, 6]).unwrap(),
            contiguous(&[9, 9]).sliced(s![1..5, 2..8]).unwrap().flipped(1).unwrap(),
        ];
        let views = [
            whole.transposed().flipped(0).unwrap(),
            whole.sliced(s![1.., ..;2]).unwrap().broadcast(&[2, 3, 3]).unwrap(),
            whole.diagonal(1).unwrap(),
            contiguous(&[2, 2, 3, 2]),
        ];
        let regrouped = [contiguous(&[24]), contiguous(&[3, 8]), contiguous(&[5]).shifted(3)];
        for layout in &inner {
            let all = offsets(layout);
            let picked =
                |view| offsets(view).iter().map(|&at| all[at as usize]).collect::<Vec<_>>();
            for view in &views {
                assert_eq!(offsets(&layout.through(view).unwrap()), picked(view));
            }
            for view in &regrouped {
                let expected = (*layout == whole).then(|| picked(view));
                assert_eq!(layout.through(view).as_ref().map(offsets), expected);
            }
        }
    }
}

//! Tells whether two layouts of one memory can reach the same element.

use super::Layout;

impl Layout {
    /// Whether the two layouts are sure to share no offset. It may answer false for layouts that
    /// are interleaved in unusual ways.
    ///
    /// They are apart if their spans are. They are also apart if their offsets fall in disjoint
    /// ranges modulo some period, as two columns of a matrix do. The periods that are tried are the
    /// greatest common divisors of the longest strides.
    pub(crate) fn is_apart_from(&self, other: &Self) -> bool {
        let (own, theirs) = (self.span(), other.span());
        if self.len() == 0 || other.len() == 0 || own.end <= theirs.start || theirs.end <= own.start
        {
            return true;
        }
        let moving =
            self.axes().chain(other.axes()).filter(|&(extent, stride)| extent > 1 && stride != 0);
        let mut strides = Vec::from_iter(moving.map(|(_, stride)| stride.abs()));
        strides.sort_unstable();
        let mut period = 0;
        strides.into_iter().rev().any(|stride| {
            period = greatest_common_divisor(period, stride);
            let [own, theirs] = [self, other].map(|layout| layout.within(period).span());
            let gap = (theirs.start - own.start).rem_euclid(period);
            own.end - own.start <= gap && gap + (theirs.end - theirs.start) <= period
        })
    }

    /// The same layout without the axes that move by whole periods.
    fn within(&self, period: isize) -> Self {
        Self::from_axes(self.axes().filter(|(_, stride)| stride % period != 0), self.offset)
    }
}

fn greatest_common_divisor(a: isize, b: isize) -> isize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Order, s};
    use std::collections::HashSet;

    fn offsets(layout: &Layout) -> HashSet<isize> {
        layout.axes().fold([layout.offset].into(), |starts, (extent, stride)| {
            let run = |start| (0..extent as isize).map(move |step| start + step * stride);
            starts.into_iter().flat_map(run).collect()
        })
    }

    #[test]
    fn layouts_that_share_an_element_are_never_apart() {
        let whole = Layout::contiguous(&[4, 5, 6], Order::C).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut part = || {
            (0..3).fold(whole.clone(), |part, axis| {
                let (extent, step) = (whole.shape()[axis], rng.usize(1..4));
                let first = rng.usize(..extent);
                let part = part.narrowed(
                    axis,
                    first,
                    rng.usize(1..=(extent - first).div_ceil(step)),
                    step as isize,
                );
                if rng.bool() { part.flipped(axis).unwrap() } else { part }
            })
        };
        for _ in 0..20_000 {
            let (a, b) = (part(), part().transposed());
            assert!(
                !a.is_apart_from(&b) || offsets(&a).is_disjoint(&offsets(&b)),
                "{a:?} and {b:?}"
            );
        }
    }

    #[test]
    fn halves_columns_and_alternate_elements_are_apart() {
        let whole = Layout::contiguous(&[4, 5, 6], Order::C).unwrap();
        for (a, b) in [
            (&s![..2][..], &s![2..][..]),
            (s![.., ..2], s![.., 3..]),
            (s![.., ..;3, 0], s![.., ..;3, -2]),
            (s![.., .., ..;2], s![.., .., 1..;2]),
        ] {
            assert!(
                whole.sliced(a).unwrap().is_apart_from(&whole.sliced(b).unwrap()),
                "{a:?} and {b:?}"
            );
        }
    }
}

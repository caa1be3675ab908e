//! Moves terms from the points of an input or a result to those of the lines that the engine transforms.

use super::complex;
use crate::layout::{Dims, Layout};
use crate::term::{Builder, Kind, Term, Terms, View, rewrite, view_all};
use crate::{Error, Order, Result};
use cluda_kernels::engines::transform::IS_FIRST;
use cluda_kernels::ir::Function::{ClampIndex, InRange};
use cluda_kernels::ir::Type;
use smallvec::smallvec;
use std::slice::from_ref;

/// The points that the engine runs at.
pub(super) struct Lines<'a> {
    pub(super) builder: &'a Builder<'a>,
    pub(super) shape: Dims,
    pub(super) axis: usize,
    /// The complex type that it computes in.
    pub(super) ty: Type,
}

/// What a line's points stand for along the axis of an input or a result. Some may be beyond its ends.
#[derive(Clone, Copy)]
pub(super) enum Points {
    /// Evenly spaced ones.
    Spaced { first: isize, step: isize },
    /// One that the line's first point takes on.
    Extra(usize),
}

impl Lines<'_> {
    pub(super) fn len(&self) -> usize {
        self.shape[self.axis]
    }

    /// Each point's place in its line.
    pub(super) fn coordinate(&self) -> Result<Term> {
        Term::coordinate(&self.shape, self.axis)
    }

    /// Some points of a value that has `len` along the axis, with zeros for those beyond.
    pub(super) fn read(&self, value: &Term, len: usize, points: Points) -> Result<Term> {
        let (mut values, exists) = self.moved(from_ref(value), len, points)?;
        let value = values.remove(0);
        Ok(exists
            .map_or_else(|| value.clone(), |exists| exists.select(&value, &Term::zero(value.ty()))))
    }

    /// Some points of stores that have `len` along the axis. Those beyond do nothing.
    pub(super) fn write(&self, stores: &[Term], len: usize, points: Points) -> Result<Terms> {
        Ok(self.moved(stores, len, points)?.0)
    }

    /// The moved terms, and whether each point exists, unless all do.
    fn moved(&self, terms: &[Term], len: usize, points: Points) -> Result<(Terms, Option<Term>)> {
        let (axis, mut shape) = (self.axis, self.shape.clone());
        shape[axis] = len;
        let (index, exists) = match points {
            Points::Extra(index) => {
                assert!(index < len);
                (Term::index(index as isize), Term::variable(&IS_FIRST))
            }
            Points::Spaced { first, step } => {
                let last = first + step * (self.len() as isize - 1);
                if [first, last].iter().all(|end| (0..len as isize).contains(end)) {
                    let view = |layout: &Layout| {
                        Ok(layout.broadcast(&shape)?.narrowed(
                            axis,
                            first as usize,
                            self.len(),
                            step,
                        ))
                    };
                    return Ok((view_all(terms, view)?, None));
                }
                let index = Term::index(first).stepped(&self.coordinate()?, step);
                let len = Term::index(len as isize);
                (index.with(ClampIndex, &len), index.compare(InRange, &len))
            }
        };
        let moved = rewrite(terms, |term, mut args| {
            let Some(layout) = term.layout() else { return Ok::<_, Error>(term.with_args(args)) };
            let layout = layout.broadcast(&shape)?;
            let rest = layout.spliced(axis, 1, 1);
            let Kind::Store(memory, _) = term.kind() else {
                // SAFETY: the index is within the axis.
                return Ok(unsafe {
                    term.picked(args, (layout.axis(axis), rest), from_ref(&index), layout.reach())
                });
            };
            let offset = Term::position(rest).stepped(&index, layout.strides()[axis]);
            // SAFETY: that is an offset of the store's layout, which no other point that exists has.
            Ok(unsafe { Term::scatter(memory, offset, args.remove(0), Some(exists.clone())) })
        })?;
        Ok((moved, Some(exists)))
    }

    /// The complex value that has these parts. If they are neighbours in memory, it is one load.
    pub(super) fn pair(&self, re: &Term, im: &Term) -> Term {
        let both = matches!(re.kind(), Kind::Load(..)).then(|| self.as_complex(re, im)).flatten();
        both.map_or_else(|| complex::of_parts(re.clone(), im.clone()), |both| Term::load(&both))
    }

    /// The same effects, as one store if they are two of neighbours in memory.
    pub(super) fn joined(&self, effects: Terms) -> Terms {
        let [re, im] = &effects[..] else { return effects };
        let Some(both) = self.as_complex(re, im) else { return effects };
        smallvec![Term::store(&both, complex::of_parts(re.args()[0].clone(), im.args()[0].clone()))]
    }

    /// The memory of two loads or two stores as complex numbers, if they have the parts of those.
    fn as_complex(&self, re: &Term, im: &Term) -> Option<View> {
        let ((Kind::Load(memory, layout), Kind::Load(other, next))
        | (Kind::Store(memory, layout), Kind::Store(other, next))) = (re.kind(), im.kind())
        else {
            return None;
        };
        let is_beside = memory == other && layout.clone().shifted(1) == *next;
        let parts = layout.followed_by(&Layout::contiguous(&[2], Order::C).ok()?);
        let pairs = parts.resized(1, 2).ok()?.spliced(layout.shape().len(), 1, 0);
        (is_beside && [re.ty(), im.ty()] == [self.ty.real(); 2])
            .then(|| View::new(memory.clone(), pairs, self.ty))
    }
}

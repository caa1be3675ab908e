//! Moves terms from the points of an input or a result to those of the lines that the engine transforms.
//!
//! The two differ in length when a signal is padded or cropped, when a real signal is packed, and in Bluestein's algorithm.

use super::complex;
use crate::layout::{Dims, Layout};
use crate::term::{Builder, Kind, Term, Terms, View, rewrite, view_all};
use crate::{Error, Order, Result};
use cluda_kernels::engines::transform::{IS_FIRST, SPECTRUM};
use cluda_kernels::ir::Function::{ClampIndex, InRange};
use cluda_kernels::ir::Type;
use smallvec::smallvec;
use std::slice::from_ref;

/// The lines that the engine transforms: those along one axis of a shape.
pub(super) struct Lines<'a> {
    pub(super) builder: &'a Builder<'a>,
    pub(super) shape: Dims,
    pub(super) axis: usize,
    /// The complex type that the engine computes in.
    pub(super) ty: Type,
}

/// The index along the axis of an input or a result that each point of a line stands for. Some may be out of range.
#[derive(Clone, Copy)]
pub(super) enum IndexMap {
    /// Point `n` stands for `first + n * step`.
    Spaced { first: isize, step: isize },
    /// The line's first point stands for this index, and the other points for none.
    Extra(usize),
}

impl Lines<'_> {
    pub(super) fn len(&self) -> usize {
        self.shape[self.axis]
    }

    /// The result of the previous transform of a chain, as a prologue or the epilogue reads it. `field` is `HERE` or
    /// `OPPOSITE`.
    pub(super) fn spectrum(&self, field: u8) -> Term {
        Term::state_field(&SPECTRUM, field, self.ty)
    }

    /// Each point's index in its line.
    pub(super) fn coordinate(&self) -> Result<Term> {
        Term::coordinate(&self.shape, self.axis)
    }

    /// Reads a value, which has `len` points along the axis, at some of them. Those that are out of range read zero.
    pub(super) fn read(&self, value: &Term, len: usize, points: IndexMap) -> Result<Term> {
        let (mut values, in_range) = self.moved(from_ref(value), len, points)?;
        let value = values.remove(0);
        Ok(in_range.map_or_else(
            || value.clone(),
            |in_range| in_range.select(&value, &Term::zero(value.ty())),
        ))
    }

    /// Runs stores, which have `len` points along the axis, at some of them. Those that are out of range store nothing.
    pub(super) fn write(&self, stores: &[Term], len: usize, points: IndexMap) -> Result<Terms> {
        Ok(self.moved(stores, len, points)?.0)
    }

    /// The terms at the points of the lines, and whether each point is in range. If all are, the terms are only viewed, and
    /// there is no such test. Otherwise loads become gathers, and stores become guarded scatters.
    fn moved(&self, terms: &[Term], len: usize, points: IndexMap) -> Result<(Terms, Option<Term>)> {
        let (axis, mut shape) = (self.axis, self.shape.clone());
        shape[axis] = len;
        let (index, in_range) = match points {
            IndexMap::Extra(index) => {
                assert!(index < len);
                (Term::index(index as isize), Term::variable(&IS_FIRST))
            }
            IndexMap::Spaced { first, step } => {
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
            // SAFETY: that is an offset of the store's layout, which no other point that is in range has.
            Ok(unsafe { Term::scatter(memory, offset, args.remove(0), Some(in_range.clone())) })
        })?;
        Ok((moved, Some(in_range)))
    }

    /// The complex value that has these parts. If they are neighbours in memory, it is one load.
    pub(super) fn pair(&self, re: &Term, im: &Term) -> Term {
        let both = matches!(re.kind(), Kind::Load(..)).then(|| self.as_complex(re, im)).flatten();
        both.map_or_else(|| complex::of_parts(re.clone(), im.clone()), |both| Term::load(&both))
    }

    /// Merges two stores of real numbers into one complex store, if they are neighbours in memory. Others stay as they are.
    pub(super) fn joined(&self, effects: Terms) -> Terms {
        let [re, im] = &effects[..] else { return effects };
        let Some(both) = self.as_complex(re, im) else { return effects };
        smallvec![Term::store(&both, complex::of_parts(re.args()[0].clone(), im.args()[0].clone()))]
    }

    /// The memory of two loads or two stores as complex numbers, if each element of `im` directly follows that of `re`.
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

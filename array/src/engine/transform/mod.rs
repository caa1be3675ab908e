//! Fourier transforms of any length, real or complex.
//!
//! The engine runs only chains of forward complex transforms, of lines that have small prime factors and fit on the chip.
//! [`methods`] writes inverse transforms, real ones and Bluestein's algorithm as such chains. [`four_step`] cuts a chain
//! whose lines are too long into several passes over memory.

mod complex;
mod four_step;
mod fourier;
mod lines;
mod methods;
mod primitive;
mod tables;

pub(crate) use fourier::Fourier;
pub(crate) use primitive::Transform;

use crate::Result;
use crate::layout::Dims;
use crate::term::{Builder, Term, Terms, with_fields};
use lines::Lines;
use methods::Method;
use std::slice::from_ref;

/// Forward complex transforms that run one after another on the same lines.
struct Chain<'a> {
    lines: Lines<'a>,
    /// The input of each transform, which may read the [result](Lines::spectrum) of the previous one.
    prologues: Vec<Term>,
    /// The stores, which read the result of the last.
    epilogue: Terms,
}

impl<'a> Chain<'a> {
    /// The chain for one or two transforms, each paired with its input, and for stores at the points of the last result.
    /// `shape` is that result's, and is not empty.
    ///
    /// A second transform must be able to [follow](Fourier::can_follow) the first. Its input, and the stores, read the
    /// result before them as [`TOTAL`](cluda_kernels::engines::reduce::TOTAL). The stores may overwrite what is read within
    /// their own lines.
    fn new(
        builder: &'a Builder<'a>,
        shape: &[usize],
        transforms: &[(&Fourier, &Term)],
        stores: &[Term],
    ) -> Result<Self> {
        let ((first, input), (last, _)) = (transforms[0], transforms[transforms.len() - 1]);
        let mut shape = Dims::from_slice(shape);
        shape[first.axis] = Method::of(first).line_len();
        let lines = Lines { builder, shape, axis: first.axis, ty: input.ty().complex() };

        let (mut prologues, mut results) = (Vec::new(), Terms::new());
        for (fourier, input) in transforms {
            let method = Method::of(fourier);
            let mut values = Terms::new();
            for (number, points) in method.input_points().into_iter().enumerate() {
                let value = lines.read(input, fourier.input_len, points)?;
                values.push(with_result(from_ref(&value), results.get(number)).remove(0));
            }
            results = method.add_transforms(&lines, &values, &mut prologues)?;
        }

        let mut epilogue = Terms::new();
        for (points, result) in Method::of(last).output_points().into_iter().zip(&results) {
            let stores = lines.write(stores, last.output.len(), points)?;
            epilogue.extend(with_result(&stores, Some(result)));
        }
        Ok(Self { epilogue: lines.joined(epilogue), prologues, lines })
    }

    /// What must fit in one kernel.
    fn terms(&self) -> Terms {
        self.prologues.iter().chain(&self.epilogue).cloned().collect()
    }

    fn add_steps(&self) -> Result<()> {
        four_step::add_steps(&self.lines, &self.prologues, &self.epilogue)
    }
}

/// Some terms with the previous transform's result, if there is one, in place of `TOTAL`.
fn with_result(terms: &[Term], result: Option<&Term>) -> Terms {
    result.map_or_else(|| terms.into(), |result| with_fields(terms, |_, _| result.clone()))
}

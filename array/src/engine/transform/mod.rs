//! Fourier transforms of any length, real or complex.
//!
//! The engine knows only complex transforms, forwards, of lengths with small factors. [`methods`] writes every other
//! kind as a chain of those, and [`passes`] cuts up a chain whose lines are too long for the chip.

mod complex;
mod fourier;
mod lines;
mod methods;
mod passes;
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

/// Some transforms, in the engine's terms.
struct Chain<'a> {
    lines: Lines<'a>,
    links: Vec<Term>,
    effects: Terms,
}

impl<'a> Chain<'a> {
    /// Transforms of each step's input, and stores at the points of the last result, which has a shape with some
    /// points. A later input and the stores read the result before them as
    /// [`TOTAL`](cluda_kernels::engines::reduce::TOTAL).
    ///
    /// There are one or two steps, and a second [can follow](Fourier::can_follow) the first. The stores may overwrite
    /// what is read within their own lines.
    fn new(
        builder: &'a Builder<'a>,
        shape: &[usize],
        steps: &[(&Fourier, &Term)],
        stores: &[Term],
    ) -> Result<Self> {
        let ((first, input), (last, _)) = (steps[0], steps[steps.len() - 1]);
        let mut shape = Dims::from_slice(shape);
        shape[first.axis] = Method::of(first).line_len();
        let lines = Lines { builder, shape, axis: first.axis, ty: input.ty().complex() };

        let (mut links, mut results) = (Vec::new(), Terms::new());
        for (step, input) in steps {
            let method = Method::of(step);
            let mut values = Terms::new();
            for (number, points) in method.input_points().into_iter().enumerate() {
                let value = lines.read(input, step.input_len, points)?;
                values.push(with_total(from_ref(&value), results.get(number)).remove(0));
            }
            results = method.add_links(&lines, &values, &mut links)?;
        }

        let mut effects = Terms::new();
        for (points, result) in Method::of(last).output_points().into_iter().zip(&results) {
            effects
                .extend(with_total(&lines.write(stores, last.output.len(), points)?, Some(result)));
        }
        Ok(Self { effects: lines.joined(effects), links, lines })
    }

    /// What must fit in one kernel.
    fn terms(&self) -> Terms {
        self.links.iter().chain(&self.effects).cloned().collect()
    }

    fn add_steps(&self) -> Result<()> {
        passes::add_steps(&self.lines, &self.links, &self.effects)
    }
}

fn with_total(terms: &[Term], total: Option<&Term>) -> Terms {
    total.map_or_else(|| terms.into(), |total| with_fields(terms, |_, _| total.clone()))
}

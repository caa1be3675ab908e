//! Each distribution as a formula of a generator's bits, for an element type that is known only at run time.
//!
//! A seed's values must never change, so neither may the arithmetic here, nor the number of blocks that it takes.

use super::Random;
use crate::Result;
use crate::error::ensure;
use crate::layout::check_shape;
use crate::ops::types::Operation;
use crate::ops::value::{Value, integer_range};
use crate::term::{Formula, Term, Terms};
use cluda_kernels::ir::Function::{
    self, Abs, Add, Eq, EvenOfPair, Lt, Mul, NormalRadius, OddOfPair, RandomBelow, RandomLog,
    RandomPair, RandomWord, Shr, SinPi, UnsignedIndex,
};
use cluda_kernels::ir::Type;
use std::ops::Bound;

pub(crate) fn uniform(generator: &mut Random, ty: Type, shape: &[usize]) -> Result<Formula> {
    Operation::Uniform.check(&[ty])?;
    let digits = match ty {
        Type::F64 => 53,
        Type::F32 => 24,
        Type::F16 => 11,
        _ => 8,
    };
    Draw::for_floats(generator, ty, shape)?.map(|draw| {
        let bits = draw.bits(ty, &draw.index);
        let top = bits.with(Shr, &Term::whole(bits.ty(), 8 * bits.ty().size() - digits));
        let unit = Term::float(ty.computed(), 0.5f64.powi(digits as i32));
        Ok(top.cast(unit.ty()).with(Mul, &unit).cast(ty))
    })
}

pub(crate) fn integers(
    generator: &mut Random,
    ty: Type,
    shape: &[usize],
    [start, end]: [Bound<Value>; 2],
) -> Result<Formula> {
    let type_of = |bound: &Bound<Value>| match bound {
        Bound::Included(value) | Bound::Excluded(value) => value.ty(),
        Bound::Unbounded => ty,
    };
    Operation::Integers.check(&[ty, type_of(&start), type_of(&end)])?;
    let inclusive = |bound: Bound<Value>, inwards: i128| match bound {
        Bound::Included(value) => value.to_i128(),
        Bound::Excluded(value) => value.to_i128().map(|value| value + inwards),
        Bound::Unbounded => None,
    };
    let least = inclusive(start, 1).unwrap_or(*integer_range(ty).start());
    let most = inclusive(end, -1).unwrap_or(*integer_range(ty).end());
    Draw::new(generator, shape, 8)?.map(|draw| {
        ensure!(least <= most, Invalid, "there are no integers in the range {least}..{}", most + 1);
        let above_least = match u64::try_from(most - least + 1) {
            Ok(count) => {
                draw.apply(RandomBelow, Type::U64, &[draw.index.clone(), Term::scalar(count)])
            }
            Err(_) => draw.pair(&draw.index),
        };
        Ok(above_least.with(Add, &Term::scalar(least as u64)).cast(ty))
    })
}

/// Box and Muller's method, which makes two neighbours of the same two draws.
pub(crate) fn normal(generator: &mut Random, ty: Type, shape: &[usize]) -> Result<Formula> {
    Operation::Normal.check(&[ty])?;
    let float = ty.computed();
    let number = |value| Term::float(float, value);
    Draw::for_floats(generator, ty, shape)?.map(|draw| {
        let [even, odd] = [EvenOfPair, OddOfPair].map(|side| draw.index.map(side, Type::U64));
        let radius = draw.positive(float, &even).map(NormalRadius, float);
        let turn = draw.positive(float, &odd).with(Mul, &number(2.0));
        let phase = even.compare(Eq, &draw.index).select(&number(0.5), &number(0.0));
        Ok(radius.with(Mul, &turn.with(Add, &phase).map(SinPi, float)).cast(ty))
    })
}

pub(crate) fn exponential(generator: &mut Random, ty: Type, shape: &[usize]) -> Result<Formula> {
    Operation::Exponential.check(&[ty])?;
    let float = ty.computed();
    Draw::for_floats(generator, ty, shape)?.map(|draw| {
        Ok(draw.positive(float, &draw.index).map(RandomLog, float).map(Abs, float).cast(ty))
    })
}

pub(crate) fn bernoulli(
    generator: &mut Random,
    shape: &[usize],
    probability: f64,
) -> Result<Formula> {
    Draw::new(generator, shape, 8)?.map(|draw| {
        ensure!(
            (0.0..=1.0).contains(&probability),
            Invalid,
            "a probability is from 0 to 1, not {probability}"
        );
        let limit = Term::scalar((probability * 2f64.powi(63)) as u64);
        Ok(draw.pair(&draw.index).with(Shr, &Term::scalar(1u64)).compare(Lt, &limit))
    })
}

/// Some of a generator's blocks, to be read at each point of a shape.
struct Draw {
    points: Formula,
    /// The seed, the stream and the first block. Every use has these same terms, so that a compiler sees which share a
    /// block.
    source: [Term; 3],
    /// Each point's number in row-major order.
    index: Term,
}

impl Draw {
    /// Takes `bytes` for each element of a shape, in whole blocks.
    fn new(generator: &mut Random, shape: &[usize], bytes: usize) -> Result<Self> {
        let index = check_shape(shape).and_then(|()| Term::flat_index(shape, 0));
        let len = if index.is_ok() { shape.iter().product::<usize>() } else { 0 };
        let mut points = generator.take_blocks_on_device((len * bytes).div_ceil(16) as u64);
        let index = index?.map(UnsignedIndex, Type::U64);
        points.broadcast_with(&Formula::new(
            index.clone(),
            shape,
            Some(generator.queue.clone()),
        ))?;
        let source =
            [Term::scalar(generator.seed), Term::scalar(generator.stream), points.term.clone()];
        Ok(Self { points, source, index })
    }

    /// Takes the [`bits`](Self::bits) for a float at each point.
    fn for_floats(generator: &mut Random, ty: Type, shape: &[usize]) -> Result<Self> {
        Self::new(generator, shape, ty.computed().size())
    }

    /// A value at each of its points.
    fn map(self, value: impl FnOnce(&Self) -> Result<Term>) -> Result<Formula> {
        Ok(Formula { term: value(&self)?, ..self.points })
    }

    fn apply(&self, function: Function, ty: Type, others: &[Term]) -> Term {
        Term::apply(function, ty, Terms::from_iter(self.source.iter().chain(others).cloned()))
    }

    fn pair(&self, index: &Term) -> Term {
        self.apply(RandomPair, Type::U64, std::slice::from_ref(index))
    }

    /// The bits that a float is made of: 64 for `f64`, and otherwise 32.
    fn bits(&self, float: Type, index: &Term) -> Term {
        match float {
            Type::F64 => self.pair(index),
            _ => self.apply(RandomWord, Type::U32, std::slice::from_ref(index)),
        }
    }

    /// An `f32` or an `f64` above 0, and at most 1. All the bits count near 0, which gives a logarithm its tail.
    fn positive(&self, float: Type, index: &Term) -> Term {
        let unit = Term::float(float, 0.5f64.powi(8 * float.size() as i32));
        self.bits(float, index).cast(float).with(Add, &Term::float(float, 0.5)).with(Mul, &unit)
    }
}

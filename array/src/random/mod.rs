//! Random arrays, from a generator that is a function of each element's index.

mod draws;

pub(crate) use draws::Draws;

use crate::error::{ensure, error};
use crate::layout::check_shape;
use crate::runtime::recorder;
use crate::term::{Formula, Storage, Term};
use crate::{
    Array, ArrayView, Element, Elementwise, Expr, Expression, Float, Integer, Queue, Result,
};
use cluda_kernels::ir::Function::{self, RandomBelow, RandomPair, RandomWord};
use cluda_kernels::ir::Type;
use std::fmt;
use std::ops::{Bound, RangeBounds};

/// One sort of so few keys takes less time than the launches that could halve it.
const SHORT_PERMUTATION: usize = 1 << 12;

/// A source of random arrays: Philox 4x32-10, which passes TestU01's BigCrush. It is not for secrets.
///
/// A random array is an [`Expr`], so it fuses and takes no memory, and has the same values wherever it is
/// used. They depend only on the seed, the stream, the arrays drawn before, and each element's number in
/// row-major order. Uniform, integer and Bernoulli values have the same bits on every device.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let mut random = Random::new(&device, 42);
/// let (x, y) = (random.uniform::<f32>([1 << 20]), random.uniform([1 << 20]));
/// let pi = 4.0 * x.hypot(y).lt(1.0).cast::<f32>().mean()?.item()?; // One pass, and no arrays.
/// assert!((pi - 3.1416).abs() < 0.01);
/// # Ok::<(), cluda::Error>(())
/// ```
pub struct Random {
    queue: Queue,
    seed: u64,
    stream: u64,
    /// The first block of 128 bits that has not been used.
    block: u64,
    /// While it is lent to a recording: the block from which `block` counts.
    counter: Option<Storage>,
    /// The recording that it was made in or is lent to, or 0. In any other, its draws would be the same in each run.
    recording: u64,
}

impl Clone for Random {
    fn clone(&self) -> Self {
        Self {
            queue: self.queue.clone(),
            counter: self.counter.clone(),
            recording: recorder::number(),
            ..*self
        }
    }
}

impl fmt::Debug for Random {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Random").field("queue", &self.queue).field("seed", &self.seed))
            .field("stream", &self.stream)
            .field("block", &self.block)
            .finish()
    }
}

/// Some of a generator's blocks, to be read at each point of a shape.
struct Draw {
    /// The seed, the stream and the first block. Every use has these same terms, so that a compiler sees which share a
    /// block.
    source: [Expr<'static, u64>; 3],
    index: Expr<'static, u64>,
}

impl Random {
    /// The start of a seed's stream 0.
    pub fn new(on: impl Into<Queue>, seed: u64) -> Self {
        Self {
            queue: on.into(),
            seed,
            stream: 0,
            block: 0,
            counter: None,
            recording: recorder::number(),
        }
    }

    /// The start of another of this seed's streams. They are independent, so give each thread or rank one.
    /// They do not nest: the result is the same whichever stream this was.
    #[must_use]
    pub fn stream(&self, stream: u64) -> Self {
        Self { stream, block: 0, counter: None, ..self.clone() }
    }

    /// The same generator, for arrays on another queue or device.
    #[must_use]
    pub fn on(self, queue: impl Into<Queue>) -> Self {
        Self { queue: queue.into(), ..self }
    }

    /// Sets blocks of 128 bits aside for a kernel, and gives the seed, the stream and the first block, as
    /// CLUDA's `cluda_random_float` and its kin take them. A [`Replay`](crate::Replay) cannot move these on, so recording
    /// this fails.
    pub fn reserve(&mut self, blocks: u64) -> [u64; 3] {
        if self.counter.is_some() && recorder::number() != 0 {
            recorder::spoil(error!(
                Invalid,
                "a `Replay` cannot record `Random::reserve`, whose values are on the host"
            ));
        }
        [self.seed, self.stream, self.take_blocks(blocks)]
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Sets blocks aside, and gives the first.
    fn take_blocks(&mut self, blocks: u64) -> u64 {
        if ![0, self.recording].contains(&recorder::number()) {
            recorder::spoil(error!(
                Invalid,
                "a generator that the closure captures would give every run the same values: give it to `Replay::record`"
            ));
        }
        let first = self.block;
        self.block = first.wrapping_add(blocks);
        first
    }

    /// Like [`take_blocks`](Self::take_blocks), with the seed and the stream, for the device.
    fn source(&mut self, blocks: u64) -> [Expr<'static, u64>; 3] {
        let first = self.take_blocks(blocks);
        let first = match &self.counter {
            Some(counter) => ArrayView::<u64>::new(counter.clone()) + first,
            None => first.into(),
        };
        [self.seed.into(), self.stream.into(), first]
    }

    /// Values from 0 up to 1, evenly spaced as finely as the type allows near 1.
    pub fn uniform<T: Float>(&mut self, shape: impl AsRef<[usize]>) -> Expr<'static, T> {
        let draw = self.draw(shape.as_ref(), size_of::<T>().max(4));
        match T::TYPE {
            Type::F64 => ((draw.pair(&draw.index) >> 11).cast::<f64>() * 0.5f64.powi(53)).cast(),
            Type::F32 => fraction(draw.word(&draw.index), 24).cast(),
            Type::F16 => fraction(draw.word(&draw.index), 11).cast(),
            _ => fraction(draw.word(&draw.index), 8).cast(),
        }
    }

    /// Integers from a range, all exactly as likely. `..` is every value of the type. An empty range is an
    /// error when they are evaluated.
    pub fn integers<T: Integer>(
        &mut self,
        shape: impl AsRef<[usize]>,
        range: impl RangeBounds<T>,
    ) -> Expr<'static, T> {
        let bound = |bound: Bound<&T>, inwards: i128, widest: T| match bound {
            Bound::Included(value) => value.as_i128().unwrap_or_default(),
            Bound::Excluded(value) => value.as_i128().unwrap_or_default() + inwards,
            Bound::Unbounded => widest.as_i128().unwrap_or_default(),
        };
        let (least, most) =
            (bound(range.start_bound(), 1, T::LOWEST), bound(range.end_bound(), -1, T::HIGHEST));
        let draw = self.draw(shape.as_ref(), 8);
        let above_least = match u64::try_from(most - least + 1) {
            Ok(count) => draw.apply(RandomBelow, &draw.index, Some(count)),
            Err(_) => draw.pair(&draw.index),
        };
        (above_least + least as u64).cast::<T>().then(|values| {
            ensure!(
                least <= most,
                Invalid,
                "there are no integers in the range {least}..{}",
                most + 1
            );
            Ok(values)
        })
    }

    /// Normal values with a mean of 0 and a standard deviation of 1. They reach 6.7, or 9.5 for `f64`.
    pub fn normal<T: Float>(&mut self, shape: impl AsRef<[usize]>) -> Expr<'static, T> {
        /// Box and Muller's method makes two neighbours of the same two draws.
        fn from_pairs<F: Float>(
            index: &Expr<'static, u64>,
            unit: impl Fn(&Expr<'static, u64>) -> Expr<'static, F>,
        ) -> Expr<'static, F> {
            let [even, odd] = [Function::EvenOfPair, Function::OddOfPair]
                .map(|side| index.clone().apply::<u64>(side, []));
            let radius = unit(&even).apply::<F>(Function::NormalRadius, []);
            let turn = unit(&odd) * F::from_f64(2.0);
            radius * (&turn + even.eq(index).if_else(F::from_f64(0.5), F::zeroed())).sinpi()
        }
        let draw = self.draw(shape.as_ref(), size_of::<T>().max(4));
        match T::TYPE {
            Type::F64 => from_pairs(&draw.index, |index| draw.positive_f64(index)).cast(),
            _ => from_pairs(&draw.index, |index| draw.positive_f32(index)).cast(),
        }
    }

    /// Exponential values with a mean of 1.
    pub fn exponential<T: Float>(&mut self, shape: impl AsRef<[usize]>) -> Expr<'static, T> {
        let draw = self.draw(shape.as_ref(), size_of::<T>().max(4));
        match T::TYPE {
            Type::F64 => {
                draw.positive_f64(&draw.index).apply::<f64>(Function::RandomLog, []).abs().cast()
            }
            _ => draw.positive_f32(&draw.index).apply::<f32>(Function::RandomLog, []).abs().cast(),
        }
    }

    /// Values that are true with a probability. One outside 0 to 1 is an error when they are evaluated.
    pub fn bernoulli(
        &mut self,
        shape: impl AsRef<[usize]>,
        probability: f64,
    ) -> Expr<'static, bool> {
        let draw = self.draw(shape.as_ref(), 8);
        (draw.pair(&draw.index) >> 1).lt((probability * 2f64.powi(63)) as u64).then(|values| {
            ensure!(
                (0.0..=1.0).contains(&probability),
                Invalid,
                "a probability is from 0 to 1, not {probability}"
            );
            Ok(values)
        })
    }

    /// The numbers from 0 up to `len`, in a random order. It costs as much as a sort of 32-bit pairs.
    ///
    /// # Errors
    /// If memory runs out.
    #[doc(alias("shuffle", "randperm"))]
    pub fn permutation(&mut self, len: usize) -> Result<Array<u64>> {
        // It is the order of 64-bit keys. Their high words settle nearly all of that, in half the passes.
        let [.., first] = self.source(0);
        let keys = self.integers::<u64>([len], ..);
        let Some(narrow) = u32::try_from(len).ok().filter(|_| len > SHORT_PERMUTATION) else {
            return keys.argsort(0);
        };
        let mut high = (keys >> 32).cast::<u32>().eval()?;
        let mut order = Array::arange(&self.queue, 0..narrow)?;
        high.sort_pairs(0, &mut order)?;
        let parameters = "uint *high, uint *order, ga_ulong *out, ga_ulong seed, ga_ulong stream, ga_ulong *block";
        let settle_ties = Elementwise::new(parameters, include_str!("ties.cl"))?;
        // SAFETY: the code stays below `n`, and writes each element once, since the order that it ranks by is total.
        unsafe {
            let (mut out, mut block) =
                (Array::uninit(&self.queue, [len])?, Array::uninit(&self.queue, [])?);
            block.assign(first)?;
            settle_ties.run((&high, &order, &mut out, self.seed, self.stream, &block))?;
            Ok(out)
        }
    }

    /// Takes `bytes` for each element of a shape, in whole blocks.
    fn draw(&mut self, shape: &[usize], bytes: usize) -> Draw {
        let index = check_shape(shape).and_then(|()| Term::flat_index(shape, 0));
        let len = if index.is_ok() { shape.iter().product::<usize>() } else { 0 };
        let index = index.map(|index| {
            Formula::new(
                index.map(Function::UnsignedIndex, Type::U64),
                shape,
                Some(self.queue.clone()),
            )
        });
        let source = self.source((len * bytes).div_ceil(16) as u64);
        Draw { source, index: Expr::new(index) }
    }
}

/// The top bits of a word, from 0 up to 1.
fn fraction(word: Expr<'static, u32>, bits: u32) -> Expr<'static, f32> {
    (word >> (32 - bits)).cast::<f32>() * 0.5f32.powi(bits as i32)
}

impl Draw {
    fn apply<T: Element>(
        &self,
        function: Function,
        index: &Expr<'static, u64>,
        last: Option<u64>,
    ) -> Expr<'static, T> {
        let [seed, stream, block] = self.source.clone();
        seed.apply(
            function,
            [stream, block, index.clone()]
                .into_iter()
                .chain(last.map(Expr::from))
                .map(Expr::into_formula),
        )
    }

    fn word(&self, index: &Expr<'static, u64>) -> Expr<'static, u32> {
        self.apply(RandomWord, index, None)
    }

    fn pair(&self, index: &Expr<'static, u64>) -> Expr<'static, u64> {
        self.apply(RandomPair, index, None)
    }

    /// Above 0, and at most 1. All the bits count near 0, which gives a logarithm its tail.
    fn positive_f32(&self, index: &Expr<'static, u64>) -> Expr<'static, f32> {
        (self.word(index).cast::<f32>() + 0.5) * 0.5f32.powi(32)
    }

    fn positive_f64(&self, index: &Expr<'static, u64>) -> Expr<'static, f64> {
        (self.pair(index).cast::<f64>() + 0.5) * 0.5f64.powi(64)
    }
}

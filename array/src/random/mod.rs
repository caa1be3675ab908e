//! Random arrays, from a generator that is a function of each element's index.

pub(crate) mod distributions;
mod draws;

pub(crate) use draws::Draws;

use crate::error::error;
use crate::ops::value::Value;
use crate::runtime::recorder;
use crate::term::{Formula, Storage, Term};
use crate::{
    Array, DeviceKind, Elementwise, Expr, Expression, Expressions, Float, Integer, Queue, Result,
};
use cluda_kernels::ir::Function::Add;
use std::fmt;
use std::ops::RangeBounds;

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

    /// Like [`take_blocks`](Self::take_blocks), as a formula, which moves on with each run of a replay.
    fn take_blocks_on_device(&mut self, blocks: u64) -> Formula {
        let first = Term::scalar(self.take_blocks(blocks));
        match &self.counter {
            Some(counter) => Formula::load(counter).map(|counter| counter.with(Add, &first)),
            None => Formula::constant(first),
        }
    }

    /// Values from 0 up to 1, evenly spaced as finely as the type allows near 1.
    #[track_caller]
    pub fn uniform<T: Float>(&mut self, shape: impl AsRef<[usize]>) -> Expr<'static, T> {
        Expr::marked(distributions::uniform(self, T::TYPE, shape.as_ref()))
    }

    /// Integers from a range, all exactly as likely. `..` is every value of the type. An empty range is an
    /// error when they are evaluated.
    #[track_caller]
    pub fn integers<T: Integer>(
        &mut self,
        shape: impl AsRef<[usize]>,
        range: impl RangeBounds<T>,
    ) -> Expr<'static, T> {
        let bounds =
            [range.start_bound(), range.end_bound()].map(|bound| bound.cloned().map(Value::of));
        Expr::marked(distributions::integers(self, T::TYPE, shape.as_ref(), bounds))
    }

    /// Normal values with a mean of 0 and a standard deviation of 1. They reach 6.7, or 9.5 for `f64`.
    #[track_caller]
    pub fn normal<T: Float>(&mut self, shape: impl AsRef<[usize]>) -> Expr<'static, T> {
        Expr::marked(distributions::normal(self, T::TYPE, shape.as_ref()))
    }

    /// Exponential values with a mean of 1.
    #[track_caller]
    pub fn exponential<T: Float>(&mut self, shape: impl AsRef<[usize]>) -> Expr<'static, T> {
        Expr::marked(distributions::exponential(self, T::TYPE, shape.as_ref()))
    }

    /// Values that are true with a probability. One outside 0 to 1 is an error when they are evaluated.
    #[track_caller]
    pub fn bernoulli(
        &mut self,
        shape: impl AsRef<[usize]>,
        probability: f64,
    ) -> Expr<'static, bool> {
        Expr::marked(distributions::bernoulli(self, shape.as_ref(), probability))
    }

    /// The numbers from 0 up to `len`, in a random order. It costs as much as a sort of 32-bit pairs.
    ///
    /// # Errors
    /// If memory runs out.
    #[doc(alias("shuffle", "randperm"))]
    #[track_caller]
    pub fn permutation(&mut self, len: usize) -> Result<Array<u64>> {
        // It is the order of 64-bit keys. Their high words settle nearly all of that, in half the passes.
        let first = Expr::<u64>::new(Ok(self.take_blocks_on_device(0)));
        let keys = self.integers::<u64>([len], ..);
        let Some(narrow) = u32::try_from(len).ok().filter(|_| len > SHORT_PERMUTATION) else {
            return keys.argsort(0);
        };
        let (high, order) = if self.queue.device().info().kind == DeviceKind::Cpu {
            // A CPU sorts numbers far sooner than pairs, so each index takes the place of its key's low word.
            let indices = Expr::<u64>::coordinate(&self.queue, [len], 0);
            let words = (keys >> 32 << 32 | indices).eval()?.sorted(0)?;
            ((&words >> 32).cast::<u32>(), words.cast::<u32>()).eval()?
        } else {
            let mut high = (keys >> 32).cast::<u32>().eval()?;
            let mut order = Array::arange(&self.queue, 0..narrow)?;
            high.sort_pairs(0, &mut order)?;
            (high, order)
        };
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
}

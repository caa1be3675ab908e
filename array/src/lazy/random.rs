//! Random arrays.

use super::array::Array;
use crate::ops::value::Value;
use crate::random::distributions;
use crate::{Queue, Random, Result};
use cluda_kernels::ir::Type;
use parking_lot::Mutex;
use std::ops::Bound::Included;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub enum Distribution {
    Uniform,
    Normal,
    Exponential,
    /// From one to the other, with both included. The type holds both.
    Integers([i128; 2]),
}

/// A [`Random`] that its clones share.
#[derive(Clone)]
pub struct Generator(pub(super) Arc<Mutex<Random>>);

impl Generator {
    pub fn new(queue: &Queue, seed: u64, stream: u64) -> Self {
        Self(Arc::new(Mutex::new(Random::new(queue, seed).stream(stream))))
    }

    /// How many blocks of 128 bits have been used, once `blocks` more have been skipped.
    pub fn advance(&self, blocks: u64) -> u64 {
        self.0.lock().reserve(blocks)[2].wrapping_add(blocks)
    }

    pub fn draw(&self, distribution: Distribution, ty: Type, shape: &[usize]) -> Result<Array> {
        let random = &mut *self.0.lock();
        Array::generated(match distribution {
            Distribution::Uniform => distributions::uniform(random, ty, shape),
            Distribution::Normal => distributions::normal(random, ty, shape),
            Distribution::Exponential => distributions::exponential(random, ty, shape),
            Distribution::Integers(ends) => distributions::integers(
                random,
                ty,
                shape,
                ends.map(|end| Included(Value::integer(ty, end))),
            ),
        }?)
    }

    /// The numbers from 0 up to `len` in a random order, as `u64`.
    pub fn permutation(&self, len: usize) -> Result<Array> {
        Ok(Array::stored(self.0.lock().permutation(len)?.storage))
    }
}

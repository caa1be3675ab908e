//! How the rows or the columns of a matrix are split among the ranks.

use crate::Result;
use crate::ops::evaluate::eval;
use crate::ops::search::{Side, search};
use crate::ops::transfer::{from_bytes, to_bytes};
use crate::term::{Formula, Storage};
use cluda_kernels::ir::Type;
use std::ops::Range;

/// Each rank has one range, and those follow each other in order of rank.
#[derive(Clone)]
pub(super) struct Partition {
    /// Where each range starts, and where the last ends.
    starts: Vec<u64>,
}

impl Partition {
    pub(super) fn of_lengths(lengths: impl IntoIterator<Item = u64>) -> Self {
        let ends = lengths.into_iter().scan(0, |end, len| {
            *end += len;
            Some(*end)
        });
        Self { starts: [0].into_iter().chain(ends).collect() }
    }

    pub(super) fn even(len: usize, ranks: usize) -> Self {
        Self { starts: (0..=ranks as u64).map(|rank| rank * len as u64 / ranks as u64).collect() }
    }

    pub(super) fn len(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }

    pub(super) fn range(&self, rank: usize) -> Range<usize> {
        self.starts[rank] as usize..self.starts[rank + 1] as usize
    }

    /// Waits, and gives how many of some ascending indices each rank has.
    pub(super) fn counts(&self, indices: &Storage) -> Result<Vec<usize>> {
        let starts = from_bytes(indices.queue(), Type::U64, bytemuck::cast_slice(&self.starts))?;
        let before = search(Formula::load(indices).cast(Type::U64), starts.into(), Side::Left)?;
        let before: Vec<u64> = bytemuck::pod_collect_to_vec(&to_bytes(&eval(before)?)?);
        Ok(before.windows(2).map(|pair| (pair[1] - pair[0]) as usize).collect())
    }
}

//! The key under which an assignment's schedule is kept: all that the scheduler looks at.
//!
//! That leaves out which arrays are used and what the scalars are, apart from indices. Those become the schedule's
//! arguments. It does say which of them are the same as each other, since equal work is merged.

use crate::layout::few;
use crate::runtime::{Arguments, Words};
use crate::term::{Kind, Memory, Term, View};
use cluda_kernels::ir::Type;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::collections::hash_map::Entry;
use std::sync::Arc;

/// A larger expression is scheduled at each call, which bounds the memory that kept schedules take.
const MOST_WORDS: usize = 1 << 14;
/// What starts another use of an earlier term. No description starts with it.
const AGAIN: u64 = u64::MAX;

pub(super) struct Structure<'a> {
    pub(super) key: Words,
    pub(super) arguments: Arguments<'a>,
    /// The terms of the scalar arguments.
    pub(super) scalars: SmallVec<[&'a Term; 6]>,
}

impl<'a> Structure<'a> {
    #[inline]
    pub(super) fn empty() -> Self {
        Self { key: Words::new(), arguments: Arguments::default(), scalars: SmallVec::new() }
    }

    /// Makes it the structure of an assignment. It gives nothing if that one's schedule is not to be kept.
    #[inline]
    pub(super) fn describe(&mut self, to: &[&'a View], values: &'a [Term]) -> Option<&Self> {
        self.key.push(to.len() as u64);
        for to in to {
            self.key.push_type(to.ty());
            to.layout().describe(&mut self.key);
            self.add_memory(to.memory())?;
        }
        self.add_terms(values)?;
        self.add_scalars();
        Some(self)
    }

    /// Describes each term before its parts.
    #[inline]
    fn add_terms(&mut self, values: &'a [Term]) -> Option<()> {
        let mut shared = SharedTerms::default();
        let mut stack = few::<[_; 16]>(values);
        while let Some(term) = stack.pop() {
            let start = self.key.as_slice().len();
            if start > MOST_WORDS {
                return None;
            }
            if term.is_shared()
                && let Some(earlier) = shared.find_or_add(term, start)
            {
                self.key.extend([AGAIN, earlier as u64]);
                continue;
            }
            term.try_describe(&mut self.key).then_some(())?;
            match (term.kind(), term.memory()) {
                (_, Some(memory)) => self.add_memory(memory)?,
                (Kind::Scalar(bytes), _) if term.ty() == Type::Index => {
                    self.key.push(bytemuck::pod_read_unaligned(bytes));
                }
                (Kind::Scalar(bytes), _) => {
                    self.scalars.push(term);
                    self.arguments.scalars.push(bytes);
                }
                _ => {}
            }
            for parts in term.parts() {
                parts.iter().for_each(|part| stack.push(part));
            }
        }
        Some(())
    }

    #[inline]
    fn add_memory(&mut self, memory: &'a Memory) -> Option<()> {
        let Memory::Allocated(allocation) = memory else { return None };
        let all = &mut self.arguments.memory;
        let number =
            all.iter().position(|known| Arc::ptr_eq(known, allocation)).unwrap_or_else(|| {
                all.push(allocation);
                all.len() - 1
            });
        self.key.extend([number as u64, allocation.byte_len() as u64]);
        Some(())
    }

    /// Says of each scalar argument which is the first that has its bytes.
    #[inline]
    fn add_scalars(&mut self) {
        if self.scalars.len() > 1 {
            let mut firsts = FxHashMap::with_capacity_and_hasher(self.scalars.len(), FxBuildHasher);
            for (&bytes, number) in self.arguments.scalars.iter().zip(0..) {
                self.key.push(*firsts.entry(bytes).or_insert(number));
            }
        }
    }
}

/// Where the description of each term that may have several uses starts. Most calls have too few for a map to pay.
#[derive(Default)]
struct SharedTerms {
    first: SmallVec<[(usize, usize); 8]>,
    rest: FxHashMap<usize, usize>,
}

impl SharedTerms {
    #[inline]
    fn find_or_add(&mut self, term: &Term, start: usize) -> Option<usize> {
        if let Some(&(_, earlier)) = self.first.iter().find(|known| known.0 == term.identity()) {
            return Some(earlier);
        }
        if self.first.len() < self.first.inline_size() {
            self.first.push((term.identity(), start));
            return None;
        }
        match self.rest.entry(term.identity()) {
            Entry::Occupied(earlier) => Some(*earlier.get()),
            Entry::Vacant(place) => {
                place.insert(start);
                None
            }
        }
    }
}

//! The key under which an assignment's schedule is cached. It holds everything that the scheduler looks at: the
//! operations, types, sizes and layouts. Layouts include offsets, so a slice that slides along an array misses the
//! cache.
//!
//! It leaves out which arrays are used, and the values of all scalars but indices. Those become the
//! arguments of the schedule. It does record which of them are equal to each other, since value
//! numbering depends on that.

use crate::layout::few;
use crate::runtime::{Arguments, Words};
use crate::term::{Kind, Memory, Term, TermId, View};
use cluda_kernels::ir::Type;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::collections::hash_map::Entry;
use std::sync::Arc;

/// An expression with a longer key is scheduled afresh at each call, which bounds the cache's
/// memory.
const MOST_WORDS: usize = 1 << 14;
/// Marks another use of a term that has been described already. The next word is where that
/// description starts. No description starts with this word.
const AGAIN: u64 = u64::MAX;

/// An assignment, separated into the key of its schedule and the arguments to run that schedule on.
pub(super) struct Structure<'a> {
    pub(super) key: Words,
    pub(super) arguments: Arguments<'a>,
    /// The term of each of the scalars in `arguments`.
    pub(super) scalars: SmallVec<[&'a Term; 6]>,
}

impl<'a> Structure<'a> {
    #[inline]
    pub(super) fn empty() -> Self {
        Self { key: Words::new(), arguments: Arguments::default(), scalars: SmallVec::new() }
    }

    /// Fills an empty structure in from an assignment. Gives nothing if its schedule cannot be cached: if it calls a
    /// user's C, uses memory that is only planned, or would have too long a key.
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

    /// Describes each term, and then its parts.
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

    /// Makes an allocation an argument unless it is one already, and adds its number and its size
    /// to the key.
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

    /// Adds to the key, for each scalar argument, the number of the first one that has the same
    /// bytes.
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

/// A map from each term that may have several uses to where its description starts in the key. Most
/// calls have too few for hashing to pay, so the first entries are in a list.
#[derive(Default)]
struct SharedTerms {
    first: SmallVec<[(TermId, usize); 8]>,
    rest: FxHashMap<TermId, usize>,
}

impl SharedTerms {
    /// Where a term's earlier description starts. If it has none, notes that it will start at
    /// `start`.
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

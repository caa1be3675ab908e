//! What a launch is remembered by.

use cluda_kernels::Type;
use cluda_kernels::graph::{Id, Op};
use cluda_kernels::user::Routine;
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::{mem, ptr, sync::Arc};

/// Words that tell one job and request from every other: its graph in postfix order, and then the rest. As
/// a `Hasher`, it keeps all that it is given.
pub(crate) struct Signature {
    pub(super) words: Vec<u64>,
    /// These are told apart by address, so they must last as long as the words are kept.
    pub(super) routines: Vec<Arc<Routine>>,
}

/// Marks a word of the graph that is not a new node.
const NO_NODE: u64 = 1 << 63;

thread_local! {
    static SPARE_WORDS: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

impl Signature {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { words: SPARE_WORDS.try_with(Cell::take).unwrap_or_default(), routines: Vec::new() }
    }

    #[inline]
    pub(crate) fn add(&mut self, words: impl IntoIterator<Item = u64>) {
        self.words.extend(words);
    }

    #[inline]
    pub(crate) fn add_node(&mut self, op: Op, ty: Type, arity: usize) {
        let mut word = Packed::default();
        word.put(arity, 16);
        mem::discriminant(&ty).hash(&mut word);
        // The hashes of routines and records leave some of them out.
        if let Op::Call(routine) = &op {
            mem::discriminant(&op).hash(&mut word);
            self.add([word.finish(), Arc::as_ptr(routine).addr() as u64]);
            self.routines.push(routine.clone());
        } else {
            op.hash(&mut word);
            self.words.push(word.finish());
        }
        if let Type::Record(record) = ty {
            self.words.push(ptr::from_ref(record).addr() as u64);
        }
    }

    /// Another use of an earlier node.
    #[inline]
    pub(crate) fn add_use(&mut self, id: Id) {
        self.words.push(NO_NODE | u64::from(id));
    }

    #[inline]
    pub(crate) fn end_graph(&mut self) {
        self.words.push(u64::MAX);
    }
}

impl Hasher for Signature {
    fn write(&mut self, bytes: &[u8]) {
        self.add(bytes.iter().map(|&byte| byte.into()));
    }

    #[inline]
    fn write_u64(&mut self, number: u64) {
        self.words.push(number);
    }

    #[inline]
    fn write_usize(&mut self, number: usize) {
        self.words.push(number as u64);
    }

    fn finish(&self) -> u64 {
        unreachable!("the words themselves are the result")
    }
}

impl Drop for Signature {
    fn drop(&mut self) {
        self.words.clear();
        let _ = SPARE_WORDS.try_with(|spare| spare.set(mem::take(&mut self.words)));
    }
}

/// A few small numbers, side by side in a word. As a `Hasher`, it takes a small enum and loses nothing.
#[derive(Default)]
struct Packed {
    word: u64,
    bits: u32,
}

impl Packed {
    #[inline]
    fn put(&mut self, number: usize, bits: u32) {
        assert!(
            number >> bits == 0 && self.bits + bits <= NO_NODE.ilog2(),
            "a node fits in a word"
        );
        self.word |= (number as u64) << self.bits;
        self.bits += bits;
    }
}

impl Hasher for Packed {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.put(byte.into(), 8));
    }

    /// This is given discriminants.
    #[inline]
    fn write_usize(&mut self, number: usize) {
        self.put(number, 8);
    }

    fn finish(&self) -> u64 {
        self.word
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cluda_kernels::Function;
    use cluda_kernels::graph::Variable::{Chunk, Left, Right};
    use std::collections::HashSet;

    #[test]
    fn nodes_that_differ_have_words_that_differ() {
        let numbered = [0, 1, 255, 256, u16::MAX].into_iter().flat_map(|n| {
            [Op::Load, Op::Store, Op::Scalar, Op::Gather, Op::Scatter, Op::Field].map(|op| op(n))
        });
        let variables = [Left(0), Left(1), Right(0), Right(255), Chunk].map(Op::Variable);
        let others = [Op::Cast, Op::Apply(Function::Add), Op::Apply(Function::Sub)];
        let mut signature = Signature::new();
        for op in numbered.chain(variables).chain(others) {
            for (ty, arity) in [(Type::Bool, 0), (Type::Bool, 1), (Type::U8, 0), (Type::U8, 256)] {
                signature.add_node(op.clone(), ty, arity);
            }
        }
        [0, 1, Id::MAX].into_iter().for_each(|id| signature.add_use(id));
        signature.end_graph();
        assert_eq!(signature.words.iter().collect::<HashSet<_>>().len(), 38 * 4 + 4);
    }
}

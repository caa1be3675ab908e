//! The keys of the caches that every call looks in.

use cluda_kernels::ir::Type;
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::{mem, ptr};

/// A description of something as 64-bit words, which are quick to write and to compare. Whoever
/// writes a description must make the encoding unambiguous, so that equal words stand for equal
/// things.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Words(Vec<u64>);

thread_local! {
    static SPARE: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

impl Words {
    /// An empty description. It reuses the buffer of the last one that this thread dropped.
    #[inline]
    pub(crate) fn new() -> Self {
        Self(SPARE.try_with(Cell::take).unwrap_or_default())
    }

    pub(crate) fn as_slice(&self) -> &[u64] {
        &self.0
    }

    #[inline]
    pub(crate) fn push(&mut self, word: u64) {
        self.0.push(word);
    }

    #[inline]
    pub(crate) fn extend(&mut self, words: impl IntoIterator<Item = u64>) {
        words.into_iter().for_each(|word| self.push(word));
    }

    #[inline]
    pub(crate) fn extend_from_slice(&mut self, words: &[usize]) {
        words.iter().for_each(|&word| self.push(word as u64));
    }

    /// Adds a static value by its address. Two values that differ never share an address.
    #[inline]
    pub(crate) fn push_static<T>(&mut self, value: &'static T) {
        self.push(ptr::from_ref(value).addr() as u64);
    }

    #[inline]
    pub(crate) fn push_type(&mut self, ty: Type) {
        self.push(ty.number().into());
        if let Type::Record(record) = ty {
            self.push_static(record);
        }
    }

    /// Adds all that a value feeds to a hasher, without hashing it. With a derived [`Hash`], no
    /// value's words are a prefix of another's.
    #[inline]
    pub(crate) fn push_fields(&mut self, value: &impl Hash) {
        value.hash(&mut Transcript(&mut self.0));
    }
}

impl Drop for Words {
    #[inline]
    fn drop(&mut self) {
        self.0.clear();
        let _ = SPARE.try_with(|spare| spare.set(mem::take(&mut self.0)));
    }
}

/// A hasher that keeps what it is fed.
struct Transcript<'a>(&'a mut Vec<u64>);

impl Hasher for Transcript<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|&word| self.0.push(u64::from_le_bytes(word)));
        if !rest.is_empty() {
            self.0.push(rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.0.push(word);
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.0.push(word as u64);
    }

    fn finish(&self) -> u64 {
        unreachable!("`Hash::hash` only writes")
    }
}

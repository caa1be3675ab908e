//! The launches that a device's handle has planned, so that a call that repeats plans nothing.

use super::compiler::Kernel;
use crate::Result;
use cluda_hal::Launch;
use cluda_kernels::graph::{Id, Op};
use cluda_kernels::user::Routine;
use cluda_kernels::{Detour, Type};
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::{ptr, sync::Arc};

const CAPACITY: usize = 1024;

/// Words that tell one job and request from every other. As a `Hasher`, it keeps all that it is given.
pub(crate) struct Signature {
    words: Vec<u64>,
    /// These are told apart by address, so they must last as long as the words are kept.
    routines: Vec<Arc<Routine>>,
}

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
    pub(crate) fn add_node(&mut self, op: Op, ty: Type, args: &[Id]) {
        // The hashes of routines and records leave some of them out.
        match op {
            Op::Call(routine) => {
                self.add([u64::MAX, Arc::as_ptr(&routine).addr() as u64]);
                self.routines.push(routine);
            }
            op => op.hash(self),
        }
        match ty {
            Type::Record(record) => self.add([u64::MAX, ptr::from_ref(record).addr() as u64]),
            ty => ty.hash(self),
        }
        self.words.push(args.len() as u64);
        self.add(args.iter().map(|&arg| arg.into()));
    }
}

impl Hasher for Signature {
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        self.add(words.iter().copied().map(u64::from_ne_bytes));
        self.add(rest.iter().map(|&byte| byte.into()));
    }

    #[inline]
    fn write_u16(&mut self, number: u16) {
        self.words.push(number.into());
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
        let _ = SPARE_WORDS.try_with(|spare| spare.set(std::mem::take(&mut self.words)));
    }
}

/// A plan, with its kernel.
pub(super) struct Prepared {
    pub(super) name: &'static str,
    pub(super) kernel: Arc<Kernel>,
    pub(super) launch: Launch,
    /// The size of each scalar as an argument, and of each index.
    pub(super) scalar_bytes: Vec<usize>,
    pub(super) index_bytes: usize,
    pub(super) indices: Vec<i64>,
    pub(super) status_words: Option<usize>,
    pub(super) traffic_bytes: usize,
}

type Planned = Result<Arc<Prepared>, Detour>;
type Entry = (Planned, Vec<Arc<Routine>>);

pub(super) struct Plans(Mutex<LruCache<Box<[u64]>, Entry, FxBuildHasher>>);

impl Default for Plans {
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded_with_hasher(FxBuildHasher)))
    }
}

impl Plans {
    #[inline]
    pub(super) fn get(
        &self,
        signature: &Signature,
        plan: impl FnOnce() -> Result<Planned>,
    ) -> Result<Planned> {
        if let Some((planned, _)) = self.0.lock().get(&signature.words[..]) {
            return Ok(planned.clone());
        }
        let (planned, mut entries) = (plan()?, self.0.lock());
        entries.put(signature.words[..].into(), (planned.clone(), signature.routines.clone()));
        let evicted = (entries.len() > CAPACITY).then(|| entries.pop_lru());
        // Unloading a kernel may wait for the device, which other threads should not have to.
        drop(entries);
        drop(evicted);
        Ok(planned)
    }
}

//! The launches that a device's handle has planned, so that a call that repeats plans nothing.

use super::Signature;
use super::compiler::Kernel;
use crate::Result;
use cluda_hal::Launch;
use cluda_kernels::Detour;
use cluda_kernels::user::Routine;
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use std::sync::Arc;

const CAPACITY: usize = 1024;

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

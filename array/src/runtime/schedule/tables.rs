//! Tables of constants that kernels look up, such as an FFT's twiddles. Each handle of a device
//! caches the most recently used, until an array needs their memory.

use super::Schedule;
use crate::runtime::allocation::Allocation;
use crate::runtime::compile::Words;
use crate::runtime::memory::Cache;
use lru::LruCache;
use parking_lot::Mutex;
use std::sync::Arc;

const MOST_BYTES: usize = 256 << 20;

/// How to make a table, should the device not have it.
pub(crate) struct Table {
    /// All that its contents depend on.
    pub(crate) key: Words,
    /// Works out its bytes on the host.
    pub(crate) bytes: Box<dyn Fn() -> Vec<u8> + Send + Sync>,
    /// Work that then finishes it on the device. The table is that schedule's only argument.
    pub(crate) then: Option<Box<Schedule>>,
}

pub(crate) struct Tables(Mutex<LruCache<Words, Arc<Allocation>>>);

impl Cache for Tables {
    fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Tables {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }

    pub(crate) fn get(&self, key: &Words) -> Option<Arc<Allocation>> {
        self.0.lock().get(key).cloned()
    }

    /// Caches a table unless it is too large, and evicts the least recently used until all fit in
    /// [`MOST_BYTES`].
    pub(crate) fn keep(&self, key: Words, table: Arc<Allocation>) {
        if table.byte_len() > MOST_BYTES {
            return;
        }
        let mut kept = self.0.lock();
        kept.put(key, table);
        while kept.iter().map(|(_, table)| table.byte_len()).sum::<usize>() > MOST_BYTES {
            kept.pop_lru();
        }
    }
}

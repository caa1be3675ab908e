//! Tables that depend only on a length, which a device's handle keeps within a bound.

use super::allocation::Allocation;
use super::queue::Queue;
use crate::Result;
use cluda_kernels::engines::transform::Table;
use cluda_kernels::ir::Type;
use lru::LruCache;
use parking_lot::Mutex;
use std::sync::Arc;

const MOST_BYTES: usize = 256 << 20;

pub(super) struct Tables(Mutex<LruCache<(Table, Type), Arc<Allocation>>>);

impl Tables {
    pub(super) fn new() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    /// Keeps a table, and lets go of those used least recently that there is no room for.
    fn keep(&self, key: (Table, Type), table: Arc<Allocation>) {
        let mut kept = self.0.lock();
        kept.put(key, table);
        while kept.iter().map(|(_, table)| table.byte_len()).sum::<usize>() > MOST_BYTES {
            kept.pop_lru();
        }
    }
}

impl Queue {
    /// The memory of a table, which `make` is asked for unless it is kept. A rehearsal takes it to be.
    pub(crate) fn table(
        &self,
        table: Table,
        ty: Type,
        make: impl FnOnce() -> Result<Arc<Allocation>>,
    ) -> Result<Arc<Allocation>> {
        if self.rehearsal.is_some() {
            return Ok(Arc::new(Allocation::pretended(self.context(), table.count() * ty.size())));
        }
        let tables = self.device().tables();
        if let Some(kept) = tables.0.lock().get(&(table, ty)) {
            return Ok(kept.clone());
        }
        let made = make()?;
        if made.byte_len() <= MOST_BYTES {
            tables.keep((table, ty), made.clone());
        }
        Ok(made)
    }
}

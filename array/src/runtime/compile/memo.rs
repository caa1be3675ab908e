//! A bounded cache of values that are slow to make.

use crate::Result;
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

/// Keeps the `CAPACITY` values used most recently. Failures are not kept.
pub(crate) struct Memo<K, V, const CAPACITY: usize>(
    Mutex<LruCache<K, Arc<Entry<V>>, FxBuildHasher>>,
);

struct Entry<V> {
    value: OnceLock<V>,
    /// Held while the value is being made, so that other threads wait rather than make it again.
    making: Mutex<()>,
}

impl<K: Hash + Eq, V, const CAPACITY: usize> Default for Memo<K, V, CAPACITY> {
    fn default() -> Self {
        let capacity = NonZeroUsize::new(CAPACITY).unwrap_or(NonZeroUsize::MIN);
        Self(Mutex::new(LruCache::with_hasher(capacity, FxBuildHasher)))
    }
}

impl<K: Hash + Eq + Clone, V: Clone, const CAPACITY: usize> Memo<K, V, CAPACITY> {
    #[inline]
    pub(crate) fn get<E>(&self, key: &K, make: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        let mut entries = self.0.lock();
        let (entry, evicted) = match entries.get(key) {
            Some(entry) => match entry.value.get() {
                Some(value) => return Ok(value.clone()),
                None => (entry.clone(), None),
            },
            None => {
                let entry = Arc::new(Entry { value: OnceLock::new(), making: Mutex::new(()) });
                (entry.clone(), entries.push(key.clone(), entry))
            }
        };
        // Unloading a kernel may wait for the device, which other threads should not have to.
        drop(entries);
        drop(evicted);
        let _making = entry.making.lock();
        let value = entry.value.get().cloned().map_or_else(make, Ok)?;
        Ok(entry.value.get_or_init(|| value).clone())
    }

    /// A value that has been made, if it is still kept.
    pub(crate) fn peek(&self, key: &K) -> Option<V> {
        self.0.lock().get(key)?.value.get().cloned()
    }

    pub(crate) fn clear(&self) {
        let mut entries = self.0.lock();
        let dropped = Vec::from_iter(std::iter::from_fn(|| entries.pop_lru()));
        drop(entries);
        drop(dropped);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::{thread, time::Duration};

    #[test]
    fn threads_that_want_one_value_make_it_once() {
        let (memo, made) = (Memo::<u8, usize, 4>::default(), AtomicUsize::new(0));
        let make = || {
            thread::sleep(Duration::from_millis(20));
            Ok::<_, ()>(made.fetch_add(1, SeqCst))
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(memo.get(&7, make), Ok(0)));
            }
        });
    }

    #[test]
    fn the_least_recently_used_value_goes_and_failures_are_not_kept() {
        let memo = Memo::<u8, u8, 2>::default();
        assert_eq!(memo.get(&1, || Err("no")), Err("no"));
        let get = |key, value| memo.get(&key, || Ok::<_, ()>(value)).unwrap();
        assert_eq!([get(1, 10), get(2, 20), get(1, 11), get(3, 30)], [10, 20, 10, 30]);
        assert_eq!([get(1, 12), get(2, 21)], [10, 21]);
    }
}

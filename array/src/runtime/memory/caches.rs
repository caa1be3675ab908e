//! Caches that hold device memory only to save work, such as tables of twiddles. They are cleared
//! when an array would otherwise not fit.

use parking_lot::Mutex;
use std::sync::{Arc, Weak};

pub(crate) trait Cache: Send + Sync {
    /// Lets go of all that it keeps. What an operation or a replay is using lasts until that ends.
    fn clear(&self);
}

/// The caches of one device. They are held weakly, since their memory holds the device's context.
#[derive(Default)]
pub(crate) struct Caches(Mutex<Vec<Weak<dyn Cache>>>);

impl Caches {
    pub(crate) fn add(&self, cache: Arc<dyn Cache>) {
        let mut all = self.0.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&cache));
    }

    pub(crate) fn clear(&self) {
        let all = Vec::from_iter(self.0.lock().iter().filter_map(Weak::upgrade));
        for cache in all {
            cache.clear();
        }
    }
}

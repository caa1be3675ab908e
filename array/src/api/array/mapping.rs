//! Lets the host use an array's elements where they are.

use super::{for_readers, for_writers};
use crate::runtime::Use;
use crate::{Result, ops};
use std::slice;

macro_rules! reading {
    ($_view:lifetime) => {
        /// Waits for the elements, and calls `f` with them in row-major order.
        ///
        /// On a device that [shares the host's memory](crate::DeviceInfo::shares_host_memory), the slice
        /// is a contiguous array's own memory. On any other device it is a copy. It is also a copy for a view of part of
        /// an array, for elements that hold a `bool`, for records that need more alignment than the memory has, and on Mesa.
        ///
        /// # Errors
        /// If memory runs out, or earlier work has faulted.
        #[track_caller]
        pub fn with_mapped<R>(&self, f: impl FnOnce(&[T]) -> R) -> Result<R> {
            let Some(mut mapping) = ops::transfer::map(&self.storage, Use::Read, align_of::<T>())?
            else {
                return Ok(f(&self.to_vec()?));
            };
            // SAFETY: the mapping has that many valid, aligned elements, which `&self` keeps from changing.
            let result = f(unsafe { slice::from_raw_parts(mapping.address().cast(), self.len()) });
            mapping.end().map(|()| result)
        }
    };
}

macro_rules! writing {
    () => {
        /// Like [`with_mapped`](Self::with_mapped), for writing too.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let mut x = Array::arange(&device, 0..4)?;
        /// x.with_mapped_mut(|values| values.reverse())?;
        /// assert_eq!(x.cumsum(0)?.to_vec()?, [3, 5, 6, 6]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        pub fn with_mapped_mut<R>(&mut self, f: impl FnOnce(&mut [T]) -> R) -> Result<R> {
            let Some(mut mapping) = ops::transfer::map(&self.storage, Use::Write, align_of::<T>())?
            else {
                let mut values = self.to_vec()?;
                let result = f(&mut values);
                return self.copy_from_slice(&values).map(|()| result);
            };
            let start = mapping.address().cast();
            // SAFETY: the mapping has that many valid, aligned elements, which `&mut self` keeps for us.
            let result = f(unsafe { slice::from_raw_parts_mut(start, self.len()) });
            mapping.end().map(|()| result)
        }
    };
}

for_readers!(reading);
for_writers!(writing);

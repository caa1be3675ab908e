//! Splits an array among queues or devices that work on it at once.

use super::{Array, ArrayViewMut};
use crate::{Element, Queue, Result, ops};

impl<T: Element> Array<T> {
    /// Splits the first axis into one part for each device or queue, in order and as evenly as possible. Work on these parts
    /// can run at the same time, whereas work on the views of [`split_at_mut`](Self::split_at_mut) runs in turn.
    ///
    /// A part on a device that [shares this one's context](crate::Device::open_together) is the array's
    /// own memory, provided that it starts at a multiple of
    /// [`region_alignment`](crate::DeviceInfo::region_alignment). Any other part is a copy, which is copied
    /// back when the array is next used.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let queues = [device.new_queue()?, device.new_queue()?];
    /// let mut whole = Array::<i32>::zeros(&device, [5])?;
    /// for (mut part, value) in whole.split_across(&queues)?.into_iter().zip(1..) {
    ///     part.fill(value)?;
    /// }
    /// assert_eq!(whole.to_vec()?, [1, 1, 1, 2, 2]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no devices, or the array has no axes or is not contiguous in row-major order.
    pub fn split_across(
        &mut self,
        over: impl IntoIterator<Item = impl Into<Queue>>,
    ) -> Result<Vec<ArrayViewMut<'_, T>>> {
        let parts =
            ops::views::split_across(&self.storage, over.into_iter().map(Into::into).collect())?;
        Ok(parts.into_iter().map(ArrayViewMut::new).collect())
    }
}

//! Splits an array among queues or devices that work on it at once.

use super::Storage;
use crate::error::ensure;
use crate::layout::{Dims, Layout, check_axis};
use crate::{Array, ArrayViewMut, Element, Order, Queue, Result};

impl<T: Element> Array<T> {
    /// Deals the first axis out to some devices or queues, as evenly as it goes and in order. Unlike the
    /// views of [`split_at_mut`](Self::split_at_mut), which take turns, these parts can be in use at once.
    ///
    /// A part on a device that [shares this one's context](crate::Device::open_together) is the array's
    /// own memory, provided that it starts at a multiple of
    /// [`region_alignment`](crate::DeviceInfo::region_alignment). Any other is a copy, which the array's
    /// next use brings back.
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
        let parts = self.storage.split_across(over.into_iter().map(Into::into).collect())?;
        Ok(parts.into_iter().map(ArrayViewMut::new).collect())
    }
}

impl Storage {
    fn split_across(&self, queues: Vec<Queue>) -> Result<Vec<Self>> {
        let (shape, strides, count) = (self.shape(), self.layout.strides(), queues.len());
        check_axis(0, shape)?;
        ensure!(count > 0, Invalid, "cannot split an array across no devices");
        ensure!(
            self.layout.is_contiguous(Order::C),
            Invalid,
            "cannot split an array of the shape {shape:?} and the strides {strides:?} across devices: `eval` it first"
        );
        let row_bytes = shape[1..].iter().product::<usize>() * self.ty.size();
        let first_row = |part: usize| part * (shape[0] / count) + part.min(shape[0] % count);
        let first_byte = |part| self.byte_offset() + first_row(part) * row_bytes;
        let shares: Vec<_> = (0..)
            .zip(queues)
            .map(|(part, queue)| (queue, first_byte(part)..first_byte(part + 1)))
            .collect();

        let pieces = self.queue.split(&self.memory, &shares, self.ty.size())?;
        let part = |(part, ((queue, _), (memory, lead))): (usize, ((_, _), (_, usize)))| {
            let mut shape = Dims::from_slice(shape);
            shape[0] = first_row(part + 1) - first_row(part);
            let layout = Layout::contiguous(&shape, Order::C)?.shifted(lead / self.ty.size());
            Ok(Self { memory, layout, ty: self.ty, queue })
        };
        shares.into_iter().zip(pieces).enumerate().map(part).collect()
    }
}

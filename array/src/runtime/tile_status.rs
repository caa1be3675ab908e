//! The status words through which the tiles of a single-pass scan publish their totals (decoupled
//! look-back).
//!
//! They are cleared only once. Each launch tags the words that it writes with a new epoch, and
//! ignores any other tag, so a scan needs no launch to clear them.

use crate::backend::{Buffer, Device, Driver, Queue};
use cluda_hal::Result;

/// A tag is twice the epoch, plus a bit.
const LAST_EPOCH: i64 = i32::MAX as i64;
const FEWEST_WORDS: usize = 1 << 14;

#[derive(Default)]
pub(super) struct TileStatus {
    buffer: Option<Buffer>,
    words: usize,
    epoch: i64,
}

impl TileStatus {
    /// Memory for the next launch on `queue`, and an epoch that none of it is tagged with.
    pub(super) fn next(
        &mut self,
        driver: &Device,
        queue: &Queue,
        words: usize,
    ) -> Result<(&Buffer, i64)> {
        let buffer = match self.buffer.take() {
            Some(buffer) if words <= self.words && self.epoch < LAST_EPOCH => buffer,
            _ => {
                self.words = words.max(FEWEST_WORDS).next_power_of_two();
                self.epoch = 0;
                let buffer = driver.allocate(8 * self.words)?;
                // SAFETY: nothing else has the buffer yet.
                unsafe { driver.clear(queue, &buffer) }?;
                buffer
            }
        };
        self.epoch += 1;
        Ok((self.buffer.insert(buffer), self.epoch))
    }
}

#[cfg(test)]
mod tests {
    use super::LAST_EPOCH;
    use crate::{Config, KernelShape, prelude::*};

    #[test]
    fn scans_stay_right_when_the_epoch_wraps() -> crate::Result<()> {
        let config = Config { kernel_shape: Some(KernelShape::Gpu), ..Config::default() };
        let queue = Device::with_config(&config)?.new_queue()?;
        for value in 1..=4 {
            let sums = Array::full(&queue, [30_000], value)?.cumsum(0)?.to_vec()?;
            assert!(sums.into_iter().eq((1..=30_000).map(|count| count * value)));
            if value == 1 {
                queue.timeline().backlog.tile_status.lock().epoch = LAST_EPOCH - 1;
            }
        }
        assert_eq!(queue.timeline().backlog.tile_status.lock().epoch, 2);
        Ok(())
    }
}

//! Copies between arrays and the host, in row-major order whatever the layout.

use super::{Storage, for_readers, for_writers};
use crate::element::Repairing;
use crate::error::{ensure, error};
use crate::{Array, Element, Order, Queue, Result};

macro_rules! downloads {
    ($_view:lifetime) => {
        /// Waits for the elements, and gives them in row-major order.
        ///
        /// # Errors
        /// If the host's memory runs out, or earlier work has faulted.
        pub fn to_vec(&self) -> Result<Vec<T>> {
            let mut values = bytemuck::try_zeroed_vec(self.len()).map_err(|()| {
                error!(
                    OutOfMemory,
                    "the host has no room for an array of the shape {:?}",
                    self.shape()
                )
            })?;
            download(&self.storage, &mut values)?;
            Ok(values)
        }

        /// Waits for the elements, and writes them to `out` in row-major order.
        ///
        /// # Errors
        /// If the lengths differ, or earlier work has faulted.
        pub fn copy_to_slice(&self, out: &mut [T]) -> Result<()> {
            download(&self.storage, out)
        }

        /// Waits for the only element, and gives it.
        ///
        /// # Errors
        /// If there is not exactly one, or earlier work has faulted.
        pub fn item(&self) -> Result<T> {
            let shape = self.shape();
            ensure!(
                self.len() == 1,
                Shape,
                "`item` needs exactly one element, but the shape is {shape:?}"
            );
            let mut value = [T::zeroed()];
            download(&self.storage, &mut value)?;
            Ok(value[0])
        }

        /// A copy on a device or a queue, of any back end. Unless the two share a context, it goes
        /// through the host, and waits.
        ///
        /// # Errors
        /// If memory runs out, or earlier work has faulted.
        pub fn to_device(&self, to: impl Into<Queue>) -> Result<Array<T>> {
            let copy = Storage::uninit(to.into(), T::TYPE, self.shape(), Order::C)?;
            copy.queue.copy_from(
                self.queue(),
                self.storage.packed()?.start(),
                copy.start(),
                copy.byte_len(),
            )?;
            Ok(Array::new(copy))
        }
    };
}

macro_rules! uploads {
    () => {
        /// Overwrites the elements in row-major order, and returns once `values` has been read.
        ///
        /// # Errors
        /// If the lengths differ.
        pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
            check_len(&self.storage, values.len())?;
            self.storage.upload(bytemuck::cast_slice(values))
        }
    };
}

for_readers!(downloads);
for_writers!(uploads);

pub(crate) fn check_len(storage: &Storage, len: usize) -> Result<()> {
    let (shape, own) = (storage.shape(), storage.layout.len());
    ensure!(
        len == own,
        Shape,
        "a slice of {len} elements does not match the {own} of the shape {shape:?}"
    );
    Ok(())
}

fn download<T: Element>(storage: &Storage, out: &mut [T]) -> Result<()> {
    check_len(storage, out.len())?;
    storage.download(Repairing::new(out).bytes())
}

//! Copies between arrays and the host, in row-major order whatever the layout.

use super::{Array, for_readers, for_writers};
use crate::element::Repairing;

use crate::runtime::check_not_recording;
use crate::{Queue, Result, ops};

macro_rules! downloads {
    ($_view:lifetime) => {
        /// Waits for the elements, and gives them in row-major order.
        ///
        /// # Errors
        /// If the host's memory runs out, or earlier work has faulted.
        #[doc(alias("get", "asnumpy", "tolist"))]
        #[track_caller]
        pub fn to_vec(&self) -> Result<Vec<T>> {
            let _call = crate::runtime::Call::enter();
            let mut values = ops::transfer::host_buffer(&self.storage)?;
            self.copy_to_slice(&mut values)?;
            Ok(values)
        }

        /// Waits for the elements, and writes them to `out` in row-major order.
        ///
        /// # Errors
        /// If the lengths differ, or earlier work has faulted.
        #[track_caller]
        pub fn copy_to_slice(&self, out: &mut [T]) -> Result<()> {
            let _call = crate::runtime::Call::enter();
            ops::transfer::copy_to_host(&self.storage, Repairing::new(out).bytes())
        }

        /// Waits for the only element, and gives it.
        ///
        /// # Errors
        /// If there is not exactly one element, or earlier work has faulted.
        #[track_caller]
        pub fn item(&self) -> Result<T> {
            check_not_recording("`item`")?;
            ops::transfer::check_single(self.shape())?;
            ops::transfer::read(&self.storage).map(|[value]| value)
        }

        /// A copy on a device or a queue, of any back end. Unless that device shares a context with this array's, the
        /// copy goes through the host, and the call waits.
        ///
        /// # Errors
        /// If memory runs out, or earlier work has faulted.
        #[track_caller]
        pub fn to_device(&self, to: impl Into<Queue>) -> Result<Array<T>> {
            let _call = crate::runtime::Call::enter();
            ops::transfer::to_device(&self.storage, &to.into()).map(Array::new)
        }
    };
}

macro_rules! uploads {
    () => {
        /// Overwrites the elements in row-major order, and returns once `values` has been read.
        ///
        /// # Errors
        /// If the lengths differ.
        #[track_caller]
        pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
            let _call = crate::runtime::Call::enter();
            ops::transfer::check_len(&self.storage, values.len())?;
            ops::transfer::upload(&self.storage, bytemuck::cast_slice(values))
        }
    };
}

for_readers!(downloads);
for_writers!(uploads);

//! Copies to and from `ndarray`.

use crate::api::for_readers;
use crate::error::ensure;
use crate::{Array, Element, Queue, Result, ndarray};
use ndarray::{ArrayD, ArrayRef, Dimension};

impl<T: Element> Array<T> {
    /// A copy of an `ndarray` array or view of any layout. One in Fortran order stays so.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// let host = ndarray::array![[1, 2], [3, 4]];
    /// let m = Array::from_ndarray(&device, &host.t())?;
    /// assert_eq!(m.to_ndarray()?, host.t().into_dyn());
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If memory runs out, or it has over 32 axes.
    #[track_caller]
    pub fn from_ndarray<D: Dimension>(on: impl Into<Queue>, host: &ArrayRef<T, D>) -> Result<Self> {
        let reversed = host.t();
        if let (None, Some(values)) = (host.as_slice(), reversed.as_slice()) {
            return Self::from_slice(on, values)?
                .into_shape(reversed.shape())
                .map(Self::into_transposed);
        }
        if let Some(values) = host.as_slice() {
            return Self::from_slice(on, values)?.into_shape(host.shape());
        }
        let (mut dense, len) = (Vec::new(), host.len());
        ensure!(
            dense.try_reserve_exact(len).is_ok(),
            OutOfMemory,
            "the host has no room to pack {len} elements"
        );
        host.iter().for_each(|&value| dense.push(value));
        Self::from_slice(on, &dense)?.into_shape(host.shape())
    }
}

macro_rules! to_ndarray {
    ($_view:lifetime) => {
        /// Waits for the elements, and gives them as an `ndarray` array in row-major order.
        ///
        /// # Errors
        /// As for [`to_vec`](Self::to_vec).
        #[track_caller]
        pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
            Ok(ArrayD::from_shape_vec(self.shape(), self.to_vec()?).expect("the lengths agree"))
        }
    };
}

for_readers!(to_ndarray);

//! Device memory. This trait is apart from the others because the plain data that they take refers
//! to it.

use std::ffi::c_void;

/// An allocation of device memory. Dropping it may wait for the device.
pub trait Buffer: Send + Sync + 'static {
    /// The size that was asked for.
    fn byte_len(&self) -> usize;

    /// The driver's pointer or handle.
    fn raw(&self) -> *mut c_void;
}

//! Page-locked host memory, and the transfers that run while the host goes on.

mod transfer;

pub use transfer::Transfer;

use crate::backend::{self, Driver};
use crate::error::error;
use crate::{Device, Element, Error, Refused, Result};
use cluda_hal::ErrorKind;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::{fmt, slice};

/// Host memory that a device copies at full speed, while the host and its kernels go on. It dereferences to a slice.
///
/// Where the driver cannot lock the pages, or the device's memory is the host's anyway, it is ordinary
/// memory. Transfers then still work, and [`is_pinned`](Self::is_pinned) says so.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let mut x = Array::<f32>::zeros(&device, [3])?;
/// let host = Pinned::register(&device, vec![1.0, 2.0, 3.0])?;
/// let upload = x.upload(host)?; // Returns at once, and owns `host`.
/// let doubled = (&x * 2.0).eval()?;
/// let host = doubled.download(upload.wait()?)?.wait()?;
/// assert_eq!(*host, [2.0, 4.0, 6.0]);
/// # Ok::<(), cluda::Error>(())
/// ```
pub struct Pinned<T> {
    /// The lock must be dropped before the memory, so it is declared first.
    lock: Option<backend::Pinned>,
    memory: Memory<T>,
}

enum Memory<T> {
    Vec(Vec<T>),
    /// This many elements, in memory that the driver allocated and that the lock owns.
    Driver(usize),
}

impl<T: Element> Pinned<T> {
    /// New memory of `len` zeros.
    ///
    /// # Errors
    /// If the host's memory runs out.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        // A record can ask for more alignment than the driver gives, so allocate enough to round the address up.
        let byte_len = (len.checked_mul(size_of::<T>()))
            .and_then(|bytes| bytes.checked_add(align_of::<T>() - 1))
            .filter(|&bytes| bytes <= isize::MAX as usize);
        let Some(lock) =
            byte_len.and_then(|bytes| accept(device.context().driver.allocate_pinned(bytes)))
        else {
            let values = bytemuck::try_zeroed_vec(len).map_err(|()| {
                error!(OutOfMemory, "the host has no room for {len} elements of {}", T::TYPE.name())
            })?;
            return Ok(Self { lock: None, memory: Memory::Vec(values) });
        };
        let lock = Some(lock);
        // SAFETY: the driver has given that many elements from the first aligned address on.
        unsafe { driver_memory::<T>(&lock).write_bytes(0, len) };
        Ok(Self { lock, memory: Memory::Driver(len) })
    }

    /// Locks a vector's memory where it is, whatever its alignment and length.
    ///
    /// # Errors
    /// If the device has faulted. A vector that the driver merely refuses is kept as ordinary memory.
    pub fn register(device: &Device, mut values: Vec<T>) -> Result<Self, Refused<Vec<T>>> {
        let bytes = NonNull::slice_from_raw_parts(
            NonNull::from(&mut values[..]).cast(),
            size_of_val(&values[..]),
        );
        // SAFETY: the vector never grows, and outlives the lock.
        match unsafe { device.context().driver.pin(bytes) } {
            Err(cause) if cause.kind() == ErrorKind::DeviceLost => {
                Err(Refused::new(Error::from_hal(cause, "pin memory", device.info()), values))
            }
            lock => Ok(Self { lock: accept(lock), memory: Memory::Vec(values) }),
        }
    }

    /// Whether the driver has locked its pages.
    pub fn is_pinned(&self) -> bool {
        self.lock.is_some()
    }

    /// Unlocks a registered vector and gives it back. Memory from [`zeros`](Self::zeros) may be copied.
    pub fn into_vec(self) -> Vec<T> {
        match self.memory {
            Memory::Vec(values) => values,
            Memory::Driver(_) => self.to_vec(),
        }
    }

    /// Its memory, without a reference to elements that may not be valid yet.
    pub(crate) fn raw(&mut self) -> (*mut T, usize) {
        match &mut self.memory {
            Memory::Vec(values) => (values.as_mut_ptr(), values.len()),
            Memory::Driver(len) => (driver_memory(&self.lock), *len),
        }
    }
}

fn accept(lock: cluda_hal::Result<backend::Pinned>) -> Option<backend::Pinned> {
    lock.inspect_err(|cause| tracing::debug!(%cause, "using ordinary host memory")).ok()
}

/// The first address in a lock's memory that is aligned for `T`.
fn driver_memory<T>(lock: &Option<backend::Pinned>) -> *mut T {
    let start = lock.as_ref().map_or(NonNull::<T>::dangling(), |lock| lock.address().cast());
    start.as_ptr().map_addr(|address| address.next_multiple_of(align_of::<T>()))
}

impl<T: Element> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.memory {
            Memory::Vec(values) => values,
            // SAFETY: the lock has that many elements, and only a `Transfer` lets a device change them.
            Memory::Driver(len) => unsafe {
                slice::from_raw_parts(driver_memory(&self.lock), *len)
            },
        }
    }
}

impl<T: Element> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let (start, len) = self.raw();
        // SAFETY: as for `deref`.
        unsafe { slice::from_raw_parts_mut(start, len) }
    }
}

impl<T: Element> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct(&format!("Pinned<{}>", T::TYPE.name())).field("len", &self.len()))
            .field("is_pinned", &self.is_pinned())
            .finish()
    }
}

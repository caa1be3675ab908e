//! DLPack, through which array libraries share memory.

mod abi;
mod deleter;
mod export;
mod import;

use crate::error::{ensure, error};
use crate::{Element, Queue, Refused, Result};
use abi::{DataType, Tensor, Unversioned, Versioned};
use cluda_kernels::ir::Type;
use std::{ffi::c_void, fmt, mem::ManuallyDrop, ptr::NonNull};

/// A DLPack tensor: an array on its way to or from CuPy, PyTorch, JAX, NumPy or the like.
///
/// Dropping it calls its deleter.
///
/// ```
/// # use cluda::{DlPack, prelude::*};
/// # let device = Device::from_config()?;
/// let pointer = Array::arange(&device, 0..3)?.into_dlpack()?.into_raw(); // For a `dltensor_versioned` capsule.
///
/// // SAFETY: the pointer is a tensor that nothing else owns.
/// let tensor = unsafe { DlPack::from_raw(pointer) }?;
/// assert_eq!(Array::<i32>::from_dlpack(&device, tensor)?.to_vec()?, [0, 1, 2]);
/// # Ok::<(), cluda::Error>(())
/// ```
pub struct DlPack {
    managed: NonNull<Versioned>,
    /// The one queue that is known to come after the work on it, if that may not be over.
    ready_on: Option<Queue>,
}

// SAFETY: DLPack lets any thread call a deleter.
unsafe impl Send for DlPack {}
// SAFETY: nothing changes it through `&`.
unsafe impl Sync for DlPack {}

/// A managed tensor, and what keeps its memory and its shape alive.
#[repr(C)]
struct Holding<M, K> {
    managed: M,
    _kept: K,
}

/// # Safety
/// The pointer is from boxing a `Holding<M, K>`.
unsafe extern "C" fn delete<M, K>(managed: *mut M) {
    // SAFETY: the managed tensor is the holding's first field.
    drop(unsafe { Box::from_raw(managed.cast::<Holding<M, K>>()) });
}

fn hold<M, K>(managed: M, kept: K) -> NonNull<M> {
    NonNull::from(Box::leak(Box::new(Holding { managed, _kept: kept }))).cast()
}

impl DlPack {
    fn owning(managed: NonNull<Versioned>) -> Self {
        Self { managed, ready_on: None }
    }

    /// A tensor whose pointers `kept` keeps valid.
    fn new<K>(tensor: Tensor, kept: K) -> Self {
        let deleter = Some(delete::<Versioned, K> as _);
        Self::owning(hold(
            Versioned {
                version: abi::VERSION,
                manager: std::ptr::null_mut(),
                deleter,
                flags: 0,
                tensor,
            },
            kept,
        ))
    }

    fn managed(&self) -> &Versioned {
        // SAFETY: we own it, and its major version is ours.
        unsafe { self.managed.as_ref() }
    }

    /// Takes over a `DLManagedTensorVersioned`.
    ///
    /// # Safety
    /// It is valid, and the caller gives it up. Its producer's work on it has finished, or is ordered
    /// before the queue that it will be imported on. Nothing else writes the memory while cluda's
    /// operations use it, or reads what they write.
    ///
    /// # Errors
    /// If it is null, or its major version is not 1. It has then been deleted.
    pub unsafe fn from_raw(tensor: *mut c_void) -> Result<Self> {
        let this = Self::owning(non_null(tensor)?);
        // SAFETY: every version starts with its number.
        let [major, minor] = unsafe { this.managed.cast::<[u32; 2]>().read() };
        ensure!(
            major == abi::VERSION[0],
            Unsupported,
            "cannot read version {major}.{minor} of DLPack, only version 1"
        );
        Ok(this)
    }

    /// Like [`from_raw`](Self::from_raw), for the `DLManagedTensor` of older libraries.
    ///
    /// # Safety
    /// As for `from_raw`.
    ///
    /// # Errors
    /// If it is null.
    pub unsafe fn from_raw_unversioned(tensor: *mut c_void) -> Result<Self> {
        struct Old(NonNull<Unversioned>);

        impl Drop for Old {
            fn drop(&mut self) {
                // SAFETY: we own it.
                unsafe { deleter::call(self.0.as_ref().deleter, self.0.as_ptr()) }
            }
        }

        let old = Old(non_null(tensor)?);
        // SAFETY: the caller vouches for it.
        Ok(Self::new(unsafe { old.0.as_ref().tensor }, old))
    }

    /// Gives it up as a `DLManagedTensorVersioned`, whose consumer must call its deleter.
    pub fn into_raw(mut self) -> *mut c_void {
        self.ready_on = None;
        ManuallyDrop::new(self).managed.as_ptr().cast()
    }

    /// Like [`into_raw`](Self::into_raw), as the `DLManagedTensor` of older libraries.
    ///
    /// # Errors
    /// If it is read-only, which that form cannot say.
    pub fn into_raw_unversioned(self) -> Result<*mut c_void, Refused<Self>> {
        if self.is_read_only() {
            let error = error!(Invalid, "DLPack without a version cannot mark a tensor read-only");
            return Err(Refused::new(error, self));
        }
        let (tensor, deleter) = (self.managed().tensor, Some(delete::<Unversioned, Self> as _));
        Ok(hold(Unversioned { tensor, manager: std::ptr::null_mut(), deleter }, self)
            .as_ptr()
            .cast())
    }

    /// Whether its consumer must not write it.
    pub fn is_read_only(&self) -> bool {
        self.managed().flags & abi::READ_ONLY != 0
    }

    /// Marks it so that its consumer must not write it.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        // SAFETY: we own it.
        unsafe { self.managed.as_mut() }.flags |= abi::READ_ONLY;
        self
    }

    /// Whether its elements are of the type `T`.
    pub fn holds<T: Element>(&self) -> bool {
        self.has_type(T::TYPE)
    }

    /// The type of its elements, if an array can hold those.
    pub(crate) fn element_type(&self) -> Result<Type> {
        use Type::*;
        let types = [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, Bf16, F32, F64, C32, C64];
        types.into_iter().find(|&ty| self.has_type(ty)).ok_or_else(|| {
            error!(Unsupported, "an array cannot hold {}", self.managed().tensor.dtype.name())
        })
    }

    pub(crate) fn has_type(&self, ty: Type) -> bool {
        DataType::of(ty) == Some(self.managed().tensor.dtype)
    }
}

fn non_null<M>(tensor: *mut c_void) -> Result<NonNull<M>> {
    NonNull::new(tensor.cast()).ok_or_else(|| error!(Invalid, "the DLPack tensor is null"))
}

impl Drop for DlPack {
    fn drop(&mut self) {
        let managed = self.managed.as_ptr();
        // SAFETY: we own it, and every version has its deleter in this place.
        unsafe { deleter::call((*managed).deleter, managed) }
    }
}

impl fmt::Debug for DlPack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tensor = &self.managed().tensor;
        write!(f, "DlPack({} axes of {} at {:p})", tensor.ndim, tensor.dtype.name(), tensor.data)
    }
}

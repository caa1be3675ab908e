//! Device memory, and page-locked host memory.

use crate::capture;
use crate::context::{Context, Shared};
use crate::driver::{call, fetch};
use crate::image::Image;
use cluda_hal::{self as hal, Error, ErrorKind, ForeignMemory, ImageFormat, Region, Result};
use cudarc::driver::sys::{self, CUdeviceptr, CUpointer_attribute, CUpointer_attribute::*};
use std::ptr::NonNull;
use std::{ffi::c_void, sync::Arc};

/// Memory that a CUDA device can use.
#[derive(Debug)]
pub struct Buffer {
    backing: Arc<Backing>,
    address: CUdeviceptr,
    byte_len: usize,
}

/// What a buffer and its parts keep alive.
#[derive(Debug)]
enum Backing {
    Own(Arc<Context>, CUdeviceptr),
    Image(Image),
    Foreign,
    /// Host memory: its addresses exceed the device's by this much.
    Host {
        distance: u64,
    },
}

impl Buffer {
    pub(crate) fn allocate(context: &Arc<Context>, byte_len: usize) -> Result<Self> {
        capture::catch_up(context);
        // SAFETY: the context is current. The driver refuses zero bytes, hence the `max`.
        let address = context.enter_apart(|| unsafe { fetch!(cuMemAlloc_v2(byte_len.max(1))) })?;
        Ok(Self { backing: Arc::new(Backing::Own(context.clone(), address)), address, byte_len })
    }

    pub(crate) fn allocate_image(context: &Arc<Context>, format: &ImageFormat) -> Result<Self> {
        let backing = Arc::new(Backing::Image(Image::allocate(context, format)?));
        Ok(Self { backing, address: 0, byte_len: format.byte_len() })
    }

    pub(crate) fn image(&self) -> Result<&Image> {
        match &*self.backing {
            Backing::Image(image) => Ok(image),
            _ => Err(invalid("it is not an image".into())),
        }
    }

    /// Memory that something else keeps alive.
    pub(crate) fn foreign(address: CUdeviceptr, byte_len: usize) -> Self {
        Self { backing: Arc::new(Backing::Foreign), address, byte_len }
    }

    pub(crate) fn part(region: Region<'_, Self>) -> Self {
        let backing = region.root().backing.clone();
        Self { backing, address: address(region), byte_len: region.byte_len() }
    }

    pub(crate) fn wrap(context: &Context, memory: ForeignMemory, lead: usize) -> Result<Self> {
        let (backing, address, byte_len) = context.enter(|| match memory {
            ForeignMemory::Cuda(address, byte_len) => {
                check_range(address, byte_len)?;
                check_owner(context, address)?;
                Ok((Backing::Foreign, address, byte_len))
            }
            ForeignMemory::Host(pointer, byte_len) => {
                let address = attribute(pointer as u64, CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
                    .map_err(|_| {
                        Error::new(
                            ErrorKind::Unavailable,
                            "the device reaches only pinned host memory",
                        )
                    })?;
                check_range(address, byte_len)?;
                Ok((
                    Backing::Host { distance: (pointer as u64).wrapping_sub(address) },
                    address,
                    byte_len,
                ))
            }
            _ => Err(invalid("it is not CUDA's or the host's".into())),
        })?;
        Ok(Self {
            backing: Arc::new(backing),
            address: address - lead as u64,
            byte_len: byte_len + lead,
        })
    }
}

impl hal::Buffer for Buffer {
    fn byte_len(&self) -> usize {
        self.byte_len
    }

    fn raw(&self) -> *mut c_void {
        match &*self.backing {
            Backing::Image(image) => image.array.0.cast(),
            _ => self.address as *mut c_void,
        }
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        let Self::Own(ref context, address) = *self else { return };
        // SAFETY: the memory is ours, and once the context is idle no kernel uses it.
        capture::free_when_idle(context, move || unsafe { call!(cuMemFree_v2(address)) });
    }
}

/// The device address at which a region starts.
pub(crate) fn address(region: Region<'_, Buffer>) -> CUdeviceptr {
    region.root().address + region.byte_offset() as u64
}

/// The host address at which a region starts, if it is in the host's memory.
pub(crate) fn host_address(region: Region<'_, Buffer>) -> Option<NonNull<u8>> {
    let Backing::Host { distance } = *region.root().backing else { return None };
    NonNull::new(address(region).wrapping_add(distance) as *mut u8)
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// Something that the driver knows of a pointer.
fn attribute(pointer: u64, what: CUpointer_attribute) -> Result<u64> {
    let mut value = 0u64;
    // SAFETY: the pointer is only looked up, and no attribute that we ask for has over 8 bytes.
    unsafe { call!(cuPointerGetAttribute((&raw mut value).cast(), what, pointer)) }?;
    Ok(value)
}

fn check_range(pointer: u64, byte_len: usize) -> Result<()> {
    let start = attribute(pointer, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR).map_err(|cause| {
        invalid(format!("the driver knows no memory at {pointer:#x} ({cause})"))
    })?;
    let end = start + attribute(pointer, CU_POINTER_ATTRIBUTE_RANGE_SIZE)?;
    match end.saturating_sub(pointer) {
        available if available >= byte_len as u64 => Ok(()),
        available => Err(invalid(format!(
            "its allocation ends {available} bytes after {pointer:#x}, not {byte_len}"
        ))),
    }
}

fn check_owner(context: &Context, pointer: u64) -> Result<()> {
    // Every GPU can use managed memory, whichever context allocated it.
    if attribute(pointer, CU_POINTER_ATTRIBUTE_IS_MANAGED).is_ok_and(|is_managed| is_managed != 0) {
        return Ok(());
    }
    let device = attribute(pointer, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)?;
    // Memory from the driver's pools belongs to no context.
    let owner = attribute(pointer, CU_POINTER_ATTRIBUTE_CONTEXT).unwrap_or(0);
    if device != context.device as u64 {
        Err(invalid(format!("{pointer:#x} is on cuda:{device}")))
    } else if owner != 0 && owner != context.raw.0 as u64 {
        Err(invalid(format!("{pointer:#x} belongs to another context: adopt one of its streams")))
    } else {
        Ok(())
    }
}

/// Page-locked host memory, which every CUDA device can use.
#[derive(Debug)]
pub struct Pinned {
    context: Arc<Context>,
    address: Shared<*mut c_void>,
    is_registered: bool,
}

impl Pinned {
    pub(crate) fn allocate(context: &Arc<Context>, byte_len: usize) -> Result<Self> {
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the context is current.
        let address =
            context.enter_apart(|| unsafe { fetch!(cuMemHostAlloc(byte_len.max(1), flags)) })?;
        Ok(Self { context: context.clone(), address: Shared(address), is_registered: false })
    }

    /// # Safety
    /// The memory outlives the result.
    pub(crate) unsafe fn register(
        context: &Arc<Context>,
        address: *mut c_void,
        byte_len: usize,
    ) -> Result<Self> {
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the context is current, and the caller vouches for the memory.
        context.enter_apart(|| unsafe { call!(cuMemHostRegister_v2(address, byte_len, flags)) })?;
        Ok(Self { context: context.clone(), address: Shared(address), is_registered: true })
    }
}

impl hal::Pinned for Pinned {
    fn address(&self) -> NonNull<u8> {
        NonNull::new(self.address.0.cast()).unwrap_or(NonNull::dangling())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let address = Shared(self.address.0);
        if self.is_registered {
            // SAFETY: no copy is using it. Its owner is about to free it, so this cannot be put off.
            self.context.release(|| unsafe { call!(cuMemHostUnregister(address.0)) });
        } else {
            // SAFETY: the memory is ours, and no copy is using it.
            capture::free_when_idle(&self.context, move || unsafe {
                call!(cuMemFreeHost({ address }.0))
            });
        }
    }
}

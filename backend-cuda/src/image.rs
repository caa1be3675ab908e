//! Images, which CUDA calls arrays, and the texture objects that sample them.

use crate::capture;
use crate::context::{Context, Shared};
use crate::copy::linear_copy;
use crate::driver::{call, fetch};
use cluda_hal::{Channel, Edges, Error, ErrorKind, ImageFormat, Result, Sampling};
use cudarc::driver::sys::{self, CUaddress_mode::*, CUarray_format::*, CUdevice_attribute::*};
use cudarc::driver::sys::{CUDA_MEMCPY3D, CUarray, CUdeviceptr, CUmemorytype, CUtexObject};
use std::ptr::null;
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Debug)]
pub(crate) struct Image {
    context: Arc<Context>,
    pub(crate) array: Shared<CUarray>,
    format: ImageFormat,
    /// One for each way that it has been sampled.
    textures: Mutex<Vec<(Sampling, CUtexObject)>>,
}

impl Image {
    pub(crate) fn allocate(context: &Arc<Context>, format: &ImageFormat) -> Result<Self> {
        format.check_extents(&largest_extents(context, format.dimensions())?)?;
        // An extent that it lacks is given as zero.
        let extent = |d: usize| if d < format.dimensions() { format.extents()[d] } else { 0 };
        let description = sys::CUDA_ARRAY3D_DESCRIPTOR {
            Width: extent(0),
            Height: extent(1),
            Depth: extent(2),
            Format: match format.channel() {
                Channel::Unorm8 | Channel::U8 => CU_AD_FORMAT_UNSIGNED_INT8,
                Channel::Snorm8 | Channel::I8 => CU_AD_FORMAT_SIGNED_INT8,
                Channel::Unorm16 | Channel::U16 => CU_AD_FORMAT_UNSIGNED_INT16,
                Channel::Snorm16 | Channel::I16 => CU_AD_FORMAT_SIGNED_INT16,
                Channel::U32 => CU_AD_FORMAT_UNSIGNED_INT32,
                Channel::I32 => CU_AD_FORMAT_SIGNED_INT32,
                Channel::F16 => CU_AD_FORMAT_HALF,
                Channel::F32 => CU_AD_FORMAT_FLOAT,
                other => return Err(unknown(other)),
            },
            NumChannels: format.channels() as u32,
            Flags: 0,
        };
        capture::catch_up(context);
        // SAFETY: the context is current.
        let array = context.enter_apart(|| unsafe { fetch!(cuArray3DCreate_v2(&description)) })?;
        let (array, textures) = (Shared(array), Mutex::default());
        Ok(Self { context: context.clone(), array, format: *format, textures })
    }

    /// A texture object that lasts as long as the image.
    pub(crate) fn texture(&self, sampling: Sampling) -> Result<CUtexObject> {
        let mut textures = self.textures.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, texture)) = textures.iter().find(|(known, _)| *known == sampling) {
            return Ok(texture);
        }
        // SAFETY: zero is a value of every field. It is also the kind of resource that is an array.
        let (mut resource, mut how): (sys::CUDA_RESOURCE_DESC, sys::CUDA_TEXTURE_DESC) =
            unsafe { std::mem::zeroed() };
        resource.res.array.hArray = self.array.0;
        let edges = match sampling.edges {
            Edges::Clamp => CU_TR_ADDRESS_MODE_CLAMP,
            Edges::Border => CU_TR_ADDRESS_MODE_BORDER,
            Edges::Wrap => CU_TR_ADDRESS_MODE_WRAP,
            Edges::Mirror => CU_TR_ADDRESS_MODE_MIRROR,
            other => return Err(unknown(other)),
        };
        // A 1-D image would otherwise be blended with the border above it.
        how.addressMode = [CU_TR_ADDRESS_MODE_CLAMP; 3];
        how.addressMode[..self.format.dimensions()].fill(edges);
        if sampling.is_linear {
            how.filterMode = sys::CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;
        }
        if sampling.is_normalized {
            how.flags |= sys::CU_TRSF_NORMALIZED_COORDINATES;
        }
        if self.format.channel().is_integer() {
            how.flags |= sys::CU_TRSF_READ_AS_INTEGER;
        }
        // SAFETY: the context is current, and the array is alive.
        let create = || unsafe { fetch!(cuTexObjectCreate(&resource, &how, null())) };
        let texture = self.context.enter_apart(create)?;
        textures.push((sampling, texture));
        Ok(texture)
    }

    /// The copy of all its pixels from memory where they lie with no gaps.
    pub(crate) fn copy_from(&self, from: CUdeviceptr) -> CUDA_MEMCPY3D {
        let mut copy = self.packed_copy(from, 0);
        (copy.dstMemoryType, copy.dstArray) = (CUmemorytype::CU_MEMORYTYPE_ARRAY, self.array.0);
        copy
    }

    /// The opposite of [`copy_from`](Self::copy_from).
    pub(crate) fn copy_to(&self, to: CUdeviceptr) -> CUDA_MEMCPY3D {
        let mut copy = self.packed_copy(0, to);
        (copy.srcMemoryType, copy.srcArray) = (CUmemorytype::CU_MEMORYTYPE_ARRAY, self.array.0);
        copy
    }

    fn packed_copy(&self, from: CUdeviceptr, to: CUdeviceptr) -> CUDA_MEMCPY3D {
        let [width, height, depth] = self.format.extents();
        let row = width * self.format.pixel_bytes();
        let mut copy = linear_copy(from, to, row);
        (copy.Height, copy.Depth) = (height, depth);
        (copy.srcPitch, copy.srcHeight, copy.dstPitch, copy.dstHeight) = (row, height, row, height);
        copy
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let textures = self.textures.get_mut().unwrap_or_else(PoisonError::into_inner);
        let (textures, array) = (std::mem::take(textures), Shared(self.array.0));
        // SAFETY: they are ours, and once the context is idle no kernel uses them.
        capture::free_when_idle(&self.context, move || unsafe {
            for (_, texture) in textures {
                let _ = call!(cuTexObjectDestroy(texture));
            }
            call!(cuArrayDestroy({ array }.0))
        });
    }
}

fn unknown(what: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Unavailable, format!("CUDA's images have no {what:?}"))
}

fn largest_extents(context: &Context, dimensions: usize) -> Result<Vec<usize>> {
    let attributes: &[_] = match dimensions {
        1 => &[CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH],
        2 => &[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT,
        ],
        _ => &[
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
        ],
    };
    // SAFETY: the driver has started.
    let get = |&what| unsafe { fetch!(cuDeviceGetAttribute(what, context.device)) };
    attributes.iter().map(|what| Ok(get(what)? as usize)).collect()
}

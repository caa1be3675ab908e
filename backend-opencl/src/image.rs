//! Allocates images.

use crate::context::Context;
use crate::driver::{Owned, create, describe};
use cl3::ext::*;
use cluda_hal::{Channel, Error, ErrorKind, ImageFormat, Result};
use opencl3::device::Device as ClDevice;
use opencl3::error_codes::ClError;
use std::{fmt::Debug, ptr};

fn lacks(what: impl Debug) -> Error {
    Error::new(ErrorKind::Unavailable, format!("its driver's images have no {what:?}"))
}

pub(crate) fn allocate(context: &Context, format: &ImageFormat) -> Result<Owned> {
    let largest = largest_extents(context.device, format.dimensions())
        .map_err(|ClError(status)| describe("clGetDeviceInfo", status))?
        .ok_or_else(|| Error::new(ErrorKind::Unavailable, "its driver has no images"))?;
    format.check_extents(&largest)?;
    context.check_allocation(format.byte_len())?;

    let (channels, channel) = (format.channels(), format.channel());
    let pixel = cl_image_format {
        image_channel_order: [CL_R, CL_RG, CL_RGBA][channels / 2],
        image_channel_data_type: match channel {
            Channel::Unorm8 => CL_UNORM_INT8,
            Channel::Snorm8 => CL_SNORM_INT8,
            Channel::Unorm16 => CL_UNORM_INT16,
            Channel::Snorm16 => CL_SNORM_INT16,
            Channel::U8 => CL_UNSIGNED_INT8,
            Channel::I8 => CL_SIGNED_INT8,
            Channel::U16 => CL_UNSIGNED_INT16,
            Channel::I16 => CL_SIGNED_INT16,
            Channel::U32 => CL_UNSIGNED_INT32,
            Channel::I32 => CL_SIGNED_INT32,
            Channel::F16 => CL_HALF_FLOAT,
            Channel::F32 => CL_FLOAT,
            other => return Err(lacks(other)),
        },
    };
    let kinds = [CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D];
    // SAFETY: zero is a value of every field, and the one for those that plain images leave unset.
    let mut shape: cl_image_desc = unsafe { std::mem::zeroed() };
    shape.image_type = kinds[format.dimensions() - 1];
    [shape.image_width, shape.image_height, shape.image_depth] = format.extents();

    let known =
        cl3::memory::get_supported_image_formats(context.raw(), CL_MEM_READ_ONLY, shape.image_type)
            .map_err(|status| describe("clGetSupportedImageFormats", status))?;
    let key = |pixel: &cl_image_format| (pixel.image_channel_order, pixel.image_channel_data_type);
    let is_misread =
        context.quirks.misreads_lone_halves && (channels, channel) == (1, Channel::F16);
    if is_misread || !known.iter().any(|known| key(known) == key(&pixel)) {
        return Err(lacks(format_args!("pixels of {channels} × {channel:?}")));
    }
    create!(clCreateImage(context.raw(), CL_MEM_READ_ONLY, &pixel, &shape, ptr::null_mut()))
        .map(Owned::memory)
}

/// There are none if the device has no images.
fn largest_extents(device: ClDevice, dimensions: usize) -> Result<Option<Vec<usize>>, ClError> {
    Ok(match dimensions {
        _ if !device.image_support()? => None,
        1 => Some(vec![device.image2d_max_width()?]),
        2 => Some(vec![device.image2d_max_width()?, device.image2d_max_height()?]),
        _ => Some(vec![
            device.image3d_max_width()?,
            device.image3d_max_height()?,
            device.image3d_max_depth()?,
        ]),
    })
}

//! Arrays into 2-D textures.
//!
//! An expression is computed into a buffer, which OpenGL then copies within the device. That serves every plain format,
//! those of three channels too, which CUDA cannot write itself.

use super::calls::Upload;
use super::{Buffer, Context};
use crate::error::{ensure, error};
use crate::graphics::turn::check_is_live;
use crate::term::Storage;
use crate::{Array, Element, Error, IntoExpr, Result};
use cluda_kernels::ir::Type;
use std::{fmt, ptr};

const WIDTH: u32 = 0x1000;
const HEIGHT: u32 = 0x1001;
const INTERNAL_FORMAT: u32 = 0x1003;
const IS_COMPRESSED: u32 = 0x86a1;
const RED_TYPE: u32 = 0x8c10;
const CHANNEL_BITS: [u32; 4] = [0x805c, 0x805d, 0x805e, 0x805f];

const BYTE: u32 = 0x1400;
const UNSIGNED_BYTE: u32 = 0x1401;
const SHORT: u32 = 0x1402;
const UNSIGNED_SHORT: u32 = 0x1403;
const INT: u32 = 0x1404;
const UNSIGNED_INT: u32 = 0x1405;
const FLOAT: u32 = 0x1406;
const HALF_FLOAT: u32 = 0x140b;
const UNSIGNED_NORMALIZED: u32 = 0x8c17;
const SIGNED_NORMALIZED: u32 = 0x8f9c;

/// For 1 to 4 channels.
const FORMATS: [u32; 4] = [0x1903, 0x8227, 0x1907, 0x1908];
const INTEGER_FORMATS: [u32; 4] = [0x8d94, 0x8228, 0x8d98, 0x8d99];

/// The type of a channel of some kind and size, as an element and in OpenGL's terms.
fn channel_type(kind: u32, bits: i32) -> Option<(Type, u32)> {
    Some(match (kind, bits) {
        (UNSIGNED_NORMALIZED | UNSIGNED_INT, 8) => (Type::U8, UNSIGNED_BYTE),
        (UNSIGNED_NORMALIZED | UNSIGNED_INT, 16) => (Type::U16, UNSIGNED_SHORT),
        (SIGNED_NORMALIZED | INT, 8) => (Type::I8, BYTE),
        (SIGNED_NORMALIZED | INT, 16) => (Type::I16, SHORT),
        (UNSIGNED_INT, 32) => (Type::U32, UNSIGNED_INT),
        (INT, 32) => (Type::I32, INT),
        (FLOAT, 16) => (Type::F16, HALF_FLOAT),
        (FLOAT, 32) => (Type::F32, FLOAT),
        _ => return None,
    })
}

/// A 2-D texture of OpenGL's that has been registered. Drop it while its context is current.
pub struct Texture {
    /// The buffer that its pixels pass through, if the device shares that.
    staging: Result<Buffer>,
    name: u32,
    shape: Vec<usize>,
    ty: Type,
    upload: Upload,
    context: Context,
}

impl Context {
    /// Registers the first level of a 2-D texture by its name. That is slow, so keep the result.
    ///
    /// Its channels are 1 to 4 of one type: `f32`, `f16`, or an integer of up to 32 bits, normalized or not. Register it
    /// again after giving it another size or format.
    ///
    /// # Errors
    /// If there is no such texture, or it is empty or of another format.
    pub fn texture(&self, name: u32) -> Result<Texture> {
        let facts = [WIDTH, HEIGHT, INTERNAL_FORMAT, IS_COMPRESSED, RED_TYPE];
        let [width, height, internal, is_compressed, kind] =
            self.calls.texture_facts(name, facts)?;
        ensure!(
            width > 0 && height > 0,
            Invalid,
            "the OpenGL texture {name} is empty: give it its storage first"
        );
        let bits = self.calls.texture_facts(name, CHANNEL_BITS)?;
        let channels = bits.iter().take_while(|&&each| each == bits[0]).count();
        let is_plain = is_compressed == 0 && bits[channels..].iter().all(|&each| each == 0);
        let (ty, channel) = channel_type(kind as u32, bits[0]).filter(|_| is_plain).ok_or_else(|| {
            error!(
                Unsupported,
                "the OpenGL texture {name} has the format {internal:#x}, which is not 1 to 4 channels of one plain type"
            )
        })?;
        let formats =
            if matches!(kind as u32, INT | UNSIGNED_INT) { INTEGER_FORMATS } else { FORMATS };
        let upload = Upload { width, height, format: formats[channels - 1], ty: channel };
        let mut shape = vec![height as usize, width as usize];
        shape.extend((channels > 1).then_some(channels));

        let buffer = self.calls.new_buffer(ty.size() * shape.iter().product::<usize>(), false)?;
        // SAFETY: nothing else knows of the buffer, which is deleted only once this has been dropped.
        let staging = unsafe { self.buffer(buffer) }
            .and_then(|staging| staging.why_not_shared().cloned().map_or(Ok(staging), Err))
            .inspect_err(|_| self.calls.delete_buffer(buffer));
        Ok(Texture { staging, name, shape, ty, upload, context: self.clone() })
    }
}

impl Texture {
    /// The shape of an array of its pixels: the height, the width, and the channels if there are several. The first
    /// row is at the texture coordinate 0, which OpenGL draws at the bottom.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether pixels reach it within the device, rather than through a copy on the host.
    pub fn is_shared(&self) -> bool {
        self.staging.is_ok()
    }

    /// What sends pixels through the host, if anything does.
    pub fn why_not_shared(&self) -> Option<&Error> {
        self.staging.as_ref().err()
    }

    /// Overwrites the pixels with an expression that broadcasts to their shape, before OpenGL's later commands.
    ///
    /// # Errors
    /// If the types, the shapes or the devices do not match, or the context is not current.
    pub fn assign<'e, T: Element>(&mut self, values: impl IntoExpr<'e, T>) -> Result<()> {
        let (Context { calls, queue }, name) = (&self.context, self.name);
        let (own, given) = (self.ty.name(), T::TYPE.name());
        ensure!(
            self.ty == T::TYPE,
            Invalid,
            "the OpenGL texture {name} holds {own}, not {given}: `cast` the values"
        );
        let now = calls.texture_facts(name, [WIDTH, HEIGHT])?;
        let is_same = now == [self.upload.width, self.upload.height];
        ensure!(
            is_same,
            Shape,
            "the OpenGL texture {name} has changed its size: register it again"
        );

        if let Ok(staging) = &mut self.staging {
            staging.with_array(&self.shape, |mut pixels| pixels.assign(values))?;
            // SAFETY: the buffer has the pixels.
            return unsafe { calls.upload(name, &self.upload, (staging.name, ptr::null())) };
        }
        check_is_live(queue)?;
        let mut pixels = Array::new(Storage::uninit(queue, self.ty, &self.shape)?);
        pixels.assign(values)?;
        // SAFETY: the slice has the pixels.
        pixels.with_mapped(|pixels| unsafe {
            calls.upload(name, &self.upload, (0, pixels.as_ptr().cast()))
        })?
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        // The device lets go of the buffer before OpenGL does.
        let staging =
            std::mem::replace(&mut self.staging, Err(Error::other("it has been dropped")));
        if let Ok(buffer) = staging.map(|staging| staging.name) {
            self.context.calls.delete_buffer(buffer);
        }
    }
}

impl fmt::Debug for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct(&format!("Texture<{}>", self.ty.name())))
            .field("name", &self.name)
            .field("shape", &self.shape)
            .field("is_shared", &self.is_shared())
            .finish()
    }
}

//! The few calls of OpenGL's that are needed. None leaves its state changed.
//!
//! They are loaded here, rather than through a crate, so that any binding and any window library will do.

use crate::Result;
use crate::error::{ensure, error};
use std::ffi::{CStr, c_char, c_void};

const VERSION: u32 = 0x1f02;
const MAJOR_VERSION: u32 = 0x821b;
const MINOR_VERSION: u32 = 0x821c;
const BUFFER_SIZE: u32 = 0x8764;
const BUFFER_MAPPED: u32 = 0x88bc;
const STREAM_READ: u32 = 0x88e1;
const STREAM_COPY: u32 = 0x88e2;
const MAP_READ_AND_WRITE: u32 = 3;
const TEXTURE_2D: u32 = 0x0de1;
const TEXTURE_BINDING_2D: u32 = 0x8069;
const UNPACK_SWAP_BYTES: u32 = 0x0cf0;
const UNPACK_ROW_LENGTH: u32 = 0x0cf2;
const UNPACK_SKIP_ROWS: u32 = 0x0cf3;
const UNPACK_SKIP_PIXELS: u32 = 0x0cf4;
const UNPACK_ALIGNMENT: u32 = 0x0cf5;

/// Where a buffer can be bound, and the query for which one is.
type Target = (u32, u32);

const COPY_READ: Target = (0x8f36, 0x8f36);
const COPY_WRITE: Target = (0x8f37, 0x8f37);
const PIXEL_UNPACK: Target = (0x88ec, 0x88ef);

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "system" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            /// # Safety
            /// As for [`Calls::load`].
            unsafe fn load(mut find: impl FnMut(&str) -> *const c_void) -> Result<Self> {
                Ok(Self {$($name: {
                    let name = concat!("gl", stringify!($name));
                    let address = find(name);
                    ensure!(!address.is_null(), Unsupported, "this OpenGL lacks {name}: is a context current?");
                    // SAFETY: the caller vouches that it is that function, whose type this is.
                    unsafe { std::mem::transmute_copy(&address) }
                },)*})
            }
        }
    };
}

functions! {
    GetString(u32) -> *const c_char;
    GetIntegerv(u32, &mut i32);
    GetError() -> u32;
    IsBuffer(u32) -> u8;
    GenBuffers(i32, &mut u32);
    DeleteBuffers(i32, &u32);
    BindBuffer(u32, u32);
    BufferData(u32, usize, *const u8, u32);
    GetBufferParameteri64v(u32, u32, &mut i64);
    CopyBufferSubData(u32, u32, usize, usize, usize);
    MapBufferRange(u32, usize, usize, u32) -> *mut u8;
    UnmapBuffer(u32) -> u8;
    IsTexture(u32) -> u8;
    BindTexture(u32, u32);
    GetTexLevelParameteriv(u32, i32, u32, &mut i32);
    PixelStorei(u32, i32);
    TexSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const u8);
}

/// The functions of one context. They are harmless while it or none is current, which whoever loads them vouches for.
pub(super) struct Calls {
    gl: Functions,
    is_embedded: bool,
}

/// How the pixels for a texture lie.
pub(super) struct Upload {
    pub(super) width: i32,
    pub(super) height: i32,
    pub(super) format: u32,
    pub(super) ty: u32,
}

impl Calls {
    /// # Safety
    /// `find` gives the address of each of OpenGL's functions by its name, or null.
    pub(super) unsafe fn load(find: impl FnMut(&str) -> *const c_void) -> Result<Self> {
        // SAFETY: the caller keeps the same contract.
        let mut calls = Self { gl: unsafe { Functions::load(find) }?, is_embedded: false };
        let version = calls.version()?.to_string_lossy().into_owned();
        calls.is_embedded = version.starts_with("OpenGL ES");
        let least = if calls.is_embedded { [3, 1] } else { [3, 2] };
        ensure!(
            [MAJOR_VERSION, MINOR_VERSION].map(|what| calls.integer(what)) >= least,
            Unsupported,
            "this needs OpenGL 3.2 or OpenGL ES 3.1, but the context has {version}"
        );
        Ok(calls)
    }

    /// It is an error if no context is current.
    pub(super) fn version(&self) -> Result<&CStr> {
        // SAFETY: the result is null or static text.
        unsafe {
            let text = (self.gl.GetString)(VERSION);
            ensure!(!text.is_null(), Invalid, "no OpenGL context is current on this thread");
            Ok(CStr::from_ptr(text))
        }
    }

    /// Some state that is one number.
    fn integer(&self, what: u32) -> i32 {
        let mut value = 0;
        // SAFETY: there is room for the answer.
        unsafe { (self.gl.GetIntegerv)(what, &mut value) };
        value
    }

    fn with_bound<R>(
        &self,
        (target, query): Target,
        buffer: u32,
        calls: impl FnOnce(u32) -> R,
    ) -> R {
        let before = self.integer(query) as u32;
        // SAFETY: OpenGL checks names.
        let bind = |buffer| unsafe { (self.gl.BindBuffer)(target, buffer) };
        bind(buffer);
        let result = calls(target);
        bind(before);
        result
    }

    /// The size of a buffer that can be used now.
    pub(super) fn buffer_bytes(&self, buffer: u32) -> Result<usize> {
        self.version()?;
        // SAFETY: OpenGL checks names.
        let is_buffer = unsafe { (self.gl.IsBuffer)(buffer) } != 0;
        ensure!(is_buffer, Invalid, "the current OpenGL context has no buffer {buffer}");
        let [bytes, is_mapped] = self.with_bound(COPY_READ, buffer, |target| {
            [BUFFER_SIZE, BUFFER_MAPPED].map(|what| {
                let mut value = 0;
                // SAFETY: there is room for the answer.
                unsafe { (self.gl.GetBufferParameteri64v)(target, what, &mut value) };
                value
            })
        });
        ensure!(is_mapped == 0, Invalid, "the OpenGL buffer {buffer} is mapped: unmap it first");
        ensure!(bytes > 0, Invalid, "the OpenGL buffer {buffer} is empty: give it its data first");
        Ok(bytes as usize)
    }

    /// A buffer for the host to use, or else for the device alone.
    pub(super) fn new_buffer(&self, bytes: usize, is_for_host: bool) -> Result<u32> {
        let (mut buffer, usage) = (0, if is_for_host { STREAM_READ } else { STREAM_COPY });
        // SAFETY: there is room for the one name, and null leaves the contents unset.
        unsafe {
            (self.gl.GenBuffers)(1, &mut buffer);
            self.with_bound(COPY_READ, buffer, |target| {
                (self.gl.BufferData)(target, bytes, std::ptr::null(), usage);
            });
        }
        if self.buffer_bytes(buffer).is_ok_and(|made| made == bytes) {
            return Ok(buffer);
        }
        self.delete_buffer(buffer);
        Err(error!(OutOfMemory, "OpenGL has no room for a buffer of {bytes} bytes"))
    }

    pub(super) fn delete_buffer(&self, buffer: u32) {
        // SAFETY: there is one name.
        unsafe { (self.gl.DeleteBuffers)(1, &buffer) };
    }

    /// Copies the start of one buffer to another.
    pub(super) fn copy(&self, from: u32, to: u32, bytes: usize) {
        self.with_bound(COPY_READ, from, |from| {
            // SAFETY: OpenGL checks the ranges.
            self.with_bound(COPY_WRITE, to, |to| unsafe {
                (self.gl.CopyBufferSubData)(from, to, 0, 0, bytes);
            });
        });
    }

    /// Waits for the start of a buffer, and gives its address until it is unmapped.
    pub(super) fn map(&self, buffer: u32, bytes: usize) -> Result<*mut u8> {
        // SAFETY: OpenGL checks the range.
        let map =
            |target| unsafe { (self.gl.MapBufferRange)(target, 0, bytes, MAP_READ_AND_WRITE) };
        let address = self.with_bound(COPY_READ, buffer, map);
        ensure!(!address.is_null(), OutOfMemory, "OpenGL cannot map {bytes} bytes");
        Ok(address)
    }

    /// # Safety
    /// Its address is not used again.
    pub(super) unsafe fn unmap(&self, buffer: u32) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        let unmap = |target| unsafe { (self.gl.UnmapBuffer)(target) };
        let is_whole = self.with_bound(COPY_READ, buffer, unmap) != 0;
        ensure!(is_whole, Driver, "OpenGL has lost a buffer's contents while they were mapped");
        Ok(())
    }

    fn with_texture<R>(&self, texture: u32, calls: impl FnOnce() -> R) -> Result<R> {
        self.version()?;
        let before = self.integer(TEXTURE_BINDING_2D) as u32;
        // SAFETY: OpenGL checks names.
        unsafe {
            let is_texture = (self.gl.IsTexture)(texture) != 0;
            ensure!(is_texture, Invalid, "the current OpenGL context has no texture {texture}");
            (self.gl.BindTexture)(TEXTURE_2D, texture);
            if self.integer(TEXTURE_BINDING_2D) as u32 != texture {
                // This clears the error that the attempt has left.
                (self.gl.GetError)();
                return Err(error!(Invalid, "the OpenGL texture {texture} is not a 2-D one"));
            }
            let result = calls();
            (self.gl.BindTexture)(TEXTURE_2D, before);
            Ok(result)
        }
    }

    /// Some facts about the first level of a 2-D texture.
    pub(super) fn texture_facts<const N: usize>(
        &self,
        texture: u32,
        what: [u32; N],
    ) -> Result<[i32; N]> {
        let fact = |what| {
            let mut value = 0;
            // SAFETY: there is room for the answer.
            unsafe { (self.gl.GetTexLevelParameteriv)(TEXTURE_2D, 0, what, &mut value) };
            value
        };
        self.with_texture(texture, || what.map(fact))
    }

    /// Overwrites the first level of a 2-D texture from a place in a buffer, or in the host's memory if that is 0.
    ///
    /// # Safety
    /// The place has the pixels, with no gaps.
    pub(super) unsafe fn upload(
        &self,
        texture: u32,
        &Upload { width, height, format, ty }: &Upload,
        (buffer, place): (u32, *const u8),
    ) -> Result<()> {
        let mut packed = vec![
            (UNPACK_ALIGNMENT, 1),
            (UNPACK_ROW_LENGTH, 0),
            (UNPACK_SKIP_ROWS, 0),
            (UNPACK_SKIP_PIXELS, 0),
        ];
        packed.extend((!self.is_embedded).then_some((UNPACK_SWAP_BYTES, 0)));
        let before = Vec::from_iter(packed.iter().map(|&(what, _)| (what, self.integer(what))));
        // SAFETY: OpenGL checks the values.
        let set = |(what, value)| unsafe { (self.gl.PixelStorei)(what, value) };
        self.with_texture(texture, || {
            packed.into_iter().for_each(set);
            // SAFETY: the caller vouches for the place, which OpenGL now reads with no gaps.
            self.with_bound(PIXEL_UNPACK, buffer, |_| unsafe {
                (self.gl.TexSubImage2D)(TEXTURE_2D, 0, 0, 0, width, height, format, ty, place);
            });
            before.into_iter().for_each(set);
        })
    }
}

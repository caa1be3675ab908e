//! OpenGL and wgpu with no window. The benchmarks include this too.

use cluda::graphics::{opengl, wgpu_31, wgpu_31::wgpu};
use cluda::{Device, Queue};
use glow::HasContext;
use khronos_egl as egl;
use std::{error::Error, ffi::c_void, ptr};

const PLATFORM_SURFACELESS: egl::Enum = 0x31dd;

/// A context that is current on this thread.
pub struct OpenGl {
    pub gl: glow::Context,
    pub egl: egl::DynamicInstance<egl::EGL1_5>,
    pub display: egl::Display,
}

impl OpenGl {
    /// `api` is EGL's name for OpenGL or OpenGL ES.
    pub fn new(api: egl::Enum) -> Result<Self, Box<dyn Error>> {
        let profile = [egl::CONTEXT_OPENGL_PROFILE_MASK, egl::CONTEXT_OPENGL_CORE_PROFILE_BIT];
        let mut wanted = vec![egl::CONTEXT_MAJOR_VERSION, 3, egl::CONTEXT_MINOR_VERSION, 2];
        wanted.extend(profile.iter().filter(|_| api == egl::OPENGL_API).chain(&[egl::NONE]));
        // SAFETY: this is the system's EGL, in which a context with no surface needs no configuration.
        unsafe {
            let egl = egl::DynamicInstance::<egl::EGL1_5>::load_required()?;
            let display = egl.get_platform_display(
                PLATFORM_SURFACELESS,
                ptr::null_mut(),
                &[egl::ATTRIB_NONE],
            )?;
            egl.initialize(display)?;
            egl.bind_api(api)?;
            let context =
                egl.create_context(display, egl::Config::from_ptr(ptr::null_mut()), None, &wanted)?;
            egl.make_current(display, None, None, Some(context))?;
            Ok(Self {
                gl: glow::Context::from_loader_function(|name| address(&egl, name)),
                egl,
                display,
            })
        }
    }

    pub fn for_cluda(&self, on: impl Into<Queue>) -> cluda::Result<opengl::Context> {
        // SAFETY: these are OpenGL's functions, and a test has one context at a time.
        unsafe { opengl::Context::current(on, |name| address(&self.egl, name)) }
    }

    /// An uninitialised buffer, which is left bound as the first for shaders' storage.
    pub fn buffer(&self, bytes: usize) -> glow::Buffer {
        // SAFETY: the context is current.
        unsafe {
            let buffer = self.gl.create_buffer().expect("a name");
            self.gl.bind_buffer_base(glow::SHADER_STORAGE_BUFFER, 0, Some(buffer));
            self.gl.buffer_data_size(glow::SHADER_STORAGE_BUFFER, bytes as i32, glow::DYNAMIC_COPY);
            buffer
        }
    }
}

impl Drop for OpenGl {
    fn drop(&mut self) {
        let _ = self.egl.make_current(self.display, None, None, None);
    }
}

fn address(egl: &egl::DynamicInstance<egl::EGL1_5>, name: &str) -> *const c_void {
    egl.get_proc_address(name).map_or(ptr::null(), |function| function as _)
}

/// wgpu on the same hardware as a device if it can be, and with all of that adapter's limits.
pub fn wgpu_for(
    device: &Device,
    has_semaphores: bool,
) -> Result<(wgpu::Device, wgpu::Queue), Box<dyn Error>> {
    pollster::block_on(async {
        let all = wgpu::Instance::default().enumerate_adapters(wgpu::Backends::VULKAN).await;
        let same = all.iter().find(|adapter| wgpu_31::uuid(adapter) == device.info().uuid);
        let adapter = same.or(all.first()).ok_or("there is no Vulkan driver")?;
        let wanted =
            wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        Ok(match has_semaphores {
            true => wgpu_31::request_device(adapter, &wanted).await?,
            false => adapter.request_device(&wanted).await?,
        })
    })
}

//! Erases the back ends' types, so that the rest of the crate is not generic over them. Each kind
//! of object becomes an enum with a variant for each back end. No other module names a back end's
//! crate.

#[cfg(any(feature = "opengl", all(feature = "vulkan", target_os = "linux")))]
mod graphics;

#[cfg(any(feature = "opengl", all(feature = "vulkan", target_os = "linux")))]
pub(crate) use graphics::SharedMemory;

use crate::Config;
use cluda_hal::{self as hal, Access, Api, Backend, BuildOptions, DeviceId, DeviceInfo};
use cluda_hal::{Buffer as _, ForeignMemory, ImageFormat, KernelInfo, Pinned as _, Sampling};
use cluda_hal::{Event as _, Kernel as _, Launch, Program as _, Queue as _, Region, Result};
use enum_dispatch::enum_dispatch;
use std::{ffi::c_void, path::Path, ptr::NonNull, time::Duration};

#[cfg(not(any(feature = "cuda", feature = "opencl")))]
compile_error!("cluda needs a back end: turn on the `cuda` or `opencl` feature");

/// The back ends, in the order that `auto` tries them.
pub(crate) const APIS: [Api; 2] = [Api::Cuda, Api::OpenCl];

/// Evaluates an expression with the back end for an API.
macro_rules! with_backend {
    ($api:expr, $nvrtc:expr, |$backend:ident| $body:expr) => {{
        let _nvrtc: Option<&Path> = $nvrtc;
        match $api {
            #[cfg(feature = "cuda")]
            Api::Cuda => {
                let $backend = _nvrtc.map(cluda_cuda::Cuda::with_nvrtc).unwrap_or_default();
                $body
            }
            #[cfg(feature = "opencl")]
            Api::OpenCl => {
                let $backend = cluda_opencl::OpenCl::default();
                $body
            }
            api => Err(left_out(api)),
        }
    }};
}

pub(crate) fn devices(api: Api) -> Result<Vec<DeviceInfo>> {
    with_backend!(api, None, |backend| backend.devices())
}

pub(crate) fn open(id: DeviceId, config: &Config) -> Result<Device> {
    with_backend!(id.api, config.nvrtc.as_deref(), |backend| backend.open(id).map(Device::from))
}

/// There is at least one device, and all have one API.
pub(crate) fn open_together(ids: &[DeviceId]) -> Result<Vec<Device>> {
    with_backend!(ids[0].api, None, |backend| Ok(backend
        .open_together(ids)?
        .into_iter()
        .map(Device::from)
        .collect()))
}

/// # Safety
/// As for [`Backend::adopt`].
pub(crate) unsafe fn adopt(
    api: Api,
    queue: *mut c_void,
    config: &Config,
) -> Result<(Device, Queue)> {
    with_backend!(api, config.nvrtc.as_deref(), |backend| {
        // SAFETY: the caller keeps the same contract.
        unsafe { backend.adopt(queue) }.map(|(device, queue)| (device.into(), queue.into()))
    })
}

/// Compiles CUDA source for a compute capability, with no driver and no device.
#[cfg(feature = "cli")]
#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub(crate) fn compile_for_cuda(source: &str, capability: u32, config: &Config) -> Result<()> {
    #[cfg(feature = "cuda")]
    return cluda_cuda::Nvrtc::load_for(config.nvrtc.as_deref(), capability)?
        .compile(source, &BuildOptions::default(), capability)
        .map(drop);
    #[cfg(not(feature = "cuda"))]
    Err(left_out(Api::Cuda))
}

fn left_out(api: Api) -> hal::Error {
    let message = format!("this program was built without cluda's `{api}` feature");
    hal::Error::new(hal::ErrorKind::Unavailable, message)
}

/// An erased object, one of whose variants holds a back end's `T`.
trait Holds<T>: From<T> {
    /// The runtime keeps each device's objects to itself, so this never fails.
    fn get(&self) -> &T;
}

macro_rules! erase {
    ($($name:ident)*) => {$(
        pub(crate) enum $name {
            #[cfg(feature = "cuda")]
            Cuda(cluda_cuda::$name),
            #[cfg(feature = "opencl")]
            OpenCl(cluda_opencl::$name),
        }
        #[cfg(feature = "cuda")]
        erase!(@variant $name::Cuda(cluda_cuda::$name));
        #[cfg(feature = "opencl")]
        erase!(@variant $name::OpenCl(cluda_opencl::$name));
    )*};
    (@variant $name:ident::$variant:ident($inner:ty)) => {
        impl From<$inner> for $name {
            fn from(inner: $inner) -> Self {
                Self::$variant(inner)
            }
        }

        impl Holds<$inner> for $name {
            #[allow(unreachable_patterns, reason = "there may be only one back end")]
            fn get(&self) -> &$inner {
                match self {
                    Self::$variant(inner) => inner,
                    _ => unreachable!("an object of one back end has reached another"),
                }
            }
        }
    };
}

erase!(Buffer Event Kernel Pinned Program Queue);

/// Gives erased objects those of their methods that involve no other object.
macro_rules! forward {
    ($($name:ident { $(fn $method:ident() -> $result:ty;)* })*) => {$(
        impl $name {$(
            pub(crate) fn $method(&self) -> $result {
                match self {
                    #[cfg(feature = "cuda")]
                    Self::Cuda(inner) => inner.$method(),
                    #[cfg(feature = "opencl")]
                    Self::OpenCl(inner) => inner.$method(),
                }
            }
        )*}
    )*};
}

forward! {
    Buffer { fn byte_len() -> usize; fn raw() -> *mut c_void; }
    Event { fn is_complete() -> Result<bool>; fn wait() -> Result<()>; }
    Pinned { fn address() -> NonNull<u8>; }
    Queue { fn raw() -> *mut c_void; fn finish() -> Result<()>; fn is_captured() -> Result<bool>; }
}

/// One argument of a kernel.
#[derive(Clone, Copy)]
pub(crate) enum Argument<'a> {
    Buffer(&'a Buffer),
    Region {
        start: Place<'a>,
        byte_len: usize,
    },
    Value(&'a [u8]),
    /// This many bytes of local memory.
    Local(usize),
    Image(&'a Buffer, Sampling),
    Sampler(Sampling),
}

/// A buffer, and a byte offset in it.
pub(crate) type Place<'a> = (&'a Buffer, usize);

/// One command of a graph.
pub(crate) enum Command<'a> {
    Launch(&'a Kernel, Launch, Vec<Argument<'a>>),
    Copy { from: Place<'a>, to: Place<'a>, len: usize },
    Clear(&'a Buffer),
}

pub(crate) type Graph = Box<dyn hal::Graph<Queue>>;

/// Adapts a back end's trait object, which takes that back end's queues, to take erased queues.
struct Erased<T: ?Sized>(Box<T>);

impl<Q: 'static> hal::Graph<Queue> for Erased<dyn hal::Graph<Q>>
where
    Queue: Holds<Q>,
{
    unsafe fn launch(&mut self, queue: &Queue) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.0.launch(queue.get()) }
    }
}

#[enum_dispatch(Driver)]
pub(crate) enum Device {
    #[cfg(feature = "cuda")]
    Cuda(cluda_cuda::Device),
    #[cfg(feature = "opencl")]
    OpenCl(cluda_opencl::Device),
}

/// The HAL's calls on erased objects. Each has the contract of its namesake there.
#[enum_dispatch]
pub(crate) trait Driver {
    fn info(&self) -> &DeviceInfo;
    fn raw_context(&self) -> *mut c_void;
    fn enter(&self, calls: &mut dyn FnMut()) -> Result<()>;
    fn new_queue(&self) -> Result<Queue>;
    unsafe fn adopt_queue(&self, queue: *mut c_void) -> Result<Queue>;

    fn allocate(&self, byte_len: usize) -> Result<Buffer>;
    unsafe fn allocate_with_flags(&self, byte_len: usize, flags: u64) -> Result<Buffer>;
    fn sub_buffer(&self, start: Place<'_>, byte_len: usize) -> Result<Buffer>;
    unsafe fn wrap(&self, memory: ForeignMemory, lead: usize) -> Result<Buffer>;
    fn allocate_image(&self, format: &ImageFormat) -> Result<Buffer>;
    fn allocate_pinned(&self, byte_len: usize) -> Result<Pinned>;
    unsafe fn pin(&self, memory: NonNull<[u8]>) -> Result<Pinned>;

    fn build(&self, source: &str, options: &BuildOptions) -> Result<Program>;
    unsafe fn load(&self, binary: &[u8], options: &BuildOptions) -> Result<Program>;
    fn binary(&self, program: &Program) -> Result<Vec<u8>>;
    fn kernel(&self, program: &Program, name: &str) -> Result<(Kernel, KernelInfo)>;
    fn read_variable(&self, program: &Program, name: &str) -> Result<Vec<u8>>;
    fn write_variable(&self, program: &Program, name: &str, bytes: &[u8]) -> Result<()>;
    fn resident_groups(&self, kernel: &Kernel, size: usize, bytes: usize) -> Result<Option<usize>>;

    unsafe fn launch(
        &self,
        queue: &Queue,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &[Argument<'_>],
    ) -> Result<()>;
    unsafe fn write(&self, queue: &Queue, to: Place<'_>, from: &[u8]) -> Result<()>;
    unsafe fn read(&self, queue: &Queue, from: Place<'_>, to: &mut [u8]) -> Result<()>;
    unsafe fn start_write(&self, queue: &Queue, to: Place<'_>, from: *const [u8]) -> Result<()>;
    unsafe fn start_read(&self, queue: &Queue, from: Place<'_>, to: *mut [u8]) -> Result<()>;
    unsafe fn copy(&self, queue: &Queue, from: Place<'_>, to: Place<'_>, len: usize) -> Result<()>;
    unsafe fn copy_to_image(&self, queue: &Queue, from: Place<'_>, image: &Buffer) -> Result<()>;
    unsafe fn copy_from_image(&self, queue: &Queue, image: &Buffer, to: Place<'_>) -> Result<()>;
    unsafe fn clear(&self, queue: &Queue, buffer: &Buffer) -> Result<()>;
    unsafe fn map(
        &self,
        queue: &Queue,
        start: Place<'_>,
        len: usize,
        access: Access,
    ) -> Result<Option<NonNull<u8>>>;
    unsafe fn unmap(&self, queue: &Queue, buffer: &Buffer, address: NonNull<u8>) -> Result<()>;
    unsafe fn migrate(&self, queue: &Queue, buffer: &Buffer) -> Result<()>;
    unsafe fn new_graph(&self, queue: &Queue, commands: &[Command<'_>]) -> Result<Option<Graph>>;

    fn record(&self, queue: &Queue) -> Result<Event>;
    fn record_timed(&self, queue: &Queue) -> Result<Event>;
    fn wait_for(&self, queue: &Queue, event: &Event) -> Result<()>;
    fn elapsed(&self, start: &Event, end: &Event) -> Result<Duration>;
    fn keep_with_graph(&self, queue: &Queue, kept: Box<dyn Send>) -> Result<()>;
}

fn region<B: hal::Buffer>((buffer, at): Place<'_>, len: usize) -> Result<Region<'_, B>>
where
    Buffer: Holds<B>,
{
    Region::whole(buffer.get()).slice(at, len)
}

#[inline]
fn argument<'a, B: hal::Buffer>(argument: &Argument<'a>) -> hal::Argument<'a, B>
where
    Buffer: Holds<B>,
{
    match *argument {
        Argument::Buffer(buffer) => hal::Argument::Region(Region::whole(buffer.get())),
        Argument::Region { start, byte_len } => {
            hal::Argument::Region(region(start, byte_len).expect("a view lies within its buffer"))
        }
        Argument::Local(bytes) => hal::Argument::Local(bytes),
        Argument::Value(bytes) => hal::Argument::Value(bytes),
        Argument::Image(image, sampling) => hal::Argument::Image(image.get(), sampling),
        Argument::Sampler(sampling) => hal::Argument::Sampler(sampling),
    }
}

impl<D: hal::Device> Driver for D
where
    Buffer: Holds<D::Buffer>,
    Event: Holds<D::Event>,
    Kernel: Holds<D::Kernel>,
    Pinned: Holds<D::Pinned>,
    Program: Holds<D::Program>,
    Queue: Holds<D::Queue>,
{
    fn info(&self) -> &DeviceInfo {
        hal::Device::info(self)
    }

    fn allocate(&self, byte_len: usize) -> Result<Buffer> {
        hal::Device::allocate(self, byte_len).map(Buffer::from)
    }

    unsafe fn allocate_with_flags(&self, byte_len: usize, flags: u64) -> Result<Buffer> {
        // SAFETY: the caller keeps the same contract.
        unsafe { hal::Device::allocate_with_flags(self, byte_len, flags) }.map(Buffer::from)
    }

    fn sub_buffer(&self, start: Place<'_>, byte_len: usize) -> Result<Buffer> {
        hal::Device::sub_buffer(self, region(start, byte_len)?).map(Buffer::from)
    }

    unsafe fn wrap(&self, memory: ForeignMemory, lead: usize) -> Result<Buffer> {
        // SAFETY: the caller keeps the same contract.
        unsafe { hal::Device::wrap(self, memory, lead) }.map(Buffer::from)
    }

    fn allocate_image(&self, format: &ImageFormat) -> Result<Buffer> {
        hal::Device::allocate_image(self, format).map(Buffer::from)
    }

    fn allocate_pinned(&self, byte_len: usize) -> Result<Pinned> {
        hal::Device::allocate_pinned(self, byte_len).map(Pinned::from)
    }

    unsafe fn pin(&self, memory: NonNull<[u8]>) -> Result<Pinned> {
        // SAFETY: the caller keeps the same contract.
        unsafe { hal::Device::pin(self, memory) }.map(Pinned::from)
    }

    fn raw_context(&self) -> *mut c_void {
        hal::Device::raw_context(self)
    }

    fn enter(&self, calls: &mut dyn FnMut()) -> Result<()> {
        hal::Device::enter(self, calls)
    }

    fn new_queue(&self) -> Result<Queue> {
        hal::Device::new_queue(self).map(Queue::from)
    }

    unsafe fn adopt_queue(&self, queue: *mut c_void) -> Result<Queue> {
        // SAFETY: the caller keeps the same contract.
        unsafe { hal::Device::adopt_queue(self, queue) }.map(Queue::from)
    }

    fn build(&self, source: &str, options: &BuildOptions) -> Result<Program> {
        hal::Device::build(self, source, options).map(Program::from)
    }

    unsafe fn load(&self, binary: &[u8], options: &BuildOptions) -> Result<Program> {
        // SAFETY: the caller keeps the same contract.
        unsafe { hal::Device::load(self, binary, options) }.map(Program::from)
    }

    fn binary(&self, program: &Program) -> Result<Vec<u8>> {
        program.get().binary()
    }

    fn kernel(&self, program: &Program, name: &str) -> Result<(Kernel, KernelInfo)> {
        let kernel = program.get().kernel(name)?;
        let info = kernel.info().clone();
        Ok((kernel.into(), info))
    }

    fn read_variable(&self, program: &Program, name: &str) -> Result<Vec<u8>> {
        program.get().read_variable(name)
    }

    fn write_variable(&self, program: &Program, name: &str, bytes: &[u8]) -> Result<()> {
        program.get().write_variable(name, bytes)
    }

    fn resident_groups(&self, kernel: &Kernel, size: usize, bytes: usize) -> Result<Option<usize>> {
        kernel.get().resident_groups(size, bytes)
    }

    unsafe fn launch(
        &self,
        queue: &Queue,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        let arguments = arguments.iter().map(argument);
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().launch(kernel.get(), launch, arguments) }
    }

    unsafe fn write(&self, queue: &Queue, to: Place<'_>, from: &[u8]) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().write(region(to, from.len())?, from) }
    }

    unsafe fn read(&self, queue: &Queue, from: Place<'_>, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().read(region(from, to.len())?, to) }
    }

    unsafe fn start_write(&self, queue: &Queue, to: Place<'_>, from: *const [u8]) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().start_write(region(to, from.len())?, from.cast()) }
    }

    unsafe fn start_read(&self, queue: &Queue, from: Place<'_>, to: *mut [u8]) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().start_read(region(from, to.len())?, to.cast()) }
    }

    unsafe fn copy(&self, queue: &Queue, from: Place<'_>, to: Place<'_>, len: usize) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().copy(region(from, len)?, region(to, len)?) }
    }

    unsafe fn copy_to_image(&self, queue: &Queue, from: Place<'_>, image: &Buffer) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().copy_to_image(region(from, image.byte_len())?, image.get()) }
    }

    unsafe fn copy_from_image(&self, queue: &Queue, image: &Buffer, to: Place<'_>) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().copy_from_image(image.get(), region(to, image.byte_len())?) }
    }

    unsafe fn clear(&self, queue: &Queue, buffer: &Buffer) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().fill(Region::whole(buffer.get()), &[0]) }
    }

    unsafe fn map(
        &self,
        queue: &Queue,
        start: Place<'_>,
        len: usize,
        access: Access,
    ) -> Result<Option<NonNull<u8>>> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().map(region(start, len)?, access) }
    }

    unsafe fn unmap(&self, queue: &Queue, buffer: &Buffer, address: NonNull<u8>) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().unmap(buffer.get(), address) }
    }

    unsafe fn migrate(&self, queue: &Queue, buffer: &Buffer) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().migrate(buffer.get()) }
    }

    unsafe fn new_graph(&self, queue: &Queue, commands: &[Command<'_>]) -> Result<Option<Graph>> {
        let commands = commands.iter().map(|command| {
            Ok(match *command {
                Command::Launch(kernel, launch, ref arguments) => hal::Command::Launch(
                    kernel.get(),
                    launch,
                    arguments.iter().map(argument).collect(),
                ),
                Command::Copy { from, to, len } => {
                    hal::Command::Copy(region(from, len)?, region(to, len)?)
                }
                Command::Clear(buffer) => hal::Command::Clear(Region::whole(buffer.get())),
            })
        });
        // SAFETY: the caller keeps the same contract.
        let graph = unsafe { queue.get().new_graph(&commands.collect::<Result<Vec<_>>>()?) }?;
        Ok(graph.map(|graph| Box::new(Erased(graph)) as Graph))
    }

    fn record(&self, queue: &Queue) -> Result<Event> {
        queue.get().record().map(Event::from)
    }

    fn record_timed(&self, queue: &Queue) -> Result<Event> {
        queue.get().record_timed().map(Event::from)
    }

    fn wait_for(&self, queue: &Queue, event: &Event) -> Result<()> {
        queue.get().wait_for(event.get())
    }

    fn elapsed(&self, start: &Event, end: &Event) -> Result<Duration> {
        end.get().elapsed_since(start.get())
    }

    fn keep_with_graph(&self, queue: &Queue, kept: Box<dyn Send>) -> Result<()> {
        queue.get().keep_with_graph(kept)
    }
}

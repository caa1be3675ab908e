//! Erases the back ends' types. No other file names a back end.

use crate::Config;
use cluda_hal::{self as hal, Api, Backend, BuildOptions, DeviceId, DeviceInfo, KernelInfo};
use cluda_hal::{Event as _, Kernel as _, Launch, Program as _, Queue as _, Region, Result};
use enum_dispatch::enum_dispatch;
use std::time::Duration;

#[cfg(not(any(feature = "cuda", feature = "opencl")))]
compile_error!("cluda needs a back end: turn on the `cuda` or `opencl` feature");

/// The back ends, in the order that `auto` tries them.
pub(crate) const APIS: [Api; 2] = [Api::Cuda, Api::OpenCl];

pub(crate) fn devices(api: Api) -> Result<Vec<DeviceInfo>> {
    match api {
        #[cfg(feature = "cuda")]
        Api::Cuda => cluda_cuda::Cuda::default().devices(),
        #[cfg(feature = "opencl")]
        Api::OpenCl => cluda_opencl::OpenCl::default().devices(),
        _ => Err(left_out(api)),
    }
}

#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub(crate) fn open(id: DeviceId, config: &Config) -> Result<Device> {
    match id.api {
        #[cfg(feature = "cuda")]
        Api::Cuda => {
            let cuda = config.nvrtc.as_ref().map(cluda_cuda::Cuda::with_nvrtc);
            cuda.unwrap_or_default().open(id).map(Device::from)
        }
        #[cfg(feature = "opencl")]
        Api::OpenCl => cluda_opencl::OpenCl::default().open(id).map(Device::from),
        api => Err(left_out(api)),
    }
}

fn left_out(api: Api) -> hal::Error {
    let message = format!("this program was built without cluda's `{api}` feature");
    hal::Error::new(hal::ErrorKind::Unavailable, message)
}

/// An erased object that may be a back end's `T`.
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

erase!(Buffer Event Kernel Program Queue);

/// One argument of a kernel.
#[derive(Clone, Copy)]
pub(crate) enum Argument<'a> {
    Buffer(&'a Buffer),
    /// A byte offset and a length within a buffer.
    Region(&'a Buffer, usize, usize),
    Value(&'a [u8]),
    Local(usize),
}

/// A place in a buffer, in bytes.
pub(crate) type Place<'a> = (&'a Buffer, usize);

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
    fn allocate(&self, byte_len: usize) -> Result<Buffer>;
    fn new_queue(&self) -> Result<Queue>;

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
    fn record(&self, queue: &Queue) -> Result<Event>;
    fn record_timed(&self, queue: &Queue) -> Result<Event>;
    fn wait_for(&self, queue: &Queue, event: &Event) -> Result<()>;
    fn finish(&self, queue: &Queue) -> Result<()>;

    fn is_complete(&self, event: &Event) -> Result<bool>;
    fn wait(&self, event: &Event) -> Result<()>;
    fn elapsed(&self, start: &Event, end: &Event) -> Result<Duration>;
}

impl<D: hal::Device> Driver for D
where
    Buffer: Holds<D::Buffer>,
    Event: Holds<D::Event>,
    Kernel: Holds<D::Kernel>,
    Program: Holds<D::Program>,
    Queue: Holds<D::Queue>,
{
    fn info(&self) -> &DeviceInfo {
        hal::Device::info(self)
    }

    fn allocate(&self, byte_len: usize) -> Result<Buffer> {
        hal::Device::allocate(self, byte_len).map(Buffer::from)
    }

    fn new_queue(&self) -> Result<Queue> {
        hal::Device::new_queue(self).map(Queue::from)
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
        let arguments = arguments.iter().map(|argument| match *argument {
            Argument::Buffer(buffer) => hal::Argument::Region(Region::whole(buffer.get())),
            Argument::Region(buffer, at, len) => {
                let region = Region::whole(buffer.get()).slice(at, len);
                hal::Argument::Region(region.expect("a view lies within its buffer"))
            }
            Argument::Local(bytes) => hal::Argument::Local(bytes),
            Argument::Value(bytes) => hal::Argument::Value(bytes),
        });
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().launch(kernel.get(), launch, arguments) }
    }

    unsafe fn write(&self, queue: &Queue, (buffer, at): Place<'_>, from: &[u8]) -> Result<()> {
        let to = Region::whole(buffer.get()).slice(at, from.len())?;
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().write(to, from) }
    }

    unsafe fn read(&self, queue: &Queue, (buffer, at): Place<'_>, to: &mut [u8]) -> Result<()> {
        let from = Region::whole(buffer.get()).slice(at, to.len())?;
        // SAFETY: the caller keeps the same contract.
        unsafe { queue.get().read(from, to) }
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

    fn finish(&self, queue: &Queue) -> Result<()> {
        queue.get().finish()
    }

    fn is_complete(&self, event: &Event) -> Result<bool> {
        event.get().is_complete()
    }

    fn wait(&self, event: &Event) -> Result<()> {
        event.get().wait()
    }

    fn elapsed(&self, start: &Event, end: &Event) -> Result<Duration> {
        end.get().elapsed_since(start.get())
    }
}

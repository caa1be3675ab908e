//! The traits of a back end. Their associated types keep one back end's objects from another's.
//!
//! Every object keeps alive what it needs, so they can be dropped in any order, on any thread, and
//! while the device still uses them. No method and no destructor panics.

use crate::{Access, Argument, Buffer, BuildOptions, Command, DeviceId, DeviceInfo, ForeignMemory};
use crate::{Error, ErrorKind, Graph, GraphicsMemory, ImageFormat, KernelInfo, Launch};
use crate::{Region, Result, SharedMemory};
use std::{ffi::c_void, ptr::NonNull, time::Duration};

fn lacks<T>(what: &str) -> Result<T> {
    Err(Error::new(ErrorKind::Unavailable, format!("this back end has no {what}")))
}

/// A driver.
pub trait Backend {
    /// The driver's devices.
    type Device: Device;

    /// Lists the devices, loading the driver if need be.
    fn devices(&self) -> Result<Vec<DeviceInfo>>;

    /// Opens one of the listed devices.
    fn open(&self, id: DeviceId) -> Result<Self::Device>;

    /// Opens devices in one context, so that each can use the others' buffers and events.
    fn open_together(&self, ids: &[DeviceId]) -> Result<Vec<Self::Device>>;

    /// Takes up another library's queue, and opens its device in that library's context.
    ///
    /// # Safety
    /// `queue` is the driver's handle of a queue. If the driver does not count references to it and
    /// its context, they outlive all that is made from the result.
    unsafe fn adopt(
        &self,
        queue: *mut c_void,
    ) -> Result<(Self::Device, <Self::Device as Device>::Queue)>;
}

/// An open device.
pub trait Device: Send + Sync + 'static {
    /// Its memory.
    type Buffer: Buffer;
    /// Its events.
    type Event: Event;
    /// Its kernels.
    type Kernel: Kernel;
    /// Its page-locked host memory.
    type Pinned: Pinned;
    /// Its programs.
    type Program: Program<Kernel = Self::Kernel>;
    /// Its queues.
    type Queue: Queue<Buffer = Self::Buffer, Event = Self::Event, Kernel = Self::Kernel>;

    /// What the device is and can do.
    fn info(&self) -> &DeviceInfo;

    /// The driver's handle of its context.
    fn raw_context(&self) -> *mut c_void;

    /// Runs other libraries' calls with its context current, if the driver has such a notion.
    fn enter(&self, calls: &mut dyn FnMut()) -> Result<()>;

    /// Allocates uninitialised memory, aligned to at least 64 bytes. `byte_len` may be zero.
    ///
    /// Some drivers allocate at first use, and only then report that memory has run out.
    fn allocate(&self, byte_len: usize) -> Result<Self::Buffer>;

    /// Like [`allocate`](Self::allocate), with more of the driver's memory flags, if it has any.
    ///
    /// # Safety
    /// The buffer is used only as the flags allow.
    unsafe fn allocate_with_flags(&self, byte_len: usize, flags: u64) -> Result<Self::Buffer>;

    /// A buffer that is part of another, which several devices can write beside its siblings. The
    /// region is not empty, and starts at a multiple of [`DeviceInfo::region_alignment`].
    fn sub_buffer(&self, region: Region<'_, Self::Buffer>) -> Result<Self::Buffer>;

    /// A buffer over foreign memory, once the driver's record of that memory agrees. The buffer starts
    /// `lead` bytes early, which must be none unless [`DeviceInfo::region_alignment`] is 1.
    ///
    /// Host memory that the device cannot reach is [`Unavailable`](crate::ErrorKind::Unavailable). Some
    /// devices can once it is pinned.
    ///
    /// # Safety
    /// A handle is valid. The memory outlives the buffer and its uses, which never touch the lead.
    unsafe fn wrap(&self, memory: ForeignMemory, lead: usize) -> Result<Self::Buffer>;

    /// Allocates an uninitialised image. It is a buffer that no region may be made of: only
    /// [`Argument::Image`] and a queue's copies of images take it.
    fn allocate_image(&self, format: &ImageFormat) -> Result<Self::Buffer> {
        let _ = format;
        lacks("images")
    }

    /// Takes up a graphics API's memory. Where the driver cannot, this is [`Unavailable`](ErrorKind::Unavailable).
    ///
    /// # Safety
    /// Vulkan's memory is as it is described, on this device, and from a driver that has its
    /// [`driver_uuid`](DeviceInfo::driver_uuid). An OpenGL buffer keeps its store while the result lives, and its
    /// context is current whenever that is used or dropped.
    unsafe fn share(
        &self,
        memory: GraphicsMemory,
    ) -> Result<Box<dyn SharedMemory<Self::Queue, Self::Buffer>>> {
        drop(memory);
        lacks("way to share memory with graphics")
    }

    /// Takes up a semaphore that Vulkan has exported as an opaque file descriptor.
    ///
    /// # Safety
    /// It is a binary one, and on this device.
    #[cfg(unix)]
    unsafe fn import_semaphore(
        &self,
        fd: std::os::fd::OwnedFd,
    ) -> Result<Box<dyn crate::Semaphore<Self::Queue>>> {
        drop(fd);
        lacks("semaphores")
    }

    /// Allocates page-locked host memory, uninitialised and aligned to at least 64 bytes.
    fn allocate_pinned(&self, byte_len: usize) -> Result<Self::Pinned>;

    /// Locks the pages of existing host memory.
    ///
    /// # Safety
    /// The memory is writable, and outlives the result.
    unsafe fn pin(&self, memory: NonNull<[u8]>) -> Result<Self::Pinned>;

    /// Makes a queue, which runs its commands in order.
    fn new_queue(&self) -> Result<Self::Queue>;

    /// Takes up another library's queue, which must be in this device's context. A handle that means
    /// "the default queue" means this device's. By default, this is [`Unavailable`](ErrorKind::Unavailable).
    ///
    /// # Safety
    /// As for [`Backend::adopt`].
    unsafe fn adopt_queue(&self, queue: *mut c_void) -> Result<Self::Queue> {
        let message = format!("this back end cannot add the queue {queue:p} to an open device");
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    /// Compiles source text in the driver's own language.
    fn build(&self, source: &str, options: &BuildOptions) -> Result<Self::Program>;

    /// Loads a compiled program.
    ///
    /// # Safety
    /// Drivers trust binaries. This one must be whole, as [`Program::binary`] or the vendor's
    /// compiler gave it.
    unsafe fn load(&self, binary: &[u8], options: &BuildOptions) -> Result<Self::Program>;
}

/// Host memory that the device copies at full speed, without the host's help. It must not be dropped
/// during a copy, and dropping it may wait for the device.
pub trait Pinned: Send + Sync + 'static {
    /// Where it starts.
    fn address(&self) -> NonNull<u8>;
}

/// Compiled code.
pub trait Program: Send + Sync + 'static {
    /// Its kernels.
    type Kernel: Kernel;

    /// Finds a kernel by name. If there is none, the error is [`Invalid`](crate::ErrorKind::Invalid).
    fn kernel(&self, name: &str) -> Result<Self::Kernel>;

    /// The program in the form that [`Device::load`] takes.
    fn binary(&self) -> Result<Vec<u8>>;

    /// The bytes of a variable of the program, where the driver gives access to them.
    fn read_variable(&self, name: &str) -> Result<Vec<u8>>;

    /// Waits for the device, and overwrites the start of a variable of the program, where the driver
    /// gives access to them.
    fn write_variable(&self, name: &str, bytes: &[u8]) -> Result<()>;
}

/// An entry point of a program. Several threads may launch it at once.
pub trait Kernel: Send + Sync + 'static {
    /// Its limits.
    fn info(&self) -> &KernelInfo;

    /// How many of its work-groups a compute unit can run at once, if the driver says.
    fn resident_groups(&self, group_size: usize, local_bytes: usize) -> Result<Option<usize>>;
}

/// A point in a queue.
pub trait Event: Send + Sync + 'static {
    /// Whether the queue has passed this point.
    fn is_complete(&self) -> Result<bool>;

    /// Blocks until the queue has passed this point.
    fn wait(&self) -> Result<()>;

    /// The device's time from `start` to this event. Both must be complete, and come from
    /// [`Queue::record_timed`].
    fn elapsed_since(&self, start: &Self) -> Result<Duration>;
}

/// A sequence of commands that the device runs in order.
///
/// # The rule for memory
/// Every unsafe method requires that its regions belong to this queue's context, and that while the
/// command runs nothing else writes what it touches or reads what it writes. Empty regions and
/// empty launches do nothing.
pub trait Queue: Send + Sync + 'static {
    /// The device's memory.
    type Buffer: Buffer;
    /// The device's events.
    type Event: Event;
    /// The device's kernels.
    type Kernel: Kernel;

    /// The driver's handle.
    fn raw(&self) -> *mut c_void;

    /// Enqueues a kernel.
    ///
    /// # Safety
    /// The rule for memory holds. The arguments match the kernel's parameters, each region starts
    /// at a multiple of [`DeviceInfo::region_alignment`], and the kernel stays within them.
    unsafe fn launch<'a>(
        &self,
        kernel: &Self::Kernel,
        launch: &Launch,
        arguments: impl Iterator<Item = Argument<'a, Self::Buffer>>,
    ) -> Result<()>;

    /// Enqueues a copy from the host, and returns once `from` has been read.
    ///
    /// # Safety
    /// The rule for memory holds, and both sides have the same length.
    unsafe fn write(&self, to: Region<'_, Self::Buffer>, from: &[u8]) -> Result<()>;

    /// Copies to the host, and returns once `to` is filled.
    ///
    /// # Safety
    /// The rule for memory holds, and both sides have the same length.
    unsafe fn read(&self, from: Region<'_, Self::Buffer>, to: &mut [u8]) -> Result<()>;

    /// Enqueues a copy from the host. Unless that memory is [`Pinned`], this may wait.
    ///
    /// # Safety
    /// The rule for memory holds on both sides, and `from` stays valid until the copy has run.
    unsafe fn start_write(&self, to: Region<'_, Self::Buffer>, from: *const u8) -> Result<()>;

    /// Enqueues a copy to the host. Unless that memory is [`Pinned`], this may wait.
    ///
    /// # Safety
    /// The rule for memory holds on both sides, and `to` stays valid until the copy has run.
    unsafe fn start_read(&self, from: Region<'_, Self::Buffer>, to: *mut u8) -> Result<()>;

    /// Enqueues a fill with copies of a pattern of 1, 2 or 4 bytes.
    ///
    /// # Safety
    /// The rule for memory holds, and the region's offset and length are multiples of the pattern's.
    unsafe fn fill(&self, to: Region<'_, Self::Buffer>, pattern: &[u8]) -> Result<()>;

    /// Enqueues the mapping of a region, which is not empty, into the host's memory. Once that has run,
    /// the host can use the address. There is none if the driver cannot map this buffer.
    ///
    /// # Safety
    /// The rule for memory holds, as if the host's access were a command that runs until `unmap`.
    unsafe fn map(
        &self,
        region: Region<'_, Self::Buffer>,
        access: Access,
    ) -> Result<Option<NonNull<u8>>>;

    /// Enqueues the end of a mapping.
    ///
    /// # Safety
    /// `address` came from mapping this buffer, and is not used again.
    unsafe fn unmap(&self, buffer: &Self::Buffer, address: NonNull<u8>) -> Result<()>;

    /// Enqueues the move of a buffer to this queue's device from another in its context.
    ///
    /// # Safety
    /// The rule for memory holds, as for a write.
    unsafe fn migrate(&self, buffer: &Self::Buffer) -> Result<()>;

    /// Enqueues a copy within the context.
    ///
    /// # Safety
    /// The rule for memory holds, and the regions have the same length and do not overlap.
    unsafe fn copy(
        &self,
        from: Region<'_, Self::Buffer>,
        to: Region<'_, Self::Buffer>,
    ) -> Result<()>;

    /// Enqueues a copy to all of an image, of pixels that lie row after row with no gaps.
    ///
    /// # Safety
    /// The rule for memory holds. The region has the image's length, and starts at a multiple of a pixel's.
    unsafe fn copy_to_image(
        &self,
        from: Region<'_, Self::Buffer>,
        image: &Self::Buffer,
    ) -> Result<()> {
        let _ = (from, image);
        lacks("images")
    }

    /// The opposite of [`copy_to_image`](Self::copy_to_image).
    ///
    /// # Safety
    /// As for `copy_to_image`.
    unsafe fn copy_from_image(
        &self,
        image: &Self::Buffer,
        to: Region<'_, Self::Buffer>,
    ) -> Result<()> {
        let _ = (image, to);
        lacks("images")
    }

    /// Makes a graph of some commands for this queue's context, if the driver has graphs.
    ///
    /// # Safety
    /// The arguments of each launch match its kernel's parameters.
    unsafe fn new_graph(
        &self,
        commands: &[Command<'_, Self::Buffer, Self::Kernel>],
    ) -> Result<Option<Box<dyn Graph<Self>>>>
    where
        Self: Sized,
    {
        let _ = commands;
        Ok(None)
    }

    /// Marks the point after everything enqueued so far.
    fn record(&self) -> Result<Self::Event>;

    /// Like [`record`](Self::record), and also takes the time, which may cost more.
    fn record_timed(&self) -> Result<Self::Event>;

    /// Makes later commands wait for an event of another queue, without blocking the host.
    fn wait_for(&self, event: &Self::Event) -> Result<()>;

    /// Blocks until everything enqueued so far has finished.
    fn finish(&self) -> Result<()>;

    /// Whether another library is capturing this queue's commands into a graph, to run them later and
    /// perhaps often. Meanwhile the queue cannot be waited for, nor wait for other queues' events.
    fn is_captured(&self) -> Result<bool> {
        Ok(false)
    }

    /// Keeps a value until the graph that is being captured has been destroyed, and every run of it is
    /// over. Dropping the value must not call the driver.
    fn keep_with_graph(&self, kept: Box<dyn Send>) -> Result<()> {
        drop(kept);
        Err(Error::new(ErrorKind::Invalid, "the queue is not being captured"))
    }
}

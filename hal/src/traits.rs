//! The traits of a back end. Their associated types keep one back end's objects from another's.
//!
//! Every object keeps alive what it needs, so they can be dropped in any order, on any thread, and
//! while the device still uses them. No method and no destructor panics.

use crate::{Argument, BuildOptions, DeviceId, DeviceInfo, KernelInfo, Launch, Region, Result};
use std::time::Duration;

/// A driver.
pub trait Backend {
    /// The driver's devices.
    type Device: Device;

    /// Lists the devices, loading the driver if need be.
    fn devices(&self) -> Result<Vec<DeviceInfo>>;

    /// Opens one of the listed devices.
    fn open(&self, id: DeviceId) -> Result<Self::Device>;
}

/// An open device.
pub trait Device: Send + Sync + 'static {
    /// Its memory.
    type Buffer: Buffer;
    /// Its events.
    type Event: Event;
    /// Its kernels.
    type Kernel: Kernel;
    /// Its programs.
    type Program: Program<Kernel = Self::Kernel>;
    /// Its queues.
    type Queue: Queue<Buffer = Self::Buffer, Event = Self::Event, Kernel = Self::Kernel>;

    /// What the device is and can do.
    fn info(&self) -> &DeviceInfo;

    /// Allocates uninitialised memory, aligned to at least 64 bytes. `byte_len` may be zero.
    ///
    /// Some drivers allocate at first use, and only then report that memory has run out.
    fn allocate(&self, byte_len: usize) -> Result<Self::Buffer>;

    /// Makes a queue, which runs its commands in order.
    fn new_queue(&self) -> Result<Self::Queue>;

    /// Compiles source text in the driver's own language.
    fn build(&self, source: &str, options: &BuildOptions) -> Result<Self::Program>;

    /// Loads a compiled program.
    ///
    /// # Safety
    /// Drivers trust binaries. This one must be whole, as [`Program::binary`] or the vendor's
    /// compiler gave it.
    unsafe fn load(&self, binary: &[u8], options: &BuildOptions) -> Result<Self::Program>;
}

/// An allocation of device memory. Dropping it may wait for the device.
pub trait Buffer: Send + Sync + 'static {
    /// The size that was asked for.
    fn byte_len(&self) -> usize;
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
/// Every unsafe method requires that its regions belong to this queue's device, and that while the
/// command runs nothing else writes what it touches or reads what it writes. Empty regions and
/// empty launches do nothing.
pub trait Queue: Send + Sync + 'static {
    /// The device's memory.
    type Buffer: Buffer;
    /// The device's events.
    type Event: Event;
    /// The device's kernels.
    type Kernel: Kernel;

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

    /// Enqueues a copy within the device.
    ///
    /// # Safety
    /// The rule for memory holds, and the regions have the same length and do not overlap.
    unsafe fn copy(
        &self,
        from: Region<'_, Self::Buffer>,
        to: Region<'_, Self::Buffer>,
    ) -> Result<()>;

    /// Marks the point after everything enqueued so far.
    fn record(&self) -> Result<Self::Event>;

    /// Like [`record`](Self::record), and also takes the time, which may cost more.
    fn record_timed(&self) -> Result<Self::Event>;

    /// Makes later commands wait for an event of another queue, without blocking the host.
    fn wait_for(&self, event: &Self::Event) -> Result<()>;

    /// Blocks until everything enqueued so far has finished.
    fn finish(&self) -> Result<()>;
}

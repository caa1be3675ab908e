//! Arrays across the ranks of an MPI program. This needs the feature `mpi`.
//!
//! ```no_run
//! use cluda::mpi::{self, World};
//! use cluda::prelude::*;
//!
//! let universe = mpi::initialize().expect("MPI starts once");
//! let device = mpi::local_device(&universe.world())?;
//! let world = World::new(universe.world(), &device)?;
//!
//! let x = Array::full(&device, [1000], world.rank() as f32)?;
//! let total = world.sum(&x * &x)?.item()?; // Over every rank's part.
//! let running = world.cumsum(&x)?;
//! # Ok::<(), cluda::Error>(())
//! ```

mod agreement;
mod collectives;
mod folds;
mod halo;
mod messages;
mod parcel;
mod partition;
mod request;
mod solvers;
mod sparse;
mod split_matrix;
mod wire;

pub use messages::{Peer, Receiving, Sending};
/// From the `mpi` crate, which a program needs no dependency of its own on.
pub use mpi::{environment::Universe, initialize, topology::SimpleCommunicator};
pub use sparse::DistributedCsr;

use crate::error::{ensure, error};
use crate::runtime::list_devices;
use crate::term::Storage;
use crate::{Api, Config, Device, Pinned, Result};
use mpi::traits::Communicator;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::mem::ManuallyDrop;

/// Opens the [configured](Device::from_config) device. Where a machine has several that fit as well,
/// its ranks take them in turn. Every rank of the communicator must call this.
///
/// # Errors
/// As for [`World::new`] and [`Device::from_config`].
pub fn local_device(communicator: &SimpleCommunicator) -> Result<Device> {
    wire::check_thread()?;
    let local_rank = communicator.split_shared(0).rank() as usize;
    Config::discover().and_then(|config| Device::select(&config, local_rank)).map_err(list_devices)
}

/// A communicator, and this rank's device.
///
/// Every call waits for the arrays that it sends. What it is given can be any view or expression, and
/// travels in row-major order. Ranks may use different back ends.
///
/// Every rank must make a collective call, in the same order. If one rank's arguments are wrong, or
/// the ranks' disagree, all get an error.
pub struct World {
    /// Carries users' own messages, so that other programs can be their peers.
    communicator: ManuallyDrop<SimpleCommunicator>,
    /// Carry those of collectives, and the solvers' sums. The first collective makes both.
    private: ManuallyDrop<OnceCell<[SimpleCommunicator; 2]>>,
    rank: usize,
    size: usize,
    max_tag: i32,
    device: Device,
    is_direct: bool,
    /// How many halos have been given tags.
    halos: Cell<i32>,
    /// Host buffers between uses.
    spare: RefCell<Vec<Pinned<u8>>>,
    /// Receives that have no message yet, oldest first. These also keep a world on its own thread, as
    /// MPI may need.
    expected: RefCell<Vec<request::Expected>>,
}

impl World {
    /// Pairs a communicator with the device that this rank's arrays are on.
    ///
    /// # Errors
    /// If MPI is not running, or does not allow calls from this thread.
    pub fn new(communicator: SimpleCommunicator, device: &Device) -> Result<Self> {
        wire::check_thread()?;
        Ok(Self {
            private: ManuallyDrop::default(),
            rank: communicator.rank() as usize,
            size: communicator.size() as usize,
            max_tag: wire::max_tag(),
            communicator: ManuallyDrop::new(communicator),
            is_direct: device.info().id.api == Api::Cuda
                && device.entered(wire::takes_cuda_pointers)?,
            device: device.clone(),
            halos: Cell::new(0),
            spare: RefCell::default(),
            expected: RefCell::default(),
        })
    }

    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether MPI is given device pointers, which it is if it says that it takes them. Otherwise
    /// messages go through pinned host memory.
    pub fn is_direct(&self) -> bool {
        self.is_direct
    }

    fn check_rank(&self, rank: usize) -> Result<i32> {
        let size = self.size;
        (rank < size)
            .then_some(rank as i32)
            .ok_or_else(|| error!(Index, "there is no rank {rank} among {size}"))
    }

    fn check_device(&self, array: &Storage) -> Result<()> {
        let (own, other) = (&self.device, array.queue().device());
        ensure!(
            own == other,
            Invalid,
            "this rank's world is on {own}, but the array is on {other}"
        );
        Ok(())
    }

    fn check_tag(&self, tag: u16) -> Result<()> {
        let max = self.max_tag;
        ensure!(i32::from(tag) <= max, Mpi, "this MPI library takes tags up to {max}, not {tag}");
        Ok(())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // Freeing a communicator after MPI has shut down would abort the program.
        if wire::check_running().is_ok() {
            // SAFETY: neither is used again.
            unsafe {
                ManuallyDrop::drop(&mut self.private);
                ManuallyDrop::drop(&mut self.communicator);
            }
        }
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "World(rank {} of {}, on {})", self.rank, self.size, self.device.info().id)
    }
}

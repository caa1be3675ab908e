//! The limit on tags. Open MPI's is high, so this program stands in for the call that reports it.

use crate::{Outcome, assert_fails};
use cluda::mpi::{SimpleCommunicator, World};
use cluda::prelude::*;
use mpi::ffi;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static LOWEST_LIMIT: c_int = 32_767;
static IS_LIMIT_LOWEST: AtomicBool = AtomicBool::new(false);

/// MPI lets a program replace any of its calls, and keeps the real one under the prefix `PMPI`.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Comm_get_attr(
    communicator: ffi::MPI_Comm,
    key: c_int,
    value: *mut c_void,
    is_set: *mut c_int,
) -> c_int {
    // SAFETY: the arguments are the real call's, in which `value` has room for an address.
    unsafe {
        let status = ffi::PMPI_Comm_get_attr(communicator, key, value, is_set);
        if key == ffi::MPI_TAG_UB as c_int && IS_LIMIT_LOWEST.load(Relaxed) {
            value.cast::<&c_int>().write(&LOWEST_LIMIT);
        }
        status
    }
}

pub fn limits(world: &World, device: &Device) -> Outcome {
    let peer = |tag: u16| (world.rank(), tag);
    let x = Array::arange(device, 1..4)?;
    let mut y = Array::<i32>::zeros(device, [3])?;
    world.exchange(&x, peer(u16::MAX), &mut y, peer(u16::MAX))?;
    assert_eq!(y.to_vec()?, [1, 2, 3]);

    IS_LIMIT_LOWEST.store(true, Relaxed);
    let limited = World::new(SimpleCommunicator::world(), device)?;
    limited.exchange(-&x, peer(32_767), &mut y, peer(32_767))?;
    assert_eq!(y.to_vec()?, [-1, -2, -3]);
    let expected = "takes tags up to 32767, not 32768";
    assert_fails(limited.start_send(&x, peer(32_768)), expected);
    assert_fails(limited.start_receive(y, peer(32_768)), expected);
    Ok(())
}

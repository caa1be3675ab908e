//! The memory that MPI reads a message from or writes it to.

use super::World;
use crate::runtime::Use;
use crate::term::{Formula, Storage};
use crate::{Pinned, Result, ops};
use cluda_kernels::ir::Type;
use std::ffi::c_void;
use std::ptr;

/// How many idle host buffers a world keeps.
const SPARE: usize = 16;

/// Elements in row-major order, which no device is using.
pub(super) struct Parcel<'w> {
    world: &'w World,
    pub(super) ty: Type,
    pub(super) byte_len: usize,
    /// One of these has the elements.
    device: Option<Storage>,
    host: Option<Pinned<u8>>,
}

impl World {
    /// A parcel of an array's elements. It may be their own memory, so they must not change meanwhile.
    pub(super) fn pack(&self, array: &Storage) -> Result<Parcel<'_>> {
        let packed = ops::transfer::packed(array)?;
        let mut parcel = self.parcel(array, || Ok(packed.clone().into_owned()), Use::Read)?;
        parcel.copy(&packed, Use::Read).map(|()| parcel)
    }

    /// A parcel with room for an array's elements, so that a message of the wrong size leaves them alone.
    pub(super) fn empty_parcel(&self, like: &Storage) -> Result<Parcel<'_>> {
        self.parcel(like, || Storage::uninit(like.queue(), like.ty(), like.shape()), Use::Write)
    }

    fn parcel(
        &self,
        like: &Storage,
        on_device: impl FnOnce() -> Result<Storage>,
        usage: Use,
    ) -> Result<Parcel<'_>> {
        self.check_device(like)?;
        let (own, byte_len) = (&self.device, like.byte_len());
        let mut parcel = Parcel { world: self, ty: like.ty(), byte_len, device: None, host: None };
        if self.is_direct && byte_len > 0 {
            // MPI knows nothing of our queues.
            let array = parcel.device.insert(on_device()?);
            array.queue().take_turn(array.allocation(), usage)?;
            array.queue().finish()?;
        } else {
            let mut spare = self.spare.borrow_mut();
            let fitting = (0..spare.len())
                .filter(|&at| spare[at].len() >= byte_len)
                .min_by_key(|&at| spare[at].len());
            parcel.host = Some(
                fitting.map_or_else(|| Pinned::zeros(own, byte_len), |at| Ok(spare.remove(at)))?,
            );
        }
        Ok(parcel)
    }
}

impl Parcel<'_> {
    pub(super) fn address(&mut self) -> *mut c_void {
        match (&self.device, &mut self.host) {
            (Some(array), _) => {
                array.allocation().buffer().raw().wrapping_byte_add(array.byte_offset())
            }
            (_, host) => host.as_mut().map_or(ptr::null_mut(), |host| host.as_mut_ptr().cast()),
        }
    }

    /// Overwrites an array of the shape that it was made for.
    pub(super) fn unpack(mut self, to: &Storage) -> Result<()> {
        match &self.device {
            Some(array) => ops::evaluate::assign(to, Formula::load(array)),
            None => ops::transfer::write_packed(to, |packed| self.copy(packed, Use::Write)),
        }
    }

    /// Copies between its host memory, if it has any, and an array that is used so.
    fn copy(&mut self, packed: &Storage, usage: Use) -> Result<()> {
        let Some(host) = self.host.as_mut().filter(|_| self.byte_len > 0) else { return Ok(()) };
        // SAFETY: the queue finishes before the memory is used again.
        let started = unsafe {
            packed.queue().start_copy(packed.start(), usage, &raw mut host[..self.byte_len])
        };
        started.and(packed.queue().finish())
    }
}

impl Drop for Parcel<'_> {
    fn drop(&mut self) {
        let mut spare = self.world.spare.borrow_mut();
        spare.extend(self.host.take());
        if spare.len() > SPARE {
            spare.remove(0);
        }
    }
}

//! The exchange of a vector's *halo*: the elements that other ranks own, and this rank's rows of a matrix need.

use super::World;
use super::request::Way;
use super::wire::Channel;
use crate::error::ensure;
use crate::ops::evaluate::eval;
use crate::ops::gather::take_clamped;
use crate::ops::transfer::{download, upload};
use crate::term::{Formula, Storage};
use crate::{Pinned, Result};
use cluda_kernels::ir::Type;
use std::cell::RefCell;
use std::ops::Range;

pub(super) struct Halo<'w> {
    world: &'w World,
    /// No other halo's messages have this tag, so a message always has the size that its receiver expects.
    tag: i32,
    /// This rank's elements that the others need, in order of rank.
    wanted: Storage,
    /// What the last exchange brought, in order of rank.
    values: Storage,
    outgoing: RefCell<Mailbag>,
    incoming: RefCell<Mailbag>,
}

/// Host memory for one direction's messages. It is allocated once, so a rank that has failed can still do its part.
struct Mailbag {
    bytes: Pinned<u8>,
    /// Each neighbour, and its bytes.
    messages: Vec<(usize, Range<usize>)>,
}

impl Mailbag {
    fn new(world: &World, ty: Type, counts: &[usize]) -> Result<RefCell<Self>> {
        let (mut messages, mut end) = (Vec::new(), 0);
        for (rank, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            messages.push((rank, end..end + count * ty.size()));
            end += count * ty.size();
        }
        Ok(Self { bytes: Pinned::zeros(&world.device, end)?, messages }.into())
    }
}

impl<'w> Halo<'w> {
    /// Collective: takes the `u32` indices that this rank needs within each other's part, in order of rank, and their counts.
    pub(super) fn new(
        world: &'w World,
        ty: Type,
        needed: Result<(Storage, Vec<usize>)>,
    ) -> Result<Self> {
        let (wanted, sent) = world.swap_parts(needed.clone())?;
        let (needed, received) = needed?;
        // The ranks have all come this far, so their counts stay equal.
        let tag = world.halos.get().saturating_add(1);
        world.halos.set(tag);
        let allocate = || {
            let most = world.max_tag;
            ensure!(tag < most, Mpi, "a `World` of this MPI library can make only {most} matrices");
            let values = Storage::uninit(needed.queue(), ty, needed.shape())?;
            let (outgoing, incoming) =
                (Mailbag::new(world, ty, &sent)?, Mailbag::new(world, ty, &received)?);
            Ok((Self { world, tag, wanted, values, outgoing, incoming }, (tag, ty.name()), []))
        };
        Ok(world.agree("DistributedCsr::new", allocate())?.0)
    }

    /// Collective: exchanges the halo of a vector, calls `meanwhile` while the messages travel, and gives the halo.
    ///
    /// A rank that fails still sends and receives, so that none is left waiting. Only that rank gets an error, and the others get
    /// stale values: the caller must tell them.
    pub(super) fn exchange(
        &self,
        part: Result<&Storage>,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<&Storage> {
        let (mut outgoing, mut incoming) = (self.outgoing.borrow_mut(), self.incoming.borrow_mut());
        let packed = part.and_then(|part| {
            let picked = take_clamped(Formula::load(part), 0, Formula::load(&self.wanted))?;
            download(&eval(picked)?, &mut outgoing.bytes)
        });
        let mut requests = Vec::new();
        for (way, bag) in [(Way::In, &mut *incoming), (Way::Out, &mut *outgoing)] {
            let (start, channel) = (bag.bytes.as_mut_ptr(), Channel::Private { tag: self.tag });
            for (rank, bytes) in &bag.messages {
                let memory = (start.wrapping_add(bytes.start).cast(), bytes.len());
                // SAFETY: the requests are dropped before the bags are used again. Both ranks have the size from one count.
                requests.push(unsafe {
                    self.world.post_memory(memory, self.values.ty(), way, *rank, channel)
                }?);
            }
        }
        let own = packed.and_then(|()| meanwhile());
        requests.into_iter().try_for_each(|mut request| request.wait())?;
        own.and_then(|()| upload(&self.values, &incoming.bytes)).map(|()| &self.values)
    }
}

//! Messages on their way.
//!
//! Open MPI can write past a buffer when a message is too long for it. So a receive whose size the sender
//! has not agreed is not posted: it stays here until a probe finds its message and tells its size. Every
//! wait goes on probing for such receives, so they behave as if they had been posted.

use super::World;
use super::parcel::Parcel;
use super::wire::{Channel, with_datatype};
use crate::Result;
use crate::error::{ensure, error};
use cluda_kernels::ir::Type;
use mpi::ffi::{self, MPI_Comm, MPI_Request};
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Out,
    In,
}

/// Dropping it withdraws a receive that has no message yet, and otherwise waits.
pub(super) struct Posted<'w> {
    world: &'w World,
    channel: Channel,
    state: Rc<RefCell<State>>,
}

enum State {
    Unmatched,
    /// With what it will come to, and the memory that takes a message of the wrong size.
    Active {
        raw: MPI_Request,
        outcome: Result<()>,
        _bin: Vec<u8>,
    },
    Over(Result<()>),
}

/// A receive that has no message yet.
pub(super) struct Expected {
    source: (c_int, u16),
    buffer: *mut c_void,
    ty: Type,
    byte_len: usize,
    state: Rc<RefCell<State>>,
}

impl World {
    /// # Safety
    /// The call starts a request, whose memory outlives the result unless both are forgotten.
    pub(super) unsafe fn start(
        &self,
        channel: Channel,
        call: impl FnOnce(MPI_Comm, &mut MPI_Request) -> c_int,
    ) -> Result<Posted<'_>> {
        // SAFETY: a request is a plain handle, which the call overwrites.
        let mut raw = unsafe { zeroed() };
        self.call("start a message", channel, |communicator| call(communicator, &mut raw))?;
        let state = State::Active { raw, outcome: Ok(()), _bin: Vec::new() };
        Ok(Posted { world: self, channel, state: Rc::new(state.into()) })
    }

    /// Starts to send a parcel, or to fill it.
    ///
    /// # Safety
    /// The parcel outlives the request, unless both are forgotten. On the private channel, the two ranks'
    /// parcels have one size.
    pub(super) unsafe fn post(
        &self,
        parcel: &mut Parcel,
        way: Way,
        rank: usize,
        channel: Channel,
    ) -> Result<Posted<'_>> {
        // SAFETY: the caller keeps the same contract.
        unsafe {
            self.post_memory((parcel.address(), parcel.byte_len), parcel.ty, way, rank, channel)
        }
    }

    /// Like [`post`](Self::post), for the bytes of some elements.
    ///
    /// # Safety
    /// As for `post`.
    pub(super) unsafe fn post_memory(
        &self,
        (buffer, byte_len): (*mut c_void, usize),
        ty: Type,
        way: Way,
        rank: usize,
        channel: Channel,
    ) -> Result<Posted<'_>> {
        let peer = self.check_rank(rank)?;
        if let (Way::In, Channel::User { tag }) = (way, channel) {
            let state = Rc::new(RefCell::new(State::Unmatched));
            self.expected.borrow_mut().push(Expected {
                source: (peer, tag),
                buffer,
                ty,
                byte_len,
                state: state.clone(),
            });
            return Ok(Posted { world: self, channel, state });
        }
        let tag = match channel {
            Channel::User { tag } => tag.into(),
            Channel::Private { tag } => tag,
            Channel::Sums => 0,
        };
        // SAFETY: the count and the type describe the memory, which the caller keeps.
        unsafe {
            self.start(channel, |communicator, request| {
                with_datatype(ty, byte_len, |count, datatype| match way {
                    Way::Out => {
                        ffi::MPI_Isend(buffer, count, datatype, peer, tag, communicator, request)
                    }
                    Way::In => {
                        ffi::MPI_Irecv(buffer, count, datatype, peer, tag, communicator, request)
                    }
                })
            })
        }
    }

    /// Gives messages that have come to the receives that expect them. Says whether any still wait.
    fn match_arrivals(&self) -> bool {
        let mut waiting = Vec::new();
        self.expected.borrow_mut().retain(|expected| {
            // Of two receives from one source, the earlier gets the earlier message.
            let found = if waiting.contains(&expected.source) {
                Ok(State::Unmatched)
            } else {
                self.probe(expected)
            };
            let mut state = expected.state.borrow_mut();
            *state = found.unwrap_or_else(|error| State::Over(Err(error)));
            let still_waits = matches!(*state, State::Unmatched);
            waiting.extend(still_waits.then_some(expected.source));
            still_waits
        });
        !waiting.is_empty()
    }

    fn probe(
        &self,
        &Expected { source: (rank, tag), buffer, ty, byte_len, .. }: &Expected,
    ) -> Result<State> {
        let (channel, attempt) = (Channel::User { tag }, "receive a message");
        // SAFETY: MPI's handles and statuses are plain data. The message goes to memory of its own size,
        // which its request's owner or state keeps.
        unsafe {
            let (mut has_come, mut message, mut status, mut got, mut raw) =
                (0, zeroed(), zeroed(), 0, zeroed());
            self.call(attempt, channel, |communicator| {
                ffi::MPI_Improbe(
                    rank,
                    tag.into(),
                    communicator,
                    &mut has_come,
                    &mut message,
                    &mut status,
                )
            })?;
            if has_come == 0 {
                return Ok(State::Unmatched);
            }
            ffi::MPI_Get_elements_x(&status, ffi::RSMPI_UINT8_T, &mut got);
            let (got, fits) = (got as usize, got as usize == byte_len);
            // A message of the wrong size is still taken, so that its sender can go on.
            let mut bin = Vec::<u8>::new();
            ensure!(
                fits || bin.try_reserve_exact(got).is_ok(),
                OutOfMemory,
                "the host has no room for a stray message of {got} bytes"
            );
            let (buffer, ty) =
                if fits { (buffer, ty) } else { (bin.as_mut_ptr().cast(), Type::U8) };
            self.call(attempt, channel, |_| {
                with_datatype(ty, got, |count, datatype| {
                    ffi::MPI_Imrecv(buffer, count, datatype, &mut message, &mut raw)
                })
            })?;
            let wrong = || {
                error!(
                    Mpi,
                    "the message from rank {rank} has {got} bytes, not the {byte_len} of its array"
                )
            };
            Ok(State::Active { raw, outcome: fits.then_some(()).ok_or_else(wrong), _bin: bin })
        }
    }
}

impl Posted<'_> {
    pub(super) fn is_complete(&mut self) -> bool {
        self.world.match_arrivals();
        // SAFETY: the request is active.
        self.advance(|raw, is_over| unsafe {
            ffi::MPI_Test(raw, is_over, ffi::RSMPI_STATUS_IGNORE)
        })
        .is_some()
    }

    pub(super) fn wait(&mut self) -> Result<()> {
        while self.world.match_arrivals() && !self.is_complete() {}
        // SAFETY: the request is active.
        let outcome =
            self.advance(|raw, _| unsafe { ffi::MPI_Wait(raw, ffi::RSMPI_STATUS_IGNORE) });
        outcome.expect("a request is matched once no receive is waiting")
    }

    /// Tests or waits, and gives the outcome if it is over.
    fn advance(
        &self,
        call: impl FnOnce(&mut MPI_Request, &mut c_int) -> c_int,
    ) -> Option<Result<()>> {
        let (mut state, mut is_over) = (self.state.borrow_mut(), 1);
        if let State::Active { raw, outcome, .. } = &mut *state {
            let called =
                self.world.call("pass a message", self.channel, |_| call(raw, &mut is_over));
            if is_over != 0 || called.is_err() {
                *state = State::Over(called.and(outcome.clone()));
            }
        }
        if let State::Over(outcome) = &*state { Some(outcome.clone()) } else { None }
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.world
            .expected
            .borrow_mut()
            .retain(|expected| !Rc::ptr_eq(&expected.state, &self.state));
        if matches!(*self.state.borrow(), State::Active { .. }) {
            let _ = self.wait();
        }
    }
}

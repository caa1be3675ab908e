//! Messages from one rank to another.

use super::World;
use super::parcel::Parcel;
use super::request::{Posted, Way};
use super::wire::Channel;
use crate::ops::evaluate::{eval, in_memory};
use crate::term::Storage;
use crate::{Array, ArrayViewMut, Element, Expr, Refused, Result};
use std::fmt;

/// The other end of a message: a rank, or a rank and a tag. The tag is otherwise 0.
///
/// A rank may be an `Option`. With `None`, as at the edge of a grid, the message is left out.
///
/// Every MPI library takes tags up to 32,767. One above the library's `MPI_TAG_UB` is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    rank: Option<usize>,
    tag: u16,
}

macro_rules! peers {
    ($($rank:ty),*) => {$(
        impl From<$rank> for Peer {
            fn from(rank: $rank) -> Self {
                Self { rank: rank.into(), tag: 0 }
            }
        }

        impl From<($rank, u16)> for Peer {
            fn from((rank, tag): ($rank, u16)) -> Self {
                Self { rank: rank.into(), tag }
            }
        }
    )*};
}

peers!(usize, Option<usize>);

/// A message and its memory.
struct Flight<'w> {
    /// It must end before the parcel goes, so it is declared first.
    request: Posted<'w>,
    parcel: Parcel<'w>,
}

impl World {
    /// Sends elements as one message, of MPI's type for them if it has one, and otherwise of bytes.
    ///
    /// # Errors
    /// If there is no such rank or tag, or the expression is wrong.
    #[track_caller]
    pub fn send<'a, T: Element>(
        &self,
        values: impl Into<Expr<'a, T>>,
        to: impl Into<Peer>,
    ) -> Result<()> {
        Sending(self.launch(&in_memory(values.into().into_formula()?)?, Way::Out, to.into())?)
            .wait()
    }

    /// Like [`send`](Self::send), but returns without waiting for the other rank. It sends the values as
    /// they are now.
    #[track_caller]
    pub fn start_send<'a, T: Element>(
        &self,
        values: impl Into<Expr<'a, T>>,
        to: impl Into<Peer>,
    ) -> Result<Sending<'_>> {
        let values = values.into().into_formula()?;
        let values = if self.is_direct { eval(values) } else { in_memory(values) };
        self.launch(&values?, Way::Out, to.into()).map(Sending)
    }

    /// Waits for a message, and overwrites an array or a view with it.
    ///
    /// # Errors
    /// If there is no such rank or tag, or the message has another size. The message has then been used up,
    /// and the elements are unchanged.
    #[track_caller]
    pub fn receive_into<'a, T: Element>(
        &self,
        out: impl Into<ArrayViewMut<'a, T>>,
        from: impl Into<Peer>,
    ) -> Result<()> {
        let out = out.into().storage;
        land(self.launch(&out, Way::In, from.into())?, &out)
    }

    /// Like [`receive_into`](Self::receive_into), but returns at once, and owns the array meanwhile.
    ///
    /// The message is taken up during this world's calls, not during other calls to MPI.
    #[track_caller]
    pub fn start_receive<T: Element>(
        &self,
        array: Array<T>,
        from: impl Into<Peer>,
    ) -> Result<Receiving<'_, T>, Refused<Array<T>>> {
        Refused::unless(array, |array| self.launch(&array.storage, Way::In, from.into()))
            .map(|(array, flight)| Receiving { flight, array })
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    ///
    /// # Errors
    /// As for [`send`](Self::send) and [`receive_into`](Self::receive_into).
    #[track_caller]
    pub fn exchange<'a, 'b, T: Element>(
        &self,
        values: impl Into<Expr<'a, T>>,
        to: impl Into<Peer>,
        out: impl Into<ArrayViewMut<'b, T>>,
        from: impl Into<Peer>,
    ) -> Result<()> {
        let (values, out) = (in_memory(values.into().into_formula()?)?, out.into().storage);
        let incoming = self.launch(&out, Way::In, from.into())?;
        let outgoing = Sending(self.launch(&values, Way::Out, to.into())?);
        land(incoming, &out).and(outgoing.wait())
    }

    fn launch(
        &self,
        array: &Storage,
        way: Way,
        Peer { rank, tag }: Peer,
    ) -> Result<Option<Flight<'_>>> {
        self.check_tag(tag)?;
        let Some(rank) = rank else { return Ok(None) };
        let mut parcel = if way == Way::Out { self.pack(array) } else { self.empty_parcel(array) }?;
        // SAFETY: a flight keeps both, and ends the request first.
        let request = unsafe { self.post(&mut parcel, way, rank, Channel::User { tag }) }?;
        Ok(Some(Flight { request, parcel }))
    }
}

fn land(flight: Option<Flight<'_>>, out: &Storage) -> Result<()> {
    let Some(mut flight) = flight else { return Ok(()) };
    flight.request.wait().and_then(|()| flight.parcel.unpack(out))
}

fn has_landed(flight: &mut Option<Flight<'_>>) -> bool {
    flight.as_mut().is_none_or(|flight| flight.request.is_complete())
}

/// A message that is being sent. MPI cannot call one back, so dropping this waits for it.
#[must_use = "dropping it waits for the message"]
pub struct Sending<'w>(Option<Flight<'w>>);

impl Sending<'_> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&mut self) -> bool {
        has_landed(&mut self.0)
    }

    /// Waits until the message has left.
    ///
    /// # Errors
    /// If MPI fails.
    pub fn wait(self) -> Result<()> {
        self.0.map_or(Ok(()), |mut flight| flight.request.wait())
    }
}

/// An array that is waiting for a message. Dropping it cancels that.
#[must_use = "dropping it cancels the message"]
pub struct Receiving<'w, T> {
    flight: Option<Flight<'w>>,
    array: Array<T>,
}

impl<T: Element> Receiving<'_, T> {
    /// Whether the message has come.
    pub fn is_complete(&mut self) -> bool {
        has_landed(&mut self.flight)
    }

    /// Waits for the message, and gives the array back.
    ///
    /// # Errors
    /// If the message has another size. The error gives the array back unchanged.
    pub fn wait(self) -> Result<Array<T>, Refused<Array<T>>> {
        Refused::unless(self.array, |array| land(self.flight, &array.storage))
            .map(|(array, ())| array)
    }
}

impl fmt::Debug for Sending<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sending").finish_non_exhaustive()
    }
}

impl<T: Element> fmt::Debug for Receiving<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Receiving").field(&self.array).finish()
    }
}

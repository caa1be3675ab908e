//! Copies that own their host memory while they run.

use super::Pinned;
use crate::api::array::{for_readers, for_writers};
use crate::error::ensure;
use crate::runtime::Use;
use crate::term::Storage;
use crate::{Element, Event, Refused, Result, element, ops};
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, ptr};

/// A copy between an array and [`Pinned`] memory, which it gives back when it has finished.
///
/// It is a future too. Dropping it does not wait: the copy still happens, and the memory is freed after.
#[must_use = "dropping a transfer loses its host memory"]
pub struct Transfer<T: Element> {
    /// `None` once the memory has been given back.
    host: Option<Pinned<T>>,
    /// The elements that the device writes.
    written: Range<usize>,
    end: Event,
}

type Started<T> = Result<Transfer<T>, Refused<Pinned<T>>>;

macro_rules! downloads {
    ($_view:lifetime) => {
        /// Starts to copy the elements to the host, in row-major order. Later writes wait for it.
        ///
        /// # Errors
        /// If the lengths differ. The error gives `host` back.
        #[track_caller]
        pub fn download(&self, host: Pinned<T>) -> Result<Transfer<T>, Refused<Pinned<T>>> {
            let all = 0..host.len();
            self.download_part(host, all)
        }

        /// Like [`download`](Self::download), to a range of `host`.
        #[track_caller]
        pub fn download_part(
            &self,
            host: Pinned<T>,
            range: Range<usize>,
        ) -> Result<Transfer<T>, Refused<Pinned<T>>> {
            Transfer::start(&self.storage, Use::Read, host, range)
        }
    };
}

macro_rules! uploads {
    () => {
        /// Starts to overwrite the elements from the host, in row-major order. Later uses wait for it.
        ///
        /// # Errors
        /// If the lengths differ. The error gives `host` back.
        #[track_caller]
        pub fn upload(&mut self, host: Pinned<T>) -> Result<Transfer<T>, Refused<Pinned<T>>> {
            let all = 0..host.len();
            self.upload_part(host, all)
        }

        /// Like [`upload`](Self::upload), from a range of `host`.
        #[track_caller]
        pub fn upload_part(
            &mut self,
            host: Pinned<T>,
            range: Range<usize>,
        ) -> Result<Transfer<T>, Refused<Pinned<T>>> {
            Transfer::start(&self.storage, Use::Write, host, range)
        }
    };
}

for_readers!(downloads);
for_writers!(uploads);

impl<T: Element> Transfer<T> {
    /// `usage` says whether the copy reads the array or writes it.
    fn start(array: &Storage, usage: Use, mut host: Pinned<T>, range: Range<usize>) -> Started<T> {
        let checked = |bytes| ops::transfer::check_len(array, range.len()).map(|()| bytes);
        let bytes = match host.bytes(&range).and_then(checked) {
            Ok(bytes) => bytes,
            Err(error) => return Err(Refused::new(error, host)),
        };
        // SAFETY: `host` is out of reach until the queue has passed `end`, or has finished.
        let copy =
            |packed: &Storage| unsafe { array.queue().start_copy(packed.start(), usage, bytes) };
        let (enqueued, written) = match usage {
            _ if range.is_empty() => (Ok(()), 0..0),
            Use::Write => (ops::transfer::write_packed(array, copy), 0..0),
            Use::Read => (ops::transfer::packed(array).and_then(|packed| copy(&packed)), range),
        };
        match enqueued.and_then(|()| array.queue().record()) {
            Ok(end) => Ok(Self { host: Some(host), written, end }),
            Err(error) => {
                let _ = array.queue().finish();
                host.repair(&written);
                Err(Refused::new(error, host))
            }
        }
    }

    /// The event that marks the end of the copy.
    pub fn event(&self) -> &Event {
        &self.end
    }

    /// Waits until it has finished, and gives the host memory back.
    ///
    /// # Errors
    /// If earlier work has faulted.
    pub fn wait(mut self) -> Result<Pinned<T>> {
        self.end.wait().map(|()| self.finish())
    }

    fn finish(&mut self) -> Pinned<T> {
        let mut host = self.host.take().expect("a future is not polled after it is ready");
        host.repair(&self.written);
        host
    }
}

impl<T: Element> Pinned<T> {
    fn bytes(&mut self, range: &Range<usize>) -> Result<*mut [u8]> {
        let (start, len) = self.raw();
        ensure!(
            range.start <= range.end && range.end <= len,
            Index,
            "the range {range:?} is not within {len} pinned elements"
        );
        Ok(ptr::slice_from_raw_parts_mut(
            start.wrapping_add(range.start).cast(),
            range.len() * size_of::<T>(),
        ))
    }

    /// Makes elements valid once the device has finished writing them.
    fn repair(&mut self, range: &Range<usize>) {
        if let Ok(bytes) = self.bytes(range) {
            // SAFETY: the bytes are ours, and the device has finished with them.
            element::repair(T::TYPE, unsafe { &mut *bytes });
        }
    }
}

/// The elements are on the heap, so moving it moves nothing that the device uses.
impl<T: Element> Unpin for Transfer<T> {}

impl<T: Element> Future for Transfer<T> {
    type Output = Result<Pinned<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(ready!(Pin::new(&mut self.end).poll(task)).map(|()| self.finish()))
    }
}

impl<T: Element> Drop for Transfer<T> {
    fn drop(&mut self) {
        if let Some(host) = self.host.take() {
            self.end.outlive(host);
        }
    }
}

impl<T: Element> fmt::Debug for Transfer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(&format!("Transfer<{}>", T::TYPE.name())).field(&self.end).finish()
    }
}

//! Orders operations that touch the same memory from different streams.
//!
//! Each block of memory remembers its last write and the reads since. An operation waits for those
//! of them that conflict with it and ran on another stream. A device with one stream keeps no records.

use super::{Allocation, Context, Stream};
use crate::backend::{Driver, Event};
use cluda_hal::Result;
use parking_lot::RwLock;
use smallvec::SmallVec;
use std::{ptr, sync::Arc};

/// What an operation does with some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    /// It writes, and may read too.
    Write,
    Read,
}

/// The end of one operation.
#[derive(Clone)]
struct Mark {
    stream: u64,
    event: Arc<Event>,
}

/// The operations on one block that later ones may have to wait for.
#[derive(Default)]
pub(super) struct Record {
    /// There are several only where parts of the block have been used apart.
    writes: SmallVec<[Mark; 1]>,
    /// The latest of each stream.
    reads: Vec<Mark>,
}

impl Record {
    /// The ends of the operations on other streams that a use must wait for.
    pub(super) fn conflicts(&self, stream: &Stream, usage: Use) -> impl Iterator<Item = &Event> {
        let reads = self.reads.iter().filter(move |_| usage == Use::Write);
        self.writes
            .iter()
            .chain(reads)
            .filter(|mark| mark.stream != stream.id)
            .map(|mark| &*mark.event)
    }

    /// Makes every later operation on this block wait for all of those on another that overlaps it.
    pub(super) fn follow(&mut self, other: &Self) {
        for mark in other.writes.iter().chain(&other.reads) {
            if !self.writes.iter().any(|own| Arc::ptr_eq(&own.event, &mark.event)) {
                self.writes.push(mark.clone());
            }
        }
    }
}

/// With more readers than this, a record looks for those that have finished.
const MANY_READERS: usize = 16;

#[derive(Default)]
pub(super) struct Ordering {
    /// Once there is a second stream: the end of all the work that no record covers.
    unrecorded: RwLock<Option<Event>>,
}

impl Ordering {
    /// Starts keeping records, and puts a new stream after all that went before them.
    pub(super) fn admit(&self, context: &Context, stream: &Stream) -> Result<()> {
        let mut unrecorded = self.unrecorded.write();
        let end = match &mut *unrecorded {
            Some(end) => end,
            none => {
                context.default_stream.check_not_captured()?;
                none.insert(context.driver.record(&context.default_stream.queue)?)
            }
        };
        context.wait_for(stream, end)
    }

    /// Waits for conflicting operations, calls `enqueue` and records it, all as one atomic step.
    pub(super) fn submit(
        &self,
        context: &Context,
        stream: &Stream,
        uses: &[(&Allocation, Use)],
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if stream.is_captured()? {
            return context.capture(stream, uses).and_then(|()| enqueue());
        }
        let unrecorded = self.unrecorded.read();
        if unrecorded.is_none() {
            return enqueue();
        }
        drop(unrecorded);

        // Locking in order of address cannot deadlock. Of two uses of one block, the write stays.
        let mut uses: SmallVec<[_; 8]> = uses.into();
        uses.sort_by_key(|&(allocation, usage)| (ptr::from_ref(allocation), usage));
        uses.dedup_by_key(|(allocation, _)| ptr::from_ref(*allocation));
        let mut records: SmallVec<[_; 8]> =
            uses.iter().map(|&(allocation, usage)| (allocation.record().lock(), usage)).collect();

        let driver = &context.driver;
        for (record, usage) in &records {
            for event in record.conflicts(stream, *usage) {
                driver.wait_for(&stream.queue, event)?;
            }
        }
        enqueue()?;
        let mut latest = stream.latest.lock();
        let event = match driver.record(&stream.queue) {
            Ok(event) => latest.insert(Arc::new(event)),
            // Work that nothing can wait for later has to be over now.
            Err(_) => return stream.queue.finish(),
        };
        for (record, usage) in &mut records {
            let mark = Mark { stream: stream.id, event: event.clone() };
            if *usage == Use::Write {
                record.reads.clear();
                record.writes = [mark].into();
            } else {
                record.reads.retain(|read| read.stream != stream.id);
                if record.reads.len() >= MANY_READERS {
                    record.reads.retain(|read| !read.event.is_complete().unwrap_or(false));
                }
                record.reads.push(mark);
            }
        }
        Ok(())
    }
}

//! Large copies to and from pageable host memory, staged through pinned buffers.
//!
//! A driver stages such a copy on one thread, which is several times slower than the bus. Here a
//! few threads share the chunks, each with a double buffer: it copies one chunk between the user's
//! slice and one half, while the device copies another to or from the other half.

use crate::backend::{Device, Driver, Event, Pinned, Place, Queue};
use cluda_hal::Result;
use parking_lot::Mutex;
use std::ptr::{self, NonNull};
use std::sync::LazyLock;
use std::thread;

const CHUNK_BYTES: usize = 2 << 20;
/// The least that a thread is started for.
const SHARE_BYTES: usize = 8 << 20;
static MOST_THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get().min(8)));

/// Idle buffers, of two chunks each.
#[derive(Default)]
pub(crate) struct Staging(Mutex<Vec<Pinned>>);

/// The two halves of a thread's buffer.
type Halves = [NonNull<u8>; 2];

impl Staging {
    /// Copies from the host, and returns once `from` has been read.
    ///
    /// # Safety
    /// As for [`Driver::write`].
    pub(crate) unsafe fn write(
        &self,
        driver: &Device,
        queue: &Queue,
        to: Place<'_>,
        from: &[u8],
    ) -> Result<()> {
        let chunks = Mutex::new(from.chunks(CHUNK_BYTES).enumerate());
        // SAFETY: the caller vouches for the region.
        let staged = self.run(driver, queue, from.len(), &|halves| unsafe {
            write_chunks(driver, queue, to, halves, || chunks.lock().next())
        });
        // SAFETY: the caller keeps the same contract.
        staged.unwrap_or_else(|| unsafe { driver.write(queue, to, from) })
    }

    /// Copies to the host, and returns once `to` is filled.
    ///
    /// # Safety
    /// As for [`Driver::read`].
    pub(crate) unsafe fn read(
        &self,
        driver: &Device,
        queue: &Queue,
        from: Place<'_>,
        to: &mut [u8],
    ) -> Result<()> {
        let len = to.len();
        let chunks = Mutex::new(to.chunks_mut(CHUNK_BYTES).enumerate());
        // SAFETY: the caller vouches for the region.
        let staged = self.run(driver, queue, len, &|halves| unsafe {
            read_chunks(driver, queue, from, halves, || chunks.lock().next())
        });
        // SAFETY: the caller keeps the same contract.
        staged.unwrap_or_else(|| unsafe { driver.read(queue, from, to) })
    }

    /// Runs `work` on some threads, each with a buffer, unless the copy is small or none can be pinned.
    fn run(
        &self,
        driver: &Device,
        queue: &Queue,
        byte_len: usize,
        work: &(dyn Fn(Halves) -> Result<()> + Sync),
    ) -> Option<Result<()>> {
        let take = |_| self.0.lock().pop().or_else(|| driver.allocate_pinned(2 * CHUNK_BYTES).ok());
        let buffers: Vec<_> =
            (0..(byte_len / SHARE_BYTES).min(*MOST_THREADS)).map_while(take).collect();
        let (own, others) = buffers.split_first()?;
        // SAFETY: a buffer has two chunks.
        let work =
            |buffer: &Pinned| work([0, CHUNK_BYTES].map(|at| unsafe { buffer.address().add(at) }));
        let result = thread::scope(|scope| {
            // The threads share the chunks out, so one that cannot start is not missed.
            let spawn =
                |buffer| thread::Builder::new().spawn_scoped(scope, move || work(buffer)).ok();
            let threads: Vec<_> = others.iter().filter_map(spawn).collect();
            let results = threads.into_iter().map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            results.fold(work(own), Result::and)
        });
        if result.is_err() {
            // Copies may still be using the buffers.
            let _ = queue.finish();
        }
        let mut idle = self.0.lock();
        let wanted = MOST_THREADS.saturating_sub(idle.len());
        idle.extend(buffers.into_iter().take(wanted));
        Some(result)
    }
}

/// # Safety
/// The halves are this thread's alone, and the chunks' places in `to` may be written.
unsafe fn write_chunks<'a>(
    driver: &Device,
    queue: &Queue,
    (buffer, at): Place<'_>,
    halves: Halves,
    next: impl Fn() -> Option<(usize, &'a [u8])>,
) -> Result<()> {
    let mut pending: [Option<Event>; 2] = [None, None];
    for (turn, (number, chunk)) in std::iter::from_fn(next).enumerate() {
        let half = halves[turn % 2].as_ptr();
        let pending = &mut pending[turn % 2];
        if let Some(copied) = pending.take() {
            copied.wait()?;
        }
        // SAFETY: the half's last copy is over, and it can hold a chunk.
        unsafe {
            half.copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
            driver.start_write(
                queue,
                (buffer, at + number * CHUNK_BYTES),
                ptr::slice_from_raw_parts(half, chunk.len()),
            )?;
        }
        *pending = Some(driver.record(queue)?);
    }
    pending.iter().flatten().try_for_each(Event::wait)
}

/// # Safety
/// The halves are this thread's alone, and the chunks' places in `from` may be read.
unsafe fn read_chunks<'a>(
    driver: &Device,
    queue: &Queue,
    (buffer, at): Place<'_>,
    halves: Halves,
    next: impl Fn() -> Option<(usize, &'a mut [u8])>,
) -> Result<()> {
    let start = |half: NonNull<u8>| {
        let Some((number, chunk)) = next() else { return Ok(None) };
        let to = ptr::slice_from_raw_parts_mut(half.as_ptr(), chunk.len());
        // SAFETY: the half has been emptied, and can hold a chunk.
        unsafe { driver.start_read(queue, (buffer, at + number * CHUNK_BYTES), to) }?;
        driver.record(queue).map(|copied| Some((copied, half, chunk)))
    };
    let (mut first, mut second) = (start(halves[0])?, start(halves[1])?);
    while let Some((copied, half, chunk)) = first {
        copied.wait()?;
        // SAFETY: the device has filled that much of the half.
        unsafe { half.as_ptr().copy_to_nonoverlapping(chunk.as_mut_ptr(), chunk.len()) };
        (first, second) = (second, start(half)?);
    }
    Ok(())
}

//! Puts a launch on a queue, in order with whatever else touches its memory.

use crate::Result;
use crate::backend::{Argument, Buffer, Driver, Kernel};
use crate::runtime::allocation::Allocation;
use crate::runtime::label::Label;
use crate::runtime::memory::Use;
use crate::runtime::queue::Queue;
use cluda_hal::{self as hal, Launch};
use smallvec::SmallVec;
use std::io::{self, Write};
use std::sync::Arc;

pub(super) const STATUS_WORD_BYTES: usize = 8;

/// The arguments that a launch can have without allocating.
pub(super) const INLINE_ARGUMENTS: usize = 48;

pub(super) type KernelArguments<'a> = SmallVec<[Argument<'a>; INLINE_ARGUMENTS]>;

/// A launch of a compiled kernel on real memory.
pub(super) struct Dispatch<'a> {
    pub(super) label: Label<&'a str>,
    pub(super) kernel: &'a Arc<Kernel>,
    pub(super) grid: &'a Launch,
    /// The kernel's arguments, apart from the two for its status words.
    pub(super) arguments: &'a [Argument<'a>],
    pub(super) uses: &'a [(&'a Arc<Allocation>, Use)],
    pub(super) status: Option<Status>,
    pub(super) draws_random_values: bool,
}

/// Describes a kernel's *status words*, through which its work-groups publish their states to each
/// other, as in a single-pass scan.
///
/// The kernel takes the words after its other buffers. Just before its last argument it takes an
/// *epoch*, which no word is tagged with yet, so that words left by earlier launches read as
/// unwritten.
#[derive(Clone, Copy)]
pub(super) struct Status {
    pub(super) words: usize,
    pub(super) other_buffers: usize,
    pub(super) epoch_bytes: usize,
}

impl Status {
    /// Calls `call` with all of a kernel's arguments: `others`, with the status words and the epoch
    /// inserted.
    #[inline]
    pub(super) fn with_arguments<R>(
        self,
        others: &[Argument<'_>],
        (words, epoch): (&Buffer, i64),
        call: impl FnOnce(&[Argument<'_>]) -> R,
    ) -> R {
        let (buffers, values) = others.split_at(self.other_buffers);
        let (indices, scalars) = values.split_last().expect("a generated kernel takes indices");
        let epoch = epoch.to_le_bytes();
        let mut arguments = KernelArguments::new();
        arguments.extend_from_slice(buffers);
        arguments.push(Argument::Buffer(words));
        arguments.extend_from_slice(scalars);
        arguments.push(Argument::Value(&epoch[..self.epoch_bytes]));
        arguments.push(*indices);
        call(&arguments)
    }
}

impl Dispatch<'_> {
    /// # Safety
    /// These are all of the kernel's arguments, and nothing else uses their memory meanwhile in a way that conflicts.
    #[inline]
    pub(super) unsafe fn enqueue(
        &self,
        queue: &Queue,
        arguments: &[Argument<'_>],
    ) -> hal::Result<()> {
        let (driver, raw) = (&queue.context().driver, &queue.timeline().queue);
        // SAFETY: the caller keeps the same contract.
        unsafe { driver.launch(raw, self.kernel, self.grid, arguments) }
    }
}

impl Queue {
    /// Calls `enqueue` for a launch, once it is ordered after whatever conflicts with its uses.
    #[inline]
    pub(super) fn submit(
        &self,
        &Dispatch { label, grid, .. }: &Dispatch<'_>,
        uses: &[(&Arc<Allocation>, Use)],
        enqueue: impl Fn() -> hal::Result<()>,
    ) -> Result<()> {
        log(label, grid);
        self.admit(uses)?;
        let context = self.context();
        let profiles = self.device().compiler().profiles;
        let enqueue = || if profiles { self.profile(label, &enqueue) } else { enqueue() };
        let result = context.retrying(|| context.submit(self.timeline(), uses, enqueue));
        context.check(format_args!("launch the kernel `{}`", label.name), result)
    }

    /// Enqueues a launch, waits for it, and prints its time.
    #[cold]
    pub(super) fn profile(
        &self,
        Label { name, bytes, line }: Label<&str>,
        enqueue: &dyn Fn() -> hal::Result<()>,
    ) -> hal::Result<()> {
        let (driver, queue) = (&self.context().driver, &self.timeline().queue);
        if self.timeline().is_captured()? {
            return enqueue();
        }
        let start = driver.record_timed(queue)?;
        enqueue()?;
        // The kernel is on its way, so a failure to time it must not count as one to launch it.
        let took = driver
            .record_timed(queue)
            .and_then(|end| end.wait().and_then(|()| driver.elapsed(&start, &end)));
        if let Ok(seconds) = took.map(|took| took.as_secs_f64()) {
            let device = self.device().info().id;
            let microseconds = 1e6 * seconds;
            let rate = 1e-9 * bytes as f64 / seconds;
            let line =
                line.map_or(String::new(), |line| format!("  {}:{}", line.file(), line.line()));
            let _ = writeln!(
                io::stderr(),
                "{device} {name:<16} {microseconds:>10.1} µs {bytes:>12} bytes {rate:>8.1} GB/s{line}"
            );
        }
        Ok(())
    }
}

#[inline]
pub(super) fn log(Label { name, bytes, .. }: Label<&str>, grid: &Launch) {
    tracing::trace!(kernel = name, groups = ?grid.groups, group = ?grid.group_shape, bytes, "launch");
}

//! Puts launches on a queue, in order with whatever else touches their memory.

use super::plans::{Planned, Prepared};
use super::{Allocation, Context, Signature, Use};
use crate::backend::{Argument, Buffer, Driver, Kernel};
use crate::error::ensure;
use crate::{Queue, Result};
use cluda_hal::{self as hal, ErrorKind, Launch};
use cluda_kernels::{Detour, Job, Plan, Request, Type};
use smallvec::SmallVec;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

/// The bytes of one value.
pub(crate) type Bytes = SmallVec<[u8; 16]>;

/// The memory and the scalars of a graph, each in the order of its kernel's parameters.
#[derive(Default)]
pub(crate) struct Bindings<'a> {
    pub(crate) memory: SmallVec<[(&'a Allocation, Use); 6]>,
    pub(crate) scalars: SmallVec<[&'a [u8]; 6]>,
}

impl Queue {
    /// Launches what a request asks for, unless that takes more than a launch. The first time, `lower` is
    /// asked for the job and the bytes that it moves.
    ///
    /// # Safety
    /// Equal signatures stand for equal jobs and requests. The bindings are those of the job's graph, which
    /// stays within them. No point reads or writes what another writes, unless that race is harmless.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        signature: &Signature,
        bindings: &Bindings<'_>,
        request: Request,
        lower: impl FnOnce() -> (Job, usize),
    ) -> Result<Option<Detour>> {
        let planned = self.device().compiler().plans.get(&signature.words[..], || {
            let plan = self.prepare(request, lower());
            plan.map(|plan| Arc::new(Planned { plan, _routines: signature.routines.clone() }))
        })?;
        let plan = match &planned.plan {
            Ok(plan) => plan,
            Err(detour) => return Ok(Some(*detour)),
        };
        let (context, stream) = (self.context(), self.stream());
        if context.check("launch a kernel", stream.is_captured())? {
            // SAFETY: the caller keeps the same contract.
            return unsafe { self.launch_captured(plan, bindings) }.map(|()| None);
        }
        let enqueue = || {
            let mut tile_status = plan.status_words.map(|words| (stream.tile_status.lock(), words));
            let status = tile_status
                .as_mut()
                .map(|(status, words)| status.next(&context.driver, &stream.queue, *words));
            // SAFETY: the caller vouches for the bindings, and `submit` orders the launch.
            unsafe { self.enqueue(plan, bindings, status.transpose()?) }
        };
        self.submit((plan.name, plan.traffic_bytes), &plan.launch, &bindings.memory, enqueue)
            .map(|()| None)
    }

    /// Each run of a graph repeats the same epoch, so the launch has status words of its own, which the
    /// graph clears first.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[cold]
    unsafe fn launch_captured(&self, plan: &Prepared, bindings: &Bindings<'_>) -> Result<()> {
        let (context, stream) = (self.context(), self.stream());
        context.check("capture a kernel", context.keep_with_graph(stream, plan.kernel.clone()))?;
        let status = plan.status_words.map(|words| Allocation::new(context, 8 * words, None));
        let status = status.transpose()?;
        let mut uses = bindings.memory.to_vec();
        uses.extend(status.iter().map(|status| (status, Use::Write)));
        // SAFETY: the caller vouches for the bindings, and `submit` orders both commands.
        let enqueue = || unsafe {
            let status = status.as_ref().map(Allocation::buffer);
            if let Some(status) = status {
                context.driver.clear(&stream.queue, status)?;
            }
            self.enqueue(plan, bindings, status.map(|status| (status, 1)))
        };
        self.submit((plan.name, plan.traffic_bytes), &plan.launch, &uses, enqueue)
    }

    /// # Safety
    /// As for [`launch`](Self::launch), and the memory is not in use meanwhile. If the plan needs status
    /// words, they are given with an epoch that none of them is tagged with.
    #[inline]
    unsafe fn enqueue(
        &self,
        plan: &Prepared,
        bindings: &Bindings<'_>,
        status: Option<(&Buffer, i64)>,
    ) -> hal::Result<()> {
        let (status, epoch) = status.unzip();
        let mut arguments = SmallVec::<[Argument<'_>; 32]>::new();
        for buffer in bindings.memory.iter().map(|(memory, _)| memory.buffer()).chain(status) {
            arguments.push(Argument::Buffer(buffer));
        }
        // An index is kept in 64 bits, and devices are little-endian.
        for (bytes, &len) in bindings.scalars.iter().zip(&plan.scalar_bytes) {
            arguments.push(Argument::Value(&bytes[..len]));
        }
        for index in plan.indices.iter().chain(&epoch) {
            arguments.push(Argument::Value(&bytemuck::bytes_of(index)[..plan.index_bytes]));
        }
        let (driver, queue) = (&self.context().driver, &self.stream().queue);
        // SAFETY: the arguments follow the key's parameters.
        unsafe { driver.launch(queue, &plan.kernel.kernel, &plan.launch, &arguments) }
    }

    /// Plans a job, and compiles its kernel if need be.
    #[cold]
    fn prepare(
        &self,
        request: Request,
        (job, traffic_bytes): (Job, usize),
    ) -> Result<Result<Prepared, Detour>> {
        let mut target = self.device().target().clone();
        // Only the compiled kernel says how large its work-groups can be, so it may be planned again.
        let (plan, kernel) = loop {
            let plan = match request.plan(job.clone(), &target) {
                Ok(plan) => plan,
                Err(detour) => return Ok(Err(detour)),
            };
            let kernel = self.device().compiler().kernel(self.context(), &plan.key)?;
            let most = kernel.info.max_group_size.max(1);
            if plan.launch.group_shape[0] <= most {
                break (plan, kernel);
            }
            target = target.with_groups_of_at_most(most);
        };
        let Plan { key, launch, indices, status_words } = plan;
        let (index_bytes, indices) = (key.index_bytes(), indices.into_vec());
        let size = |ty: &Type| if *ty == Type::Index { index_bytes } else { ty.size() };
        let scalar_bytes = key.graph().scalars.iter().map(size).collect();
        Ok(Ok(Prepared {
            name: key.name(),
            kernel,
            launch,
            scalar_bytes,
            index_bytes,
            indices,
            status_words,
            traffic_bytes,
        }))
    }

    /// Runs a user's kernel.
    ///
    /// # Safety
    /// The arguments match the kernel, which touches only the memory in `uses`, as they say.
    pub(crate) unsafe fn launch_kernel(
        &self,
        name: &str,
        kernel: &Arc<Kernel>,
        launch: &Launch,
        arguments: &[Argument<'_>],
        uses: &[(&Allocation, Use)],
    ) -> Result<()> {
        let (context, stream) = (self.context(), self.stream());
        if context.check("launch a kernel", stream.is_captured())? {
            context.check("capture a kernel", context.keep_with_graph(stream, kernel.clone()))?;
        }
        let bytes = arguments
            .iter()
            .map(|argument| if let Argument::Region(_, _, len) = argument { *len } else { 0 })
            .sum();
        // SAFETY: the caller vouches for the kernel, and `submit` orders the launch.
        self.submit((name, bytes), launch, uses, || unsafe {
            context.driver.launch(&stream.queue, kernel, launch, arguments)
        })
    }

    /// The kernel has a name, and moves about that many bytes.
    #[inline]
    fn submit(
        &self,
        (name, bytes): (&str, usize),
        launch: &Launch,
        uses: &[(&Allocation, Use)],
        enqueue: impl Fn() -> hal::Result<()>,
    ) -> Result<()> {
        tracing::trace!(kernel = name, groups = ?launch.groups, group = ?launch.group_shape, bytes, "launch");
        self.admit(uses)?;
        let (context, profiles) = (self.context(), self.device().compiler().profiles);
        let enqueue = || if profiles { self.profile(name, bytes, &enqueue) } else { enqueue() };
        let result =
            context.retrying(|| context.ordering.submit(context, self.stream(), uses, enqueue));
        context.check(format_args!("launch the kernel `{name}`"), result)
    }

    /// Enqueues a launch, waits for it, and prints its time.
    #[cold]
    fn profile(
        &self,
        name: &str,
        bytes: usize,
        enqueue: &dyn Fn() -> hal::Result<()>,
    ) -> hal::Result<()> {
        let (driver, queue) = (&self.context().driver, &self.stream().queue);
        if self.stream().is_captured()? {
            return enqueue();
        }
        let start = driver.record_timed(queue)?;
        enqueue()?;
        // The kernel is on its way, so a failure to time it must not count as one to launch it.
        let took = driver
            .record_timed(queue)
            .and_then(|end| end.wait().and_then(|()| driver.elapsed(&start, &end)));
        if let Ok(seconds) = took.map(|took| took.as_secs_f64()) {
            let (device, microseconds, rate) =
                (self.device().info().id, 1e6 * seconds, 1e-9 * bytes as f64 / seconds);
            let _ = writeln!(
                io::stderr(),
                "{device} {name:<16} {microseconds:>10.1} µs {bytes:>12} bytes {rate:>8.1} GB/s"
            );
        }
        Ok(())
    }

    /// Checks that memory is this device's, and readies it for these uses.
    #[inline]
    pub(super) fn admit(&self, uses: &[(&Allocation, Use)]) -> Result<()> {
        for (allocation, usage) in uses {
            ensure!(
                Arc::ptr_eq(allocation.context(), self.context()),
                Invalid,
                "an array on {} cannot use a queue of {}{}: copy it there with `to_device`",
                allocation.context().info(),
                self.device(),
                self.context().told_from(allocation.context())
            );
            if allocation.is_split.load(Acquire) {
                allocation.join(self.stream())?;
            }
            if *usage == Use::Write {
                allocation.is_written.store(true, Relaxed);
            }
        }
        Ok(())
    }
}

impl Context {
    /// Some drivers allocate at first use. If that fails, frees the idle memory and tries again.
    pub(super) fn retrying(&self, command: impl Fn() -> hal::Result<()>) -> hal::Result<()> {
        match command() {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                self.finish().map_err(|_| cause)?;
                self.pool.release_idle();
                command()
            }
            result => result,
        }
    }
}

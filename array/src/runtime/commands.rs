//! Puts launches on a queue, in order with whatever else touches their memory.

use super::{Allocation, Context, Use};
use crate::backend::{Argument, Driver, Kernel};
use crate::error::ensure;
use crate::{Queue, Result};
use cluda_hal::{self as hal, ErrorKind, Launch};
use cluda_kernels::{Plan, Type};
use smallvec::SmallVec;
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
    /// Runs a plan, compiling its kernel if need be.
    ///
    /// # Safety
    /// The bindings are those of the plan's graph, which stays within them. No point reads or writes
    /// what another writes, unless any outcome of that race is harmless.
    pub(crate) unsafe fn launch(&self, plan: &Plan, bindings: &Bindings<'_>) -> Result<()> {
        let (context, stream) = (self.context(), self.stream());
        let (name, driver) = (plan.key.name(), &context.driver);
        let kernel = self.device().compiler().kernel(context, &plan.key)?;
        let (group_size, most) = (plan.launch.group_shape[0], kernel.info.max_group_size);
        ensure!(
            group_size <= most,
            Unsupported,
            "the kernel `{name}` needs work-groups of {group_size}, but {} allows it only {most}: \
             split the expression with `eval`, or set kernel_shape = \"cpu\"",
            context.info()
        );
        let index_bytes = plan.key.index_bytes();
        let enqueue = || {
            let mut tile_status = plan.status_words.map(|words| (stream.tile_status.lock(), words));
            let next = tile_status
                .as_mut()
                .map(|(status, words)| status.next(driver, &stream.queue, *words));
            let (status, epoch) = next.transpose()?.unzip();

            let mut arguments = SmallVec::<[Argument<'_>; 32]>::new();
            arguments.extend(
                bindings.memory.iter().map(|(memory, _)| Argument::Buffer(memory.buffer())),
            );
            arguments.extend(status.map(Argument::Buffer));
            // An index is kept in 64 bits, and devices are little-endian.
            for (bytes, ty) in bindings.scalars.iter().zip(&plan.key.graph().scalars) {
                arguments.push(Argument::Value(if *ty == Type::Index {
                    &bytes[..index_bytes]
                } else {
                    bytes
                }));
            }
            for index in plan.indices.iter().chain(&epoch) {
                arguments.push(Argument::Value(&bytemuck::bytes_of(index)[..index_bytes]));
            }
            // SAFETY: the arguments follow the key's parameters, and `submit` orders the launch.
            unsafe { driver.launch(&stream.queue, &kernel.kernel, &plan.launch, &arguments) }
        };
        self.submit(name, &plan.launch, &bindings.memory, enqueue)
    }

    /// Runs a user's kernel.
    ///
    /// # Safety
    /// The arguments match the kernel, which touches only the memory in `uses`, as they say.
    pub(crate) unsafe fn launch_kernel(
        &self,
        name: &str,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &[Argument<'_>],
        uses: &[(&Allocation, Use)],
    ) -> Result<()> {
        let (driver, queue) = (&self.context().driver, &self.stream().queue);
        // SAFETY: the caller vouches for the kernel, and `submit` orders the launch.
        self.submit(name, launch, uses, || unsafe {
            driver.launch(queue, kernel, launch, arguments)
        })
    }

    fn submit(
        &self,
        name: &str,
        launch: &Launch,
        uses: &[(&Allocation, Use)],
        enqueue: impl Fn() -> hal::Result<()>,
    ) -> Result<()> {
        tracing::trace!(kernel = name, groups = ?launch.groups, group = ?launch.group_shape, "launch");
        self.admit(uses)?;
        let context = self.context();
        let result =
            context.retrying(|| context.ordering.submit(context, self.stream(), uses, &enqueue));
        context.check(format_args!("launch the kernel `{name}`"), result)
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

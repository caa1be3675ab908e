//! Launches users' kernels.

use super::compiled::Program;
use super::grid::{Grid, GroupLimits, Required};
use super::local_memory::LocalMemory;
use super::parameters::{ParameterList, PassedParameter, discover};
use crate::backend::{self, Argument, Driver};
use crate::error::{ensure, error};
use crate::runtime::{Use, check_not_recording};
use crate::term::{Storage, Term};
use crate::user::arguments::{Arg, Arguments, Passed};
use crate::{Api, Element, Error, KernelInfo, Order, Queue, Result, scheduler};
use cluda_hal::{ErrorKind, Launch, ParameterKind};
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// An entry point of a [`Program`]. Several threads may launch it at once, and clones share it.
#[derive(Clone)]
pub struct Kernel {
    program: Program,
    name: String,
    kernel: Arc<backend::Kernel>,
    info: KernelInfo,
    declared: ParameterList,
    limits: GroupLimits,
}

impl Program {
    /// Finds a kernel by name. On CUDA that may be a C++ name, such as `scale<float>`.
    ///
    /// This asks the compiler for the kernel's signature, so keep the result for later launches.
    ///
    /// # Errors
    /// If there is no such kernel.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_$:<>,*- ".contains(c);
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            Invalid,
            "{name:?} is not the name of a kernel"
        );
        let context = self.device.context();
        let mut program = self.clone();
        let missing = |why: String| error!(Invalid, "the program has no kernel `{name}`{why}");
        let mut found = context.driver.kernel(&program.module, name);
        if found.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::Invalid) {
            // A kernel that is not `extern "C"` has a mangled symbol, and a template has none yet.
            let origin = self
                .origin
                .as_ref()
                .filter(|_| context.info().id.api == Api::Cuda)
                .ok_or_else(|| missing(String::new()))?;
            program.module = origin
                .build(&self.device, "", Some(name))
                .map_err(|cause| missing(format!(": {cause}")))?;
            found = context.driver.kernel(&program.module, name);
        }
        let (kernel, info) = context.check(format_args!("find the kernel `{name}`"), found)?;
        let declared = discover(&program, name, &info)?;
        Ok(Kernel::new(program, name, kernel, info, declared))
    }
}

impl Kernel {
    fn new(
        program: Program,
        name: &str,
        kernel: backend::Kernel,
        info: KernelInfo,
        declared: ParameterList,
    ) -> Self {
        let required = match info.required_group_shape {
            Some(shape) => Required::Shape(shape),
            None if declared.requires_group => Required::Size(info.max_group_size),
            None => Required::Nothing,
        };
        let limits = GroupLimits {
            most: info.max_group_size,
            required,
            local_bytes: info.local_memory_bytes,
        };
        Self { program, name: name.into(), kernel: Arc::new(kernel), info, declared, limits }
    }

    pub(crate) fn passed_parameters(&self) -> impl Iterator<Item = PassedParameter<'_>> {
        self.declared.described()
    }

    /// Its limits on its device.
    pub fn info(&self) -> &KernelInfo {
        &self.info
    }

    /// How many work-groups of this size, with this much dynamic local memory, one compute unit runs
    /// at once. OpenCL does not say.
    ///
    /// # Errors
    /// If the driver refuses the sizes.
    pub fn resident_groups(&self, group_size: usize, local_bytes: usize) -> Result<Option<usize>> {
        let context = self.program.device.context();
        context.check(
            "find a kernel's occupancy",
            context.driver.resident_groups(&self.kernel, group_size, local_bytes),
        )
    }

    /// Waits for the device, and fills the start of a `CONSTANT_MEM` variable of the kernel's program.
    ///
    /// Only CUDA has this. On every back end, an array can be passed to a `CONSTANT_MEM_ARG` parameter.
    ///
    /// # Errors
    /// If there is no such variable, the values do not fit, or the device is not a CUDA one.
    pub fn set_constant<T: Element>(&self, name: &str, values: &[T]) -> Result<()> {
        check_not_recording("`set_constant`")?;
        let context = self.program.device.context();
        let result =
            context.driver.write_variable(&self.program.module, name, bytemuck::cast_slice(values));
        context.check(format_args!("set the constant `{name}`"), result)
    }

    /// Enqueues the kernel, in order with other work on its arrays.
    ///
    /// Arrays and views must be contiguous in row-major order, and pass as a pointer to their first
    /// element. One passed by `&` needs a parameter that points to `const`. OpenCL can point only at
    /// offsets that are multiples of [`region_alignment`](crate::DeviceInfo::region_alignment), so a
    /// view that starts elsewhere is copied in and out.
    ///
    /// # Safety
    /// The kernel must stay within its arrays, write none that was passed by `&`, and have no data race
    /// or other undefined behaviour. For a program that was loaded as a binary, the arguments must match.
    ///
    /// # Errors
    /// If the arguments do not match the parameters, or the device cannot take the grid.
    #[track_caller]
    pub unsafe fn launch<'a>(&self, grid: Grid, arguments: impl Arguments<'a>) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.launch_args(&grid, &mut arguments.into_args()) }
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    #[track_caller]
    pub(crate) unsafe fn launch_args(&self, grid: &Grid, args: &mut [Arg<'_>]) -> Result<()> {
        let device = &self.program.device;
        self.declared.check(&self.name, args)?;
        let args = &*args;
        let local_parameters = self.declared.local_parameters();
        let local = LocalMemory::new(
            device.info().id.api,
            &grid.local_memory,
            &self.name,
            local_parameters,
        )?;
        let launch = grid.resolve(device.info(), &self.limits, local.total_bytes())?;
        let own = grid.queue.iter().try_fold(device.default_queue(), Queue::join)?;
        let common = Arg::common_queue(own.clone(), args)?;
        let queue = if grid.queue.is_some() { own } else { common };
        let copies = (1..).zip(args).map(|(number, arg)| self.aligned_copy(&queue, number, arg));
        let copies = copies.collect::<Result<Vec<_>>>()?;

        let mut arguments = Vec::new();
        let mut uses = Vec::new();
        for (arg, copy) in args.iter().zip(&copies) {
            arguments.push(match &arg.passed {
                Passed::Value(_, bytes) | Passed::Size(_, bytes) => Argument::Value(bytes),
                Passed::Array(array, usage) => {
                    let array = copy.as_ref().unwrap_or(array);
                    uses.push((array.allocation(), *usage));
                    array.allocation().region(array.byte_offset(), array.byte_len())
                }
                Passed::Image(pixels, sampling) => {
                    pixels.check(*sampling)?;
                    uses.push((&pixels.memory, Use::Read));
                    Argument::Image(pixels.memory.buffer(), *sampling)
                }
            });
        }
        self.add_unlisted(&mut arguments, &local);
        // SAFETY: the arguments have been checked, and the caller vouches for the kernel.
        let launched = unsafe {
            queue.launch_kernel(
                (&self.name, Location::caller()),
                &self.kernel,
                &launch,
                &arguments,
                &uses,
            )
        };
        launched.map_err(|cause| self.blame_group(cause, &launch))?;

        for (arg, copy) in args.iter().zip(&copies) {
            if let (Some((array, Use::Write)), Some(copy)) = (arg.array(), copy) {
                scheduler::run_assignment(&queue, &[array], &[Term::load(copy)])?;
            }
        }
        Ok(())
    }

    /// A copy of an array that starts where the device cannot point.
    fn aligned_copy(&self, queue: &Queue, number: usize, arg: &Arg<'_>) -> Result<Option<Storage>> {
        let Some((array, _)) = arg.array() else { return Ok(None) };
        let name = &self.name;
        let (shape, strides) = (array.shape(), array.layout().strides());
        let is_in = |order| array.layout().is_contiguous(order);
        ensure!(
            is_in(Order::C) || !is_in(Order::F),
            Invalid,
            "argument {number} of the kernel `{name}` is transposed, or in Fortran order (shape {shape:?}, strides \
             {strides:?}): pass its `eval()` for the kernel to see rows, or its `t()` or `t_mut()` for it to see the \
             order of memory"
        );
        ensure!(
            is_in(Order::C),
            Invalid,
            "argument {number} of the kernel `{name}` is a strided view (shape {shape:?}, strides {strides:?}): \
             `eval` it first, or use `Elementwise`"
        );
        let offset = array.byte_offset();
        if offset % queue.device().info().region_alignment == 0 || array.layout().len() == 0 {
            return Ok(None);
        }
        tracing::debug!(kernel = name, argument = number, offset, "copying a misaligned view");
        let copy = Storage::uninit(queue, array.ty(), shape)?;
        scheduler::run_assignment(queue, &[&copy], &[Term::load(array)])?;
        Ok(Some(copy))
    }

    /// Adds the arguments that a caller does not list: dynamic local memory, and OpenCL's samplers.
    fn add_unlisted<'a>(&self, arguments: &mut Vec<Argument<'a>>, local: &'a LocalMemory) {
        let mut local_parts = local.arguments();
        let sampling = |argument: &Argument<'_>| match *argument {
            Argument::Image(_, sampling) => Some(sampling),
            _ => None,
        };
        let Some(parameters) = &self.declared.parameters else {
            // With only their number to go by, they are taken to be where CLUDA puts them.
            let count = self.info.parameter_count.unwrap_or(0);
            let images = arguments.iter().filter_map(sampling).count();
            if images > 0 && count >= arguments.len() + images {
                let with_sampler = |&own| [Some(own), sampling(&own).map(Argument::Sampler)];
                *arguments = arguments.iter().flat_map(with_sampler).flatten().collect();
            }
            // CUDA does not say how many there are, and ignores arguments beyond the last.
            let takes_local =
                local.total_bytes() > 0 && count == arguments.len() + local_parts.len();
            if takes_local || self.program.device.info().id.api == Api::Cuda {
                arguments.extend(local_parts);
            }
            return;
        };
        for (at, parameter) in parameters.iter().enumerate() {
            match parameter.kind {
                ParameterKind::Local => {
                    arguments.insert(at, local_parts.next().expect("a part for each"))
                }
                ParameterKind::Sampler => {
                    let (before, after) = arguments.split_at(at);
                    let nearest = before.iter().rev().chain(after).find_map(sampling);
                    arguments.insert(at, Argument::Sampler(nearest.unwrap_or_default()));
                }
                _ => {}
            }
        }
    }

    /// NVIDIA's OpenCL understates what kernels allow, so their limit is named only after a refusal.
    fn blame_group(&self, cause: Error, launch: &Launch) -> Error {
        let name = &self.name;
        let (group, most) = (launch.group_shape, self.limits.most);
        match cause {
            Error::Driver { .. } if group.iter().product::<usize>() > most => {
                error!(
                    Invalid,
                    "a work-group of {group:?} is over the limit of {most} for the kernel `{name}`: {cause}"
                )
            }
            _ => cause,
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name, self.program.device.info().id)
    }
}

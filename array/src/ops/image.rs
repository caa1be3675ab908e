//! The untyped core of images.

use super::evaluate;
use super::types::Operation;
use crate::error::{ensure, error};
use crate::layout::{Dims, check_broadcast};
use crate::runtime::{Allocation, Use};
use crate::term::{Formula, Kind, Storage, Term};
use crate::{Edges, Error, Order, Queue, Result, Sampling};
use cluda_hal::{Channel, ImageFormat};
use cluda_kernels::ir::{Family, Type};
use std::fmt;
use std::sync::Arc;

/// What kernels read from an image of integers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ReadAs {
    Floats,
    Integers,
}

/// An image's memory and its format.
#[derive(Clone)]
pub(crate) struct Pixels {
    pub(crate) memory: Arc<Allocation>,
    pub(crate) format: ImageFormat,
    /// The channels that the user asked for. The format may have spare ones.
    pub(crate) channels: usize,
    /// The shape and the type of an array of the pixels.
    pub(crate) shape: Dims,
    pub(crate) ty: Type,
    pub(crate) queue: Queue,
}

/// An array through which pixels are copied to or from an image.
struct Staging {
    /// It is laid out as the driver's copies need.
    whole: Storage,
    /// A view of it that has the image's shape, and so leaves out any spare channels.
    used: Storage,
}

fn channel_of(ty: Type, read_as: ReadAs) -> Result<Channel> {
    let (as_float, as_integer) = match ty {
        Type::U8 => (Some(Channel::Unorm8), Some(Channel::U8)),
        Type::I8 => (Some(Channel::Snorm8), Some(Channel::I8)),
        Type::U16 => (Some(Channel::Unorm16), Some(Channel::U16)),
        Type::I16 => (Some(Channel::Snorm16), Some(Channel::I16)),
        Type::U32 => (None, Some(Channel::U32)),
        Type::I32 => (None, Some(Channel::I32)),
        Type::F16 => (Some(Channel::F16), None),
        Type::F32 => (Some(Channel::F32), None),
        _ => (None, None),
    };
    let (channel, advice) = match read_as {
        _ if as_float.or(as_integer).is_none() => {
            (None, "its channels are `f32`, `f16` or integers of up to 32 bits")
        }
        ReadAs::Floats => {
            (as_float, "kernels read those only as integers, so use `Image::new_integer`")
        }
        ReadAs::Integers => (as_integer, "kernels read those only as floats, so use `Image::new`"),
    };
    channel.ok_or_else(|| error!(Unsupported, "cannot make this image of {}: {advice}", ty.name()))
}

impl Pixels {
    pub(crate) fn new(value: Formula, channels: usize, read_as: ReadAs) -> Result<Self> {
        let value = value.outside_closures()?;
        let (ty, shape, queue) = (value.ty(), value.shape.clone(), value.own_queue()?.clone());
        let refused = |why: &dyn fmt::Display| {
            error!(Shape, "cannot make an image of the shape {shape:?}: {why}")
        };
        let extents = match (channels, shape.split_last()) {
            (1, _) => &shape[..],
            (2..=4, Some((&last, extents))) if last == channels => extents,
            (2..=4, _) => {
                return Err(refused(&format_args!("its last axis is not its {channels} channels")));
            }
            _ => {
                return Err(refused(&format_args!("an image has 1 to 4 channels, not {channels}")));
            }
        };
        let (extents, channel) =
            (Vec::from_iter(extents.iter().rev().copied()), channel_of(ty, read_as)?);
        let allocate = |stored| {
            let format =
                ImageFormat::new(&extents, stored, channel).map_err(|cause| refused(&cause))?;
            Ok((queue.allocate_image(&format)?, format))
        };
        // No driver has three channels, and OpenCL promises only four.
        let (memory, format) = match allocate(channels.next_power_of_two()) {
            Err(Error::Unsupported { .. }) if channels < 3 => allocate(4),
            made => made,
        }?;
        let pixels = Self { memory, format, channels, shape, ty, queue };
        pixels.assign(value).map(|()| pixels)
    }

    /// Whether the driver can copy between the image and some storage of its shape.
    fn can_copy_directly(&self, storage: &Storage) -> bool {
        self.channels == self.format.channels()
            && storage.layout().is_contiguous(Order::C)
            && storage.byte_offset().is_multiple_of(self.format.pixel_bytes())
    }

    fn staging(&self, queue: &Queue) -> Result<Staging> {
        let dimensions = self.format.dimensions();
        let stored = [&self.shape[..dimensions], &[self.format.channels()]].concat();
        let whole = Storage::uninit(queue, self.ty, &stored)?;
        let used = whole.narrowed(dimensions, 0, self.channels).reshaped(&self.shape)?;
        Ok(Staging { whole, used })
    }

    /// Overwrites the pixels with a value that broadcasts to their shape.
    pub(crate) fn assign(&self, value: Formula) -> Result<()> {
        Operation::Assign.check(&[self.ty, value.ty()])?;
        check_broadcast(&value.shape, &self.shape)?;
        let queue = value.queue.iter().try_fold(self.queue.clone(), Queue::join)?;
        if matches!(value.term.kind(), Kind::Load(..)) && value.shape == self.shape {
            let array = evaluate::in_memory(value.clone())?;
            if self.can_copy_directly(&array) {
                return queue.copy_image(&self.memory, Use::Write, array.start());
            }
        }
        let Staging { whole, used } = self.staging(&queue)?;
        if used.len() < whole.len() {
            evaluate::assign(&whole, Formula::constant(Term::zero(self.ty)))?;
        }
        evaluate::assign(&used, value)?;
        queue.copy_image(&self.memory, Use::Write, whole.start())
    }

    pub(crate) fn to_array(&self) -> Result<Storage> {
        let array = Storage::uninit(&self.queue, self.ty, &self.shape)?;
        self.copy_to(&array).map(|()| array)
    }

    pub(crate) fn copy_to(&self, to: &Storage) -> Result<()> {
        Operation::Assign.check(&[to.ty(), self.ty])?;
        let (own, other) = (&self.shape[..], to.shape());
        ensure!(own == other, Shape, "cannot copy an image of the shape {own:?} to {other:?}");
        let queue = to.queue().clone().join(&self.queue)?;
        if self.can_copy_directly(to) {
            return queue.copy_image(&self.memory, Use::Read, to.start());
        }
        let Staging { whole, used } = self.staging(&queue)?;
        queue.copy_image(&self.memory, Use::Read, whole.start())?;
        evaluate::assign(to, Formula::load(&used))
    }

    /// What kernels read: `F32`, `I32` or `U32`.
    pub(crate) fn sample_type(&self) -> Type {
        match self.ty.family() {
            _ if !self.format.channel().is_integer() => Type::F32,
            Family::Signed => Type::I32,
            _ => Type::U32,
        }
    }

    /// Refuses a sampling that drivers leave undefined, or quietly replace with another.
    pub(crate) fn check(&self, sampling: Sampling) -> Result<()> {
        ensure!(
            !(sampling.is_linear && self.format.channel().is_integer()),
            Invalid,
            "an image that is read as integers cannot be sampled linearly"
        );
        ensure!(
            sampling.is_normalized || !matches!(sampling.edges, Edges::Wrap | Edges::Mirror),
            Invalid,
            "`Edges::{:?}` needs coordinates from 0 to 1: add `normalized()` to the sampling",
            sampling.edges
        );
        Ok(())
    }
}

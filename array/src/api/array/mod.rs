//! Arrays and their views.
//!
//! The three types share their methods through macros. They cannot instead `DerefMut` to a common type, because
//! safe code could then use `mem::swap` to exchange an owner's memory with a view's.

mod constructors;
mod display;
mod mapping;
mod split;
mod transfer;
mod views;

use crate::term::Storage;
use crate::{Device, Element, Order, Queue};
use std::fmt;
use std::marker::PhantomData;

/// An array in a device's memory, with any number of axes.
///
/// Its operations are those of [`Expression`](crate::Expression). Dropping it never waits, even if
/// the device is still using it. It does not implement `Clone`: copy it with [`try_clone`](Self::try_clone).
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let mut m = Array::<i32>::arange(&device, 0..6)?.into_shape([2, 3])?;
/// m.slice_mut(s![.., 1])?.fill(0)?;
/// assert_eq!(m.to_string(), "[[0 0 2]\n [3 0 5]]");
/// # Ok::<(), cluda::Error>(())
/// ```
pub struct Array<T> {
    pub(crate) storage: Storage,
    marker: PhantomData<T>,
}

/// Shared, read-only access to some elements of an [`Array`]. Making one copies nothing.
#[derive(Clone)]
pub struct ArrayView<'a, T> {
    pub(crate) storage: Storage,
    marker: PhantomData<&'a T>,
}

/// Exclusive access to some elements of an [`Array`]. Making one copies nothing.
pub struct ArrayViewMut<'a, T> {
    pub(crate) storage: Storage,
    marker: PhantomData<&'a mut T>,
}

/// Gives all three types the methods that a macro defines. That macro is passed the lifetime of the views made from each type.
macro_rules! for_readers {
    ($methods:ident) => {
        impl<T: $crate::Element> $crate::Array<T> { $methods!('_); }
        impl<'a, T: $crate::Element> $crate::ArrayView<'a, T> { $methods!('a); }
        impl<T: $crate::Element> $crate::ArrayViewMut<'_, T> { $methods!('_); }
    };
}

/// Gives the two writable types the methods that a macro defines.
macro_rules! for_writers {
    ($methods:ident) => {
        impl<T: $crate::Element> $crate::Array<T> {
            $methods!();
        }
        impl<T: $crate::Element> $crate::ArrayViewMut<'_, T> {
            $methods!();
        }
    };
}

pub(crate) use {for_readers, for_writers};

macro_rules! basics {
    ($_view:lifetime) => {
        pub(crate) fn new(storage: Storage) -> Self {
            assert_eq!(storage.ty(), T::TYPE);
            Self { storage, marker: PhantomData }
        }

        /// The length of each axis.
        pub fn shape(&self) -> &[usize] {
            self.storage.shape()
        }

        /// For each axis, the distance in memory between neighbours along it, counted in elements.
        pub fn strides(&self) -> &[isize] {
            self.storage.layout().strides()
        }

        /// The number of axes.
        pub fn ndim(&self) -> usize {
            self.shape().len()
        }

        /// The number of elements.
        pub fn len(&self) -> usize {
            self.storage.layout().len()
        }

        /// Whether there are no elements.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// Whether the elements lie in this order, with no gaps.
        pub fn is_contiguous(&self, order: Order) -> bool {
            self.storage.layout().is_contiguous(order)
        }

        /// The device of its queue.
        pub fn device(&self) -> &Device {
            self.storage.queue().device()
        }

        /// The queue on which its operations run.
        pub fn queue(&self) -> &Queue {
            self.storage.queue()
        }

        /// The same elements, to be used on another queue. If that queue is of another device, each
        /// use is an error.
        #[must_use]
        pub fn on(self, queue: &Queue) -> Self {
            Self::new(self.storage.on(queue))
        }
    };
}

for_readers!(basics);

macro_rules! debug {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        /// Describes it without touching the device.
        impl<T: Element> fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (f.debug_struct(&format!("{}<{}>", stringify!($name), T::TYPE.name())))
                    .field("shape", &self.shape())
                    .field("strides", &self.strides())
                    .field("queue", self.queue())
                    .finish()
            }
        }
    )*};
}

debug!(Array, ArrayView<'_>, ArrayViewMut<'_>);

macro_rules! conversions {
    ($($from:ty => $to:ident,)*) => {$(
        impl<'a, T: Element> From<$from> for $to<'a, T> {
            fn from(source: $from) -> Self {
                Self::new(source.storage.clone())
            }
        }
    )*};
}

conversions! {
    &'a Array<T> => ArrayView,
    &ArrayView<'a, T> => ArrayView,
    &'a ArrayViewMut<'_, T> => ArrayView,
    &'a mut Array<T> => ArrayViewMut,
    &'a mut ArrayViewMut<'_, T> => ArrayViewMut,
}

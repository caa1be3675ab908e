//! What can be passed to a kernel or a snippet.

use crate::error::ensure;
use crate::ops::image::Pixels;
use crate::runtime::Use;
use crate::term::{Bytes, Storage};
use crate::{Array, ArrayView, ArrayViewMut, Element, Queue, Result, Sampling};
use cluda_kernels::ir::{CType, Family, Type};
use std::fmt;
use std::marker::PhantomData;

/// One argument, of any type. It keeps the borrow of the array that it was made from.
pub struct Arg<'a> {
    pub(crate) passed: Passed,
    marker: PhantomData<&'a ()>,
}

pub(crate) enum Passed {
    Value(Type, Bytes),
    /// A `usize` or an `isize`, until it has been [fitted](Arg::fit_size) to its parameter.
    Size(Type, Bytes),
    Array(Storage, Use),
    Image(Pixels, Sampling),
}

/// Something that can be passed to a kernel: a value, an array or a view by `&` or `&mut`, or an
/// [`Image`](crate::Image).
///
/// A `usize` or an `isize` passes as whichever integer the parameter is, provided that it fits.
///
/// Implement it to let a wrapper pass as what it wraps:
///
/// ```
/// use cluda::{Arg, Argument, Array};
///
/// struct Temperatures(Array<f32>);
///
/// impl<'a> Argument<'a> for &'a mut Temperatures {
///     fn into_arg(self) -> Arg<'a> {
///         (&mut self.0).into_arg()
///     }
/// }
/// ```
pub trait Argument<'a> {
    /// Forgets the type.
    fn into_arg(self) -> Arg<'a>;
}

/// The arguments of one call: a tuple of up to 32 [`Argument`]s, or a `Vec` or an array of them.
/// A `Vec<Arg>` is a list that is built at run time. Implement it to pass a struct's fields as one list.
pub trait Arguments<'a> {
    /// Forgets their types.
    fn into_args(self) -> Vec<Arg<'a>>;
}

impl<'a> Argument<'a> for Arg<'a> {
    fn into_arg(self) -> Self {
        self
    }
}

impl<'a, T: Element> Argument<'a> for T {
    fn into_arg(self) -> Arg<'a> {
        Arg::new(Passed::Value(T::TYPE, bytemuck::bytes_of(&self).into()))
    }
}

macro_rules! sizes {
    ($($size:ty: $wide:ty, $ty:ident;)*) => {$(
        impl<'a> Argument<'a> for $size {
            fn into_arg(self) -> Arg<'a> {
                let bytes = (self as $wide).to_le_bytes();
                Arg::new(Passed::Size(Type::$ty, bytes[..].into()))
            }
        }
    )*};
}

sizes! {
    usize: u64, U64;
    isize: i64, I64;
}

macro_rules! arrays {
    ($($array:ty: $usage:ident,)*) => {$(
        impl<'a, T: Element> Argument<'a> for $array {
            fn into_arg(self) -> Arg<'a> {
                Arg::new(Passed::Array(self.storage.clone(), Use::$usage))
            }
        }
    )*};
}

arrays! {
    &'a Array<T>: Read,
    ArrayView<'a, T>: Read,
    &ArrayView<'a, T>: Read,
    &'a ArrayViewMut<'_, T>: Read,
    &'a mut Array<T>: Write,
    ArrayViewMut<'a, T>: Write,
    &'a mut ArrayViewMut<'_, T>: Write,
}

impl<'a, A: Argument<'a>> Arguments<'a> for Vec<A> {
    fn into_args(self) -> Vec<Arg<'a>> {
        self.into_iter().map(A::into_arg).collect()
    }
}

impl<'a, A: Argument<'a>, const N: usize> Arguments<'a> for [A; N] {
    fn into_args(self) -> Vec<Arg<'a>> {
        self.map(A::into_arg).into()
    }
}

macro_rules! tuples {
    (@one $($A:ident)*) => {
        impl<'a, $($A: Argument<'a>),*> Arguments<'a> for ($($A,)*) {
            #[allow(non_snake_case)]
            fn into_args(self) -> Vec<Arg<'a>> {
                let ($($A,)*) = self;
                vec![$($A.into_arg()),*]
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A0 A1 A2 A3 A4 A5 A6 A7 B0 B1 B2 B3 B4 B5 B6 B7 C0 C1 C2 C3 C4 C5 C6 C7 D0 D1 D2 D3 D4 D5 D6 D7);

impl Arg<'_> {
    pub(crate) fn new(passed: Passed) -> Self {
        Self { passed, marker: PhantomData }
    }

    pub(crate) fn ty(&self) -> Type {
        match &self.passed {
            Passed::Value(ty, _) | Passed::Size(ty, _) => *ty,
            Passed::Array(storage, _) => storage.ty(),
            Passed::Image(pixels, _) => pixels.ty,
        }
    }

    pub(crate) fn array(&self) -> Option<(&Storage, Use)> {
        match &self.passed {
            Passed::Array(storage, usage) => Some((storage, *usage)),
            _ => None,
        }
    }

    pub(crate) fn image(&self) -> Option<&Pixels> {
        match &self.passed {
            Passed::Image(pixels, _) => Some(pixels),
            _ => None,
        }
    }

    /// Converts a size to the type of the parameter `name`, if that is an integer.
    pub(crate) fn fit_size(&mut self, name: &str, wanted: &CType) -> Result<()> {
        let (Passed::Size(own, bytes), &CType::Known { ty, lanes: 1, .. }) = (&self.passed, wanted)
        else {
            return Ok(());
        };
        let bits = 8 * ty.size();
        let range = match ty.family() {
            Family::Signed => -1i128 << (bits - 1)..1 << (bits - 1),
            Family::Unsigned => 0..1 << bits,
            _ => return Ok(()),
        };
        let word: u64 = bytemuck::pod_read_unaligned(bytes);
        let value = if *own == Type::I64 { i128::from(word as i64) } else { word.into() };
        ensure!(
            range.contains(&value),
            Invalid,
            "the parameter `{name}` is {wanted}, which cannot hold {value}"
        );
        self.passed = Passed::Value(ty, bytes[..ty.size()].into());
        Ok(())
    }

    /// The first queue that is not the default, among `first` and those of the arrays and images.
    pub(crate) fn common_queue(first: Queue, args: &[Self]) -> Result<Queue> {
        args.iter().try_fold(first, |queue, arg| match &arg.passed {
            Passed::Array(array, _) => queue.join(array.queue()),
            Passed::Image(pixels, _) => queue.join(&pixels.queue),
            Passed::Value(..) | Passed::Size(..) => Ok(queue),
        })
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = self.ty().name();
        match &self.passed {
            Passed::Value(..) | Passed::Size(..) => write!(f, "a value of {ty}"),
            Passed::Array(..) => write!(f, "an array of {ty}"),
            Passed::Image(pixels, _) => {
                let (dimensions, read) =
                    (pixels.format.dimensions(), pixels.sample_type().c_name());
                write!(f, "a {dimensions}-D image of {ty} that is read as {read}")
            }
        }
    }
}

//! The types that arrays hold, and the classes of them that operations ask for.

use crate::floats;
use cluda_kernels::ir::Type;
use half::{bf16, f16};
use num_complex::Complex;
use num_traits::NumAssignOps;
use std::fmt::{Debug, Display, LowerExp};
use std::iter::Sum;
use std::marker::PhantomData;

/// These are not `pub`, so that users' generic code can neither reach their items nor collide with them.
pub(crate) mod private {
    use super::*;

    /// What cluda knows of an element type.
    ///
    /// # Safety
    /// The type has the layout of `TYPE`, and any bytes are a value of it once [`repair`] has run.
    pub(crate) unsafe trait Stored: bytemuck::NoUninit + bytemuck::Zeroable {
        /// The type on a device.
        const TYPE: Type;
    }
}

/// Makes every `bool` within some elements valid, whatever bytes a device has left there.
#[inline]
pub(crate) fn repair(ty: Type, bytes: &mut [u8]) {
    match ty {
        Type::Bool => bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
        Type::Record(record) => {
            for field in record.fields.iter().filter(|field| field.ty.holds_bool()) {
                let len = field.ty.size() * field.shape.iter().product::<usize>();
                for one in bytes.chunks_exact_mut(record.size) {
                    repair(field.ty, &mut one[field.offset..][..len]);
                }
            }
        }
        _ => {}
    }
}

/// Elements as bytes that a device may overwrite. They are made valid again however that ends.
pub(crate) struct Repairing<'a, T: Element>(&'a mut [u8], PhantomData<T>);

impl<'a, T: Element> Repairing<'a, T> {
    pub(crate) fn new(elements: &'a mut [T]) -> Self {
        let (start, len) = (elements.as_mut_ptr().cast(), size_of_val(elements));
        // SAFETY: `T` has no padding, and no caller forgets this, so `drop` runs before the next read.
        Self(unsafe { std::slice::from_raw_parts_mut(start, len) }, PhantomData)
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        self.0
    }
}

impl<T: Element> Drop for Repairing<'_, T> {
    fn drop(&mut self) {
        repair(T::TYPE, self.0);
    }
}

/// A type that an array can hold: `bool`, a number, a [`record!`](crate::record) or a [`Vector`](crate::Vector).
#[expect(private_bounds)]
#[diagnostic::on_unimplemented(
    message = "an array cannot hold `{Self}`",
    note = "elements are `bool`, integers of 8 to 64 bits, floats, complex numbers, and structs that `cluda::record!` declares",
    note = "for `usize` or `isize`, use an integer of a fixed size, such as `u32` or `i64`"
)]
pub trait Element: private::Stored + Copy + Debug + Send + Sync + 'static {}

/// `bool` and the numbers. They can be compared for equality, and cast to each other.
#[diagnostic::on_unimplemented(
    message = "this operation needs `bool` or numbers of a fixed size, not `{Self}`"
)]
pub trait Scalar: Element + PartialEq {}

/// `bool`, integers and real floats, which have an order.
#[diagnostic::on_unimplemented(
    message = "this operation needs elements that have an order, not `{Self}`",
    note = "complex numbers and records have none: compare a part of them, such as `.abs()` or a field"
)]
pub trait Ordered: Scalar + PartialOrd {}

/// Integers, real floats and complex numbers.
#[diagnostic::on_unimplemented(
    message = "this operation needs numbers, not `{Self}`",
    note = "convert `bool` first, as with `.cast::<u32>()`, or count with `.count_nonzero()`"
)]
pub trait Number: Scalar {
    /// The type of its magnitude: that of the parts for a complex number, and otherwise itself.
    type Real: Real;
}

/// Integers and real floats.
pub trait Real: Number<Real = Self> + Ordered {}

/// `bool` and integers, which have `&`, `|`, `^` and `!`.
pub trait Bits: Ordered {}

/// Integers of 8 to 64 bits.
#[diagnostic::on_unimplemented(
    message = "this operation needs integers, not `{Self}`",
    note = "convert the elements first, as with `.cast::<i32>()`"
)]
pub trait Integer: Real + Bits {}

/// Real floats and complex numbers.
#[diagnostic::on_unimplemented(
    message = "this operation needs floats or complex numbers, not `{Self}`",
    note = "convert the elements first, as with `.cast::<f32>()`"
)]
pub trait Inexact: Number {}

/// `f16`, `bf16`, `f32` and `f64`. [`HostFloat`] adds their arithmetic on the host.
#[diagnostic::on_unimplemented(
    message = "this operation needs real floats, not `{Self}`",
    note = "convert the elements first, as with `.cast::<f32>()`"
)]
pub trait Float: Real + Inexact {
    /// The nearest value. This is how generic code writes a literal.
    fn from_f64(value: f64) -> Self;
}

/// The same types as [`Float`], for generic code that also computes with them or prints them on the host.
///
/// ```
/// # use cluda::{HostFloat, prelude::*};
/// fn root_mean_square<T: HostFloat>(x: &Array<T>) -> cluda::Result<f64> {
///     let root = (x.square().sum()?.item()? / T::from_f64(x.len() as f64)).sqrt();
///     println!("{root:.3}");
///     Ok(root.widen())
/// }
/// # let device = Device::from_config()?;
/// assert_eq!(root_mean_square(&Array::full(&device, [5], 3.0f32)?)?, 3.0);
/// # Ok::<(), cluda::Error>(())
/// ```
pub trait HostFloat: Float + num_traits::Float + NumAssignOps + Sum + Display + LowerExp {
    /// The same value as an `f64`.
    fn widen(self) -> f64 {
        floats::from_bytes(Self::TYPE, bytemuck::bytes_of(&self))
    }
}

/// Only `bool`.
#[diagnostic::on_unimplemented(
    message = "this operation needs a mask of `bool`, not `{Self}`",
    note = "make one with a comparison, such as `.ne(0)`"
)]
pub trait Mask: Bits {}

macro_rules! scalar {
    ($t:ty: $variant:ident; $($class:ident)*) => {
        // SAFETY: `Type` has a row of the same size. Any bytes are a number, and `repair` makes a `bool` 0 or 1.
        unsafe impl private::Stored for $t {
            const TYPE: Type = Type::$variant;
        }
        impl Element for $t {}
        impl Scalar for $t {}
        $(impl $class for $t {})*
    };
}

macro_rules! integers {
    ($($t:ident: $variant:ident),*) => {$(
        scalar!($t: $variant; Ordered Real Bits Integer);
        impl Number for $t {
            type Real = Self;
        }
    )*};
}

macro_rules! floats {
    ($($t:ident: $variant:ident, $from_f64:expr;)*) => {$(
        scalar!($t: $variant; Ordered Real Inexact HostFloat);
        impl Number for $t {
            type Real = Self;
        }
        impl Float for $t {
            fn from_f64(value: f64) -> Self {
                $from_f64(value)
            }
        }
    )*};
}

macro_rules! complexes {
    ($($t:ident: $variant:ident),*) => {$(
        scalar!(Complex<$t>: $variant; Inexact);
        impl Number for Complex<$t> {
            type Real = $t;
        }
    )*};
}

scalar!(bool: Bool; Ordered Bits Mask);
integers!(u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64);
floats! {
    f16: F16, f16::from_f64;
    bf16: Bf16, bf16::from_f64;
    f32: F32, |value| value as f32;
    f64: F64, |value| value;
}
complexes!(f32: C32, f64: C64);

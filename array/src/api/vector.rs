//! C's vector types as elements.

use super::record::private::Declared;
use crate::Element;
use bytemuck::{NoUninit, Zeroable};
use cluda_kernels::ir::{Record, Type, vector};

/// An element that users' C knows as a vector: `Vector<f32, 4>` is `float4`.
///
/// The components are integers, `f32` or `f64`, and there are 2, 4, 8 or 16. Like a [`record!`](crate::record), it has no
/// arithmetic in expressions: [`reinterpret`](crate::Array::reinterpret) gives its components.
///
/// ```
/// # use cluda::{Vector, prelude::*};
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[3, 1, 2])?;
/// let moments = Reduction::<Vector<i32, 2>>::new("int *x", "a + b", "(int2)(0, 0)")?
///     .input("(int2)(x[i], x[i] * x[i])");
/// // SAFETY: it touches only element `i`.
/// assert_eq!(unsafe { moments.run((&x,)) }?.item()?, Vector([6, 14]));
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Vector<T, const N: usize>(pub [T; N]);

macro_rules! vectors {
    ($($lane:ident: $variant:ident),*) => { $(vectors!(@each $lane $variant: 2 4 8 16);)* };
    (@each $lane:ident $variant:ident: $($lanes:literal)*) => {$(
        // SAFETY: zero is a number.
        unsafe impl Zeroable for Vector<$lane, $lanes> {}
        // SAFETY: an array of numbers has no padding.
        unsafe impl NoUninit for Vector<$lane, $lanes> {}
        // SAFETY: the record is an array of that many components of that type.
        unsafe impl Declared for Vector<$lane, $lanes> {
            const RECORD: &'static Record = vector(Type::$variant, $lanes).expect("C has this vector");
        }
        impl Element for Vector<$lane, $lanes> {}
    )*};
}

vectors!(u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64, f32: F32, f64: F64);

//! Rust's operators, on everything that can stand in an expression.

use super::Expr;
use super::traced::Traced;
use crate::api::array::{Array, ArrayView, ArrayViewMut};
use crate::{Bits, Complex, Integer, Number, Real, bf16, f16};
use cluda_kernels::ir::Function;
use std::ops;

/// Calls a macro for each type that can be an operand with elements of `$T`.
macro_rules! each_operand {
    ($define:ident!($T:ty; $($rest:tt)*)) => {
        $define!(&'a Array<$T>, $T; $($rest)*);
        $define!(ArrayView<'a, $T>, $T; $($rest)*);
        $define!(&ArrayView<'a, $T>, $T; $($rest)*);
        $define!(&'a ArrayViewMut<'_, $T>, $T; $($rest)*);
        $define!(Expr<'a, $T>, $T; $($rest)*);
        $define!(&Expr<'a, $T>, $T; $($rest)*);
        $define!(&'a Traced<'_, $T>, $T; $($rest)*);
    };
}

macro_rules! unary {
    ($operand:ty, $T:ty; $class:ident $Trait:ident $method:ident) => {
        impl<'a, T: $class> ops::$Trait for $operand {
            type Output = Expr<'a, T>;

            fn $method(self) -> Expr<'a, T> {
                Expr::from(self).apply(Function::$Trait, [])
            }
        }
    };
}

macro_rules! operand_first {
    ($operand:ty, $T:ty; $class:ident $Trait:ident $method:ident $function:ident) => {
        impl<'a, T: $class, R: Into<Expr<'a, T>>> ops::$Trait<R> for $operand {
            type Output = Expr<'a, T>;

            fn $method(self, right: R) -> Expr<'a, T> {
                Expr::from(self).apply(Function::$function, [right.into().into_formula()])
            }
        }
    };
}

macro_rules! scalar_first {
    ($operand:ty, $T:ty; $Trait:ident $method:ident) => {
        impl<'a> ops::$Trait<$operand> for $T {
            type Output = Expr<'a, $T>;

            #[inline]
            fn $method(self, right: $operand) -> Expr<'a, $T> {
                ops::$Trait::$method(Expr::constant(self), right)
            }
        }
    };
}

macro_rules! binary {
    ($class:ident $types:tt: $($Trait:ident $method:ident $function:ident),*) => {
        $(binary!(@one $class $types $Trait $method $function);)*
    };
    (@one $class:ident [$($T:ty),*] $Trait:ident $method:ident $function:ident) => {
        each_operand!(operand_first!(T; $class $Trait $method $function));
        $(each_operand!(scalar_first!($T; $Trait $method));)*
    };
}

each_operand!(unary!(T; Number Neg neg));
each_operand!(unary!(T; Bits Not not));
binary! {
    Number [u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64, Complex<f32>, Complex<f64>]:
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div
}
binary!(Real [u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64]: Rem rem Rem);
binary!(Bits [bool, u8, u16, u32, u64, i8, i16, i32, i64]: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
binary!(Integer [u8, u16, u32, u64, i8, i16, i32, i64]: Shl shl Shl, Shr shr Shr);

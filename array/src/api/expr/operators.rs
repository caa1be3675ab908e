//! Rust's operators, on everything that can stand in an expression.

use super::traced::Traced;
use super::{Expr, IntoExpr};
use crate::api::array::{Array, ArrayView, ArrayViewMut};
use crate::ops::types::{Operation, same_class};

use crate::{Bits, Complex, Element, Integer, Number, Real, Scalar, bf16, f16};
use std::ops;

/// Calls a macro for each type that can be an operand with elements of `$T`.
macro_rules! each_operand {
    ($define:ident!($T:ty; $($rest:tt)*)) => {
        $define!(&'a Array<$T>, $T; $($rest)*);
        $define!(&&'a Array<$T>, $T; $($rest)*);
        $define!(ArrayView<'a, $T>, $T; $($rest)*);
        $define!(&ArrayView<'a, $T>, $T; $($rest)*);
        $define!(&'a ArrayViewMut<'_, $T>, $T; $($rest)*);
        $define!(Expr<'a, $T>, $T; $($rest)*);
        $define!(&Expr<'a, $T>, $T; $($rest)*);
        $define!(&'a Traced<'_, $T>, $T; $($rest)*);
    };
}

/// What can be on the right of an owned array. An owned array has no lifetime to give the result, so the right operand names
/// the result's type. Users cannot name this trait, so the operators keep it out of compile errors.
pub trait RightOperand<T> {
    type Expr;

    #[track_caller]
    fn after(self, left: Array<T>, operation: Operation) -> Self::Expr;
}

macro_rules! borrowing_right_operand {
    ($operand:ty, $T:ty;) => {
        impl<'a, T: Element> RightOperand<T> for $operand {
            type Expr = Expr<'a, T>;

            fn after(self, left: Array<T>, operation: Operation) -> Expr<'a, T> {
                Expr::from(left).elementwise(operation, [Expr::from(self).into_formula()])
            }
        }
    };
}

macro_rules! owned_right_operand {
    ($operand:ty: $class:ident) => {
        impl<T: $class> RightOperand<T> for $operand {
            type Expr = Expr<'static, T>;

            fn after(self, left: Array<T>, operation: Operation) -> Self::Expr {
                Expr::from(self).after(left, operation)
            }
        }
    };
}

each_operand!(borrowing_right_operand!(T;));
owned_right_operand!(Array<T>: Element);
owned_right_operand!(T: Scalar);

macro_rules! unary {
    ($operand:ty, $T:ty; $class:ident $Trait:ident $method:ident $life:lifetime) => {
        #[allow(clippy::extra_unused_lifetimes, reason = "an owned array has none")]
        impl<'a, T: $class> ops::$Trait for $operand {
            type Output = Expr<$life, T>;

            #[track_caller]
            fn $method(self) -> Self::Output {
                same_class!($class, Operation::$Trait);
                Expr::from(self).elementwise(Operation::$Trait, [])
            }
        }
    };
}

macro_rules! operand_first {
    ($operand:ty, $T:ty; $class:ident $Trait:ident $method:ident $operation:ident) => {
        impl<'a, T: $class, R: IntoExpr<'a, T>> ops::$Trait<R> for $operand {
            type Output = Expr<'a, T>;

            #[track_caller]
            fn $method(self, right: R) -> Expr<'a, T> {
                Expr::from(self).elementwise(Operation::$operation, [right.into().into_formula()])
            }
        }
    };
}

macro_rules! scalar_first {
    ($operand:ty, $T:ty; $Trait:ident $method:ident $life:lifetime) => {
        #[allow(clippy::extra_unused_lifetimes, reason = "an owned array has none")]
        impl<'a> ops::$Trait<$operand> for $T {
            type Output = Expr<$life, $T>;

            #[inline]
            #[track_caller]
            fn $method(self, right: $operand) -> Self::Output {
                ops::$Trait::$method(Expr::constant(self), right)
            }
        }
    };
}

macro_rules! binary {
    ($class:ident $types:tt: $($Trait:ident $method:ident $operation:ident),*) => {
        $(binary!(@one $class $types $Trait $method $operation);)*
    };
    (@one $class:ident [$($T:ty),*] $Trait:ident $method:ident $operation:ident) => {
        same_class!($class, Operation::$operation);
        each_operand!(operand_first!(T; $class $Trait $method $operation));
        $(each_operand!(scalar_first!($T; $Trait $method 'a));)*
        $(scalar_first!(Array<$T>, $T; $Trait $method 'static);)*

        #[diagnostic::do_not_recommend]
        impl<T: $class, R: RightOperand<T>> ops::$Trait<R> for Array<T> {
            type Output = R::Expr;

            #[track_caller]
            fn $method(self, right: R) -> R::Expr {
                right.after(self, Operation::$operation)
            }
        }
    };
}

each_operand!(unary!(T; Number Neg neg 'a));
each_operand!(unary!(T; Bits Not not 'a));
unary!(Array<T>, T; Number Neg neg 'static);
unary!(Array<T>, T; Bits Not not 'static);
binary! {
    Number [u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64, Complex<f32>, Complex<f64>]:
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div
}
binary!(Real [u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64]: Rem rem Rem);
binary! {
    Bits [bool, u8, u16, u32, u64, i8, i16, i32, i64]:
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor
}
binary!(Integer [u8, u16, u32, u64, i8, i16, i32, i64]: Shl shl Shl, Shr shr Shr);

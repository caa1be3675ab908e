//! The elementwise methods of [`Expression`](super::Expression), as a table.

/// Each row is a method, the class of types that has it, its result's type and its `Function`.
macro_rules! rows {
    ($($class:ident { $($(#[$doc:meta])* $name:ident($($arg:ident: $ty:ty),*) -> $out:ty = $function:ident;)* })*) => {$($(
        $(#[$doc])*
        fn $name(self, $($arg: impl Into<Expr<'a, $ty>>),*) -> Expr<'a, $out>
        where
            T: $class,
        {
            self.into().apply(Function::$function, [$($arg.into().into_formula()),*])
        }
    )*)*};
}

macro_rules! methods {
    () => {
        /// Converts as Rust's `as` does: floats saturate and NaN gives 0. To `bool` is "not zero", and
        /// from a complex number to a real one takes the real part.
        fn cast<U: Scalar>(self) -> Expr<'a, U>
        where
            T: Scalar,
        {
            self.into().then(|formula| Ok(formula.map(|term| term.cast(U::TYPE))))
        }

        /// `yes` where this is true, and `no` elsewhere.
        ///
        /// ```
        /// # use cluda::prelude::*;
        /// # let device = Device::from_config()?;
        /// let x = Array::from_slice(&device, &[1, 5, 2])?;
        /// assert_eq!(x.gt(2).if_else(2, &x).eval()?.to_vec()?, [1, 2, 2]);
        /// # Ok::<(), cluda::Error>(())
        /// ```
        fn if_else<U: Element>(
            self,
            yes: impl Into<Expr<'a, U>>,
            no: impl Into<Expr<'a, U>>,
        ) -> Expr<'a, U>
        where
            T: Mask,
        {
            let branches = [yes.into().into_formula(), no.into().into_formula()];
            self.into().apply(Function::Select, branches)
        }

        /// Each value times itself.
        fn square(self) -> Expr<'a, T>
        where
            T: Number,
        {
            let value = self.into();
            &value * &value
        }

        /// Each value, brought within bounds. NaN stays NaN, and `high` wins if it is below `low`.
        fn clamp(self, low: impl Into<Expr<'a, T>>, high: impl Into<Expr<'a, T>>) -> Expr<'a, T>
        where
            T: Ordered,
        {
            self.maximum(low).minimum(high)
        }

        /// Mantissas, of a size from ½ up to 1, and the powers of two that they are multiplied by.
        fn frexp(self) -> (Expr<'a, T>, Expr<'a, i32>)
        where
            T: Float,
        {
            use Function::{Exponent, Mantissa};
            let value = self.into();
            (value.clone().apply(Mantissa, []), value.apply(Exponent, []))
        }

        /// The fractional and the whole parts, both with the value's sign.
        fn modf(self) -> (Expr<'a, T>, Expr<'a, T>)
        where
            T: Float,
        {
            let value = self.into();
            (value.clone().apply(Function::Fract, []), value.trunc())
        }

        /// Complex numbers with these real parts.
        fn with_im(self, im: impl Into<Expr<'a, T>>) -> Expr<'a, Complex<T>>
        where
            Complex<T>: Element,
        {
            self.into().apply(Function::Complex, [im.into().into_formula()])
        }

        elementwise::rows! {
            Scalar {
                /// `==`.
                eq(other: T) -> bool = Eq;
                /// `!=`.
                ne(other: T) -> bool = Ne;
            }
            Ordered {
                /// `<`.
                lt(other: T) -> bool = Lt;
                /// `<=`.
                le(other: T) -> bool = Le;
                /// `>`.
                gt(other: T) -> bool = Gt;
                /// `>=`.
                ge(other: T) -> bool = Ge;
                /// The larger of each pair, or NaN if either is.
                maximum(other: T) -> T = Maximum;
                /// The smaller of each pair, or NaN if either is.
                minimum(other: T) -> T = Minimum;
            }
            Number {
                /// Magnitudes. That of a signed integer's lowest value wraps, to itself.
                abs() -> <T as Number>::Real = Abs;
                /// Powers. Those of integers are exact and wrap, and negative ones truncate.
                pow(exponent: T) -> T = Pow;
                /// Real parts.
                re() -> <T as Number>::Real = Re;
                /// Imaginary parts.
                im() -> <T as Number>::Real = Im;
                /// Complex conjugates.
                conj() -> T = Conj;
            }
            Real {
                /// -1, 0 or 1, or NaN for NaN.
                sign() -> T = Sign;
                /// Quotients rounded down, as by NumPy's `//`. An integer divided by zero gives 0.
                floor_div(divisor: T) -> T = FloorDiv;
                /// Remainders with the divisor's sign, as by NumPy's `%`.
                modulo(divisor: T) -> T = Modulo;
                /// Remainders with the dividend's sign, as by C's `fmod` and Rust's `%`.
                fmod(divisor: T) -> T = Rem;
                /// `self * factor + term`, rounded once.
                mul_add(factor: T, term: T) -> T = MulAdd;
            }
            Integer {
                /// The number of bits that are set.
                count_ones() -> u32 = CountOnes;
            }
            Inexact {
                /// Square roots.
                sqrt() -> T = Sqrt;
                /// Powers of e.
                exp() -> T = Exp;
                /// Natural logarithms.
                #[doc(alias = "ln")]
                log() -> T = Log;
                /// Sines.
                sin() -> T = Sin;
                /// Cosines.
                cos() -> T = Cos;
                /// Tangents.
                tan() -> T = Tan;
                /// Hyperbolic sines.
                sinh() -> T = Sinh;
                /// Hyperbolic cosines.
                cosh() -> T = Cosh;
                /// Hyperbolic tangents.
                tanh() -> T = Tanh;
                /// Angles from the positive real axis, from -π to π.
                #[doc(alias = "arg")]
                angle() -> <T as Number>::Real = Angle;
                /// Whether each value, or either of its parts, is NaN.
                is_nan() -> bool = IsNan;
                /// Whether each value, or either of its parts, is infinite.
                is_infinite() -> bool = IsInfinite;
                /// Whether each value is neither NaN nor infinite.
                is_finite() -> bool = IsFinite;
            }
            Float {
                /// Cube roots.
                cbrt() -> T = Cbrt;
                /// `sqrt(self² + other²)`, without overflow on the way.
                hypot(other: T) -> T = Hypot;
                /// Powers of 2.
                exp2() -> T = Exp2;
                /// Powers of 10.
                exp10() -> T = Exp10;
                /// `exp(self) - 1`, accurate near zero.
                expm1() -> T = Expm1;
                /// Logarithms to base 2.
                log2() -> T = Log2;
                /// Logarithms to base 10.
                log10() -> T = Log10;
                /// `log(1 + self)`, accurate near zero.
                log1p() -> T = Log1p;
                /// Inverse sines.
                asin() -> T = Asin;
                /// Inverse cosines.
                acos() -> T = Acos;
                /// Inverse tangents.
                atan() -> T = Atan;
                /// The angles of the points (`x`, `self`), from -π to π.
                atan2(x: T) -> T = Atan2;
                /// `sin(π * self)`.
                sinpi() -> T = SinPi;
                /// `cos(π * self)`.
                cospi() -> T = CosPi;
                /// `tan(π * self)`.
                tanpi() -> T = TanPi;
                /// `asin(self) / π`.
                asinpi() -> T = AsinPi;
                /// `acos(self) / π`.
                acospi() -> T = AcosPi;
                /// `atan(self) / π`.
                atanpi() -> T = AtanPi;
                /// `atan2(self, x) / π`.
                atan2pi(x: T) -> T = Atan2Pi;
                /// Inverse hyperbolic sines.
                asinh() -> T = Asinh;
                /// Inverse hyperbolic cosines.
                acosh() -> T = Acosh;
                /// Inverse hyperbolic tangents.
                atanh() -> T = Atanh;
                /// The error function.
                erf() -> T = Erf;
                /// `1 - erf(self)`, accurate for large values.
                erfc() -> T = Erfc;
                /// The gamma function.
                #[doc(alias = "tgamma")]
                gamma() -> T = Gamma;
                /// The logarithm of the gamma function's magnitude.
                lgamma() -> T = LogGamma;
                /// The Bessel function of the first kind, of order 0.
                j0() -> T = BesselJ0;
                /// The Bessel function of the first kind, of order 1.
                j1() -> T = BesselJ1;
                /// The Bessel function of the first kind, of any order. Its time grows with the order.
                jn(order: i32) -> T = BesselJ;
                /// The Bessel function of the second kind, of order 0. It is NaN below zero.
                y0() -> T = BesselY0;
                /// The Bessel function of the second kind, of order 1. It is NaN below zero.
                y1() -> T = BesselY1;
                /// The Bessel function of the second kind, of any order. Its time grows with the order.
                yn(order: i32) -> T = BesselY;
                /// Rounds down.
                floor() -> T = Floor;
                /// Rounds up.
                ceil() -> T = Ceil;
                /// Rounds towards zero.
                trunc() -> T = Trunc;
                /// Rounds to the nearest whole number, and halves to the even one, as NumPy does.
                #[doc(alias = "rint")]
                round() -> T = RoundTiesEven;
                /// Rounds to the nearest whole number, and halves away from zero, as C and Rust do.
                round_ties_away() -> T = RoundTiesAway;
                /// These magnitudes, with the signs of others.
                copysign(sign: T) -> T = CopySign;
                /// `self * 2^exponent`.
                ldexp(exponent: i32) -> T = Ldexp;
                /// `floor(log2(abs(self)))`, exactly.
                logb() -> T = Logb;
                /// [`logb`](Self::logb) as an integer: `i32::MIN` for zero and NaN, `i32::MAX` for infinity.
                ilogb() -> i32 = Ilogb;
            }
        }
    };
}

pub(super) use {methods, rows};

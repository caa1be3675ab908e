//! The elementwise methods of [`Expression`](super::Expression), as a table.

/// Each row is a method, the class of types that has it, its result's type and its `Operation`.
macro_rules! rows {
    ($($class:ident { $($(#[$doc:meta])* $name:ident($($arg:ident: $ty:ty),*) -> $out:ty = $operation:ident;)* })*) => {$($(
        $(#[$doc])*
        #[track_caller]
        fn $name(self, $($arg: impl IntoExpr<'a, $ty>),*) -> Expr<'a, $out>
        where
            T: $class,
        {
            same_class!($class, Operation::$operation);
            self.into().elementwise(Operation::$operation, [$($arg.into().into_formula()),*])
        }
    )*)*};
}

macro_rules! methods {
    () => {
        /// Converts as Rust's `as` does: floats saturate and NaN gives 0. To `bool` is "not zero", and
        /// from a complex number to a real one takes the real part.
        #[doc(alias("astype", "as"))]
        #[track_caller]
        fn cast<U: Scalar>(self) -> Expr<'a, U>
        where
            T: Scalar,
        {
            self.into().step("cast", |values| ops::elementwise::cast(values, U::TYPE))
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
        #[doc(alias("where", "select"))]
        #[track_caller]
        fn if_else<U: Element>(
            self,
            yes: impl IntoExpr<'a, U>,
            no: impl IntoExpr<'a, U>,
        ) -> Expr<'a, U>
        where
            T: Mask,
        {
            let branches = [yes.into().into_formula(), no.into().into_formula()];
            self.into().elementwise(Operation::IfElse, branches)
        }

        /// Each value times itself.
        #[track_caller]
        fn square(self) -> Expr<'a, T>
        where
            T: Number,
        {
            self.into().elementwise(Operation::Square, [])
        }

        /// Each value, brought within bounds. NaN stays NaN, and `high` wins if it is below `low`.
        #[doc(alias = "clip")]
        #[track_caller]
        fn clamp(self, low: impl IntoExpr<'a, T>, high: impl IntoExpr<'a, T>) -> Expr<'a, T>
        where
            T: Ordered,
        {
            let bounds = [low.into().into_formula(), high.into().into_formula()];
            self.into().elementwise(Operation::Clamp, bounds)
        }

        /// Each value to a power. Powers of integers are exact and wrap, and a negative exponent truncates towards zero. An
        /// exponent that is a real scalar, and a whole number from -4 to 8, is computed by multiplying, as in
        /// [`powi`](Self::powi).
        #[doc(alias("powf", "power"))]
        #[track_caller]
        fn pow(self, exponent: impl IntoExpr<'a, T>) -> Expr<'a, T>
        where
            T: Number,
        {
            self.into().elementwise(Operation::Pow, [exponent.into().into_formula()])
        }

        /// Each value to a whole power, by repeated squaring. A float's error is up to an ulp for each factor, and twice that
        /// if the exponent is negative. Each different exponent compiles another kernel.
        #[track_caller]
        fn powi(self, exponent: i32) -> Expr<'a, T>
        where
            T: Number,
        {
            self.into().step("powi", |base| ops::elementwise::powi(base, exponent))
        }

        /// Each value times a real factor. The parts of a complex number are multiplied separately, so a NaN or an infinity
        /// in one does not reach the other, as it would with `*` after a `cast`.
        ///
        /// ```
        /// # use cluda::{Complex, prelude::*};
        /// # let device = Device::from_config()?;
        /// let z = Array::full(&device, [1], Complex::new(3.0f32, 4.0))?;
        /// assert_eq!(z.scale(2.0).item()?, Complex::new(6.0, 8.0));
        /// assert_eq!(z.unscale(z.abs()).item()?, Complex::new(0.6, 0.8));
        /// # Ok::<(), cluda::Error>(())
        /// ```
        #[track_caller]
        fn scale(self, factor: impl IntoExpr<'a, T::Real>) -> Expr<'a, T>
        where
            T: Inexact,
        {
            self.into().elementwise(Operation::Scale, [factor.into().into_formula()])
        }

        /// Each value divided by a real divisor. As in [`scale`](Self::scale), the parts of a complex number stay separate.
        #[track_caller]
        fn unscale(self, divisor: impl IntoExpr<'a, T::Real>) -> Expr<'a, T>
        where
            T: Inexact,
        {
            self.into().elementwise(Operation::Unscale, [divisor.into().into_formula()])
        }

        /// The complex numbers of magnitude 1 that have these angles.
        #[track_caller]
        fn cis(self) -> Expr<'a, Complex<T>>
        where
            T: Float,
            Complex<T>: Element,
        {
            self.into().elementwise(Operation::Cis, [])
        }

        /// Mantissas, of a size from ½ up to 1, and the powers of two that they are multiplied by.
        #[track_caller]
        fn frexp(self) -> (Expr<'a, T>, Expr<'a, i32>)
        where
            T: Float,
        {
            self.into().then_both(ops::elementwise::frexp)
        }

        /// The fractional and the whole parts, both with the value's sign.
        #[track_caller]
        fn modf(self) -> (Expr<'a, T>, Expr<'a, T>)
        where
            T: Float,
        {
            self.into().then_both(ops::elementwise::modf)
        }

        /// Complex numbers that have these values as their real parts, and `im` as their imaginary parts.
        #[track_caller]
        fn with_im(self, im: impl IntoExpr<'a, T>) -> Expr<'a, Complex<T>>
        where
            Complex<T>: Element,
        {
            self.into().elementwise(Operation::WithIm, [im.into().into_formula()])
        }

        elementwise::rows! {
            Scalar {
                /// `==`.
                #[doc(alias = "equal")]
                eq(other: T) -> bool = Eq;
                /// `!=`.
                #[doc(alias = "not_equal")]
                ne(other: T) -> bool = Ne;
            }
            Ordered {
                /// `<`.
                #[doc(alias = "less")]
                lt(other: T) -> bool = Lt;
                /// `<=`.
                #[doc(alias = "less_equal")]
                le(other: T) -> bool = Le;
                /// `>`.
                #[doc(alias = "greater")]
                gt(other: T) -> bool = Gt;
                /// `>=`.
                #[doc(alias = "greater_equal")]
                ge(other: T) -> bool = Ge;
                /// The larger of each pair, or NaN if either is.
                maximum(other: T) -> T = Maximum;
                /// The smaller of each pair, or NaN if either is.
                minimum(other: T) -> T = Minimum;
            }
            Number {
                /// Magnitudes. The lowest value of a signed integer type wraps to itself.
                #[doc(alias = "absolute")]
                abs() -> <T as Number>::Real = Abs;
                /// Real parts.
                #[doc(alias = "real")]
                re() -> <T as Number>::Real = Re;
                /// Imaginary parts.
                #[doc(alias = "imag")]
                im() -> <T as Number>::Real = Im;
                /// Complex conjugates.
                #[doc(alias = "conjugate")]
                conj() -> T = Conj;
            }
            Real {
                /// -1, 0 or 1, or NaN for NaN.
                #[doc(alias = "signum")]
                sign() -> T = Sign;
                /// Quotients rounded down, as by NumPy's `//`. An integer divided by zero gives 0.
                #[doc(alias = "floor_divide")]
                floor_div(divisor: T) -> T = FloorDiv;
                /// Remainders with the divisor's sign, as by NumPy's `%`.
                #[doc(alias("remainder", "mod"))]
                modulo(divisor: T) -> T = Modulo;
                /// Remainders with the dividend's sign, as by C's `fmod` and Rust's `%`.
                fmod(divisor: T) -> T = Fmod;
                /// `self * factor + term`, rounded once.
                #[doc(alias = "fma")]
                mul_add(factor: T, term: T) -> T = MulAdd;
            }
            Integer {
                /// The number of bits that are set.
                #[doc(alias = "bitwise_count")]
                count_ones() -> u32 = CountOnes;
            }
            Inexact {
                /// Square roots.
                sqrt() -> T = Sqrt;
                /// Squared magnitudes, without taking a root.
                norm_sqr() -> <T as Number>::Real = AbsSquared;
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
                /// `exp(self) - 1`, accurate near zero.
                #[doc(alias = "exp_m1")]
                expm1() -> T = Expm1;
                /// Logarithms to base 2.
                log2() -> T = Log2;
                /// Logarithms to base 10.
                log10() -> T = Log10;
                /// `log(1 + self)`, accurate near zero.
                #[doc(alias = "ln_1p")]
                log1p() -> T = Log1p;
                /// Inverse sines.
                #[doc(alias = "arcsin")]
                asin() -> T = Asin;
                /// Inverse cosines.
                #[doc(alias = "arccos")]
                acos() -> T = Acos;
                /// Inverse tangents.
                #[doc(alias = "arctan")]
                atan() -> T = Atan;
                /// Inverse hyperbolic sines.
                #[doc(alias = "arcsinh")]
                asinh() -> T = Asinh;
                /// Inverse hyperbolic cosines.
                #[doc(alias = "arccosh")]
                acosh() -> T = Acosh;
                /// Inverse hyperbolic tangents.
                #[doc(alias = "arctanh")]
                atanh() -> T = Atanh;
                /// Angles from the positive real axis, from -π to π.
                #[doc(alias = "arg")]
                angle() -> <T as Number>::Real = Angle;
                /// Whether each value, or either of its parts, is NaN.
                #[doc(alias = "isnan")]
                is_nan() -> bool = IsNan;
                /// Whether each value, or either of its parts, is infinite.
                #[doc(alias = "isinf")]
                is_infinite() -> bool = IsInfinite;
                /// Whether each value is neither NaN nor infinite.
                #[doc(alias = "isfinite")]
                is_finite() -> bool = IsFinite;
            }
            Float {
                /// `1 / sqrt(self)`.
                rsqrt() -> T = Rsqrt;
                /// `1 / (1 + exp(-self))`.
                #[doc(alias("expit", "logistic"))]
                sigmoid() -> T = Sigmoid;
                /// `log(exp(self) + exp(other))`, without overflow on the way.
                logaddexp(other: T) -> T = LogAddExp;
                /// Cube roots.
                cbrt() -> T = Cbrt;
                /// `sqrt(self² + other²)`, without overflow on the way.
                hypot(other: T) -> T = Hypot;
                /// Powers of 2.
                exp2() -> T = Exp2;
                /// Powers of 10.
                exp10() -> T = Exp10;
                /// The angles of the points (`x`, `self`), from -π to π.
                #[doc(alias = "arctan2")]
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
                /// The magnitudes of these values, with the signs of `sign`.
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

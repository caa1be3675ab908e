"""Functions of each element."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._core import Function, ndarray
from ._creation import asarray, astype, promoted, zeros_like
from ._dtypes import finfo, iinfo, inexact_of, kind_of
from ._indexing import nonzero
from ._reductions import (
    all,
    any,
    cummax,
    cummin,
    cumprod,
    cumsum,
    logsumexp,
    max,
    min,
    nanmax,
    nanmin,
    prod,
    sum,
)
from ._typing import ArrayLike
from ._ufunc import deliver, select, ufunc

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "allclose",
    "angle",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "array_equal",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_count",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "clip",
    "conj",
    "conjugate",
    "copysign",
    "copyto",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "equal",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "fix",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "greater",
    "greater_equal",
    "heaviside",
    "hypot",
    "imag",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "ldexp",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "modf",
    "multiply",
    "nan_to_num",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "power",
    "rad2deg",
    "radians",
    "real",
    "reciprocal",
    "remainder",
    "right_shift",
    "rint",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinc",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "where",
]

negative = ufunc("negative", 1, "negative", "`-x`.")
abs = ufunc("abs", 1, "abs", "Magnitudes.")
square = ufunc("square", 1, "square", "`x * x`.")
sqrt = ufunc("sqrt", 1, "sqrt", "Square roots.")
cbrt = ufunc("cbrt", 1, "cbrt", "Cube roots.")
exp = ufunc("exp", 1, "exp", "Powers of e.")
exp2 = ufunc("exp2", 1, "exp2", "Powers of 2.")
expm1 = ufunc("expm1", 1, "expm1", "`exp(x) - 1`, accurate near zero.")
log = ufunc("log", 1, "log", "Natural logarithms.")
log2 = ufunc("log2", 1, "log2", "Logarithms to base 2.")
log10 = ufunc("log10", 1, "log10", "Logarithms to base 10.")
log1p = ufunc("log1p", 1, "log1p", "`log(1 + x)`, accurate near zero.")
sin = ufunc("sin", 1, "sin", "Sines.")
cos = ufunc("cos", 1, "cos", "Cosines.")
tan = ufunc("tan", 1, "tan", "Tangents.")
asin = ufunc("asin", 1, "asin", "Inverse sines.")
acos = ufunc("acos", 1, "acos", "Inverse cosines.")
atan = ufunc("atan", 1, "atan", "Inverse tangents.")
sinh = ufunc("sinh", 1, "sinh", "Hyperbolic sines.")
cosh = ufunc("cosh", 1, "cosh", "Hyperbolic cosines.")
tanh = ufunc("tanh", 1, "tanh", "Hyperbolic tangents.")
asinh = ufunc("asinh", 1, "asinh", "Inverse hyperbolic sines.")
acosh = ufunc("acosh", 1, "acosh", "Inverse hyperbolic cosines.")
atanh = ufunc("atanh", 1, "atanh", "Inverse hyperbolic tangents.")
floor = ufunc("floor", 1, "floor", "Rounds down.")
ceil = ufunc("ceil", 1, "ceil", "Rounds up.")
trunc = ufunc("trunc", 1, "trunc", "Rounds towards zero.")
isnan = ufunc("isnan", 1, "is_nan", "Whether each value is NaN.")
isinf = ufunc("isinf", 1, "is_infinite", "Whether each value is infinite.")
isfinite = ufunc("isfinite", 1, "is_finite", "Whether each value is neither NaN nor infinite.")
conj = ufunc("conj", 1, "conj", "Complex conjugates.")
bitwise_invert = ufunc("bitwise_invert", 1, "!", "`~x`.")

add = ufunc("add", 2, "+", "`x1 + x2`.", reduce=sum, accumulate=cumsum, scatter="scatter_add")
subtract = ufunc("subtract", 2, "-", "`x1 - x2`.", scatter="scatter_add")
multiply = ufunc("multiply", 2, "*", "`x1 * x2`.", reduce=prod, accumulate=cumprod)
maximum = ufunc(
    "maximum",
    2,
    "maximum",
    "The greater of each pair, or NaN.",
    reduce=max,
    accumulate=cummax,
    scatter="scatter_max",
)
minimum = ufunc(
    "minimum",
    2,
    "minimum",
    "The lesser of each pair, or NaN.",
    reduce=min,
    accumulate=cummin,
    scatter="scatter_min",
)
logaddexp = ufunc(
    "logaddexp", 2, "logaddexp", "`log(exp(x1) + exp(x2))`, without overflow.", reduce=logsumexp
)
divide = ufunc("divide", 2, "/", "`x1 / x2`.")
floor_divide = ufunc("floor_divide", 2, "floor_div", "`x1 // x2`.")
remainder = ufunc("remainder", 2, "modulo", "`x1 % x2`, with the divisor's sign.")
fmod = ufunc("fmod", 2, "fmod", "Remainders with the dividend's sign.")
pow = ufunc("pow", 2, "pow", "`x1 ** x2`.")
atan2 = ufunc("atan2", 2, "atan2", "The angles of the points `(x2, x1)`.")
hypot = ufunc("hypot", 2, "hypot", "`sqrt(x1**2 + x2**2)`, without overflow.")
copysign = ufunc("copysign", 2, "copysign", "The magnitudes of `x1` with the signs of `x2`.")
ldexp = ufunc("ldexp", 2, "ldexp", "`x1 * 2**x2`.")
equal = ufunc("equal", 2, "eq", "`x1 == x2`.")
not_equal = ufunc("not_equal", 2, "ne", "`x1 != x2`.")
less = ufunc("less", 2, "lt", "`x1 < x2`.")
less_equal = ufunc("less_equal", 2, "le", "`x1 <= x2`.")
greater = ufunc("greater", 2, "gt", "`x1 > x2`.")
greater_equal = ufunc("greater_equal", 2, "ge", "`x1 >= x2`.")
bitwise_and = ufunc("bitwise_and", 2, "&", "`x1 & x2`.")
bitwise_or = ufunc("bitwise_or", 2, "|", "`x1 | x2`.")
bitwise_xor = ufunc("bitwise_xor", 2, "^", "`x1 ^ x2`.")
bitwise_left_shift = ufunc("bitwise_left_shift", 2, "<<", "`x1 << x2`.")
bitwise_right_shift = ufunc("bitwise_right_shift", 2, ">>", "`x1 >> x2`.")

_complex, _sign, _round, _angle = map(Function, ["with_im", "sign", "round", "angle"])
_count_ones = Function("count_ones")


def _composed(nin: int, **forms: Any) -> Callable[[Callable[..., ndarray]], ufunc]:
    """Makes a ufunc of a function."""
    return lambda function: ufunc(function.__name__, nin, function, function.__doc__ or "", **forms)


def _part(z: ndarray, number: int) -> ndarray:
    """A view of the real or the imaginary parts."""
    return z[..., None]._reinterpreted(finfo(z).dtype)[..., number]


def real(x: ArrayLike, /) -> ndarray:
    """A view of the real parts."""
    x = asarray(x)
    return _part(x, 0) if x.dtype.kind == "c" else x[...]


def imag(x: ArrayLike, /) -> ndarray:
    """A view of the imaginary parts."""
    x = asarray(x)
    return _part(x, 1) if x.dtype.kind == "c" else zeros_like(x)._read_only()


def _partwise(function: Callable[[ndarray], ndarray], x: ndarray) -> ndarray:
    return _complex(function(real(x)), function(imag(x))) if x.dtype.kind == "c" else function(x)


@_composed(1)
def positive(x: ArrayLike) -> ndarray:
    """A copy."""
    return +asarray(x)


@_composed(1)
def fabs(x: ArrayLike) -> ndarray:
    """Magnitudes, as floats."""
    return copysign(x, 1)


@_composed(1)
def reciprocal(x: ArrayLike) -> ndarray:
    """`1 / x`, in the type of `x`."""
    x = asarray(x)
    return astype(1 / x, x.dtype, copy=False)


@_composed(1)
def sign(x: ArrayLike) -> ndarray:
    """Each value over its magnitude, or zero."""
    x = asarray(x)
    return select(x == 0, 0, x / abs(x)) if x.dtype.kind == "c" else _sign(x)


@_composed(1)
def signbit(x: ArrayLike) -> ndarray:
    """Whether each value's sign bit is set."""
    x = asarray(x)
    return (
        x._reinterpreted(f"i{x.dtype.itemsize}")
        if x.dtype.itemsize == 2 and kind_of(x.dtype) == "f"
        else copysign(1, x)
    ) < 0


@_composed(1)
def rint(x: ArrayLike) -> ndarray:
    """Rounds to the nearest whole number, and halves to the even one."""
    x = asarray(x)
    return _partwise(_round, x if kind_of(x.dtype) in "fc" else copysign(x, x))


@_composed(1)
def deg2rad(x: ArrayLike) -> ndarray:
    """Degrees as radians."""
    return multiply(x, math.pi / 180)


@_composed(1)
def rad2deg(x: ArrayLike) -> ndarray:
    """Radians as degrees."""
    return multiply(x, 180 / math.pi)


@_composed(1)
def bitwise_count(x: ArrayLike) -> ndarray:
    """The number of bits that are set in each integer's magnitude."""
    return astype(_count_ones(abs(x)), np.uint8)


@_composed(1)
def logical_not(x: ArrayLike) -> ndarray:
    """Whether each value is zero."""
    return ~asarray(x, bool)


def _truth(x: ArrayLike) -> Any:
    return bool(x) if isinstance(x, int | float | complex) else asarray(x, bool)


@_composed(2, reduce=all, accumulate=lambda x, axis: cummin(asarray(x, bool), axis))
def logical_and(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    """Whether neither of each pair is zero."""
    return bitwise_and(_truth(x1), _truth(x2))


@_composed(2, reduce=any, accumulate=lambda x, axis: cummax(asarray(x, bool), axis))
def logical_or(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    """Whether either of each pair is not zero."""
    return bitwise_or(_truth(x1), _truth(x2))


@_composed(2)
def logical_xor(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    """Whether just one of each pair is zero."""
    return bitwise_xor(_truth(x1), _truth(x2))


@_composed(2, reduce=nanmax)
def fmax(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    """The greater of each pair, passing over NaN."""
    a, b = promoted(x1, x2)
    return select((a >= b) | (b != b), a, b)


@_composed(2, reduce=nanmin)
def fmin(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    """The lesser of each pair, passing over NaN."""
    a, b = promoted(x1, x2)
    return select((a <= b) | (b != b), a, b)


@_composed(2)
def heaviside(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    """0 below zero, 1 above it, and `x2` at it."""
    a, b, _ = promoted(x1, x2, 1.0)
    return select(a == 0, b, (_sign(a) + 1) / 2)


@_composed(2)
def nextafter(x1: ArrayLike, x2: ArrayLike) -> ndarray:
    """The float that is next to `x1`, towards `x2`."""
    a, b, _ = promoted(x1, x2, 1.0)
    bits = select(a == 0, copysign(a, b), a)._reinterpreted(f"i{a.dtype.itemsize}")
    is_outwards = (a == 0) | ((a < b) == (a > 0))
    moved = select(is_outwards, bits + 1, bits - 1)._reinterpreted(a.dtype)
    return select(a == b, b, select((a != a) | (b != b), math.nan, moved))


absolute, conjugate, invert, true_divide, mod, power = (
    abs,
    conj,
    bitwise_invert,
    divide,
    remainder,
    pow,
)
arcsin, arccos, arctan, arctan2, arcsinh, arccosh, arctanh = (
    asin,
    acos,
    atan,
    atan2,
    asinh,
    acosh,
    atanh,
)
bitwise_not, left_shift, right_shift = bitwise_invert, bitwise_left_shift, bitwise_right_shift
radians, degrees, fix = deg2rad, rad2deg, trunc


def where(condition: ArrayLike, x1: ArrayLike = None, x2: ArrayLike = None, /) -> Any:
    """`x1` where a condition holds and `x2` elsewhere. With neither, it is `nonzero`."""
    return nonzero(condition) if x1 is None and x2 is None else select(condition, x1, x2)


def clip(
    x: ArrayLike,
    /,
    min: ArrayLike = None,
    max: ArrayLike = None,
    out: Any = None,
    *,
    a_min: ArrayLike = None,
    a_max: ArrayLike = None,
) -> ndarray:
    """The values, held within bounds. Either bound may be `None`."""
    result = +asarray(x)
    least, most = (
        (iinfo(result).min, iinfo(result).max)
        if result.dtype.kind in "iu"
        else (-math.inf, math.inf)
    )
    low, high = a_min if min is None else min, a_max if max is None else max
    # One of Python's integers may be beyond the type's range.
    if low is not None and not (type(low) is int and low <= least):
        result = maximum(result, low)
    if high is not None and not (type(high) is int and high >= most):
        result = minimum(result, high)
    return deliver(result, out)


def round(x: ArrayLike, /, decimals: int = 0, out: Any = None) -> ndarray:
    """Rounds to so many decimal places, and halves to the even neighbour."""
    x, scale = asarray(x), 10.0 ** math.fabs(decimals)
    if decimals < 0:
        return deliver(astype(rint(x / scale) * scale, x.dtype, copy=False), out)
    if decimals == 0 or kind_of(x.dtype) not in "fc":
        return deliver(_partwise(_round, x), out)
    return deliver(rint(x * scale) / scale, out)


around = round


def angle(z: ArrayLike, deg: bool = False) -> ndarray:
    """Angles from the positive real axis."""
    z = asarray(z)
    radians = _angle(astype(z, inexact_of(z), copy=False))
    return rad2deg(radians) if deg else radians


def sinc(x: ArrayLike) -> ndarray:
    """`sin(pi * x) / (pi * x)`."""
    turn = math.pi * asarray(x)
    return select(turn == 0, 1, sin(turn) / turn)


def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> ndarray:
    """Replaces NaN and the infinities, by default with zero and the extremes of the type."""

    def replaced(part: ndarray) -> ndarray:
        highest = finfo(part).max if posinf is None else posinf
        lowest = finfo(part).min if neginf is None else neginf
        return select(
            isnan(part),
            nan,
            select(
                isinf(part),
                select(part > 0, highest, asarray(lowest, part.dtype, device=part.queue)),
                part,
            ),
        )

    x = asarray(x)
    return deliver(_partwise(replaced, x) if kind_of(x.dtype) in "fc" else +x, None if copy else x)


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> ndarray:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`."""
    a, b, _ = promoted(a, b, 1.0)
    close = ((abs(a - b) <= atol + rtol * abs(b)) & isfinite(b)) | (a == b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    """Whether all the elements are close. It waits."""
    return bool(all(isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether two arrays have the same shape and elements. It waits."""
    a, b = asarray(a1), asarray(a2)
    return a.shape == b.shape and bool(all((a == b) | (isnan(a) & isnan(b) & equal_nan)))


def copyto(dst: ndarray, src: ArrayLike, *, where: ArrayLike = True) -> None:
    """Overwrites an array's elements, where a mask holds."""
    deliver(select(where, src, dst), dst)


def modf(x: ArrayLike, /) -> tuple[ndarray, ndarray]:
    """The fractional and the whole parts, each with the value's sign."""
    values, _ = promoted(x, 1.0)
    return copysign(select(isinf(values), 0, values - trunc(values)), values), trunc(values)

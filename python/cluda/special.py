"""Functions of `scipy.special`, which SciPy looks for here when `SCIPY_ARRAY_API=1`."""

import math

from . import _core
from ._arguments import axes_of
from ._core import Function, ndarray
from ._creation import asarray, astype, promoted
from ._dtypes import inexact_of
from ._elementwise import log, log1p, logaddexp
from ._reductions import logsumexp
from ._typing import ArrayLike, Axes
from ._ufunc import select, ufunc

__all__ = [
    "erf",
    "erfc",
    "exp10",
    "expit",
    "gamma",
    "gammaln",
    "j0",
    "j1",
    "log_expit",
    "log_softmax",
    "logit",
    "logsumexp",
    "ndtr",
    "softmax",
    "xlogy",
    "y0",
    "y1",
]


def _of_floats(name: str, operation: str, doc: str) -> ufunc:
    function = Function(operation)
    return ufunc(name, 1, lambda x: function(_floats(x)), doc)


def _floats(x: ArrayLike) -> ndarray:
    x = asarray(x)
    return astype(x, inexact_of(x), copy=False)


erf = _of_floats("erf", "erf", "The error function.")
erfc = _of_floats("erfc", "erfc", "`1 - erf(x)`, accurate for large values.")
gamma = _of_floats("gamma", "gamma", "The gamma function.")
gammaln = _of_floats("gammaln", "lgamma", "The logarithm of the gamma function's magnitude.")
expit = _of_floats("expit", "sigmoid", "`1 / (1 + exp(-x))`.")
exp10 = _of_floats("exp10", "exp10", "Powers of 10.")
j0 = _of_floats("j0", "j0", "The Bessel function of the first kind, of order 0.")
j1 = _of_floats("j1", "j1", "The Bessel function of the first kind, of order 1.")
y0 = _of_floats("y0", "y0", "The Bessel function of the second kind, of order 0.")
y1 = _of_floats("y1", "y1", "The Bessel function of the second kind, of order 1.")


def ndtr(x: ArrayLike, /) -> ndarray:
    """The standard normal distribution's cumulative probability."""
    return 0.5 * erfc(_floats(x) * -math.sqrt(0.5))


def logit(x: ArrayLike, /) -> ndarray:
    """`log(x / (1 - x))`."""
    p = _floats(x)
    # Near a half, the quotient would round away what the logarithm needs.
    twice = 2 * (p - 0.5)
    return select(abs(twice) < 0.3, log1p(twice) - log1p(-twice), log(p / (1 - p)))


def log_expit(x: ArrayLike, /) -> ndarray:
    """`log(expit(x))`, without overflow."""
    return -logaddexp(0, -_floats(x))


def xlogy(x: ArrayLike, y: ArrayLike, /) -> ndarray:
    """`x * log(y)`, or 0 where `x` is."""
    a, b, _ = promoted(x, y, 1.0)
    return select((a == 0) & (b == b), 0, a * log(b))


def softmax(x: ArrayLike, axis: Axes = None) -> ndarray:
    """`exp(x) / sum(exp(x))`, without overflow."""
    values = _floats(x)
    return _core.along("softmax", values, axes_of(axis, values.ndim))


def log_softmax(x: ArrayLike, axis: Axes = None) -> ndarray:
    """`x - logsumexp(x)`."""
    values = _floats(x)
    return _core.along("log_softmax", values, axes_of(axis, values.ndim))

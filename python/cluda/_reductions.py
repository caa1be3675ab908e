"""Reductions and scans. They stay pending, so they fuse with what comes before and after them."""

from typing import Any

import numpy as np

from . import _core
from ._arguments import axes_of, axis_of
from ._core import Function, ndarray
from ._creation import asarray, astype
from ._dtypes import inexact_of, kind_of
from ._typing import ArrayLike, Axes, DTypeLike
from ._ufunc import select, with_out
from ._views import reshape, squeeze

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "max",
    "mean",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "prod",
    "ptp",
    "std",
    "sum",
    "var",
]

_sqrt, _maximum, _minimum = map(Function, ["sqrt", "maximum", "minimum"])


def reduce(name: str, x: ndarray, axis: Axes, *, keepdims: bool, ddof: int = 0) -> ndarray:
    """cluda's reduction of some name."""
    axes = axes_of(axis, x.ndim)
    kept = _core.along(name, x, axes, ddof)
    return kept if keepdims else squeeze(kept, axes)._as_result()


def _widened(x: ArrayLike, dtype: DTypeLike) -> ndarray:
    """The terms of a sum or a product, whose integers have 64 bits unless a type is given."""
    x = asarray(x)
    if dtype is None and x.dtype.kind in "biu":
        dtype = np.uint64 if x.dtype.kind == "u" else np.int64
    return asarray(x, dtype)


def _inexact(x: ArrayLike, dtype: DTypeLike = None) -> ndarray:
    x = asarray(x)
    return astype(x, inexact_of(x) if dtype is None else dtype, copy=False)


def _masked(x: ndarray, where: ArrayLike, neutral: Any) -> ndarray:
    return (
        x
        if where is True
        else select(asarray(where, device=x.queue)._broadcast(x.shape), x, neutral)
    )


@with_out
def sum(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    """Sums."""
    terms = _masked(_widened(x, dtype), where, False)
    total = reduce("any" if terms.dtype == bool else "sum", terms, axis, keepdims=keepdims)
    return total if initial is None else total + asarray(initial, total.dtype, device=total.queue)


@with_out
def prod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    """Products."""
    factors = _masked(_widened(x, dtype), where, True)
    total = reduce("all" if factors.dtype == bool else "prod", factors, axis, keepdims=keepdims)
    return total if initial is None else total * asarray(initial, total.dtype, device=total.queue)


def _extreme(
    name: str, x: ndarray, axis: Axes, keepdims: bool, initial: Any, where: ArrayLike
) -> ndarray:
    if initial is None:
        if where is not True:
            raise ValueError(f"`{name}` needs `initial` if it is given `where`")
        return reduce(name, x, axis, keepdims=keepdims)
    first = asarray(initial, x.dtype, device=x.queue)
    if x.size == 0:
        return +first._broadcast(any(x, axis, keepdims=keepdims).shape)
    found = reduce(name, _masked(x, where, first), axis, keepdims=keepdims)
    return (_maximum if name == "max" else _minimum)(found, first)


@with_out
def max(
    x: ArrayLike,
    /,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    """The greatest elements, or NaN."""
    return _extreme("max", asarray(x), axis, keepdims, initial, where)


@with_out
def min(
    x: ArrayLike,
    /,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    """The least elements, or NaN."""
    return _extreme("min", asarray(x), axis, keepdims, initial, where)


amax, amin = max, min


@with_out
def ptp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The greatest elements less the least."""
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


@with_out
def all(
    x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike = True
) -> ndarray:
    """Whether no element is zero."""
    return reduce("all", _masked(asarray(x, bool), where, True), axis, keepdims=keepdims)


@with_out
def any(
    x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike = True
) -> ndarray:
    """Whether some element is not zero."""
    return reduce("any", _masked(asarray(x, bool), where, False), axis, keepdims=keepdims)


@with_out
def count_nonzero(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """How many elements are not zero."""
    return reduce("count_nonzero", asarray(x), axis, keepdims=keepdims)


@with_out
def mean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    where: ArrayLike = True,
) -> ndarray:
    """Means."""
    values = _inexact(x, dtype)
    if where is True and kind_of(values.dtype) in "fc":
        return reduce("mean", values, axis, keepdims=keepdims)
    counts = sum(
        asarray(where, device=values.queue)._broadcast(values.shape), axis, keepdims=keepdims
    )
    return astype(sum(values, axis, keepdims=keepdims, where=where) / counts, values.dtype)


def _spread(name: str, x: ndarray, axis: Axes, keepdims: bool, ddof: float) -> ndarray:
    """A variance or a standard deviation."""
    if ddof >= 0 and ddof == int(ddof):
        return reduce(name, x, axis, keepdims=keepdims, ddof=int(ddof))
    plain = reduce(name, x, axis, keepdims=keepdims)
    counts = sum(x == x if "nan" in name else (x == x) | True, axis, plain.dtype, keepdims=keepdims)
    factor = counts / _maximum(counts - ddof, 0)
    return plain * (_sqrt(factor) if name.endswith("std") else factor)


@with_out
def var(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    correction: float = 0.0,
    keepdims: bool = False,
) -> ndarray:
    """Variances, over the count less `ddof` or `correction`."""
    return _spread("var", _inexact(x, dtype), axis, keepdims, ddof or correction)


@with_out
def std(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    correction: float = 0.0,
    keepdims: bool = False,
) -> ndarray:
    """Standard deviations, over the count less `ddof` or `correction`."""
    return _spread("std", _inexact(x, dtype), axis, keepdims, ddof or correction)


@with_out
def nanvar(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    correction: float = 0.0,
    keepdims: bool = False,
) -> ndarray:
    """Variances of what is not NaN."""
    return _spread("nanvar", _inexact(x, dtype), axis, keepdims, ddof or correction)


@with_out
def nanstd(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    correction: float = 0.0,
    keepdims: bool = False,
) -> ndarray:
    """Standard deviations of what is not NaN."""
    return _spread("nanstd", _inexact(x, dtype), axis, keepdims, ddof or correction)


@with_out
def nansum(
    x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False
) -> ndarray:
    """Sums of what is not NaN."""
    terms = _widened(x, dtype)
    return reduce(
        "nansum" if kind_of(terms.dtype) in "fc" else "sum", terms, axis, keepdims=keepdims
    )


@with_out
def nanprod(
    x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False
) -> ndarray:
    """Products of what is not NaN."""
    x = asarray(x)
    return prod(x, axis, dtype, keepdims=keepdims, where=x == x)


@with_out
def nanmean(
    x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False
) -> ndarray:
    """Means of what is not NaN."""
    return reduce("nanmean", _inexact(x, dtype), axis, keepdims=keepdims)


@with_out
def nanmax(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The greatest elements that are not NaN."""
    x = asarray(x)
    return reduce("nanmax" if kind_of(x.dtype) == "f" else "max", x, axis, keepdims=keepdims)


@with_out
def nanmin(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """The least elements that are not NaN."""
    x = asarray(x)
    return reduce("nanmin" if kind_of(x.dtype) == "f" else "min", x, axis, keepdims=keepdims)


def logsumexp(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """`log(sum(exp(a)))`, without overflow."""
    return reduce("logsumexp", _inexact(a), axis, keepdims=keepdims)


def _position(name: str, x: ndarray, axis: int | None, keepdims: bool) -> ndarray:
    """The row-major index of an extreme."""
    length = x.size if axis is None else x.shape[axis_of(axis, x.ndim)]
    if not name.startswith("nan") or kind_of(x.dtype) != "f":
        found = reduce(name.removeprefix("nan"), x, axis, keepdims=keepdims)
    # A row of only NaN has its length for an index.
    elif any((found := reduce(name, x, axis, keepdims=keepdims)) == length):
        raise ValueError("All-NaN slice encountered")
    found._assume_bounds(0, length - 1)
    return found


@with_out
def argmax(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    """The indices of the first greatest elements."""
    return _position("argmax", asarray(x), axis, keepdims)


@with_out
def argmin(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    """The indices of the first least elements."""
    return _position("argmin", asarray(x), axis, keepdims)


@with_out
def nanargmax(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    """Like `argmax`, passing over NaN. It waits."""
    return _position("nanargmax", asarray(x), axis, keepdims)


@with_out
def nanargmin(x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
    """Like `argmin`, passing over NaN. It waits."""
    return _position("nanargmin", asarray(x), axis, keepdims)


def _scan(name: str, x: ndarray, axis: int | None) -> ndarray:
    x = reshape(x, -1) if axis is None else x
    return _core.along(name, x, [axis_of(axis or 0, x.ndim)])


@with_out
def cumsum(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike = None) -> ndarray:
    """Running sums along an axis, or along the flattened array."""
    return _scan("cumsum", _widened(x, dtype), axis)


@with_out
def cumprod(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike = None) -> ndarray:
    """Running products along an axis, or along the flattened array."""
    return _scan("cumprod", _widened(x, dtype), axis)


def cummax(x: ndarray, axis: int) -> ndarray:
    return _scan("cummax", x, axis)


def cummin(x: ndarray, axis: int) -> ndarray:
    return _scan("cummin", x, axis)


def _cumulative(name: str, x: ndarray, axis: int | None, initial: int | None) -> ndarray:
    if axis is None and x.ndim > 1:
        raise ValueError(f"`axis` is needed for the shape {x.shape}")
    totals = _scan(name, x, axis)
    if initial is None:
        return totals
    own = axis_of(axis or 0, totals.ndim)
    return _core.pad(
        totals, [(int(other == own), 0) for other in range(totals.ndim)], "constant", initial
    )


@with_out
def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> ndarray:
    """Running sums, perhaps with a zero before them."""
    return _cumulative("cumsum", _widened(x, dtype), axis, 0 if include_initial else None)


@with_out
def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> ndarray:
    """Running products, perhaps with a one before them."""
    return _cumulative("cumprod", _widened(x, dtype), axis, 1 if include_initial else None)

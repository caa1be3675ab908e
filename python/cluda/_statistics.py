"""Quantiles, histograms, covariances, interpolation and the like."""

import builtins
import math
from typing import Any

import numpy as np

from . import _core, signal
from ._arguments import along, axes_of, axis_of
from ._core import ndarray
from ._creation import asarray, astype, linspace, promoted, zeros_like
from ._dtypes import inexact_of, supported
from ._elementwise import clip, conj, cos, real, sqrt
from ._host import asnumpy
from ._joining import concat, diff
from ._reductions import any, max, mean, min, sum
from ._sorting import searchsorted
from ._typing import ArrayLike, Axes
from ._ufunc import select, with_out
from ._views import atleast_2d, diagonal, expand_dims, moveaxis, reshape, squeeze

__all__ = [
    "average",
    "bincount",
    "blackman",
    "convolve",
    "corrcoef",
    "correlate",
    "cov",
    "gradient",
    "hamming",
    "hanning",
    "histogram",
    "histogram2d",
    "histogram_bin_edges",
    "interp",
    "median",
    "nanmedian",
    "percentile",
    "polyval",
    "quantile",
    "trapezoid",
]


def _floats(x: ArrayLike) -> ndarray:
    x = asarray(x)
    return astype(x, inexact_of(x), copy=False)


def _median(x: ndarray, axis: Axes, keepdims: bool, *, skips_nan: bool) -> ndarray:
    axes = axes_of(axis, x.ndim)
    found = _core.median(x, axes, skips_nan=skips_nan)
    return expand_dims(found, axes) if keepdims else found


@with_out
def median(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """Medians."""
    return _median(_floats(a), axis, keepdims, skips_nan=False)


@with_out
def nanmedian(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    """Medians of what is not NaN."""
    return _median(_floats(a), axis, keepdims, skips_nan=True)


@with_out
def quantile(
    a: ArrayLike, q: ArrayLike, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> ndarray:
    """Quantiles, from 0 to 1, interpolated linearly."""
    if method != "linear":
        raise NotImplementedError(
            f"only the method 'linear' has a form on a device, not {method!r}"
        )
    x, fractions = _floats(a), asnumpy(q)
    axes = axes_of(axis, x.ndim)
    found = _core.quantiles(x, axes, fractions.reshape(-1).tolist())
    if keepdims:
        found = expand_dims(found, [own + 1 for own in axes])
    return reshape(found, fractions.shape + found.shape[1:])._as_result()


def percentile(a: ArrayLike, q: ArrayLike, axis: Axes = None, **options: Any) -> ndarray:
    """Quantiles, from 0 to 100."""
    return quantile(a, asnumpy(q) / 100, axis, **options)


def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """Weighted means, and the sums of their weights if `returned`."""
    if weights is None:
        result = mean(a, axis, keepdims=keepdims)
        total = zeros_like(result) + asarray(a).size / result.size
        return (result, total) if returned else result
    x, own, _ = promoted(a, weights, 1.0)
    if own.shape != x.shape:
        axes = axes_of(axis, x.ndim)
        if own.shape != tuple(x.shape[number] for number in axes):
            raise ValueError(
                f"weights of the shape {own.shape} do not match {x.shape} along {axis}"
            )
        own = moveaxis(own[(..., *[None] * (x.ndim - own.ndim))], range(own.ndim), axes)
    total = sum(own._broadcast(x.shape), axis, keepdims=keepdims)
    result = sum(x * own, axis, keepdims=keepdims) / total
    return (result, total) if returned else result


def _counts(numbers: ndarray, weights: ndarray | None, length: int) -> ndarray:
    """How often each number below a length occurs, or the sum of its weights."""
    if weights is None:
        return _core.bincount([numbers], length)._reinterpreted(np.int64)
    if weights.shape != numbers.shape:
        raise ValueError(f"weights of the shape {weights.shape} do not match {numbers.shape}")
    summed = astype(weights, np.int64) if weights.dtype == bool else weights
    return _core.bincount([reshape(numbers, -1), reshape(summed, -1)], length)


def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> ndarray:
    """How often each number from 0 up occurs.

    It waits, unless they are known to be below `minlength`.
    """
    numbers = asarray(x)
    if numbers.dtype == bool or numbers.size == 0:
        numbers = astype(numbers, np.uint8)
    if numbers.dtype.kind not in "iu":
        raise TypeError(f"`bincount` takes integers, not {numbers.dtype}")
    least, most = numbers._bounds(0, minlength - 1) if numbers.size else (0, -1)
    if numbers.ndim != 1 or least < 0 or minlength < 0:
        raise ValueError("`bincount` needs a vector of numbers that are not negative")
    own = (
        None
        if weights is None
        else asarray(weights, supported(float, numbers.queue), device=numbers.queue)
    )
    return _counts(numbers, own, minlength if most < minlength else most + 1)


def histogram_bin_edges(a: ArrayLike, bins: ArrayLike = 10, range: Any = None) -> ndarray:
    """The edges of the bins that `histogram` would use. It waits, unless it is given a range."""
    x = asarray(a)
    if isinstance(bins, str):
        raise NotImplementedError(f"choosing the bins by {bins!r} has no form on a device")
    if not isinstance(bins, int) and asarray(bins).ndim:
        edges = asarray(bins, device=x.queue)
        if edges.ndim != 1 or any(edges[1:] < edges[:-1]):
            raise ValueError("`bins` must be a number, or a vector that increases")
        return edges
    low, high = map(float, range if range is not None else (min(x), max(x)) if x.size else (0, 1))
    if bins < 1 or not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"cannot divide the range from {low} to {high} into {bins} bins")
    margin = 0.5 if low == high else 0
    return asarray(
        linspace(low - margin, high + margin, int(bins) + 1, dtype=inexact_of(x), device=x.queue)
    )


def _bin_numbers(x: ndarray, edges: ndarray) -> ndarray:
    """The bin of each value. The last includes its upper edge, and a value outside all gets -1."""
    numbers = searchsorted(edges, x, "right") - 1
    return select(x == edges[-1], len(edges) - 2, select(numbers == len(edges) - 1, -1, numbers))


def histogram(
    a: ArrayLike,
    bins: ArrayLike = 10,
    range: Any = None,
    density: bool = False,
    weights: ArrayLike = None,
) -> tuple[ndarray, ndarray]:
    """The count or the total weight in each bin, and the bins' edges."""
    x = asarray(a)
    edges = histogram_bin_edges(x, bins, range)
    own = None if weights is None else asarray(weights, device=x.queue)
    counts = _counts(_bin_numbers(x, edges), own, len(edges) - 1)
    return counts / diff(edges) / sum(counts) if density else counts, edges


def histogram2d(
    x: ArrayLike, y: ArrayLike, bins: Any = 10, range: Any = None, *, weights: ArrayLike = None
) -> tuple[ndarray, ndarray, ndarray]:
    """The count or the total weight in each cell of a grid, and the edges along each axis."""
    x, y = asarray(x), asarray(y)
    if x.shape != y.shape:
        raise ValueError(f"`x` and `y` must have one shape, not {x.shape} and {y.shape}")
    pair = bins if not isinstance(bins, int | np.integer) and len(bins) == 2 else (bins, bins)
    down, across = map(histogram_bin_edges, (x, y), pair, (None, None) if range is None else range)
    rows, columns, shape = (
        _bin_numbers(x, down),
        _bin_numbers(y, across),
        (len(down) - 1, len(across) - 1),
    )
    cells = select((rows < 0) | (columns < 0), -1, rows * shape[1] + columns)
    counts = _counts(cells, None if weights is None else asarray(weights), math.prod(shape))
    return reshape(astype(counts, supported(float, x.queue)), shape), down, across


def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> ndarray:
    """The covariance matrix of some variables, which are rows unless `rowvar` is false."""
    parts = [
        atleast_2d(part) if rowvar or part.ndim < 2 else part.T
        for part in map(asarray, (m,) if y is None else (m, y))
    ]
    x = parts[0] if y is None else concat(parts)
    if x.ndim > 2:
        raise ValueError(f"`cov` needs one or two axes, not the shape {x.shape}")
    x = astype(x, supported(np.result_type(x.dtype, float), x.queue), copy=False)
    centred = x - mean(x, 1, keepdims=True)
    freedom = x.shape[1] - (int(not bias) if ddof is None else ddof)
    return squeeze(centred @ conj(centred).T / (freedom if freedom > 0 else 0))._as_result()


def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True) -> ndarray:
    """The matrix of Pearson's correlations."""
    covariances = cov(x, y, rowvar)
    if covariances.ndim == 0:
        return covariances / covariances
    deviations = sqrt(real(diagonal(covariances)))
    correlations = covariances / deviations[:, None] / deviations
    return correlations if correlations.dtype.kind == "c" else clip(correlations, -1, 1)


def interp(
    x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: Any = None, right: Any = None
) -> ndarray:
    """The piecewise linear function through the points `(xp, fp)`, whose `xp` ascend, at some
    values.
    """
    queue = asarray(x).queue
    values, xs, ys = (asarray(own, supported(float, queue), device=queue) for own in (x, xp, fp))
    result = _core.interpolate(values, xs, ys)
    if left is not None:
        result = select(values < xs[0], left, result)
    return result if right is None else select(values > xs[-1], right, result)


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> ndarray:
    """The convolution of two vectors, by plain sums. `signal.convolve` is quicker for long ones."""
    first, second = (reshape(x, -1) if x.ndim == 0 else x for x in promoted(asarray(a), asarray(v)))
    if first.ndim != 1 or second.ndim != 1:
        raise ValueError(
            f"`convolve` needs vectors, not the shapes {first.shape} and {second.shape}"
        )
    return (
        signal.convolve(first, second, mode, "direct")
        if len(first) >= len(second)
        else signal.convolve(second, first, mode, "direct")
    )


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> ndarray:
    """The cross-correlation of two vectors."""
    a, v = asarray(a), asarray(v)
    return (
        convolve(a, conj(v[::-1]), mode)
        if len(a) >= len(v)
        else convolve(a[::-1], conj(v), mode)[::-1]
    )


def gradient(f: ArrayLike, *spacings: float, axis: Axes = None) -> Any:
    """Central differences along some axes, and one-sided ones at their ends, for even spacings."""
    x = _floats(f)
    axes = axes_of(axis, x.ndim)
    if not all(np.ndim(spacing) == 0 for spacing in spacings):
        raise NotImplementedError("`gradient` takes even spacings only")
    slopes = []
    for own, spacing in zip(
        axes, spacings if len(spacings) > 1 else (spacings or (1,)) * len(axes), strict=True
    ):
        if x.shape[own] < 2:
            raise ValueError(f"`gradient` needs two elements along axis {own} of {x.shape}")
        ends = (
            diff(x[along(own, slice(2))], axis=own),
            diff(x[along(own, slice(-2, None))], axis=own),
        )
        within = (x[along(own, slice(2, None))] - x[along(own, slice(-2))]) / 2
        slopes.append(concat([ends[0], within, ends[1]], own) / spacing)
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: float = 1.0, axis: int = -1) -> ndarray:
    """Integrals along an axis, by the trapezoidal rule."""
    heights = moveaxis(y, axis_of(axis, asarray(y).ndim), -1)
    widths = dx if x is None else diff(x if asarray(x).ndim == 1 else moveaxis(x, axis, -1))
    return sum(widths * (heights[..., 1:] + heights[..., :-1]) / 2, -1)


def polyval(p: ArrayLike, x: ArrayLike) -> ndarray:
    """A polynomial, whose coefficients start with the highest power's."""
    x = asarray(x)
    result = zeros_like(x)
    for coefficient in asarray(p, device=x.queue):
        result = result * x + coefficient
    return result


def _cosine_window(length: int, *weights: float) -> ndarray:
    phases = linspace(0, 2 * math.pi, length) if length != 1 else asarray([math.pi])
    terms = [weight * cos(order * phases) for order, weight in enumerate(weights)]
    return asarray(builtins.sum(terms))


def hanning(M: int) -> ndarray:
    """Hann's window."""
    return _cosine_window(M, 0.5, -0.5)


def hamming(M: int) -> ndarray:
    """Hamming's window."""
    return _cosine_window(M, 0.54, -0.46)


def blackman(M: int) -> ndarray:
    """Blackman's window."""
    return _cosine_window(M, 0.42, -0.5, 0.08)

"""The common filters of `scipy.ndimage`, on floats. Each fuses with the code around it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core, _reductions, _statistics
from ._arguments import along, axes_of, axis_of, shape_of
from ._core import ndarray
from ._creation import asarray
from ._dtypes import kind_of
from ._elementwise import conj
from ._typing import ArrayLike, Axes, Integers
from ._views import flip, sliding_window_view

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "maximum_filter",
    "median_filter",
    "minimum_filter",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
]

# NumPy's names for SciPy's modes.
_PADDINGS = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
}


def _floats(image: ArrayLike) -> ndarray:
    x = asarray(image)
    if kind_of(x.dtype) not in "fc":
        raise TypeError(f"this filter takes floats, not {x.dtype}: convert the image first")
    return x


def _padded(
    x: ndarray, sizes: dict[int, int], mode: str, cval: float, *, is_reversed: bool = False
) -> ndarray:
    """An array that has a window of some sizes, by axis, centred on each element of another."""
    if mode not in _PADDINGS:
        raise ValueError(f"`mode` must be one of {list(_PADDINGS)}, not {mode!r}")
    if 0 in sizes.values():
        raise ValueError("a filter needs at least one element")
    lengths = [sizes.get(axis, 1) for axis in range(x.ndim)]
    # A window of an even length has more before its centre, and so has more after it once it is
    # reversed.
    widths = [((size - is_reversed) // 2, (size - 1 + is_reversed) // 2) for size in lengths]
    return _core.pad(x, widths, _PADDINGS[mode], cval)


def _filtered(
    image: ArrayLike, weights: ArrayLike, axis: Axes, mode: str, cval: float, *, is_reversed: bool
) -> ndarray:
    """A correlation, or with the weights reversed a convolution.

    As in SciPy, it is by plain sums.
    """
    x = _floats(image)
    axes, taps = axes_of(axis, x.ndim), asarray(weights, device=x.queue)
    if taps.ndim != len(axes):
        raise ValueError(f"the weights need {len(axes)} axes, not the shape {taps.shape}")
    x = asarray(x, _core.result_type(x, 1j if taps.dtype.kind == "c" else 1.0))
    taps = asarray(conj(flip(taps)) if is_reversed else taps, x.dtype)
    if mode == "constant" and cval == 0 and not is_reversed:
        return _core.correlate(x, taps, axes, "same", is_direct=True)
    padded = _padded(
        x, dict(zip(axes, taps.shape, strict=True)), mode, cval, is_reversed=is_reversed
    )
    return _core.correlate(padded, taps, axes, "valid", is_direct=True)


def correlate1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    *,
    mode: str = "reflect",
    cval: float = 0.0,
) -> ndarray:
    """The correlation with a vector of weights along one axis."""
    return _filtered(input, weights, axis, mode, cval, is_reversed=False)


def correlate(
    input: ArrayLike, weights: ArrayLike, *, mode: str = "reflect", cval: float = 0.0
) -> ndarray:
    """The correlation with weights along every axis."""
    return _filtered(input, weights, None, mode, cval, is_reversed=False)


def convolve1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    *,
    mode: str = "reflect",
    cval: float = 0.0,
) -> ndarray:
    """The convolution with a vector of weights along one axis."""
    return _filtered(input, weights, axis, mode, cval, is_reversed=True)


def convolve(
    input: ArrayLike, weights: ArrayLike, *, mode: str = "reflect", cval: float = 0.0
) -> ndarray:
    """The convolution with weights along every axis."""
    return _filtered(input, weights, None, mode, cval, is_reversed=True)


def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    *,
    truncate: float = 4.0,
    mode: str = "reflect",
    cval: float = 0.0,
) -> ndarray:
    """Blurs along one axis."""
    radius = int(truncate * sigma + 0.5)
    weights = [
        math.exp(-0.5 * (at / sigma) ** 2) if at else 1.0 for at in range(-radius, radius + 1)
    ]
    return correlate1d(input, np.divide(weights, math.fsum(weights)), axis, mode=mode, cval=cval)


def gaussian_filter(input: ArrayLike, sigma: Any, **options: Any) -> ndarray:
    """Blurs along every axis."""
    x = _floats(input)
    for axis, own in enumerate(np.broadcast_to(sigma, x.ndim).tolist()):
        x = gaussian_filter1d(x, own, axis, **options)
    return x


def sobel(input: ArrayLike, axis: int = -1, *, mode: str = "reflect", cval: float = 0.0) -> ndarray:
    """Sobel's derivative along an axis."""
    x = _floats(input)
    first = axis_of(axis, x.ndim)
    for own in [first, *(other for other in range(x.ndim) if other != first)]:
        padded = _padded(x, {own: 3}, mode, cval)
        before, after = padded[along(own, slice(-2))], padded[along(own, slice(2, None))]
        x = after - before if own == first else before + after + 2 * x
    return x


def _windowed(
    reduce: Callable[..., ndarray], x: ndarray, sizes: dict[int, int], mode: str, cval: float
) -> ndarray:
    windows = sliding_window_view(_padded(x, sizes, mode, cval), list(sizes.values()), list(sizes))
    return asarray(reduce(windows, range(x.ndim, windows.ndim)), x.dtype)


def _sizes(x: ndarray, size: Integers) -> dict[int, int]:
    return dict(enumerate(np.broadcast_to(shape_of(size), x.ndim).tolist()))


def uniform_filter1d(
    input: ArrayLike, size: int, axis: int = -1, *, mode: str = "reflect", cval: float = 0.0
) -> ndarray:
    """The mean of each window along one axis."""
    x = _floats(input)
    return _windowed(_reductions.mean, x, {axis_of(axis, x.ndim): size}, mode, cval)


def uniform_filter(input: ArrayLike, size: Integers = 3, **options: Any) -> ndarray:
    """The mean of each window."""
    x = _floats(input)
    for axis, own in _sizes(x, size).items():
        x = uniform_filter1d(x, own, axis, **options)
    return x


def maximum_filter(
    input: ArrayLike, size: Integers, *, mode: str = "reflect", cval: float = 0.0
) -> ndarray:
    """The greatest element of each window."""
    x = asarray(input)
    return _windowed(_reductions.max, x, _sizes(x, size), mode, cval)


def minimum_filter(
    input: ArrayLike, size: Integers, *, mode: str = "reflect", cval: float = 0.0
) -> ndarray:
    """The least element of each window."""
    x = asarray(input)
    return _windowed(_reductions.min, x, _sizes(x, size), mode, cval)


def median_filter(
    input: ArrayLike, size: Integers, *, mode: str = "reflect", cval: float = 0.0
) -> ndarray:
    """The median of each window, whose size must be odd."""
    x = asarray(input)
    if math.prod(_sizes(x, size).values()) % 2 == 0:
        raise NotImplementedError(
            f"a median filter needs an odd number of elements, not the size {size}"
        )
    return _windowed(_statistics.median, x, _sizes(x, size), mode, cval)

"""The convolutions of `scipy.signal`."""

from . import _core
from ._arguments import axes_of
from ._core import ndarray
from ._creation import astype, promoted
from ._dtypes import inexact_of
from ._elementwise import conj
from ._typing import ArrayLike, Axes
from ._views import flip

__all__ = ["convolve", "correlate", "fftconvolve", "oaconvolve"]


def _operands(in1: ArrayLike, in2: ArrayLike) -> list[ndarray]:
    a, b = promoted(in1, in2)
    if a.ndim != b.ndim:
        raise ValueError(f"the shapes {a.shape} and {b.shape} must have the same number of axes")
    return [a, b]


def _reversed(taps: ndarray, axes: Axes) -> ndarray:
    """The filter whose correlation is another's convolution."""
    return flip(conj(taps) if taps.dtype.kind == "c" else taps, axes)


def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> ndarray:
    """The cross-correlation along all axes.

    A long filter goes by transforms, unless `method` is "direct".
    """
    if method not in ("auto", "direct", "fft"):
        raise ValueError(f"`method` must be 'auto', 'direct' or 'fft', not {method!r}")
    a, b = _operands(in1, in2)
    return _core.correlate(a, b, range(a.ndim), mode, is_direct=method == "direct")


def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> ndarray:
    """The convolution along all axes.

    A long filter goes by transforms, unless `method` is "direct".
    """
    a, b = _operands(in1, in2)
    return correlate(a, _reversed(b, None), mode, method)


def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Axes = None) -> ndarray:
    """The convolution along some axes, in floats, by whichever method is quickest."""
    a, b = (astype(x, inexact_of(x), copy=False) for x in _operands(in1, in2))
    own = axes_of(axes, a.ndim)
    return _core.correlate(a, _reversed(b, own), own, mode, is_direct=False)


oaconvolve = fftconvolve

"""The convolutions of `scipy.signal`. cluda chooses the method, so each name is
the same function."""

from . import _core
from ._core import ndarray
from ._creation import promoted
from ._elementwise import conj
from ._typing import ArrayLike
from ._views import flip

__all__ = ["convolve", "correlate", "fftconvolve", "oaconvolve"]


def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> ndarray:
    """The cross-correlation of two arrays along all their axes."""
    a, b = promoted(in1, in2)
    if a.ndim != b.ndim:
        raise ValueError(f"the shapes {a.shape} and {b.shape} must have the same number of axes")
    return _core.correlate(a, b, range(a.ndim), mode)


def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> ndarray:
    """The convolution of two arrays along all their axes."""
    taps = flip(in2)
    return correlate(in1, conj(taps) if taps.dtype.kind == "c" else taps, mode)


fftconvolve = oaconvolve = convolve

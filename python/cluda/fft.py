"""Fourier transforms of any length. They fuse with what comes before and after them."""

from collections.abc import Sequence

import numpy as np

from . import _core
from ._arguments import axes_of
from ._core import ndarray
from ._creation import arange, asarray, astype
from ._dtypes import inexact_of, supported
from ._elementwise import conj
from ._joining import roll
from ._typing import ArrayLike, Axes, DeviceLike, DTypeLike
from ._ufunc import select

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_SWAPPED_NORMS = {None: "forward", "backward": "forward", "forward": "backward"}


def _transform(
    name: str,
    values: ArrayLike,
    lengths: Sequence[int] | None,
    axes: Sequence[int] | None,
    norm: str | None,
) -> ndarray:
    x = asarray(values)
    x = astype(x, np.promote_types(inexact_of(x), np.float32), copy=False)
    own = axes_of(range(-len(lengths), 0) if axes is None and lengths is not None else axes, x.ndim)
    if not own:
        return astype(x, np.promote_types(x.dtype, np.complex64))
    wanted = [x.shape[axis] for axis in own]
    if lengths is not None:
        wanted = [
            present if length == -1 else length
            for length, present in zip(lengths, wanted, strict=True)
        ]
    elif name == "irfft":
        wanted[-1] = 2 * (wanted[-1] - 1)
    if min(wanted) < 1:
        raise ValueError(f"invalid number of data points: {wanted}")
    needed = dict(zip(own, wanted, strict=True))
    if name == "irfft":
        needed[own[-1]] = wanted[-1] // 2 + 1
    x = x[tuple(slice(needed.get(axis)) for axis in range(x.ndim))]
    widths = [(0, needed.get(axis, length) - length) for axis, length in enumerate(x.shape)]
    if any(after for _, after in widths):
        x = _core.pad(x, widths, "constant", 0)
    return _core.transform(name, x, own, norm or "backward", wanted[-1])


def fftn(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = "backward",
) -> ndarray:
    """The transform along some axes."""
    return _transform("fft", x, s, axes, norm)


def ifftn(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = "backward",
) -> ndarray:
    """The inverse of `fftn`."""
    return _transform("ifft", x, s, axes, norm)


def rfftn(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = "backward",
) -> ndarray:
    """The transform of real values, with only the last axis's frequencies that are not negative."""
    return _transform("rfft", x, s, axes, norm)


def irfftn(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = "backward",
) -> ndarray:
    """The inverse of `rfftn`."""
    return _transform("irfft", x, s, axes, norm)


def fft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> ndarray:
    """The transform along an axis, which is first cut or padded to `n`."""
    return fftn(x, None if n is None else [n], [axis], norm)


def ifft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> ndarray:
    """The inverse of `fft`."""
    return ifftn(x, None if n is None else [n], [axis], norm)


def rfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> ndarray:
    """The transform of real values, at the frequencies that are not negative."""
    return rfftn(x, None if n is None else [n], [axis], norm)


def irfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> ndarray:
    """The inverse of `rfft`, with `n` values."""
    return irfftn(x, None if n is None else [n], [axis], norm)


def fft2(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: str | None = "backward",
) -> ndarray:
    """`fftn` along the last two axes."""
    return fftn(x, s, axes, norm)


def ifft2(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: str | None = "backward",
) -> ndarray:
    """`ifftn` along the last two axes."""
    return ifftn(x, s, axes, norm)


def rfft2(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: str | None = "backward",
) -> ndarray:
    """`rfftn` along the last two axes."""
    return rfftn(x, s, axes, norm)


def irfft2(
    x: ArrayLike,
    /,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: str | None = "backward",
) -> ndarray:
    """`irfftn` along the last two axes."""
    return irfftn(x, s, axes, norm)


def hfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> ndarray:
    """The transform of a signal with Hermitian symmetry, from half of it."""
    return irfft(conj(x), n, axis, _SWAPPED_NORMS.get(norm, norm))


def ihfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: str | None = "backward"
) -> ndarray:
    """The inverse of `hfft`."""
    return conj(rfft(x, n, axis, _SWAPPED_NORMS.get(norm, norm)))


def _frequencies(numbers: ndarray, n: int, d: float, dtype: DTypeLike) -> ndarray:
    return asarray(astype(numbers, supported(float, numbers.queue)) * (1.0 / (n * d)), dtype)


def fftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> ndarray:
    """The frequencies of `fft` for `n` samples that are `d` apart."""
    numbers = arange(n, device=device)
    return _frequencies(select(numbers < (n + 1) // 2, numbers, numbers - n), n, d, dtype)


def rfftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike = None, device: DeviceLike = None
) -> ndarray:
    """The frequencies of `rfft` for `n` samples that are `d` apart."""
    return _frequencies(arange(n // 2 + 1, device=device), n, d, dtype)


def _rolled_by_halves(values: ArrayLike, axes: Axes, sign: int) -> ndarray:
    x = asarray(values)
    own = axes_of(axes, x.ndim)
    return roll(x, [sign * (x.shape[axis] // 2) for axis in own], own)


def fftshift(x: ArrayLike, /, axes: Axes = None) -> ndarray:
    """Moves the frequency zero to the middle."""
    return _rolled_by_halves(x, axes, 1)


def ifftshift(x: ArrayLike, /, axes: Axes = None) -> ndarray:
    """The inverse of `fftshift`."""
    return _rolled_by_halves(x, axes, -1)

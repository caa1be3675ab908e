"""Random arrays, from Philox 4x32-10. They fuse, and take no memory until they must.

A seed gives the same values on every device, and those of cluda in Rust. They are not NumPy's.
"""

import functools
import math
import operator
import secrets
from typing import Any

import numpy as np

from . import _core
from ._arguments import along, axis_of, shape_of
from ._core import ndarray, queue_for
from ._creation import asarray, astype, zeros
from ._dtypes import dtype_of, iinfo, supported
from ._elementwise import exp
from ._indexing import as_indices, take
from ._reductions import any, count_nonzero, cumsum, sum
from ._sorting import argsort, searchsorted
from ._typing import ArrayLike, DeviceLike, DTypeLike, Integers
from ._views import reshape, shape

__all__ = [
    "Generator",
    "choice",
    "default_rng",
    "exponential",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "seed",
    "shuffle",
    "standard_normal",
    "uniform",
]


class Generator:
    """A source of random arrays.

    The streams of one seed are independent, so give each process one.
    """

    def __init__(
        self, seed: int | None = None, *, stream: int = 0, device: DeviceLike = None
    ) -> None:
        if _core.is_recording():
            raise ValueError(
                "a generator that a step makes would give every run the same values: "
                "make one that is part of the replay's state"
            )
        self._seed = secrets.randbits(64) if seed is None else operator.index(seed)
        if not 0 <= self._seed < 2**64:
            raise ValueError(f"a seed is from 0 up to 2**64, not {seed}")
        self._stream, self._queue = stream, queue_for(device)
        self._state = _core.Generator(self._queue, self._seed, stream)

    def __getstate__(self) -> tuple[int, int, int]:
        return self._seed, self._stream, self._state.advance(0)

    def __setstate__(self, state: tuple[int, int, int]) -> None:
        seed, stream, blocks = state
        Generator.__init__(self, seed, stream=stream)
        self._state.advance(blocks)

    def _draw(
        self, name: str, size: Integers | None, dtype: DTypeLike, *parameters: ArrayLike
    ) -> ndarray:
        """Values of some size, or else of the shape that some parameters broadcast to."""
        common = np.broadcast_shapes(*map(shape, parameters))
        own = common if size is None else shape_of(size)
        if np.broadcast_shapes(common, own) != own:
            raise ValueError(f"parameters of the shape {common} do not broadcast to {own}")
        return self._state.draw(
            name, supported(float, self._queue) if dtype is None else dtype, own
        )

    def random(self, size: Integers | None = None, dtype: DTypeLike = None) -> ndarray:
        """Values from 0 up to 1."""
        return self._draw("uniform", size, dtype)

    def standard_normal(self, size: Integers | None = None, dtype: DTypeLike = None) -> ndarray:
        """Normal values with a mean of 0 and a standard deviation of 1."""
        return self._draw("normal", size, dtype)

    def standard_exponential(
        self, size: Integers | None = None, dtype: DTypeLike = None
    ) -> ndarray:
        """Exponential values with a mean of 1."""
        return self._draw("exponential", size, dtype)

    def uniform(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Integers | None = None
    ) -> ndarray:
        """Values from `low` up to `high`."""
        low, high = asarray(low, device=self._queue), asarray(high, device=self._queue)
        return asarray(self._draw("uniform", size, None, low, high) * (high - low) + low)

    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Integers | None = None
    ) -> ndarray:
        """Normal values with a mean and a standard deviation."""
        return asarray(self._draw("normal", size, None, loc, scale) * _not_negative(scale) + loc)

    def lognormal(
        self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Integers | None = None
    ) -> ndarray:
        """Values whose logarithms are normal."""
        return exp(self.normal(mean, sigma, size))

    def exponential(self, scale: ArrayLike = 1.0, size: Integers | None = None) -> ndarray:
        """Exponential values with a mean."""
        return asarray(self._draw("exponential", size, None, scale) * _not_negative(scale))

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Integers | None = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
    ) -> ndarray:
        """Integers from `low` up to `high`, or from 0 up to `low`, all exactly as likely."""
        least, end = map(operator.index, (0, low) if high is None else (low, high))
        most, own = end - (not endpoint), dtype_of(dtype)
        if own.kind == "b":
            return astype(self.integers(least, most, size, np.uint8, endpoint=True), bool)
        if not iinfo(own).min <= least <= most <= iinfo(own).max:
            raise ValueError(f"the range from {least} to {most} is empty, or is not within {own}")
        values = self._state.integers((least, most), own, () if size is None else shape_of(size))
        values._assume_bounds(least, most)
        return values

    def permutation(self, x: ArrayLike, axis: int = 0) -> ndarray:
        """An array's slices, or the numbers below an integer, in a random order."""
        if shape(x) == ():
            return as_indices(self._state.permutation(*shape_of(x)), int(x))
        values = asarray(x)
        own = axis_of(axis, values.ndim)
        return values[along(own, self.permutation(values.shape[own]))]

    def shuffle(self, x: ndarray, axis: int = 0) -> None:
        """Puts an array's slices in a random order, in place."""
        if not isinstance(x, ndarray):
            raise TypeError(f"`shuffle` takes an array on the device, not {type(x)}")
        x[...] = self.permutation(x, axis)

    def choice(
        self,
        a: ArrayLike,
        size: Integers | None = None,
        replace: bool = True,
        p: ArrayLike = None,
        axis: int = 0,
    ) -> ndarray:
        """A sample of an array's slices, or of the numbers below an integer, with the probabilities
        `p`.
        """
        values = None if shape(a) == () else asarray(a)
        count = int(a) if values is None else values.shape[axis_of(axis, values.ndim)]
        own = () if size is None else shape_of(size)
        picked = self._sample(
            count,
            math.prod(own),
            p if p is None else asarray(p, device=self._queue),
            replace=replace,
        )
        return reshape(picked, own) if values is None else take(values, reshape(picked, own), axis)

    def _sample(self, count: int, size: int, p: ndarray | None, *, replace: bool) -> ndarray:
        if p is not None and (p.shape != (count,) or any(p < 0) or not abs(sum(p) - 1) < 1e-4):
            raise ValueError(f"`p` must be {count} probabilities whose sum is 1")
        if size == 0:
            return zeros(0, np.int64, device=self._queue)
        if replace and p is None:
            return self.integers(count, size=size)
        if replace:
            totals = cumsum(p, dtype=supported(float, self._queue))
            return searchsorted(totals / totals[-1], self.random(size), "right")
        if size > (count if p is None else int(count_nonzero(p))):
            raise ValueError(f"cannot take {size} different values from these {count}")
        # The first arrivals of independent exponential clocks are a weighted sample.
        return (
            self.permutation(count) if p is None else argsort(self.standard_exponential(count) / p)
        )[:size]


def _not_negative(scale: ArrayLike) -> ArrayLike:
    if any(scale < 0) if isinstance(scale, ndarray) else np.any(np.less(scale, 0)):
        raise ValueError("the scale must not be negative")
    return scale


def default_rng(seed: int | Generator | None = None, *, device: DeviceLike = None) -> Generator:
    """A generator from a seed, or from the system's entropy."""
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)


@functools.cache
def _shared() -> Generator:
    """The generator of NumPy's older functions."""
    return Generator()


def seed(seed: int | None = None) -> None:
    """Seeds the functions of this module."""
    Generator.__init__(_shared(), seed)


def rand(*shape: int) -> ndarray:
    """Values from 0 up to 1."""
    return _shared().random(shape)


def randn(*shape: int) -> ndarray:
    """Normal values with a mean of 0 and a standard deviation of 1."""
    return _shared().standard_normal(shape)


def _of_shared(method: Any) -> Any:
    return functools.wraps(method)(
        lambda *arguments, **options: method(_shared(), *arguments, **options)
    )


random = _of_shared(Generator.random)
randint = _of_shared(Generator.integers)
uniform = _of_shared(Generator.uniform)
normal = _of_shared(Generator.normal)
standard_normal = _of_shared(Generator.standard_normal)
exponential = _of_shared(Generator.exponential)
permutation = _of_shared(Generator.permutation)
shuffle = _of_shared(Generator.shuffle)
choice = _of_shared(Generator.choice)

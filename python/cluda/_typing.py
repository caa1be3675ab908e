"""The types of arguments."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

from ._core import Device, Queue, ndarray

# An array of cluda's or NumPy's, a number, or nested sequences of those.
ArrayLike: TypeAlias = ndarray | Any
# Whatever `numpy.dtype` takes.
DTypeLike: TypeAlias = Any
DeviceLike: TypeAlias = Device | Queue | str | None
# One number or several, such as a shape or some axes.
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Axes: TypeAlias = Integers | None

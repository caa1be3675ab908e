"""Puts NumPy's ways of giving shapes and axes into the one form that cluda takes."""

import operator
from typing import Any, SupportsIndex

from numpy.exceptions import AxisError

from ._typing import Axes, Integers


def integers(given: Integers) -> tuple[int, ...]:
    """One integer or several, as several."""
    if type(given) is int:
        return (given,)
    several: Any = given
    if hasattr(several, "__iter__") and getattr(several, "ndim", 1) > 0:
        return tuple(map(operator.index, several))
    return (operator.index(several),)


def shape_of(given: Integers) -> tuple[int, ...]:
    """One length or several, none of which is negative."""
    shape = integers(given)
    if any(length < 0 for length in shape):
        raise ValueError(f"negative dimensions are not allowed: the shape is {shape}")
    return shape


def axis_of(axis: SupportsIndex, ndim: int) -> int:
    """An axis, counted from the first."""
    number = operator.index(axis)
    if not -ndim <= number < ndim:
        raise AxisError(number, ndim)
    return number % ndim


def axes_of(axes: Axes, ndim: int) -> tuple[int, ...]:
    """Some axes, counted from the first. `None` is all of them."""
    if axes is None:
        return tuple(range(ndim))
    found = tuple(axis_of(axis, ndim) for axis in integers(axes))
    if len(set(found)) < len(found):
        raise ValueError(f"an axis is repeated in {axes}")
    return found


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that applies an index to one axis."""
    return (*[slice(None)] * axis, index, ...)

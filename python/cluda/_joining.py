"""New arrays whose elements come from others: joined, repeated, rolled or padded."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _core
from ._arguments import along, axis_of, integers, shape_of
from ._core import ndarray
from ._creation import asarray, full_like, promoted
from ._dtypes import dtype_of
from ._typing import ArrayLike, Axes, DTypeLike, Integers
from ._ufunc import check_cast, with_out
from ._views import atleast_1d, atleast_2d, atleast_3d, expand_dims, reshape

__all__ = [
    "append",
    "column_stack",
    "concat",
    "concatenate",
    "diff",
    "dstack",
    "hstack",
    "pad",
    "repeat",
    "roll",
    "stack",
    "tile",
    "vstack",
]


def _parts(arrays: Iterable[ArrayLike], dtype: DTypeLike) -> list[ndarray]:
    given = list(arrays)
    if not given:
        raise ValueError("there must be at least one array to join")
    queue = next((x.queue for x in given if isinstance(x, ndarray)), None)
    parts = [x if isinstance(x, ndarray) else asarray(x, device=queue) for x in given]
    if dtype is None:
        return promoted(*parts)
    check_cast(_core.result_type(*parts), dtype_of(dtype))
    return [asarray(x, dtype) for x in parts]


@with_out
def concat(
    arrays: Iterable[ArrayLike], /, axis: int | None = 0, *, dtype: DTypeLike = None
) -> ndarray:
    """Joins arrays along an axis that they have, or flattened."""
    parts = _parts(arrays, dtype)
    if axis is None:
        parts, axis = [reshape(part, -1) for part in parts], 0
    return _core.join(parts, axis_of(axis, parts[0].ndim), is_new=False)


concatenate = concat


@with_out
def stack(arrays: Iterable[ArrayLike], /, axis: int = 0, *, dtype: DTypeLike = None) -> ndarray:
    """Joins arrays of one shape along a new axis."""
    parts = _parts(arrays, dtype)
    return _core.join(parts, axis_of(axis, parts[0].ndim + 1), is_new=True)


def hstack(tup: Iterable[ArrayLike]) -> ndarray:
    """Joins vectors end to end, or other arrays along their second axis."""
    parts = [atleast_1d(part) for part in _parts(tup, None)]
    return concat(parts, min(parts[0].ndim - 1, 1))


def vstack(tup: Iterable[ArrayLike]) -> ndarray:
    """Joins arrays along their first axis, with each vector as a row."""
    return concat(map(atleast_2d, _parts(tup, None)), 0)


def dstack(tup: Iterable[ArrayLike]) -> ndarray:
    """Joins arrays along their third axis."""
    return concat(map(atleast_3d, _parts(tup, None)), 2)


def column_stack(tup: Iterable[ArrayLike]) -> ndarray:
    """Joins arrays along their second axis, with each vector as a column."""
    return concat((x if x.ndim > 1 else reshape(x, (-1, 1)) for x in _parts(tup, None)), 1)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> ndarray:
    """A copy with more values at its end."""
    return concat([arr, values], axis)


def repeat(x: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> ndarray:
    """Each element so many times. It waits if the counts are an array."""
    x = reshape(x, -1) if axis is None else asarray(x)
    axis = axis_of(axis or 0, x.ndim)
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if not isinstance(repeats, int | np.integer):
        return _core.repeat(x, axis, asarray(repeats, device=x.queue)._broadcast([length]))
    (count,) = shape_of(repeats)
    repeated = expand_dims(x, axis + 1)._broadcast((*before, length, count, *after))
    return reshape(repeated, (*before, length * count, *after), copy=True)


def tile(x: ArrayLike, /, reps: Integers) -> ndarray:
    """The whole array, so many times along each of its last axes."""
    x, counts = asarray(x), shape_of(reps)
    rank = max(x.ndim, len(counts))
    pairs = list(
        zip((1,) * (rank - len(counts)) + counts, (1,) * (rank - x.ndim) + x.shape, strict=True)
    )
    spread = reshape(x, [own for _, length in pairs for own in (1, length)])
    tiles = spread._broadcast([own for pair in pairs for own in pair])
    return reshape(tiles, [count * length for count, length in pairs], copy=True)


def roll(x: ArrayLike, /, shift: Integers, axis: Axes = None) -> ndarray:
    """Moves the elements along some axes, with those that leave one end coming in at the other."""
    x = asarray(x)
    if axis is None:
        return reshape(roll(reshape(x, -1), shift, 0), x.shape)
    result, shifts, axes = x, integers(shift), integers(axis)
    # One shift goes with every axis, and one axis with every shift.
    shifts, axes = (
        shifts * len(axes) if len(shifts) == 1 else shifts,
        axes * len(shifts) if len(axes) == 1 else axes,
    )
    for by, named in zip(shifts, axes, strict=True):
        own = axis_of(named, x.ndim)
        if x.size and by % x.shape[own]:
            result = _core.roll(result, own, by)
    return +x if result is x else result


def pad(
    array: ArrayLike, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> ndarray:
    """Adds elements before and after each axis: "constant", "edge", "wrap", "reflect" or
    "symmetric".
    """
    x = asarray(array)
    widths = [shape_of(pair) for pair in np.broadcast_to(pad_width, (x.ndim, 2))]
    if mode != "constant" or np.ndim(constant_values) == 0:
        fill = constant_values.item() if isinstance(constant_values, ndarray) else constant_values
        return _core.pad(x, [(before, after) for before, after in widths], mode, fill)
    for axis, fills in enumerate(np.broadcast_to(constant_values, (x.ndim, 2))):
        shapes = [(*x.shape[:axis], width, *x.shape[axis + 1 :]) for width in widths[axis]]
        before, after = (
            full_like(x, fill, shape=shape) for fill, shape in zip(fills, shapes, strict=True)
        )
        x = concat([before, x, after], axis)
    return x


def diff(
    x: ArrayLike, /, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None
) -> ndarray:
    """The differences of neighbours along an axis, taken `n` times."""
    x = asarray(x)
    axis = axis_of(axis, x.ndim)
    if n < 0:
        raise ValueError(f"the order must not be negative, but is {n}")
    if prepend is not None or append is not None:
        end = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [asarray(part, device=x.queue) for part in (prepend, x, append) if part is not None]
        x = concat([part if part.ndim else part._broadcast(end) for part in parts], axis)
    for _ in range(n):
        later, earlier = x[along(axis, slice(1, None))], x[along(axis, slice(-1))]
        x = later != earlier if x.dtype == bool else later - earlier
    return x

"""Indexing by arrays of integers or of `bool`. Indexing by slices and plain integers is compiled.

An index that is out of range is an error, as in NumPy. Checking an array of them waits for the
device, unless its bounds are known: from its type, from what made it, or from an earlier check.
"""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arguments import along, axis_of, shape_of
from ._core import Function, ndarray
from ._creation import arange, asarray, astype, zeros
from ._typing import ArrayLike, Integers
from ._views import broadcast_arrays, moveaxis, reshape

__all__ = [
    "argwhere",
    "compress",
    "delete",
    "diag_indices",
    "flatnonzero",
    "ix_",
    "nonzero",
    "put_along_axis",
    "take",
    "take_along_axis",
    "tril_indices",
    "triu_indices",
    "unravel_index",
]

_clamp = Function("clamp")


def as_indices(unsigned: ndarray, length: int) -> ndarray:
    """A result of cluda's that is `uint64` and below some length, as `int64`."""
    indices = unsigned._reinterpreted(np.int64)
    indices._assume_bounds(0, max(length - 1, 0))
    return indices


def checked(indices: ndarray, length: int, axis: int) -> ndarray:
    """Some indices, once they are seen to be within an axis."""
    if indices.dtype.kind not in "iu":
        raise IndexError(
            f"arrays used as indices must be of integer or boolean type, not {indices.dtype}"
        )
    for index in indices._bounds(-length, length - 1) if indices.size else ():
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
    return indices


def _index_array(item: Any, x: ndarray) -> ndarray:
    if isinstance(item, ndarray):
        return item
    if not isinstance(item, list | tuple | range | np.ndarray | bool | np.bool):
        raise IndexError(
            "only integers, slices, `...`, `None` and integer or boolean "
            f"arrays are indices, not {type(item)}"
        )
    if (
        isinstance(item, np.ndarray | range)
        and (host := np.asarray(item)).dtype.kind in "iu"
        and host.size
    ):
        uploaded = asarray(host, device=x.queue)
        uploaded._assume_bounds(int(host.min()), int(host.max()))
        return uploaded
    uploaded = asarray(item, device=x.queue)
    return (
        astype(uploaded, int)
        if uploaded.size == 0 and not isinstance(item, np.ndarray)
        else uploaded
    )


def _items(x: ndarray, key: Any) -> list[Any]:
    """A key's items, with each integer as Python's own and each sequence as an array."""

    def converted(item: Any) -> Any:
        if item is None or item is ... or isinstance(item, slice):
            return item
        is_integer = hasattr(item, "__index__") and not isinstance(
            item, bool | np.bool | ndarray | np.ndarray
        )
        return operator.index(item) if is_integer else _index_array(item, x)

    return [converted(item) for item in (key if isinstance(key, tuple) else [key])]


def _is_mask(item: Any) -> bool:
    return isinstance(item, ndarray) and item.dtype == bool


@dataclass
class _Selection:
    """What a key with arrays in it selects: some indices of adjacent axes of a view."""

    view: ndarray
    first_axis: int
    # One for each of those axes. They are checked, and have one shape.
    indices: list[ndarray]
    # Whether a key with no integer arrays shows that no element is selected twice.
    is_distinct: bool

    @property
    def shape(self) -> tuple[int, ...]:
        before, after = (
            self.view.shape[: self.first_axis],
            self.view.shape[self.first_axis + len(self.indices) :],
        )
        return (*before, *self.indices[0].shape, *after)


def _select_by(x: ndarray, items: list[Any]) -> _Selection:
    named = sum(
        item.ndim if _is_mask(item) else item is not None and item is not ... for item in items
    )
    if named > x.ndim:
        raise IndexError(f"too many indices: {named} for the shape {x.shape}")
    # The view applies the other items, and keeps whole each axis that an array indexes.
    basic: list[Any] = []
    indices: dict[int, ndarray] = {}
    kept: list[Any]
    axis = view_axis = 0
    for item in items:
        if isinstance(item, ndarray) and not _is_mask(item):
            indices[view_axis], used, kept = checked(item, x.shape[axis], axis), 1, [slice(None)]
        elif _is_mask(item):
            # As in NumPy, an empty axis of a mask matches any.
            if any(own not in (0, x.shape[at]) for at, own in enumerate(item.shape, axis)):
                raise IndexError(
                    f"a boolean index of the shape {item.shape} does not match "
                    f"{x.shape} from axis {axis} on"
                )
            indices.update(enumerate(nonzero(item if item.ndim else item[None]), view_axis))
            used, kept = item.ndim, [slice(None)] * item.ndim or [None]
        else:
            used, kept = x.ndim - named if item is ... else int(item is not None), [item]
        basic += kept
        axis += used
        view_axis += used if item is ... else 0 if isinstance(item, int) else len(kept)
    view = x[(*basic, ...) if not any(item is ... for item in basic) else tuple(basic)]

    # As in NumPy, the indices' axes come first if a slice parts the arrays, among which integers
    # count.
    places = [place for place, item in enumerate(items) if isinstance(item, ndarray | int)]
    first_axis = min(indices) if places[-1] - places[0] < len(places) else 0
    view = moveaxis(view, list(indices), range(first_axis, first_axis + len(indices)))
    try:
        broadcast = broadcast_arrays(*indices.values())
    except ValueError:
        shapes = [own.shape for own in indices.values()]
        raise IndexError(
            f"indexing arrays of the shapes {shapes} cannot be broadcast together"
        ) from None
    is_distinct = all(_is_mask(item) for item in items if isinstance(item, ndarray))
    return _Selection(view, first_axis, list(broadcast), is_distinct)


def get(x: ndarray, key: Any) -> ndarray:
    """`x[key]`."""
    items = _items(x, key)
    arrays = [item for item in items if isinstance(item, ndarray)]
    if all(item._is_scalar() and item.dtype.kind in "iu" for item in arrays):
        # NumPy's scalars are plain integers, which give a view. Only one element needs no wait.
        is_element = sum(isinstance(item, ndarray | int) for item in items) == len(items) == x.ndim
        if not (arrays and is_element):
            return x[tuple(int(item) if isinstance(item, ndarray) else item for item in items)]
    if len(items) == 1 and _is_mask(items[0]) and items[0].shape == x.shape:
        return _core.compute("filter", [x, items[0]])
    chosen = _select_by(x, items)
    return _core.take(chosen.view, chosen.first_axis, chosen.indices)


def _value_for(x: ndarray, value: ArrayLike, shape: tuple[int, ...]) -> Any:
    """A number, or an array of the destination's type that has been broadcast to a shape."""
    if isinstance(value, int | float | complex | np.generic):
        return value
    values = asarray(value, x.dtype, device=None if isinstance(value, ndarray) else x.queue)
    while values.ndim > len(shape) and len(values) == 1:
        values = values[0, ...]
    return values._broadcast(shape)


def put(x: ndarray, key: Any, value: ArrayLike) -> None:
    """`x[key] = value`."""
    items = _items(x, key)
    if not any(isinstance(item, ndarray) for item in items):
        x[tuple(items)] = value
        return
    is_single = (
        isinstance(value, int | float | complex | np.generic) or getattr(value, "ndim", 1) == 0
    )
    if (
        is_single
        and len(items) == 1
        and _is_mask(mask := items[0])
        and mask.shape == x.shape[: mask.ndim]
    ):
        # This needs no indices, so it does not wait.
        _core.assign_where(x, mask[(..., *[None] * (x.ndim - mask.ndim))], value)
        return
    chosen = _select_by(x, items)
    values = _value_for(x, value, chosen.shape)
    if not (is_single or chosen.is_distinct or chosen.indices[0].size <= 1):
        values = _last_values(chosen, values)
    _core.scatter("put", chosen.view, chosen.first_axis, chosen.indices, values)


def _last_values(chosen: _Selection, values: ndarray) -> ndarray:
    """Gives every use of an index the values of its last use, which is the one that NumPy keeps."""
    first, indices = chosen.first_axis, chosen.indices
    count, queue = indices[0].size, chosen.view.queue
    dtype = np.uint32 if count <= 2**32 else np.uint64
    last_uses = zeros(chosen.view.shape[first : first + len(indices)], dtype, device=queue)
    _core.scatter(
        "scatter_max",
        last_uses,
        0,
        indices,
        reshape(arange(count, dtype=dtype, device=queue), indices[0].shape),
    )
    by_use = reshape(
        values, (*values.shape[:first], count, *values.shape[first + indices[0].ndim :])
    )
    return _core.take(by_use, first, [_core.take(last_uses, 0, indices)])


def update_at(scatter: str, x: ndarray, key: Any, value: ArrayLike) -> None:
    """Combines `x[key]` with some values, once for each time that an index occurs."""
    if not np.can_cast(
        _core.result_type(x, value if np.isscalar(value) else asarray(value)), x.dtype, "same_kind"
    ):
        raise TypeError(f"cannot cast the result to {x.dtype} with the casting rule 'same_kind'")
    items = _items(x, key)
    if not any(isinstance(item, ndarray) for item in items):
        x, items = x[None], [zeros((), np.uint8, device=x.queue), *items]
    chosen = _select_by(x, items)
    _core.scatter(
        scatter, chosen.view, chosen.first_axis, chosen.indices, _value_for(x, value, chosen.shape)
    )


def flatnonzero(a: ArrayLike) -> ndarray:
    """The row-major indices of the elements that are not zero. It waits."""
    a = asarray(a)
    return as_indices(_core.compute("nonzero", [a]), a.size)


def nonzero(x: ArrayLike, /) -> tuple[ndarray, ...]:
    """The indices along each axis of the elements that are not zero. It waits."""
    x = asarray(x)
    if x.ndim == 0:
        raise ValueError("`nonzero` needs an array with at least one axis")
    return _unravelled(flatnonzero(x), x.shape)


def argwhere(a: ArrayLike) -> ndarray:
    """A row of indices for each element that is not zero. It waits."""
    return _core.join(nonzero(a), 1, is_new=True)


def _unravelled(flat: ndarray, shape: tuple[int, ...]) -> tuple[ndarray, ...]:
    if len(shape) == 1:
        return (flat,)
    indices = tuple(
        flat // math.prod(shape[axis + 1 :]) % length for axis, length in enumerate(shape)
    )
    for own, length in zip(indices, shape, strict=True):
        own._assume_bounds(0, length - 1)
    return indices


def unravel_index(indices: ArrayLike, shape: Integers) -> tuple[ndarray, ...]:
    """The index along each axis of a shape, for row-major indices."""
    flat, shape = asarray(indices).astype(np.int64, casting="same_kind"), shape_of(shape)
    least, most = flat._bounds(0, math.prod(shape) - 1) if flat.size else (0, -1)
    if least < 0 or most >= math.prod(shape):
        raise ValueError(f"the indices from {least} to {most} are not all within the shape {shape}")
    return _unravelled(flat, shape)


def take(
    x: ArrayLike, indices: ArrayLike, axis: int | None = None, *, mode: str = "raise"
) -> ndarray:
    """The elements at some indices of an axis. The modes "clip" and "wrap" never wait."""
    x = reshape(x, -1) if axis is None else asarray(x)
    axis = axis_of(axis or 0, x.ndim)
    at, length = (
        asarray(indices, device=x.queue) if np.isscalar(indices) else _index_array(indices, x),
        x.shape[axis],
    )
    at = astype(at, np.uint8) if _is_mask(at) else at
    if mode not in ("raise", "clip", "wrap"):
        raise ValueError(f"`mode` must be 'raise', 'clip' or 'wrap', not {mode!r}")
    if mode == "raise" or at.dtype.kind not in "iu":
        return _core.take(x, axis, [checked(at, length, axis)])
    wide = astype(at, np.int64, copy=False)
    return _core.take(x, axis, [wide % length if mode == "wrap" else _clamp(wide, 0, length - 1)])


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1) -> ndarray:
    """The element at its own index for each place on the other axes."""
    x = reshape(x, -1) if axis is None else asarray(x)
    axis = axis_of(axis or 0, x.ndim)
    return _core.take_along(x, axis, checked(_index_array(indices, x), x.shape[axis], axis))


def put_along_axis(arr: ndarray, indices: ArrayLike, values: ArrayLike, axis: int) -> None:
    """Writes the elements that `take_along_axis` would read."""
    if asarray(indices).ndim != arr.ndim:
        raise ValueError(f"the indices need the {arr.ndim} axes of the shape {arr.shape}")
    key = list(ix_(*(arange(length, device=arr.queue) for length in arr.shape)))
    key[axis_of(axis, arr.ndim)] = indices
    arr[tuple(key)] = values


def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None) -> ndarray:
    """The slices along an axis for which a condition holds. It waits."""
    a = reshape(a, -1) if axis is None else asarray(a)
    return a[along(axis_of(axis or 0, a.ndim), flatnonzero(asarray(condition, device=a.queue)))]


def ix_(*vectors: ArrayLike) -> tuple[ndarray, ...]:
    """Indices that together select every combination of some vectors' indices."""
    lines = [
        flatnonzero(own) if _is_mask(own) or not own.size else own for own in map(asarray, vectors)
    ]
    return tuple(
        line[(None,) * axis + (slice(None),) + (None,) * (len(lines) - axis - 1)]
        for axis, line in enumerate(lines)
    )


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """The rows and columns of a matrix's elements on and under a diagonal."""
    return nonzero(arange(n if m is None else m) - arange(n)[:, None] <= k)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """The rows and columns of a matrix's elements on and above a diagonal."""
    return nonzero(arange(n if m is None else m) - arange(n)[:, None] >= k)


def diag_indices(n: int, ndim: int = 2) -> tuple[ndarray, ...]:
    """The indices of the elements whose indices are all equal."""
    return (arange(n),) * ndim


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> ndarray:
    """A copy without some slices of an axis. It waits."""
    x = reshape(arr, -1) if axis is None else asarray(arr)
    is_dropped = zeros(x.shape[axis_of(axis or 0, x.ndim)], bool, device=x.queue)
    is_dropped[obj] = True
    return compress(~is_dropped, x, axis or 0)

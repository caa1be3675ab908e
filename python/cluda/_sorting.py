"""Sorts, searches and sets. Every sort is stable, and puts NaN last."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arguments import axis_of, integers
from ._core import ndarray
from ._creation import asarray, empty_like, ones, promoted
from ._elementwise import imag, isnan, real
from ._indexing import as_indices, flatnonzero, take, take_along_axis
from ._joining import concat, diff
from ._reductions import any, cumsum
from ._typing import ArrayLike
from ._views import moveaxis, reshape

__all__ = [
    "argpartition",
    "argsort",
    "digitize",
    "intersect1d",
    "isin",
    "lexsort",
    "partition",
    "searchsorted",
    "setdiff1d",
    "sort",
    "top_k",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


def _keys(x: ndarray) -> list[ndarray]:
    """What an array is ordered by, of which the first matters most."""
    return [isnan(x), real(x), imag(x)] if x.dtype.kind == "c" else [x]


def _order(keys: Sequence[ndarray], axis: int, *, is_descending: bool = False) -> ndarray:
    own = axis_of(axis, keys[0].ndim)
    order = _core.sort(keys, own, is_descending=is_descending, gives_order=True)
    return as_indices(order, order.shape[own])


def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> ndarray:
    """The indices that would sort an axis."""
    x = reshape(x, -1) if axis is None else asarray(x)
    return _order(_keys(x), axis or 0, is_descending=descending)


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> ndarray:
    """A copy that is sorted along an axis."""
    x = reshape(x, -1) if axis is None else asarray(x)
    if x.dtype.kind == "c":
        return take_along_axis(x, argsort(x, axis or 0, descending=descending), axis or 0)
    return _core.sort([x], axis_of(axis or 0, x.ndim), is_descending=descending, gives_order=False)


def lexsort(keys: ArrayLike, axis: int = -1) -> ndarray:
    """The indices that sort by several keys, of which the last matters most."""
    return _order([part for key in list(keys)[::-1] for part in _keys(asarray(key))], axis)


def _checked_places(ordered: ndarray, kth: Any, axis: int | None) -> ndarray:
    length = ordered.shape[axis or 0]
    if not all(-length <= place < length for place in integers(kth)):
        raise ValueError(f"kth(={kth}) is out of bounds for an axis of {length}")
    return ordered


def partition(a: ArrayLike, kth: Any, axis: int | None = -1) -> ndarray:
    """A copy with element `kth` in its sorted place. It is a whole sort."""
    return _checked_places(sort(a, axis), kth, axis)


def argpartition(a: ArrayLike, kth: Any, axis: int | None = -1) -> ndarray:
    """The indices that would partition an axis. It is a whole sort."""
    return _checked_places(argsort(a, axis), kth, axis)


def top_k(x: ArrayLike, k: int, /, *, axis: int = -1) -> tuple[ndarray, ndarray]:
    """The `k` greatest elements along an axis, from the greatest down, and their indices."""
    x = asarray(x)
    own = axis_of(axis, x.ndim)
    values, indices = _core.top_k(x, own, k)
    return values, as_indices(indices, x.shape[own])


def _comparable(*operands: ArrayLike) -> list[ndarray]:
    """Arrays of one type, in which one of Python's numbers keeps its own value."""
    return promoted(*(x if isinstance(x, ndarray) else np.asarray(x) for x in operands))


def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike = None
) -> ndarray:
    """Where each of some values would go in a sorted vector."""
    ordered, values = _comparable(x1 if sorter is None else take(x1, sorter), x2)
    places = _core.search(ordered, values, side)
    places._assume_bounds(0, ordered.size)
    return places


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> ndarray:
    """The number of the bin that each value is in. It waits, to see which way the edges go."""
    edges, side = asarray(bins), "left" if right else "right"
    if not any(edges[1:] < edges[:-1]):
        return searchsorted(edges, x, side)
    if any(edges[1:] > edges[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(edges) - searchsorted(edges[::-1], x, side)


def isin(
    x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False, invert: bool = False
) -> ndarray:
    """Whether each element of one array is among those of another."""
    values, members = _comparable(x1, x2)
    if values.dtype.kind == "c":
        found = any(values[..., None] == reshape(members, -1), -1)
    else:
        found = _core.compute("isin", [values, reshape(members, -1)])
    return ~found if invert else found


class UniqueAllResult(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCountsResult(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverseResult(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements or slices in order, and perhaps where and how often they occur.

    It waits.
    """
    x = asarray(ar)
    items = reshape(x, -1) if axis is None else moveaxis(x, axis, 0)
    rows = reshape(items, (len(items), int(np.prod(items.shape[1:]))))
    if axis is None and not (return_index or return_inverse):
        order, ordered = None, sort(items)[:, None]
    else:
        order = lexsort(rows.T[::-1])
        ordered = rows[order]
    differs = ordered[1:] != ordered[:-1]
    if equal_nan and axis is None:
        differs &= ~(isnan(ordered[1:]) & isnan(ordered[:-1]))
    is_first = concat([ones(min(len(items), 1), bool, device=x.queue), any(differs, 1)])
    starts = flatnonzero(is_first)

    values = reshape(ordered[starts], (len(starts), *items.shape[1:]))
    results = [values if axis is None else moveaxis(values, 0, axis)]
    if order is not None and return_index:
        results.append(order[starts])
    if order is not None and return_inverse:
        inverse = empty_like(order)
        _core.scatter("put", inverse, 0, [order], cumsum(is_first) - 1)
        results.append(reshape(inverse, x.shape) if axis is None else inverse)
    if return_counts:
        results.append(diff(starts, append=len(items)))
    return results[0] if len(results) == 1 else tuple(results)


def unique_values(x: ArrayLike, /) -> ndarray:
    """The distinct elements, among which each NaN counts."""
    values: ndarray = unique(x, equal_nan=False)
    return values


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """The distinct elements, and each element's index among them."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """The distinct elements, their first indices, each element's index among them, and their
    counts.
    """
    return UniqueAllResult(
        *unique(x, return_index=True, return_inverse=True, return_counts=True, equal_nan=False)
    )


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> ndarray:
    """The distinct elements of either array."""
    return asarray(unique(concat([ar1, ar2], None)))


def intersect1d(ar1: ArrayLike, ar2: ArrayLike) -> ndarray:
    """The distinct elements of both arrays."""
    values = asarray(unique(promoted(ar1, ar2)[0]))
    return values[isin(values, ar2)]


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike) -> ndarray:
    """The distinct elements of one array that another lacks."""
    values = asarray(unique(ar1))
    return values[isin(values, ar2, invert=True)]

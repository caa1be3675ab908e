"""Other shapes and orders for an array's elements. These are views wherever NumPy's are."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import along, axes_of, axis_of, integers, shape_of
from ._core import ndarray
from ._creation import asarray
from ._typing import ArrayLike, Axes, Integers

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "diagonal",
    "expand_dims",
    "fill_diagonal",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "matrix_transpose",
    "may_share_memory",
    "moveaxis",
    "ndim",
    "permute_dims",
    "ravel",
    "reshape",
    "rot90",
    "shape",
    "size",
    "split",
    "squeeze",
    "swapaxes",
    "transpose",
    "unstack",
    "vsplit",
]


def shape(a: ArrayLike) -> tuple[int, ...]:
    """The length of each axis."""
    return a.shape if isinstance(a, ndarray) else np.shape(a)


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: ArrayLike, axis: int | None = None) -> int:
    """The number of elements, in all or along an axis."""
    return math.prod(shape(a)) if axis is None else shape(a)[axis]


def reshape(
    x: ArrayLike, /, shape: Integers, order: str = "C", *, copy: bool | None = None
) -> ndarray:
    """The same elements under another shape, of which one length may be -1."""
    x, lengths = asarray(x), integers(shape)
    if order == "F":
        return transpose(reshape(transpose(x), lengths[::-1], copy=copy))
    if order != "C":
        raise ValueError(f"`order` must be 'C' or 'F', not {order!r}")
    known = math.prod(length for length in lengths if length != -1)
    if lengths.count(-1) == 1 and known > 0 and x.size % known == 0:
        lengths = tuple(x.size // known if length == -1 else length for length in lengths)
    if any(length < 0 for length in lengths):
        raise ValueError(f"cannot reshape {x.shape} to {lengths}")
    view = None if copy else x._reshaped(lengths)
    if view is not None:
        return view
    if copy is False:
        raise ValueError(f"cannot reshape {x.shape} to {lengths} without a copy")
    return reshape(+x, lengths)


def ravel(a: ArrayLike, order: str = "C") -> ndarray:
    """The elements as a contiguous vector."""
    x = asarray(a)
    if order in ("A", "K"):
        order = "F" if x._flags()[:2] == (False, True) else "C"
    return reshape(asarray(x, order=order), -1, order)


def permute_dims(x: ArrayLike, /, axes: Axes = None) -> ndarray:
    """A view with the axes in another order, by default backwards."""
    x = asarray(x)
    order = range(x.ndim)[::-1] if axes is None else axes_of(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"the axes {axes} do not match the shape {x.shape}")
    return x._permuted(order)


transpose = permute_dims


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> ndarray:
    """A view with two axes exchanged."""
    a = asarray(a)
    order, first, second = list(range(a.ndim)), axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)
    order[first], order[second] = second, first
    return a._permuted(order)


def matrix_transpose(x: ArrayLike, /) -> ndarray:
    """A view with the last two axes exchanged."""
    return swapaxes(x, -1, -2)


def moveaxis(x: ArrayLike, source: Integers, destination: Integers, /) -> ndarray:
    """A view with some axes in new places."""
    x = asarray(x)
    sources, places = axes_of(source, x.ndim), axes_of(destination, x.ndim)
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return x._permuted(order)


def expand_dims(x: ArrayLike, /, axis: Integers = 0) -> ndarray:
    """A view with new axes of one element."""
    x = asarray(x)
    rank = x.ndim + len(integers(axis))
    added = axes_of(axis, rank)
    return x[(*(None if own in added else slice(None) for own in range(rank)), ...)]


def squeeze(x: ArrayLike, /, axis: Axes = None) -> ndarray:
    """A view without some axes of one element, by default all of them."""
    x = asarray(x)
    single = [own for own, length in enumerate(x.shape) if length == 1]
    dropped = single if axis is None else axes_of(axis, x.ndim)
    if not set(dropped) <= set(single):
        raise ValueError(f"cannot squeeze {axis} out of the shape {x.shape}: the length is not 1")
    return x[(*(0 if own in dropped else slice(None) for own in range(x.ndim)), ...)]


def _each(keys: Sequence[Any], arrays: Sequence[ArrayLike]) -> Any:
    """Each array, indexed by the key for its number of axes."""
    views = tuple(x[keys[x.ndim]] if x.ndim < len(keys) else x for x in map(asarray, arrays))
    return views[0] if len(views) == 1 else views


def atleast_1d(*arrays: ArrayLike) -> Any:
    """Views with at least one axis."""
    return _each([None], arrays)


def atleast_2d(*arrays: ArrayLike) -> Any:
    """Views with at least two axes."""
    return _each([(None, None), None], arrays)


def atleast_3d(*arrays: ArrayLike) -> Any:
    """Views with at least three axes."""
    return _each([(None, None, None), (None, ..., None), (..., None)], arrays)


def flip(x: ArrayLike, /, axis: Axes = None) -> ndarray:
    """A view with some axes backwards, by default all of them."""
    x = asarray(x)
    axes = axes_of(axis, x.ndim)
    return x[(*(slice(None, None, -1 if own in axes else 1) for own in range(x.ndim)), ...)]


def flipud(m: ArrayLike) -> ndarray:
    """A view with the rows backwards."""
    return flip(m, 0)


def fliplr(m: ArrayLike) -> ndarray:
    """A view with the columns backwards."""
    return flip(m, 1)


def broadcast_shapes(*shapes: Integers) -> tuple[int, ...]:
    """The shape that some shapes broadcast to."""
    return np.broadcast_shapes(*map(shape_of, shapes))


def broadcast_to(x: ArrayLike, /, shape: Integers) -> ndarray:
    """A read-only view that repeats the elements to fill a shape."""
    return asarray(x)._broadcast(shape_of(shape))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[ndarray, ...]:
    """Views of one shape. Those that repeat elements are read-only."""
    own = [asarray(x) for x in arrays]
    common = np.broadcast_shapes(*(x.shape for x in own))
    return tuple(x if x.shape == common else x._broadcast(common) for x in own)


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    """A read-only view of a diagonal of two axes, as a new last axis."""
    return moveaxis(a, (axis1, axis2), (0, 1))._diagonal(offset)._read_only()


def fill_diagonal(a: ndarray, val: ArrayLike) -> None:
    """Overwrites the elements whose indices are all equal."""
    line = a._diagonal(0)
    while line.ndim > 1:
        line = line._diagonal(0)
    line[...] = val


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    """A view for each index of an axis."""
    moved = moveaxis(x, axis, 0)
    return tuple(moved[index, ...] for index in range(len(moved)))


def array_split(ary: ArrayLike, indices_or_sections: Integers, axis: int = 0) -> list[ndarray]:
    """Views of the parts between some indices of an axis, or of so many nearly equal parts."""
    x = asarray(ary)
    axis, cuts = axis_of(axis, x.ndim), integers(indices_or_sections)
    if ndim(indices_or_sections) == 0:
        if cuts[0] <= 0:
            raise ValueError(f"cannot split into {cuts[0]} parts")
        each, extra = divmod(x.shape[axis], cuts[0])
        cuts = tuple(part * each + min(part, extra) for part in range(1, cuts[0]))
    return [x[along(axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, None])]


def split(ary: ArrayLike, indices_or_sections: Integers, axis: int = 0) -> list[ndarray]:
    """Like `array_split`, but a number of parts must divide the axis."""
    parts = array_split(ary, indices_or_sections, axis)
    if ndim(indices_or_sections) == 0 and parts[0].shape != parts[-1].shape:
        raise ValueError(
            f"an axis of {shape(ary)[axis]} does not split into {len(parts)} equal parts"
        )
    return parts


def may_share_memory(a: ArrayLike, b: ArrayLike, /) -> bool:
    """Whether two arrays might have an element in common."""
    return isinstance(a, ndarray) and isinstance(b, ndarray) and a._may_share_memory(b)


def sliding_window_view(x: ArrayLike, window_shape: Integers, axis: Axes = None) -> ndarray:
    """A read-only view of every window along some axes. New last axes go along each window."""
    x, sizes = asarray(x), shape_of(window_shape)
    axes = axes_of(axis, x.ndim)
    if len(sizes) != len(axes):
        raise ValueError(f"the window {sizes} does not have a length for each of the axes {axes}")
    last = range(x.ndim - len(axes), x.ndim)
    return moveaxis(moveaxis(x, axes, last)._windows(sizes), last, axes)


def hsplit(ary: ArrayLike, indices_or_sections: Integers) -> list[ndarray]:
    """`split` along the second axis, or a vector's only one."""
    return split(ary, indices_or_sections, min(ndim(ary) - 1, 1))


def vsplit(ary: ArrayLike, indices_or_sections: Integers) -> list[ndarray]:
    """`split` along the first axis."""
    return split(ary, indices_or_sections, 0)


def rot90(m: ArrayLike, k: int = 1, axes: tuple[int, int] = (0, 1)) -> ndarray:
    """A view that is turned by `k` right angles, from the first of two axes towards the second."""
    turned = asarray(m)[...]
    for _ in range(k % 4):
        turned = swapaxes(flip(turned, axes[1]), *axes)
    return turned

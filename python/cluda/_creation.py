"""Makes arrays.

Those that follow a rule, such as `zeros` and `arange`, take no memory until they must.
"""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from . import _core, _drivers, _sharing  # noqa: F401
from ._arguments import shape_of
from ._core import Function, Queue, ndarray, queue_for
from ._dtypes import dtype_of, kind_of, supported
from ._typing import ArrayLike, DeviceLike, DTypeLike, Integers

__all__ = [
    "arange",
    "array",
    "asanyarray",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "astype",
    "copy",
    "diag",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "geomspace",
    "identity",
    "indices",
    "linspace",
    "logspace",
    "meshgrid",
    "mgrid",
    "ogrid",
    "ones",
    "ones_like",
    "tri",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

_select = Function("if_else")
_real = Function("re")


def upload(values: ArrayLike, dtype: DTypeLike, device: DeviceLike) -> ndarray:
    """A new array of values that are on the host, or of nested sequences that hold arrays."""
    if (inner := _first_array(values)) is not None:
        queue = inner.queue if device is None else queue_for(device)
        parts = [asarray(part, dtype, device=queue) for part in values]
        common = _core.result_type(*parts)
        return _core.join([astype(part, common, copy=False) for part in parts], 0, is_new=True)
    queue = queue_for(device)
    if np.ma.is_masked(values):
        raise TypeError("a masked array would lose its mask: fill it first")
    host = np.asarray(values, dtype)
    own = dtype_of(host.dtype) if dtype is not None else dtype_of(supported(host.dtype, queue))
    # A single number becomes a kernel's argument. `item` would not keep a NaN's bits.
    if host.ndim == 0 and host == host:
        return _core.full((), host.item(), own, queue)
    if host.ndim > 1 and host.flags.f_contiguous and not host.flags.c_contiguous:
        return upload(host.T, own, queue)._permuted(range(host.ndim)[::-1])
    packed = np.ascontiguousarray(host, own).reshape(-1)
    return _core.upload(packed.view(np.uint8), own, host.shape, queue)


def _first_array(values: ArrayLike) -> ndarray | None:
    """An array within some nested sequences, if they hold any."""
    if not isinstance(values, list | tuple):
        return None
    kinds = set(map(type, values))
    if ndarray in kinds:
        return next(value for value in values if isinstance(value, ndarray))
    nested = map(_first_array, values if kinds & {list, tuple} else ())
    return next((array for array in nested if array is not None), None)


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> ndarray:
    """An array of some values.

    One of cluda's is given back, and another library's CUDA memory is shared, unless `copy`, the
    type or the device calls for a copy. Values on the host are uploaded.
    """
    if not isinstance(obj, ndarray):
        shared = _sharing.from_cuda_interface(obj, device)
        if shared is None:
            if copy is False:
                raise ValueError("values on the host cannot be put on a device without a copy")
            shared, copy = upload(obj, dtype, device), None
        obj = shared
    elif dtype is None and order is None and device is None and not copy:
        return obj
    result = astype(obj, obj.dtype if dtype is None else dtype, copy=bool(copy), device=device)
    if order not in (None, "C", "F", "A", "K"):
        raise ValueError(f"`order` must be 'C', 'F', 'A' or 'K', not {order!r}")
    is_c, is_f, _ = result._flags()
    if order == "C" and not is_c:
        result = result._converted(result.dtype)
    elif order == "F" and not is_f:
        backwards = range(result.ndim)[::-1]
        result = result._permuted(backwards)._converted(result.dtype)._permuted(backwards)
    if copy is False and result.size and not result._may_share_memory(obj):
        raise ValueError("the type, the order or the device cannot be changed without a copy")
    return result


def array(
    obj: ArrayLike,
    /,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: str | None = None,
    ndmin: int = 0,
    device: DeviceLike = None,
) -> ndarray:
    """Like `asarray`, but it copies unless told not to."""
    result = asarray(obj, dtype, order, device=device, copy=copy)
    return result[(*[None] * (ndmin - result.ndim), ...)] if result.ndim < max(ndmin, 1) else result


asanyarray = asarray


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike = None) -> ndarray:
    """The values in row-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: ArrayLike, dtype: DTypeLike = None) -> ndarray:
    """The values in column-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def copy(a: ArrayLike, order: str | None = None) -> ndarray:
    """A copy, in row-major order unless `order` is "F"."""
    return asarray(a, order=order, copy=True)


def astype(
    x: ndarray, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> ndarray:
    """The values as another type. A float that an integer type cannot hold saturates."""
    own = dtype_of(dtype)
    if device is not None:
        queue = queue_for(device)
        if queue.device != x.device:
            return astype(x, own, copy=False)._moved(queue)
        if isinstance(device, Queue) and queue != x.queue:
            x = x.with_queue(queue)
    return x._converted(own) if copy or own != x.dtype else x


def promoted(*operands: ArrayLike) -> list[ndarray]:
    """Some arrays and numbers as arrays of their common type, on the device of the first array."""
    queue = next((x.queue for x in operands if isinstance(x, ndarray)), None)
    weak = (bool, int, float, complex)
    typed = [
        x if isinstance(x, ndarray) or type(x) in weak else asarray(x, device=queue)
        for x in operands
    ]
    common = supported(_core.result_type(*typed), queue_for(queue))
    return [
        astype(x, common, copy=False)
        if isinstance(x, ndarray)
        else full((), x, common, device=queue)
        for x in typed
    ]


def _ordered(made: ndarray, order: str) -> ndarray:
    return asarray(made, order="F") if order == "F" else made


def full(
    shape: Integers,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> ndarray:
    """An array of one value."""
    if not isinstance(fill_value, int | float | complex | np.generic):
        values = asarray(fill_value, dtype, device=device)._broadcast(shape_of(shape))
        return copy(values, order)
    queue = queue_for(device)
    own = supported(np.asarray(fill_value).dtype, queue) if dtype is None else dtype
    return _ordered(_core.full(shape_of(shape), fill_value, own, queue), order)


def zeros(
    shape: Integers, dtype: DTypeLike = None, order: str = "C", *, device: DeviceLike = None
) -> ndarray:
    """An array of zeros."""
    return full(shape, 0.0, dtype, order, device=device)


def ones(
    shape: Integers, dtype: DTypeLike = None, order: str = "C", *, device: DeviceLike = None
) -> ndarray:
    """An array of ones."""
    return full(shape, 1.0, dtype, order, device=device)


def empty(
    shape: Integers, dtype: DTypeLike = None, order: str = "C", *, device: DeviceLike = None
) -> ndarray:
    """An array to be written. It costs nothing if all of it is written at once."""
    return zeros(shape, dtype, order, device=device)


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    shape: Integers | None = None,
    device: DeviceLike = None,
) -> ndarray:
    """An array of one value, with another's shape, type and device."""
    like = asarray(x)
    own_shape, own_dtype = (
        like.shape if shape is None else shape,
        like.dtype if dtype is None else dtype,
    )
    return full(own_shape, fill_value, own_dtype, order, device=device or like.queue)


def zeros_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    shape: Integers | None = None,
    device: DeviceLike = None,
) -> ndarray:
    """Zeros, with an array's shape, type and device."""
    return full_like(x, 0, dtype, order, shape=shape, device=device)


def ones_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    shape: Integers | None = None,
    device: DeviceLike = None,
) -> ndarray:
    """Ones, with an array's shape, type and device."""
    return full_like(x, 1, dtype, order, shape=shape, device=device)


def empty_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    shape: Integers | None = None,
    device: DeviceLike = None,
) -> ndarray:
    """An array to be written, with another's shape, type and device."""
    return zeros_like(x, dtype, order, shape=shape, device=device)


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, ndarray | np.ndarray | np.generic) else value


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    """The numbers from `start`, `step` apart, that come before `stop`."""
    start, stop, step = map(_number, (0, start, step) if stop is None else (start, stop, step))
    queue = queue_for(device)
    if not all(isinstance(bound, int) for bound in (start, stop, step)):
        # As in NumPy, the step is the difference of the first two numbers once those have the type.
        wide = supported(float, queue)
        own = wide if dtype is None else dtype_of(dtype)
        first, second = np.array([start, start + step]).astype(own).astype(wide).tolist()
        counted = _core.count(max(math.ceil((stop - start) / step), 0), wide, queue)
        return astype(counted * (second - first) + first, own, copy=False)
    own, numbers = dtype_of(int if dtype is None else dtype), range(start, stop, step or 1 // step)
    wide = own if own.kind in "iu" else np.dtype(np.int64)
    result = _core.count(len(numbers), wide, queue)
    # The arithmetic wraps, so a step may be negative in an unsigned type.
    first, stride = (np.uint64(number % 2**64).astype(wide) for number in (start, step))
    result = result if step == 1 else result * stride
    result = astype(result if start == 0 else result + first, own, copy=False)
    if numbers and own.kind in "iu":
        ends = sorted(np.array([numbers[0], numbers[-1]], own).tolist())
        result._assume_bounds(*ends)
    return result


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = None,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`, and their spacing if `retstep`."""
    (count,) = shape_of(num)
    first, last, _ = (asarray(end, device=device) for end in promoted(start, stop, 1.0))
    gaps = count - 1 if endpoint else count
    places = _core.count(count, _real(first).dtype, first.queue)[
        (..., *[None] * max(first.ndim, last.ndim))
    ]
    step = (last - first) / gaps if gaps > 0 else first * math.nan
    values = _select(places == 0, first, _select(places == gaps, last, places * step + first))
    if dtype is not None:
        is_whole = kind_of(dtype_of(dtype)) in "iu"
        values = astype(Function("floor")(values) if is_whole else values, dtype, copy=False)
    return (values, step) if retstep else values


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike = None,
) -> ndarray:
    """Powers of `base`, whose exponents are evenly spaced."""
    return asarray(base ** linspace(start, stop, num, endpoint), dtype)


def _diagonal_numbers(shape: Sequence[int], queue: Queue) -> ndarray:
    """Each element's column less its row."""
    rows, columns = shape_of(shape)
    dtype = np.int32 if max(rows, columns) < 2**31 else np.int64
    return _core.count(columns, dtype, queue) - _core.count(rows, dtype, queue)[:, None]


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike = None,
    *,
    M: int | None = None,
    device: DeviceLike = None,
) -> ndarray:
    """Ones on the diagonal that is `k` above the main one, and zeros elsewhere."""
    n_cols = M if n_cols is None else n_cols
    queue = queue_for(device)
    numbers = _diagonal_numbers((n_rows, n_rows if n_cols is None else n_cols), queue)
    return astype(numbers == k, supported(float, queue) if dtype is None else dtype)


def identity(n: int, dtype: DTypeLike = None) -> ndarray:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None) -> ndarray:
    """Ones on and under the diagonal that is `k` above the main one."""
    return tril(ones((N, N if M is None else M), dtype), k)


def tril(x: ArrayLike, /, k: int = 0) -> ndarray:
    """Matrices with zeros above the diagonal that is `k` above the main one."""
    x = asarray(x)
    return _select(_diagonal_numbers((x.shape * 2)[-2:], x.queue) <= k, x, False)


def triu(x: ArrayLike, /, k: int = 0) -> ndarray:
    """Matrices with zeros under the diagonal that is `k` above the main one."""
    x = asarray(x)
    return _select(_diagonal_numbers((x.shape * 2)[-2:], x.queue) >= k, x, False)


def diag(v: ArrayLike, k: int = 0) -> ndarray:
    """A matrix's diagonal, or the matrix that has a vector on its diagonal."""
    v = asarray(v)
    if v.ndim == 2:
        return v._diagonal(k)._read_only()
    if v.ndim != 1:
        raise ValueError(f"`diag` needs a vector or a matrix, not the shape {v.shape}")
    matrix = zeros_like(v, shape=[len(v) + abs(k)] * 2)
    matrix._diagonal(k)[...] = v
    return matrix


def meshgrid(
    *arrays: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[ndarray, ...]:
    """The coordinates of a grid's points, from those along each axis."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"`indexing` must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [
        asarray(line).reshape([-1 if own == axis else 1 for own in range(len(axes))])
        for line, axis in zip(arrays, axes, strict=True)
    ]
    if not sparse:
        shape = np.broadcast_shapes(*(line.shape for line in lines))
        lines = [line._broadcast(shape) for line in lines]
    return tuple(asarray(line, copy=copy or None) for line in lines)


def _grid(lines: Iterable[ndarray], *, is_sparse: bool) -> Any:
    grid = meshgrid(*lines, sparse=is_sparse, indexing="ij")
    return grid if is_sparse else _core.join(promoted(*grid), 0, is_new=True)


def indices(dimensions: Sequence[int], dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """The index of each element of a shape, along each axis."""
    return _grid(
        (arange(operator.index(length), dtype=dtype) for length in dimensions), is_sparse=sparse
    )


class _Grid:
    """Gives a grid's coordinates for slices. An imaginary step is a number of points."""

    def __init__(self, *, is_sparse: bool) -> None:
        self._is_sparse = is_sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, tuple):
            return _grid(promoted(*(self[part] for part in key)), is_sparse=self._is_sparse)
        if isinstance(key.step, complex):
            return linspace(key.start or 0, key.stop, int(abs(key.step)))
        return arange(key.start or 0, key.stop, key.step or 1)


mgrid = _Grid(is_sparse=False)
ogrid = _Grid(is_sparse=True)


def geomspace(start: float, stop: float, num: int = 50, endpoint: bool = True) -> ndarray:
    """Numbers from `start` to `stop`, each a fixed multiple of the one before."""
    if start * stop <= 0:
        raise ValueError(f"a geometric sequence cannot go from {start} to {stop}")
    return asarray(start * (stop / start) ** linspace(0, 1, num, endpoint))

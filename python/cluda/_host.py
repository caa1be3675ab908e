"""Copies between arrays and the host's memory or its files."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import shape_of
from ._core import Event, ndarray, queue_for
from ._creation import asarray
from ._dtypes import dtype_of
from ._typing import ArrayLike, DeviceLike, DTypeLike, Integers

__all__ = ["asnumpy", "empty_pinned", "load", "save", "savez"]


class _Pinned(_core.PinnedBytes):
    """Page-locked memory, as NumPy can view it."""

    __array_interface__: dict[str, Any]


def empty_pinned(
    shape: Integers, dtype: DTypeLike = float, *, device: DeviceLike = None
) -> NDArray[Any]:
    """A NumPy array in page-locked memory, which a device copies at full speed while the host goes
    on.
    """
    own, shape = dtype_of(dtype), shape_of(shape)
    size = math.prod(shape) * own.itemsize
    memory = _Pinned(queue_for(device).device, size)
    memory.__array_interface__ = {
        "version": 3,
        "shape": (size,),
        "typestr": "|u1",
        "data": (memory.address, False),
    }
    return np.asarray(memory).view(own).reshape(shape)


def _pinned_place(host: NDArray[Any], x: ndarray) -> tuple[_Pinned, int] | None:
    """The pinned memory that a NumPy array is packed in, and how many bytes into that it starts."""
    if (host.shape, host.dtype) != (x.shape, x.dtype):
        raise ValueError(
            f"the host's array is {host.shape} of {host.dtype}, not {x.shape} of {x.dtype}"
        )
    owner: Any = host
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, _Pinned) and host.flags.c_contiguous and host.size:
        return owner, host.ctypes.data - owner.address
    return None


def _required_place(host: NDArray[Any], x: ndarray) -> tuple[_Pinned, int]:
    if place := _pinned_place(host, x):
        return place
    raise ValueError("a copy that does not wait needs a contiguous array from `empty_pinned`")


def get(x: ndarray, /, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """Waits for the values, and gives them as a NumPy array."""
    if out is None:
        out = np.empty(x.shape, x.dtype)
    elif _pinned_place(out, x):
        get_async(x, out).synchronize()
        return out
    if out.flags.c_contiguous:
        _core.download(x, out.reshape(-1).view(np.uint8))
    else:
        out[...] = get(x)
    return out


def get_async(x: ndarray, /, out: NDArray[Any]) -> Event:
    """Starts to copy the values to an array from `empty_pinned`, which has them after the event."""
    memory, offset = _required_place(out, x)
    if not out.flags.writeable:
        raise ValueError("the destination is read-only")
    return memory.start_download(x, offset)


def set(x: ndarray, values: NDArray[Any], /) -> None:
    """Overwrites the elements from a NumPy array of the same shape and type."""
    if _pinned_place(values, x):
        set_async(x, values).synchronize()
    else:
        x[...] = values


def set_async(x: ndarray, values: NDArray[Any], /) -> Event:
    """Starts to copy from an array from `empty_pinned`, which must not change until the event."""
    memory, offset = _required_place(values, x)
    return memory.start_upload(x, offset)


@contextlib.contextmanager
def on_host(x: ndarray, /) -> Iterator[NDArray[Any]]:
    """Lends the values as a NumPy array, and copies them back afterwards if the
    array is writable."""
    values = get(x)
    values.flags.writeable = x._flags()[2]
    yield values
    if x._flags()[2]:
        x[...] = values


def asnumpy(a: ArrayLike) -> NDArray[Any]:
    """The values as a NumPy array, wherever they are."""
    return get(a) if isinstance(a, ndarray) else np.asarray(a)


def save(file: Any, arr: ArrayLike) -> None:
    """Writes an array in NumPy's `.npy` format."""
    np.save(file, _storable(arr), allow_pickle=False)


def savez(file: Any, *arrays: ArrayLike, **named: ArrayLike) -> None:
    """Writes several arrays in NumPy's `.npz` format."""
    np.savez(
        file,
        *map(_storable, arrays),
        allow_pickle=False,
        **{name: _storable(x) for name, x in named.items()},
    )


def _storable(x: ArrayLike) -> NDArray[Any]:
    values = asnumpy(x)
    if values.dtype.name == "bfloat16":
        raise TypeError("NumPy's files would lose the type bfloat16: save `x.astype(float32)`")
    return values


def load(file: Any, *, device: DeviceLike = None) -> Any:
    """Reads a `.npy` file as an array, or a `.npz` file as a dictionary of them."""
    loaded = np.load(file, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return asarray(loaded, device=device)
    with loaded:
        return {name: asarray(values, device=device) for name, values in loaded.items()}

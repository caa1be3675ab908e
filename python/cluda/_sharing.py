"""Shares memory with other libraries, through DLPack and the CUDA array interface."""

from typing import Any

import numpy as np

from . import _core
from ._core import Queue, ndarray, queue_for
from ._typing import DeviceLike

# DLPack's types of device.
CPU, CUDA, CUDA_HOST, OPENCL, CUDA_MANAGED = 1, 2, 3, 4, 13
# The legacy default stream, and what a consumer passes when it names no stream.
LEGACY_STREAM, NO_STREAM = 1, -1
VERSION = (1, 0)


def dlpack_device(x: ndarray, /) -> tuple[int, int]:
    """DLPack's type of device, and its number. A CPU's memory is the host's."""
    device = x.device
    return (CPU, 0) if device.is_cpu else (CUDA if device.api == "cuda" else OPENCL, device.index)


def to_dlpack(
    x: ndarray,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule over the array's memory, or over a copy of it."""
    own = dlpack_device(x)
    if dl_device is not None and tuple(dl_device) != own:
        if dl_device[0] != CPU or copy is False:
            raise BufferError(f"cannot share an array on {x.device} with the device {dl_device}")
        return x.get().__dlpack__(max_version=max_version)
    if dl_device is None and own[0] == OPENCL:
        # A consumer that does not ask for a `cl_mem` would take it for an address, as mpi4py does.
        raise BufferError(
            f"an array on {x.device} has no address to share: use `with x.on_host() as values:`"
        )
    if copy:
        x = x._converted(x.dtype)
    # A consumer that names no stream is waited for, since it cannot know what was pending.
    consumer = None if own[0] != CUDA or stream == NO_STREAM else stream or LEGACY_STREAM
    return _core.to_capsule(
        x, stream=consumer, is_versioned=max_version is not None and max_version[0] >= VERSION[0]
    )


def _capsule(x: Any, **options: Any) -> Any:
    try:
        return x.__dlpack__(max_version=VERSION, **options)
    except TypeError:
        # The protocol has this way for a consumer to find that a producer is older.
        return x.__dlpack__(**options)


def _cuda_queue(index: int | None, device: DeviceLike) -> Queue:
    """Where to take up CUDA memory: on the caller's choice or the default, if that is CUDA's."""
    chosen = queue_for(device)
    is_suitable = chosen.device.api == "cuda" and index in (None, chosen.device.index)
    return chosen if is_suitable else queue_for(f"cuda:{index or 0}")


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> ndarray:
    """An array over the memory of another library's, or a copy if the device cannot reach that."""
    if isinstance(x, ndarray):
        shared = x[...]
    elif (place := x.__dlpack_device__())[0] in (CUDA, CUDA_MANAGED):
        queue = _cuda_queue(place[1], device)
        shared = _core.from_capsule(_capsule(x, stream=LEGACY_STREAM), queue)
    else:
        queue = queue_for(device)
        try:
            if not queue.device.is_cpu and place[0] != OPENCL:
                raise BufferError(f"{queue.device} does not share the host's memory")
            shared = _core.from_capsule(_capsule(x), queue)
        except BufferError:
            if copy is False:
                raise
            host = np.from_dlpack(x)
            packed = np.ascontiguousarray(host).reshape(-1).view(np.uint8)
            return _core.upload(packed, host.dtype, host.shape, queue)
    if device is not None and queue_for(device).device != shared.device:
        if copy is False:
            raise BufferError(
                f"an array on {shared.device} cannot be put on {device} without a copy"
            )
        return shared._moved(queue_for(device))
    return shared._converted(shared.dtype) if copy else shared


def cuda_interface(x: ndarray) -> dict[str, Any]:
    """The CUDA array interface, which only an array on a CUDA device has."""
    if x.device.api != "cuda":
        raise AttributeError(f"an array on {x.device} has no `__cuda_array_interface__`")
    is_contiguous, _, is_writable = x._flags()
    address = _core.cuda_pointer(x) if x.size else 0
    return {
        "version": 3,
        "shape": x.shape,
        "typestr": x.dtype.str,
        "data": (address, not is_writable),
        "strides": None if is_contiguous else x.strides,
        "stream": LEGACY_STREAM,
    }


def from_cuda_interface(x: Any, device: DeviceLike) -> ndarray | None:
    """An array over the memory of another library's, if that is on a CUDA device."""
    interface = getattr(x, "__cuda_array_interface__", None)
    if interface is None:
        return None
    if hasattr(x, "__dlpack__"):
        # Only DLPack says which device the memory is on.
        return from_dlpack(x, device=device)
    if interface.get("mask") is not None:
        raise TypeError("a masked array would lose its mask: fill it first")
    dtype, shape = np.dtype(interface["typestr"]), interface["shape"]
    strides = interface.get("strides") or [
        dtype.itemsize * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))
    ]
    if not dtype.isnative or any(stride % dtype.itemsize for stride in strides):
        raise BufferError(f"cannot share elements of {dtype.str} that are {strides} bytes apart")
    address, is_read_only = interface["data"]
    layout = shape, [stride // dtype.itemsize for stride in strides]
    shared = _core.from_cuda_pointer(
        x, address, dtype, layout, interface.get("stream"), _cuda_queue(None, device)
    )
    return shared._read_only() if is_read_only else shared

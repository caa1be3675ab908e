"""The calls by which a CuPy program waits for its device. They work on OpenCL too."""

import sys

from . import _core
from ._core import Queue

__all__ = ["Device", "get_current_stream", "stream"]


def Device(number: int | None = None) -> _core.Device:
    """The default device, or the CUDA device of some number."""
    return _core.default_device() if number is None else _core.Device(f"cuda:{number}")


def get_current_stream() -> Queue:
    """The default device's default queue."""
    return _core.queue_for(None)


# CuPy has that function in `cupy.cuda.stream` too.
stream = sys.modules[__name__]

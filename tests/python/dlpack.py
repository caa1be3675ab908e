"""Passes arrays between cluda and a library. It takes that name, and the path of the bridge."""

import atexit
import contextlib
import ctypes
import importlib
import sys
import weakref
from ctypes import c_bool, c_char_p, c_float, c_uint32, c_uint64, c_void_p, py_object

name, path = sys.argv[1:]
xp = importlib.import_module(name)
bridge = ctypes.CDLL(path)
Callback = ctypes.CFUNCTYPE(None, c_uint64, c_void_p)
for library, function, result, *arguments in [
    (bridge, "stream", c_void_p),
    (bridge, "arange", c_void_p, c_uint32),
    (bridge, "take", c_void_p, c_void_p),
    (bridge, "sum_of_view", c_float, c_void_p),
    (bridge, "give", c_void_p, c_void_p, c_void_p, c_bool),
    (bridge, "address", c_uint64, c_void_p),
    (bridge, "add", None, c_void_p, c_float),
    (bridge, "sum", c_float, c_void_p),
    (bridge, "with_pointer", None, c_void_p, Callback),
    (bridge, "release", None, c_void_p),
    (bridge, "finish_releases", None),
    (ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p),
    (ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p),
    (ctypes.pythonapi, "PyCapsule_SetName", ctypes.c_int, py_object, c_char_p),
]:
    getattr(library, function).restype = result
    getattr(library, function).argtypes = arguments
atexit.register(bridge.finish_releases)

FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
ON_GPU = name != "numpy"


def consume(array):
    capsule = array.__dlpack__(stream=bridge.stream(), max_version=(1, 0))
    tensor = ctypes.pythonapi.PyCapsule_GetPointer(capsule, FRESH)
    ctypes.pythonapi.PyCapsule_SetName(capsule, USED)
    return tensor


class Offer:
    def __init__(self, handle, read_only=False):
        self.handle, self.read_only = handle, read_only

    def __dlpack_device__(self):
        return (2 if ON_GPU else 1, 0)

    def __dlpack__(self, stream=None, **_):
        tensor = bridge.give(self.handle, (stream or 1) if ON_GPU else None, self.read_only)
        return ctypes.pythonapi.PyCapsule_New(tensor, FRESH, None)


def address(array):
    if name == "torch":
        return array.data_ptr()
    return array.data.ptr if ON_GPU else array.ctypes.data


def arange(count):
    return xp.arange(count, dtype=xp.float32, **({"device": "cuda"} if name == "torch" else {}))


def streams():
    """The default stream, and one that does not wait for it. The first pass also compiles."""
    yield contextlib.nullcontext()
    if name == "torch":
        yield xp.cuda.stream(xp.cuda.Stream())
    else:
        yield xp.cuda.Stream(non_blocking=True) if ON_GPU else contextlib.nullcontext()


kept = list(streams())
for stream in kept:
    with stream:
        # Theirs, written by cluda.
        theirs = arange(100)
        ours = bridge.take(consume(theirs))
        assert bridge.address(ours) == address(theirs)
        bridge.add(ours, 1)
        bridge.release(ours)
        assert theirs.tolist() == list(range(1, 101))

        # A strided view, which on a GPU is not aligned for a vector either.
        first = 1 if ON_GPU else 4
        ours = bridge.take(consume(theirs.reshape(10, 10)[:, first::2].T))
        bridge.add(ours, 1000)
        bridge.release(ours)
        changed = [i for i, value in enumerate(theirs.tolist()) if value > 1000]
        assert changed == [i for i in range(100) if i % 10 in range(first, 10, 2)]

        # Ours, read by them while cluda's work is still under way, then written by them.
        ours = bridge.arange(100)
        place = bridge.address(ours)
        bridge.add(ours, 5)
        theirs = xp.from_dlpack(Offer(ours))
        assert address(theirs) == place and float(theirs.sum()) == 5450
        theirs *= 2
        ours = bridge.take(consume(theirs))
        assert bridge.address(ours) == place and bridge.sum(ours) == 10900
        bridge.release(ours)

# An empty tensor has no address.
theirs = xp.from_dlpack(Offer(bridge.arange(0)))
assert tuple(theirs.shape) == (0,) and bridge.sum_of_view(consume(theirs)) == 0

if name == "numpy":
    assert not xp.from_dlpack(Offer(bridge.arange(4), read_only=True)).flags.writeable
    theirs = arange(4)
    theirs.flags.writeable = False
    assert bridge.take(consume(theirs)) is None and bridge.sum_of_view(consume(theirs)) == 6

    # The producer's array lives exactly as long as cluda has it.
    theirs = arange(4)
    ours, watcher = bridge.take(consume(theirs)), weakref.ref(theirs)
    del theirs
    assert watcher() is not None
    bridge.release(ours)
    assert watcher() is None

if name == "torch":
    repeated = arange(4).expand(3, 4)
    assert bridge.take(consume(repeated)) is None and bridge.sum_of_view(consume(repeated)) == 18

if name == "cupy":
    from cupy_backends.cuda.libs import cublas

    handle, factor = cublas.create(), c_float(3)

    def scale(pointer, stream):
        with xp.cuda.ExternalStream(stream):
            cublas.setStream(handle, stream)
            cublas.sscal(handle, 100, ctypes.addressof(factor), pointer, 1)

    for _ in range(2):
        ours = bridge.arange(100)
        bridge.add(ours, 5)
        bridge.with_pointer(ours, Callback(scale))
        assert bridge.sum(ours) == 3 * 5450
        bridge.release(ours)

print("done")

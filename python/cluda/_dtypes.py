"""Element types, which are NumPy's own, and the questions that can be asked of them."""

import builtins
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy import bool as bool
from numpy import (
    bool_,
    complex64,
    complex128,
    complexfloating,
    double,
    dtype,
    float16,
    float32,
    float64,
    floating,
    inexact,
    int8,
    int16,
    int32,
    int64,
    int_,
    integer,
    intp,
    issubdtype,
    number,
    signedinteger,
    single,
    uint,
    uint8,
    uint16,
    uint32,
    uint64,
    unsignedinteger,
)

from ._core import Queue, ndarray, result_type
from ._typing import ArrayLike, DTypeLike

__all__ = [
    "bool",
    "bool_",
    "can_cast",
    "complex64",
    "complex128",
    "complexfloating",
    "double",
    "dtype",
    "finfo",
    "float16",
    "float32",
    "float64",
    "floating",
    "iinfo",
    "inexact",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "integer",
    "intp",
    "iscomplexobj",
    "isdtype",
    "isscalar",
    "issubdtype",
    "number",
    "promote_types",
    "result_type",
    "signedinteger",
    "single",
    "uint",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unsignedinteger",
]

# The standard's types, by its names for their kinds.
KINDS = {
    "bool": ["bool"],
    "signed integer": ["int8", "int16", "int32", "int64"],
    "unsigned integer": ["uint8", "uint16", "uint32", "uint64"],
    "real floating": ["float32", "float64"],
    "complex floating": ["complex64", "complex128"],
}


def dtype_of(like: DTypeLike) -> np.dtype[Any]:
    """The type that something names or has. It is an error if a device's array cannot have that."""
    return result_type(like.dtype if isinstance(like, ndarray) else np.dtype(like))


def kind_of(like: np.dtype[Any]) -> str:
    """NumPy's letter for a type's kind, which it does not know for `bfloat16`."""
    return "f" if like.kind == "V" else like.kind


def supported(like: DTypeLike, queue: Queue) -> np.dtype[Any]:
    """The nearest type that a device has, for a type that the caller did not choose."""
    found = np.dtype(like)
    if found.char in "dD" and not queue.device.has_float64:
        return np.dtype(found.char.translate(str.maketrans("dD", "fF")))
    return found


def inexact_of(x: ndarray) -> np.dtype[Any]:
    """An array's type if that is a float or complex, and otherwise the default float."""
    return x.dtype if kind_of(x.dtype) in "fc" else supported(float64, x.queue)


def isdtype(dtype: DTypeLike, kind: Any) -> builtins.bool:
    """Whether a type is of a kind, such as "integral", or is another type, or is any of a tuple."""
    if np.dtype(dtype).name == "bfloat16" and isinstance(kind, str):
        dtype = float32
    return np.isdtype(dtype, kind)


def can_cast(from_: DTypeLike, to: DTypeLike, /, casting: Any = "safe") -> builtins.bool:
    """Whether one type, or an array's, converts to another under a rule."""
    return np.can_cast(dtype_of(from_), dtype_of(to), casting)


def promote_types(first: DTypeLike, second: DTypeLike, /) -> np.dtype[Any]:
    """The narrowest type that holds the values of both."""
    return result_type(dtype_of(first), dtype_of(second))


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    resolution: float
    dtype: np.dtype[Any]


def finfo(type: DTypeLike, /) -> FloatInfo:
    """The limits of a float type, or of an array's, as Python's numbers."""
    own = dtype_of(type)
    info = import_module("ml_dtypes").finfo(own) if own.kind == "V" else np.finfo(own)
    limits = info.eps, info.max, info.min, info.smallest_normal, info.tiny, info.resolution
    eps, most, least, normal, tiny, resolution = map(float, limits)
    return FloatInfo(info.bits, eps, most, least, normal, tiny, resolution, info.dtype)


def iinfo(type: DTypeLike, /) -> "np.iinfo[Any]":
    """The limits of an integer type, or of an array's."""
    return np.iinfo(dtype_of(type))


def iscomplexobj(x: ArrayLike) -> builtins.bool:
    """Whether an array's type is complex."""
    return x.dtype.kind == "c" if isinstance(x, ndarray) else np.iscomplexobj(x)


def isscalar(element: Any) -> builtins.bool:
    """Whether something is a number, or a result with no axes."""
    return element._is_scalar() if isinstance(element, ndarray) else np.isscalar(element)

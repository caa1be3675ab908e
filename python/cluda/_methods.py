"""Gives `ndarray` the methods that are written in Python, and NumPy's protocols."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import (
    _creation,
    _elementwise,
    _host,
    _indexing,
    _joining,
    _products,
    _reductions,
    _sharing,
    _sorting,
    _views,
)
from ._core import Function, Queue, ndarray
from ._typing import ArrayLike, DeviceLike, DTypeLike

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

# The methods that are functions of the package too.
FUNCTIONS = {
    _creation: "copy",
    _elementwise: "clip round",
    _host: "get get_async set set_async on_host",
    _indexing: "nonzero take",
    _joining: "repeat",
    _products: "dot trace",
    _reductions: "all any argmax argmin cumprod cumsum max mean min prod std sum var",
    _sorting: "argsort searchsorted",
    _views: "diagonal ravel squeeze swapaxes",
}


# The operators that have a form in place, with cluda's names for them.
OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "floor_div",
    "mod": "modulo",
    "pow": "pow",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}


@dataclass(frozen=True)
class Flags:
    c_contiguous: bool
    f_contiguous: bool
    writeable: bool

    def __getitem__(self, name: str) -> bool:
        return bool(vars(self)[name.lower()])


def _in_place(function: Function) -> Callable[[ndarray, ArrayLike], ndarray]:
    def update(x: ndarray, other: ArrayLike, /) -> ndarray:
        if x._is_scalar():
            return function(x, other)
        x._update(function, other)
        return x

    return update


def package() -> ModuleType:
    return sys.modules[__name__.partition(".")[0]]


def _together(numbers: tuple[Any, ...]) -> Any:
    """Numbers that were given either one by one, or in a sequence."""
    return numbers[0] if len(numbers) == 1 else numbers


def _part(view: Callable[[ndarray], ndarray]) -> property:
    return property(view, lambda x, values: view(x).fill(values), doc=view.__doc__)


def _counterpart(name: str, module: str) -> Callable[..., Any]:
    """The package's form of a function of NumPy's."""
    found: Any = package()
    for part in [*module.split(".")[1:], name]:
        found = getattr(found, part, None)
    if found is None:
        raise TypeError(
            f"`{module}.{name}` has no form on a device: to run it on "
            "the host, call it on `x.get()`"
        )
    return found  # type: ignore[no-any-return]


class Methods:
    """Each of these is copied to `ndarray`."""

    T = property(_views.permute_dims, doc="A view with the axes backwards.")
    mT = property(_views.matrix_transpose)
    real, imag = _part(_elementwise.real), _part(_elementwise.imag)
    itemsize = property(lambda x: x.dtype.itemsize, doc="The bytes of one element.")
    nbytes = property(lambda x: x.size * x.dtype.itemsize, doc="The bytes of all the elements.")
    flags = property(lambda x: Flags(*x._flags()), doc="Its orders, and whether it can be written.")

    __array_priority__ = 100.0
    __cuda_array_interface__ = property(_sharing.cuda_interface)
    __dlpack__, __dlpack_device__ = _sharing.to_dlpack, _sharing.dlpack_device

    def astype(
        x: Any,
        dtype: DTypeLike,
        order: str | None = None,
        casting: Any = "unsafe",
        *,
        copy: bool = True,
    ) -> ndarray:
        """The values as another type."""
        if not np.can_cast(x.dtype, dtype, casting):
            raise TypeError(
                f"cannot cast {x.dtype} to {np.dtype(dtype)} with the casting rule {casting!r}"
            )
        return _creation.asarray(x, dtype, order, copy=copy or None)

    def view(x: Any, dtype: DTypeLike = None) -> ndarray:
        """A view of the same bytes, perhaps as another type."""
        return _creation.asarray(x)._reinterpreted(x.dtype if dtype is None else dtype)

    def reshape(x: Any, *shape: Any, order: str = "C", copy: bool | None = None) -> ndarray:
        """The same elements under another shape."""
        return _views.reshape(x, _together(shape), order, copy=copy)

    def transpose(x: Any, *axes: Any) -> ndarray:
        """A view with the axes in another order, by default backwards."""
        return _views.transpose(x, _together(axes) if axes else None)

    def flatten(x: Any, order: str = "C") -> ndarray:
        """A copy of the elements as a vector."""
        return _views.reshape(x, -1, order, copy=True)

    def conj(x: Any) -> ndarray:
        """Complex conjugates."""
        return _elementwise.conj(x) if x.dtype.kind == "c" else _creation.asarray(x)

    conjugate = conj

    def fill(x: Any, value: ArrayLike) -> None:
        """Overwrites every element."""
        x[...] = value

    def sort(x: Any, axis: int = -1, kind: str | None = None) -> None:
        """Sorts an axis in place."""
        x[...] = _sorting.sort(x, axis)

    def item(x: Any, *index: Any) -> Any:
        """Waits for one element, and gives it as one of Python's numbers."""
        key = _together(index)
        if not index and x.size != 1:
            raise ValueError(f"`item` needs exactly one element, but the shape is {x.shape}")
        return (
            x if not index else x[key] if isinstance(key, tuple) else x.reshape(-1)[key]
        )._number()

    def tolist(x: Any) -> Any:
        """Waits for the elements, and gives them in nested lists."""
        return x.get().tolist()

    def tobytes(x: Any, order: str = "C") -> Any:
        """Waits for the elements, and gives their bytes."""
        return x.get().tobytes(order)

    def to_device(x: Any, device: DeviceLike, /, *, stream: Queue | None = None) -> ndarray:
        """The array on a device. It is copied unless it is there already."""
        return _creation.asarray(x, device=stream or device)

    def __matmul__(x: Any, other: Any, /) -> Any:
        return (
            _products.matmul(x, other)
            if isinstance(other, ndarray | np.ndarray | list | tuple)
            else NotImplemented
        )

    def __rmatmul__(x: Any, other: Any, /) -> Any:
        return _products.matmul(other, x)

    def __imatmul__(x: Any, other: Any, /) -> Any:
        return _products.matmul(x, other, out=x)

    def __divmod__(x: Any, other: Any, /) -> Any:
        return x // other, x % other

    def __rdivmod__(x: Any, other: Any, /) -> Any:
        return other // x, other % x

    def __hash__(x: Any) -> int:
        if not x._is_scalar():
            raise TypeError("an array is not hashable, though a result with no axes is")
        return hash(x.item())

    def __reversed__(x: Any) -> Iterator[ndarray]:
        return map(x.__getitem__, range(len(x))[::-1])

    def __iter__(x: Any) -> Iterator[ndarray]:
        return map(x.__getitem__, range(len(x)))

    def __contains__(x: Any, value: ArrayLike, /) -> bool:
        return bool(_reductions.any(x == value))

    def __round__(x: Any, ndigits: int | None = None, /) -> Any:
        return round(x.item()) if ndigits is None else _elementwise.round(x, ndigits)

    def __copy__(x: Any) -> Any:
        return +x

    def __deepcopy__(x: Any, _: Any, /) -> Any:
        return +x

    def __reduce__(x: Any) -> tuple[Any, ...]:
        # It is read onto the default device of the process that reads it.
        return package().asarray, (x.get(),)

    def __str__(x: Any) -> str:
        return _printed(x, np.array_str)

    def __repr__(x: Any) -> str:
        return _printed(x, np.array_repr)

    def __format__(x: Any, specification: str, /) -> str:
        return format(x.get(), specification) if specification else str(x)

    def __array_namespace__(x: Any, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(
                f"the version of the array API must be one of {API_VERSIONS}, not {api_version!r}"
            )
        return package()

    def __array__(x: Any, dtype: DTypeLike = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a device cannot become one of NumPy's without a copy")
        return np.asarray(x.get(), dtype)

    def __array_ufunc__(
        x: Any, ufunc: np.ufunc, method: str, /, *operands: Any, **options: Any
    ) -> Any:
        if not all(
            isinstance(own, ndarray | np.ndarray) or not hasattr(own, "__array_ufunc__")
            for own in operands
        ):
            return NotImplemented
        module = "numpy" if getattr(np, ufunc.__name__, None) is ufunc else "scipy.special"
        own = _counterpart(ufunc.__name__, module)
        return (own if method == "__call__" else getattr(own, method))(*operands, **options)

    def __array_function__(
        x: Any, function: Any, types: Any, arguments: Any, options: Any, /
    ) -> Any:
        if not all(issubclass(own, ndarray | np.ndarray) for own in types):
            return NotImplemented
        return _counterpart(function.__name__, function.__module__)(*arguments, **options)


def _printed(x: ndarray, text_of: Callable[[Any], str]) -> str:
    """An array as NumPy prints it. Only the elements that are shown are copied to the host."""
    options = np.get_printoptions()
    if x.size <= options["threshold"]:
        return text_of(x.get())
    edge, shown = options["edgeitems"], x
    for axis, length in enumerate(x.shape):
        if length > 2 * edge + 1:
            shown = _indexing.take(shown, np.r_[: edge + 1, -edge:0], axis)
    with np.printoptions(threshold=0):
        return text_of(shown.get()).replace(f"shape={shown.shape}", f"shape={x.shape}")


for module, names in FUNCTIONS.items():
    for name in names.split():
        setattr(ndarray, name, getattr(module, name))
for name, operation in OPERATORS.items():
    setattr(ndarray, f"__i{name}__", _in_place(Function(operation)))
for name, method in vars(Methods).items():
    if callable(method) or isinstance(method, property | float):
        setattr(ndarray, name, method)

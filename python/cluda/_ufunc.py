"""NumPy's universal functions: `out`, `where` and `dtype`, and `reduce`, `accumulate`, `outer` and
`at`.
"""

import functools
import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from ._core import Function, ndarray, result_type
from ._creation import asarray
from ._dtypes import dtype_of, kind_of
from ._indexing import update_at
from ._typing import ArrayLike, Axes, DTypeLike

select = Function("if_else")
KINDS_IN_ORDER = "buifc"


def _is_same_kind(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    return KINDS_IN_ORDER.index(kind_of(source)) <= KINDS_IN_ORDER.index(kind_of(target))


def check_cast(source: np.dtype[Any], target: np.dtype[Any]) -> None:
    """Checks NumPy's default rule, by which a float does not become an integer unasked."""
    if not _is_same_kind(source, target):
        raise TypeError(f"cannot cast {source} to {target} with the casting rule 'same_kind'")


def deliver(result: ndarray, out: Any) -> ndarray:
    """A result, after writing it to `out` if there is one."""
    if isinstance(out, tuple):
        (out,) = out
    if out is None:
        return result
    if not isinstance(out, ndarray):
        raise TypeError(f"`out` must be an array on the device, not {type(out)}")
    check_cast(result.dtype, out.dtype)
    if np.broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"cannot write a result of the shape {result.shape} into {out.shape}")
    out[...] = result
    return out


def with_out(function: Callable[..., ndarray]) -> Callable[..., ndarray]:
    """Gives a function NumPy's parameter `out`, which must have the result's shape."""
    # As in NumPy, a sum is taken in the type of its destination if that is wider.
    accumulates = function.__name__ in ("sum", "prod", "mean", "cumsum", "cumprod")

    @functools.wraps(function)
    def delivering(*arguments: Any, out: Any = None, **options: Any) -> ndarray:
        if (
            isinstance(out, ndarray)
            and accumulates
            and len(arguments) < 3
            and options.get("dtype") is None
        ):
            options["dtype"] = result_type(asarray(arguments[0]), out)
        result = function(*arguments, **options)
        if isinstance(out, ndarray) and out.shape != result.shape:
            raise ValueError(f"cannot write a result of the shape {result.shape} into {out.shape}")
        return deliver(result, out)

    return delivering


class ufunc:
    """A function of each element of its operands, which broadcast together."""

    def __init__(
        self,
        name: str,
        nin: int,
        function: Callable[..., ndarray] | str,
        doc: str,
        *,
        reduce: Callable[..., ndarray] | None = None,
        accumulate: Callable[..., ndarray] | None = None,
        scatter: str | None = None,
    ) -> None:
        self.__name__, self.__doc__, self.nin, self.nout = name, doc, nin, 1
        self._function = Function(function) if isinstance(function, str) else function
        self._reduce, self._accumulate, self._scatter = reduce, accumulate, scatter

    @property
    def __signature__(self) -> inspect.Signature:
        names = ["x"] if self.nin == 1 else [f"x{number + 1}" for number in range(self.nin)]
        operands = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
        options = list(inspect.signature(self.__call__).parameters.values())[1:]
        return inspect.Signature([*operands, *options])

    def __call__(
        self,
        *operands: ArrayLike,
        out: Any = None,
        where: ArrayLike = True,
        dtype: DTypeLike = None,
    ) -> ndarray:
        if len(operands) != self.nin:
            if len(operands) != self.nin + 1 or out is not None:
                raise TypeError(f"{self.__name__}() takes {self.nin} operands, not {len(operands)}")
            operands, out = operands[:-1], operands[-1]
        result = (
            self._function(*operands) if dtype is None else self._typed(operands, dtype_of(dtype))
        )
        if where is not True:
            rest = out[0] if isinstance(out, tuple) else out
            result = select(where, result, False if rest is None else rest)
        return result if out is None else deliver(result, out)

    def _typed(self, operands: tuple[ArrayLike, ...], dtype: np.dtype[Any]) -> ndarray:
        """The function computed in some type, if the operands are of its kind or under it."""
        arrays = [x if isinstance(x, int | float | complex) else asarray(x) for x in operands]
        if _is_same_kind(result_type(dtype, *arrays), dtype) or _is_same_kind(
            result_type(*arrays), dtype
        ):
            arrays = [asarray(x, dtype) for x in arrays]
        result = self._function(*arrays)
        check_cast(result.dtype, dtype)
        return asarray(result, dtype)

    def _form(self, form: Callable[..., ndarray] | None, name: str) -> Callable[..., ndarray]:
        if form is None:
            raise NotImplementedError(f"`{self.__name__}.{name}` has no form on a device")
        return form

    def reduce(
        self,
        array: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike = None,
        out: Any = None,
        keepdims: bool = False,
        **options: Any,
    ) -> ndarray:
        """Folds some axes with the function."""
        if dtype is not None:
            array = asarray(array, dtype)
        result = self._form(self._reduce, "reduce")(array, axis, keepdims=keepdims, **options)
        return deliver(asarray(result, dtype), out)

    def accumulate(
        self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None
    ) -> ndarray:
        """The fold up to each element of an axis."""
        result = self._form(self._accumulate, "accumulate")(asarray(array, dtype), axis)
        return deliver(asarray(result, dtype), out)

    def outer(self, a: ArrayLike, b: ArrayLike, /, **options: Any) -> ndarray:
        """The function of each element of one array with each of another."""
        b = asarray(b)
        return self(asarray(a)[(..., *[None] * b.ndim)], b, **options)

    def at(self, a: ndarray, indices: Any, b: ArrayLike, /) -> None:
        """Combines `a[indices]` with `b` in place, once for each time that an index occurs."""
        if not isinstance(a, ndarray):
            raise TypeError(
                f"`{self.__name__}.at` must write an array on the device, not {type(a)}"
            )
        if self._scatter is None:
            raise NotImplementedError(f"`{self.__name__}.at` has no form on a device")
        if self.__name__ == "subtract":
            b = -asarray(b, a.dtype)
        update_at(self._scatter, a, indices, b)

    def __repr__(self) -> str:
        return f"<cluda ufunc {self.__name__!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.__name__,)


def _named(name: str) -> Any:
    package = import_module(__name__.partition(".")[0])
    return getattr(package, name, None) or getattr(package.special, name)

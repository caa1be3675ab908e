"""NumPy's universal functions: `out`, `where` and `dtype`, and `reduce`, `accumulate`, `outer` and
`at`.
"""

import functools
import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from ._core import Function, ndarray
from ._creation import asarray
from ._dtypes import dtype_of, kind_of
from ._indexing import update_at
from ._typing import ArrayLike, Axes, DTypeLike

select = Function("if_else")
KINDS_IN_ORDER = "buifc"


def deliver(result: ndarray, out: Any) -> ndarray:
    """A result, after writing it to `out` if there is one."""
    if isinstance(out, tuple):
        (out,) = out
    if out is None:
        return result
    if not isinstance(out, ndarray):
        raise TypeError(f"`out` must be an array on the device, not {type(out)}")
    if KINDS_IN_ORDER.index(kind_of(result.dtype)) > KINDS_IN_ORDER.index(kind_of(out.dtype)):
        raise TypeError(
            f"cannot cast the result from {result.dtype} to {out.dtype} "
            "with the casting rule 'same_kind'"
        )
    if np.broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"cannot write a result of the shape {result.shape} into {out.shape}")
    out[...] = result
    return out


def with_out(function: Callable[..., ndarray]) -> Callable[..., ndarray]:
    """Gives a function NumPy's parameter `out`, which must have the result's shape."""

    @functools.wraps(function)
    def delivering(*arguments: Any, out: Any = None, **options: Any) -> ndarray:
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
        if dtype is None:
            result = self._function(*operands)
        elif dtype_of(dtype).kind == "b":
            result = asarray(self._function(*operands), bool)
        else:
            result = asarray(self._function(*(asarray(x, dtype) for x in operands)), dtype)
        if where is not True:
            rest = out[0] if isinstance(out, tuple) else out
            result = select(where, result, False if rest is None else rest)
        return result if out is None else deliver(result, out)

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

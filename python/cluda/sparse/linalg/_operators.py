"""What the solvers take as a matrix or a preconditioner."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ... import _core
from ..._core import ndarray
from ..._creation import asarray, astype
from ..._joining import stack
from ..._typing import ArrayLike, DTypeLike
from .._csr import csr_array

_Function = Callable[[ndarray], ArrayLike]


class LinearOperator:
    """A matrix that is known by its products with vectors, which are arrays on the device.

    Pass the functions, or define `_matvec` and perhaps `_rmatvec` in a subclass. Without a
    `dtype`, a solve has the type of its other arguments.
    """

    ndim = 2
    __array_ufunc__ = None

    def __init__(
        self,
        shape: tuple[int, int],
        matvec: _Function | None = None,
        rmatvec: _Function | None = None,
        *,
        dtype: DTypeLike = None,
    ) -> None:
        if len(shape) != 2:
            raise ValueError(f"an operator needs two axes, not the shape {shape}")
        self.shape = (int(shape[0]), int(shape[1]))
        self.dtype = None if dtype is None else np.dtype(dtype)
        self._functions = (matvec, rmatvec)

    def _matvec(self, x: ndarray) -> ArrayLike:
        if self._functions[0] is None:
            raise NotImplementedError("the operator has no `matvec`")
        return self._functions[0](x)

    def _rmatvec(self, x: ndarray) -> ArrayLike:
        if self._functions[1] is None:
            raise NotImplementedError("the operator has no `rmatvec`, for its conjugate transpose")
        return self._functions[1](x)

    def matvec(self, x: ArrayLike) -> ndarray:
        """The product with a vector."""
        return _apply(self._matvec, asarray(x), self.shape)

    def rmatvec(self, x: ArrayLike) -> ndarray:
        """The conjugate transpose's product with a vector."""
        return _apply(self._rmatvec, asarray(x), self.shape[::-1])

    def matmat(self, x: ArrayLike) -> ndarray:
        """The product with each column of a matrix."""
        return stack([self.matvec(column) for column in asarray(x).T], axis=1)

    def __matmul__(self, x: ArrayLike) -> ndarray:
        dense = asarray(x)
        return self.matvec(dense) if dense.ndim == 1 else self.matmat(dense)

    dot = __call__ = __matmul__

    @property
    def H(self) -> "LinearOperator":
        """The conjugate transpose."""
        return LinearOperator(self.shape[::-1], self.rmatvec, self.matvec, dtype=self.dtype)

    def _for_solver(self, dtype: np.dtype[Any]) -> "_core._Map":
        """What the compiled solvers take, for vectors of a type."""
        return (
            lambda x: astype(_within(self.matvec(x), dtype), dtype, copy=False),
            lambda x: astype(_within(self.rmatvec(x), dtype), dtype, copy=False),
        )

    def __repr__(self) -> str:
        return f"<cluda.sparse.linalg.LinearOperator {self.shape} of {self.dtype}>"


def _apply(function: _Function, x: ndarray, shape: tuple[int, int]) -> ndarray:
    rows, columns = shape
    if x.shape not in ((columns,), (columns, 1)):
        raise ValueError(f"cannot multiply an operator of the shape {shape} by {x.shape}")
    return asarray(function(x), device=x.queue).reshape(rows, *x.shape[1:])


def _within(result: ndarray, dtype: np.dtype[Any]) -> ndarray:
    if result.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError("an operator gave complex numbers in a real solve: give it a `dtype`")
    return result


class _Matrix(LinearOperator):
    """A sparse matrix, whose products a solver replays."""

    def __init__(self, matrix: csr_array) -> None:
        super().__init__(matrix.shape, matrix.dot, dtype=matrix.dtype)
        self.matrix = matrix

    @cached_property
    def _adjoint(self) -> csr_array:
        return self.matrix.conj().T

    def _rmatvec(self, x: ndarray) -> ndarray:
        return self._adjoint @ x

    def _for_solver(self, dtype: np.dtype[Any]) -> "_core._Map":
        return self.matrix.astype(dtype)._matrix


class _Preconditioner(LinearOperator):
    """One of cluda's own, which a solver of its type replays."""

    def __init__(self, matrix: Any, make: Callable[[_core.Sparse], _core.Preconditioner]) -> None:
        own = matrix if isinstance(matrix, csr_array) else csr_array(matrix)
        self._own_dtype = solver_type(own.dtype)
        super().__init__(own.shape, dtype=self._own_dtype)
        self._inverse = make(own.astype(self._own_dtype)._matrix)

    def _matvec(self, x: ndarray) -> ndarray:
        if x.dtype.kind == "c" and self._own_dtype.kind != "c":
            return self._matvec(x.real) + 1j * self._matvec(x.imag)
        return self._inverse.apply(astype(x, self._own_dtype, copy=False).reshape(-1))

    def _for_solver(self, dtype: np.dtype[Any]) -> "_core._Map":
        return self._inverse if dtype == self._own_dtype else super()._for_solver(dtype)


def solver_type(*dtypes: np.dtype[Any] | None) -> np.dtype[Any]:
    """The type that holds all of these, and that the solvers take."""
    common = np.result_type(*(own for own in dtypes if own is not None))
    if common.kind in "biu":
        return asarray(0.0).dtype
    return np.result_type(common, np.float32)


def aslinearoperator(A: Any) -> LinearOperator:
    """A sparse or a dense matrix as a `LinearOperator`. One on the host is uploaded."""
    if isinstance(A, LinearOperator):
        return A
    if isinstance(A, csr_array) or hasattr(A, "tocsr"):
        return _Matrix(A if isinstance(A, csr_array) else csr_array(A))
    if hasattr(A, "matvec") or callable(A):
        raise TypeError(
            f"{type(A).__name__} is not an operator on a device: wrap a function of cluda's "
            "arrays in `cluda.sparse.linalg.LinearOperator`"
        )
    dense = asarray(A)
    if dense.ndim != 2:
        raise ValueError(f"an operator needs two axes, not the shape {dense.shape}")
    shape = (dense.shape[0], dense.shape[1])
    return LinearOperator(
        shape, lambda x: dense @ x, lambda x: dense.T.conj() @ x, dtype=dense.dtype
    )


def block_jacobi(A: Any, size: int = 1) -> LinearOperator:
    """A preconditioner: the inverses of the blocks of `size` rows along a matrix's diagonal."""
    return _Preconditioner(A, lambda matrix: _core.Preconditioner.block_jacobi(matrix, size))


def chebyshev(A: Any, degree: int) -> LinearOperator:
    """A preconditioner for a positive definite matrix: a polynomial of `degree` products."""
    return _Preconditioner(A, lambda matrix: _core.Preconditioner.chebyshev(matrix, degree))


def multigrid(A: Any) -> LinearOperator:
    """A preconditioner for a matrix like Poisson's: a cycle of smoothed-aggregation multigrid."""
    return _Preconditioner(A, _core.Preconditioner.multigrid)

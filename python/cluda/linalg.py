"""Dense linear algebra, over batches that broadcast.

A factorisation waits to see that it has worked. It raises `LinAlgError`, which names the matrix,
for one that is singular, indefinite or not finite.
"""

import math
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.linalg import LinAlgError

from . import _core, _products, _views
from ._arguments import axes_of, axis_of
from ._core import ndarray
from ._creation import asarray, astype, promoted, zeros_like
from ._dtypes import inexact_of
from ._elementwise import abs, conj
from ._joining import concat, pad
from ._products import cross, matmul, tensordot, vecdot
from ._reductions import count_nonzero, max, min, reduce, sum
from ._typing import ArrayLike, Axes, DTypeLike
from ._ufunc import select
from ._views import expand_dims, matrix_transpose, moveaxis

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "solve_tridiagonal",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


class EighResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class QRResult(NamedTuple):
    Q: ndarray
    R: ndarray


class SlogdetResult(NamedTuple):
    sign: ndarray
    logabsdet: ndarray


class SVDResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


def _inexact(x: ArrayLike) -> ndarray:
    x = asarray(x)
    return astype(x, inexact_of(x), copy=False)


def _run(name: str, *operands: ArrayLike, parameter: Any = None) -> list[ndarray]:
    try:
        return _core.factorise(name, promoted(*map(_inexact, operands)), parameter)
    except ValueError as error:
        # NumPy raises this for a wrong shape too.
        raise LinAlgError(*error.args) from None


def _adjoint(x: ndarray) -> ndarray:
    return matrix_transpose(conj(x) if x.dtype.kind == "c" else x)


def _lower(x: ArrayLike, triangle: str) -> ndarray:
    """Hermitian matrices, with the triangle that is to be read as their lower one."""
    if triangle.upper() not in ("L", "U"):
        raise ValueError(f"`UPLO` must be 'L' or 'U', not {triangle!r}")
    return asarray(x) if triangle.upper() == "L" else _adjoint(asarray(x))


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> ndarray:
    """The triangular factor of positive definite matrices."""
    (factor,) = _run("cholesky", _lower(x, "U" if upper else "L"))
    return _adjoint(factor) if upper else factor


def det(x: ArrayLike, /) -> ndarray:
    """Determinants."""
    return _run("det", x)[0]


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The determinants' signs, and the logarithms of their magnitudes."""
    return SlogdetResult(*_run("slogdet", x))


def inv(x: ArrayLike, /) -> ndarray:
    """Inverses."""
    return _run("inv", x)[0]


def solve(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    """The solutions of `x1 @ x == x2`."""
    return _run("solve", x1, x2)[0]


def solve_triangular(
    a: ArrayLike, b: ArrayLike, *, lower: bool = False, unit_diagonal: bool = False
) -> ndarray:
    """Like `solve`, for one triangle of the matrices, as in `scipy.linalg`."""
    triangle = ("unit " if unit_diagonal else "") + ("lower" if lower else "upper")
    return _run("solve_triangular", a, b, parameter=triangle)[0]


def solve_tridiagonal(
    below: ArrayLike, diagonal: ArrayLike, above: ArrayLike, b: ArrayLike, axis: int = -1
) -> ndarray:
    """Solves the systems along an axis. `below` and `above` may be one shorter along it."""
    operands = [asarray(x) for x in (below, diagonal, above, b)]
    rank = len(np.broadcast_shapes(*((1,) * x.ndim for x in operands)))
    return _run("solve_tridiagonal", *operands, parameter=axis_of(axis, rank))[0]


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """The least-squares solution, its squared residuals, and the matrix's rank
    and singular values."""
    a, b = promoted(_inexact(a), _inexact(b))
    rcond = None if rcond is not None and rcond < 0 else rcond
    (solution,) = _run("lstsq", a, b, parameter=rcond)
    values, rank = svdvals(a), matrix_rank(a, rtol=rcond)
    is_overdetermined = a.shape[-2] > a.shape[-1] and (a.ndim > 2 or int(rank) == a.shape[-1])
    if not is_overdetermined:
        return solution, zeros_like(values, shape=0), rank, values
    residuals = b - a @ solution if b.ndim > 1 else (b - a @ solution)[..., None]
    return solution, sum(abs(residuals) ** 2, -2), rank, values


def _completed(columns: ndarray) -> ndarray:
    """Orthonormal columns, followed by those that make them square."""
    rows, count = columns.shape[-2:]
    if rows == count:
        return columns
    square = pad(columns, [(0, 0)] * (columns.ndim - 1) + [(0, rows - count)])
    return concat([columns, _run("qr", square)[0][..., count:]], -1)


def qr(x: ArrayLike, /, mode: str = "reduced") -> Any:
    """Orthonormal columns, and an upper triangle whose diagonal is not negative."""
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"`mode` must be 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = _run("qr", x)
    if mode == "complete":
        below = [(0, 0)] * (r.ndim - 2) + [(0, q.shape[-2] - r.shape[-2]), (0, 0)]
        return QRResult(_completed(q), pad(r, below))
    return r if mode == "r" else QRResult(q, r)


def eigh(x: ArrayLike, /, UPLO: str = "L") -> EighResult:
    """The eigenvalues of Hermitian matrices in ascending order, and their
    eigenvectors as columns."""
    return EighResult(*_run("eigh", _lower(x, UPLO)))


def eigvalsh(x: ArrayLike, /, UPLO: str = "L") -> ndarray:
    """The eigenvalues of Hermitian matrices in ascending order."""
    return _run("eigvalsh", _lower(x, UPLO))[0]


def eig(x: ArrayLike, /) -> NoReturn:
    """The eigenvalues of general matrices have no form on a device."""
    raise NotImplementedError(
        "a general matrix's eigenvalues have no form on a device: use `eigh`, or NumPy on `x.get()`"
    )


eigvals = eig


def svd(x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """The singular value decomposition."""
    if not compute_uv:
        return svdvals(x)
    u, values, vh = _run("svd", x)
    return (
        SVDResult(_completed(u), values, _adjoint(_completed(_adjoint(vh))))
        if full_matrices
        else SVDResult(u, values, vh)
    )


def svdvals(x: ArrayLike, /) -> ndarray:
    """The singular values, in descending order."""
    return _run("svdvals", x)[0]


def _is_kept(values: ndarray, tolerance: ArrayLike) -> ndarray:
    """Which singular values are over a share of their matrix's greatest."""
    return values > asarray(tolerance, device=values.queue)[..., None] * values[..., :1]


def pinv(x: ArrayLike, /, rcond: ArrayLike = None, *, rtol: ArrayLike = None) -> ndarray:
    """Pseudo-inverses, which take singular values under a share of the greatest for zero."""
    tolerance = rcond if rtol is None else rtol
    if tolerance is None or np.isscalar(tolerance):
        return _run("pinv", x, parameter=tolerance)[0]
    u, values, vh = _run("svd", x)
    return (
        _adjoint(vh)
        * select(_is_kept(values, tolerance), 1 / values, 0)[..., None, :]
        @ _adjoint(u)
    )


def matrix_rank(x: ArrayLike, /, tol: ArrayLike = None, *, rtol: ArrayLike = None) -> ndarray:
    """How many singular values are over `tol`, or over a share of the greatest."""
    if tol is not None:
        return count_nonzero(svdvals(x) > asarray(tol)[..., None], -1)
    if rtol is None:
        return _run("matrix_rank", x)[0]._reinterpreted(np.int64)
    return count_nonzero(_is_kept(svdvals(x), rtol), -1)


def matrix_power(x: ArrayLike, n: int, /) -> ndarray:
    """Matrices to a whole power."""
    return _core.factorise("matrix_power", [asarray(x) if n >= 0 else _inexact(x)], n)[0]


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> ndarray:
    """A read-only view of each matrix's diagonal."""
    return _views.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> ndarray:
    """The sum along each matrix's diagonal."""
    return _products.trace(x, offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    """The product of each element of one vector with each of another."""
    if (ranks := (_views.ndim(x1), _views.ndim(x2))) != (1, 1):
        raise ValueError(f"`outer` needs vectors, not arrays of {ranks} axes")
    return _products.outer(x1, x2)


def vector_norm(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> ndarray:
    """Norms of the vectors along some axes. The 2-norm neither overflows nor underflows."""
    x = _inexact(x)
    if ord == 2:
        return reduce("norm", x, axis, keepdims=keepdims)
    sizes = abs(x)
    if math.isinf(ord):
        return (
            max(sizes, axis, keepdims=keepdims, initial=0)
            if ord > 0
            else min(sizes, axis, keepdims=keepdims)
        )
    if ord == 0:
        return sum(x != 0, axis, sizes.dtype, keepdims=keepdims)
    return sum(sizes**ord, axis, keepdims=keepdims) ** (1 / ord)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: float | str = "fro") -> ndarray:
    """Norms of matrices: "fro", "nuc", or plus or minus 1, 2 or infinity."""
    x = _inexact(x)
    if ord == "fro":
        result = vector_norm(x, axis=(-2, -1))
    elif ord == "nuc":
        result = sum(svdvals(x), -1)
    elif not isinstance(ord, str) and math.fabs(ord) in (1, 2, math.inf):
        sizes = svdvals(x) if ord in (2, -2) else sum(abs(x), -2 if ord in (1, -1) else -1)
        result = max(sizes, -1, initial=0) if ord > 0 else min(sizes, -1)
    else:
        raise ValueError(f"{ord!r} is not an order of a matrix norm")
    return result[..., None, None] if keepdims else result


def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> ndarray:
    """`vector_norm` along one axis, and `matrix_norm` along two."""
    x = asarray(x)
    axes = axes_of(axis, x.ndim)
    if ord is None or len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ValueError(f"the norm of the order {ord!r} needs one or two axes, not {len(axes)}")
    result = matrix_norm(moveaxis(x, axes, (-2, -1)), ord=ord)
    return expand_dims(result, axes) if keepdims else result


def cond(x: ArrayLike, p: Any = None) -> ndarray:
    """Condition numbers, by default in the 2-norm."""
    if p not in (None, 2):
        return matrix_norm(x, ord=p) * matrix_norm(inv(x), ord=p)
    values = svdvals(x)
    return select(values[..., 0] == 0, math.inf, values[..., 0] / values[..., -1])

"""SciPy's arguments and results for the iterative solvers."""

import math
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _core
from ..._core import ndarray
from ..._creation import asarray, astype, zeros
from ..._typing import ArrayLike
from ...linalg import norm
from ._operators import LinearOperator, aslinearoperator, solver_type

_Callback = Callable[[ndarray], object]
_Observer = Callable[[int, float, ndarray], object]


class ConvergenceWarning(UserWarning):
    """A solve has not converged, and more steps would not help."""


class _System:
    """An operator, a right-hand side, a guess and a preconditioner, of one type and device."""

    def __init__(self, A: Any, b: ArrayLike, x0: ArrayLike | None, M: Any) -> None:
        self.operator = aslinearoperator(A)
        rows, columns = self.operator.shape
        self.inverse = _preconditioner(M, columns)
        b = _vector("b", asarray(b), rows)
        guess = zeros(columns, b.dtype, device=b.queue) if x0 is None else asarray(x0)
        guess = _vector("x0", guess, columns)
        self.dtype = solver_type(
            self.operator.dtype, b.dtype, guess.dtype, _if_complex(self.inverse)
        )
        self.b, self.guess = (astype(own, self.dtype, copy=False) for own in (b, guess))

    def solve(
        self,
        method: str,
        tolerance: float,
        steps: int | None,
        observer: _Observer | None,
        **options: Any,
    ) -> tuple[ndarray, "_core._Ending"]:
        solver = _core.Solver(
            self.operator._for_solver(self.dtype),
            self.inverse._for_solver(self.dtype) if self.inverse else None,
            tolerance,
            steps,
            observer,
        )
        return solver.solve(method, self.b, self.guess, **options)

    def solve_square(
        self,
        method: str,
        tolerances: tuple[float, float],
        steps: int | None,
        observer: _Observer | None,
        **options: Any,
    ) -> tuple[ndarray, int]:
        """Gives the solution and SciPy's `info`. The tolerances are `rtol` and `atol`."""
        if len(set(self.operator.shape)) > 1:
            raise ValueError(
                f"`{method}` needs a square matrix, not {self.operator.shape}: use `lsmr`"
            )
        rtol, atol = tolerances
        if not atol >= 0:
            raise ValueError(f"`atol` cannot be {atol}")
        if atol > 0 and (length := float(norm(self.b))) > 0:
            rtol = max(rtol, atol / length)
        x, (outcome, taken, _, sentence) = self.solve(method, rtol, steps, observer, **options)
        if outcome in ("stagnated", "broke down"):
            _warn(method, sentence, stacklevel=4)
        return x, {"converged": 0, "broke down": -1}.get(outcome, max(taken, 1))


def _vector(name: str, x: ndarray, length: int) -> ndarray:
    if x.shape not in ((length,), (length, 1)):
        raise ValueError(f"`{name}` needs {length} elements, not the shape {x.shape}")
    return x.reshape(length)


def _preconditioner(M: Any, size: int) -> LinearOperator | None:
    inverse = None if M is None else aslinearoperator(M)
    if inverse and inverse.shape != (size, size):
        raise ValueError(f"`M` needs the shape {(size, size)}, not {inverse.shape}")
    return inverse


def _if_complex(inverse: LinearOperator | None) -> np.dtype[Any] | None:
    """A preconditioner can make a solve complex, but its precision does not count."""
    is_complex = inverse and inverse.dtype is not None and inverse.dtype.kind == "c"
    return np.dtype(np.complex64) if is_complex else None


def _warn(method: str, sentence: str, stacklevel: int) -> None:
    in_python = re.sub(r"`\w+`", lambda name: name[0].lower(), sentence)
    warnings.warn(f"`{method}` {in_python}", ConvergenceWarning, stacklevel)


def _with_solution(callback: _Callback | None) -> _Observer | None:
    return None if callback is None else lambda step, residual, x: callback(x)


def cg(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: _Callback | None = None,
) -> tuple[ndarray, int]:
    """Solves `A x = b` by conjugate gradients, where `A` and `M` are positive definite.

    It gives `x` and `info`, which is 0 once `‖b - A x‖ <= max(rtol ‖b‖, atol)`, -1 if the method
    broke down, and otherwise the steps taken. `M` is near the inverse of `A`. `callback` is given
    each step's solution, which makes every step wait.
    """
    system = _System(A, b, x0, M)
    return system.solve_square("cg", (rtol, atol), maxiter, _with_solution(callback))


def bicgstab(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: _Callback | None = None,
) -> tuple[ndarray, int]:
    """Solves `A x = b` by BiCGSTAB, for any square `A`. Its arguments and results are `cg`'s."""
    system = _System(A, b, x0, M)
    return system.solve_square("bicgstab", (rtol, atol), maxiter, _with_solution(callback))


def minres(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: _Callback | None = None,
) -> tuple[ndarray, int]:
    """Solves `(A - shift I) x = b` by MINRES, where `A` is symmetric or Hermitian.

    Its other arguments and its results are `cg`'s. So is its test of convergence, which is
    stricter than SciPy's.
    """
    if shift:
        plain = aslinearoperator(A)
        A = LinearOperator(plain.shape, lambda x: plain @ x - shift * x, dtype=plain.dtype)
    system = _System(A, b, x0, M)
    return system.solve_square("minres", (rtol, 0.0), maxiter, _with_solution(callback))


def gmres(
    A: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
) -> tuple[ndarray, int]:
    """Solves `A x = b` by flexible GMRES, for any square `A`. `M` may change from step to step.

    A cycle has `restart` steps, by default 20, and `maxiter` counts cycles. `callback` is given
    each step's relative residual, or with a `callback_type` of "x", each whole cycle's solution.
    The other arguments and the results are `cg`'s.
    """
    if callback_type not in (None, "pr_norm", "x"):
        raise ValueError(f'`callback_type` must be "pr_norm" or "x", not {callback_type!r}')
    system = _System(A, b, x0, M)
    cycle = min(20 if restart is None else restart, max(len(system.b), 1))

    def observe(step: int, residual: float, x: ndarray) -> None:
        if callback is not None and (callback_type != "x" or step % cycle == 0):
            callback(x if callback_type == "x" else residual)

    steps = cycle * (10 * len(system.b) if maxiter is None else maxiter)
    observer = None if callback is None else observe
    return system.solve_square("gmres", (rtol, atol), steps, observer, restart=cycle)


def lsmr(
    A: Any,
    b: ArrayLike,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    *,
    maxiter: int | None = None,
    x0: ArrayLike | None = None,
    M: Any = None,
) -> tuple[ndarray, int, int, float, float, float, float, float]:
    """Minimises `‖b - A x‖² + damp² ‖x‖²` by LSMR. `M` is near the inverse of `Aᴴ A`.

    With `r` for the residual and `tol` for the smaller of `atol` and `btol`, it stops once
    `‖r‖ <= tol ‖b‖` or `‖Aᴴ r‖ <= tol ‖A‖ ‖r‖`, or by default after ten steps for each unknown.

    It gives `x, istop, itn, normr, normar, norma, conda, normx`. `istop` is 1 or 2 for those two
    tests, 6 if the residual stopped falling, and 7 if the steps ran out. The norms are computed
    afresh, except `norma` and `conda`, which are NaN.
    """
    system, tolerance = _System(A, b, x0, M), min(atol, btol)
    x, (outcome, taken, _, sentence) = system.solve("lsmr", tolerance, maxiter, None, damping=damp)
    residual, normx = system.b - system.operator.matvec(x), float(norm(x))
    normr = math.hypot(float(norm(residual)), damp * normx)
    normar = float(norm(system.operator.rmatvec(residual) - damp**2 * x))
    if outcome == "converged":
        istop = 1 if normr <= tolerance * float(norm(system.b)) else 2
    elif outcome == "out of iterations":
        istop = 7
    else:
        istop = 6
        _warn("lsmr", sentence, stacklevel=3)
    return x, istop, taken, normr, normar, math.nan, math.nan, normx


def lobpcg(
    A: Any,
    X: ArrayLike,
    *,
    M: Any = None,
    tol: float | None = None,
    maxiter: int | None = None,
    largest: bool = True,
) -> tuple[ndarray, ndarray]:
    """The largest or the smallest eigenvalues of a symmetric or Hermitian `A`, and eigenvectors.

    The columns of `X` are the guess, one for each. It stops once every `‖A x - λ x‖` is at most
    `tol`, which by default is the largest `|λ|` found, times the root of the type's precision.
    Otherwise it warns, by default after ten steps for each unknown.
    """
    operator, guess = aslinearoperator(A), asarray(X)
    size = operator.shape[0]
    if operator.shape[1] != size or guess.ndim != 2 or len(guess) != size:
        raise ValueError(
            f"`lobpcg` needs a square matrix, and a guess with as many rows, not the shapes "
            f"{operator.shape} and {guess.shape}"
        )
    inverse = _preconditioner(M, size)
    dtype = solver_type(operator.dtype, guess.dtype, _if_complex(inverse))
    solver = _core.Solver(
        operator._for_solver(dtype),
        inverse._for_solver(dtype) if inverse else None,
        math.sqrt(np.finfo(dtype).eps) if tol is None else tol,
        maxiter,
        None,
    )
    values, vectors, (outcome, _, _, sentence) = solver.eigenpairs(
        "largest" if largest else "smallest",
        astype(guess, dtype, copy=False),
        None if tol is None else 1.0,
    )
    if outcome != "converged":
        _warn("lobpcg", sentence, stacklevel=3)
    return values, vectors

"""Iterative solvers with the names and the arguments of `scipy.sparse.linalg`, and preconditioners.

An operator is a sparse matrix, cluda's or SciPy's, a dense one, or a `LinearOperator`. A solve
waits. It reports convergence only from the true residual, and one that stagnates or breaks down
gives a `ConvergenceWarning` that says what to use instead.
"""

from ._operators import LinearOperator, aslinearoperator, block_jacobi, chebyshev, multigrid
from ._solvers import ConvergenceWarning, bicgstab, cg, gmres, lobpcg, lsmr, minres

__all__ = [
    "ConvergenceWarning",
    "LinearOperator",
    "aslinearoperator",
    "bicgstab",
    "block_jacobi",
    "cg",
    "chebyshev",
    "gmres",
    "lobpcg",
    "lsmr",
    "minres",
    "multigrid",
]

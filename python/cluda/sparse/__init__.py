"""Sparse matrices, from and to SciPy's."""

from . import linalg as linalg
from ._csr import csr_array, csr_matrix

__all__ = ["csr_array", "csr_matrix"]

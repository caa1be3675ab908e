"""Matrix Market files, with the names of `scipy.io`."""

from os import PathLike
from typing import Any

from . import _core
from ._typing import DeviceLike
from .sparse import csr_array

__all__ = ["mmread", "mmwrite"]


def mmread(source: str | PathLike[str], *, device: DeviceLike = None) -> csr_array:
    """Reads a Matrix Market file of any format, as a sparse matrix of floats or complex numbers.

    It may have up to 2**28 rows and columns, and list up to 2**30 entries.
    """
    return csr_array(_core.Sparse.load(source, _core.queue_for(device)))


def mmwrite(target: str | PathLike[str], a: Any) -> None:
    """Writes a matrix as a Matrix Market file of coordinates. Integers are written as floats."""
    matrix = a if isinstance(a, csr_array) else csr_array(a)
    (matrix if matrix.dtype.kind in "fc" else matrix * 1.0)._matrix.save(target)

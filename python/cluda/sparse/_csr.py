"""The sparse matrix itself."""

from importlib import import_module
from typing import Any, overload

import numpy as np

from .. import _core
from .._core import Device, ndarray
from .._creation import asarray, astype, zeros
from .._indexing import nonzero
from .._joining import repeat
from .._typing import ArrayLike, DeviceLike, DTypeLike


class csr_array:
    """A matrix in compressed sparse row form, which never changes. Making one waits.

    It is made from one of SciPy's, from a dense matrix, from `(data, (row, column))` or from
    `(data, indices, indptr)`. Entries may be in any order, and those in one place are summed.
    """

    ndim = 2
    # NumPy then leaves `host @ matrix` to this class.
    __array_ufunc__ = None

    def __init__(
        self,
        source: Any,
        shape: tuple[int, int] | None = None,
        dtype: DTypeLike = None,
        *,
        device: DeviceLike = None,
    ) -> None:
        if isinstance(source, _core.Sparse):
            self._matrix: _core.Sparse = source
            return
        if isinstance(source, csr_array) or hasattr(source, "tocsr"):
            other = source if isinstance(source, csr_array) else source.tocsr()
            source, shape = (other.data, other.indices, other.indptr), shape or other.shape
        elif not isinstance(source, tuple):
            dense = asarray(source, device=device)
            if dense.ndim != 2:
                raise ValueError(f"a sparse matrix needs two axes, not the shape {dense.shape}")
            source, shape = (
                (dense[dense != 0], nonzero(dense)),
                shape or (len(dense), dense.shape[1]),
            )
        elif isinstance(source[0], int):
            source, shape = ([], ([], [])), source
        values = asarray(source[0], dtype, device=device)
        if values.dtype == bool:
            raise TypeError("a sparse matrix holds numbers, not bool: give it a `dtype`")
        is_triplets = len(source) == 2
        rows, columns = (
            _integers(part, values) for part in (source[1] if is_triplets else source[:0:-1])
        )
        shape = shape or (
            int(rows.max()) + 1 if is_triplets else len(rows) - 1,
            int(columns.max()) + 1,
        )
        make = _core.Sparse.from_triplets if is_triplets else _core.Sparse.from_offsets
        self._matrix = make(shape, (rows, columns, values))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._matrix.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        return self._matrix.dtype

    @property
    def nnz(self) -> int:
        """The number of entries, some of which may be zero."""
        return self._matrix.entries

    @property
    def device(self) -> Device:
        """The device that it is on."""
        return self._matrix.queue.device

    @property
    def indptr(self) -> ndarray:
        """Where each row's entries start, and where the last one's end."""
        return self._matrix.to_parts()[0]._read_only()

    @property
    def indices(self) -> ndarray:
        """The column of each entry."""
        return self._matrix.to_parts()[1]._read_only()

    @property
    def data(self) -> ndarray:
        """The value of each entry."""
        return self._matrix.to_parts()[2]._read_only()

    @property
    def T(self) -> "csr_array":
        """The transpose, as a new matrix."""
        return csr_array(self._matrix.transposed())

    def diagonal(self) -> ndarray:
        """The main diagonal."""
        return self._matrix.diagonal()

    def astype(self, dtype: DTypeLike) -> "csr_array":
        """The matrix with entries of another type."""
        return self if np.dtype(dtype) == self.dtype else csr_array(self, dtype=dtype)

    def conj(self) -> "csr_array":
        """The complex conjugate."""
        return self._with_values(self.data.conj()) if self.dtype.kind == "c" else self

    def _with_values(self, values: ndarray) -> "csr_array":
        return csr_array((values, self.indices, self.indptr), self.shape)

    def _promoted(self, other: "csr_array") -> tuple[_core.Sparse, _core.Sparse]:
        common = _core.result_type(self.dtype, other.dtype)
        return self.astype(common)._matrix, other.astype(common)._matrix

    def __add__(self, other: "csr_array") -> "csr_array":
        if not isinstance(other, csr_array):
            return NotImplemented
        return csr_array(_core.Sparse.plus(*self._promoted(other)))

    def __sub__(self, other: "csr_array") -> "csr_array":
        return self + -other if isinstance(other, csr_array) else NotImplemented

    def __neg__(self) -> "csr_array":
        return self._with_values(-self.data)

    def __mul__(self, factor: complex) -> "csr_array":
        return self._with_values(self.data * factor) if _is_scalar(factor) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, divisor: complex) -> "csr_array":
        return self._with_values(self.data / divisor) if _is_scalar(divisor) else NotImplemented

    @overload
    def __matmul__(self, dense: "csr_array") -> "csr_array": ...
    @overload
    def __matmul__(self, dense: ndarray) -> ndarray: ...
    def __matmul__(self, dense: "csr_array | ArrayLike") -> "csr_array | ndarray":
        if isinstance(dense, csr_array) or hasattr(dense, "tocsr"):
            other = dense if isinstance(dense, csr_array) else csr_array(dense)
            return csr_array(_core.Sparse.times(*self._promoted(other)))
        x = dense if isinstance(dense, ndarray) else asarray(dense, device=self._matrix.queue)
        common = _core.result_type(self.dtype, x)
        return self.astype(common)._matrix.matmul(astype(x, common, copy=False))

    dot = __matmul__

    def __rmatmul__(self, dense: ArrayLike) -> ndarray:
        return (self.T @ asarray(dense).T).T

    def toarray(self) -> ndarray:
        """The matrix as a dense array."""
        offsets, columns, values = self._matrix.to_parts()
        queue = self._matrix.queue
        rows = repeat(_core.count(self.shape[0], np.int64, queue), offsets[1:] - offsets[:-1])
        dense = zeros(self.shape, self.dtype, device=queue)
        _core.scatter("put", dense, 0, [rows, columns], values)
        return dense

    def get(self) -> Any:
        """Waits for the matrix, and gives it as SciPy's `csr_array`."""
        offsets, columns, values = (part.get() for part in self._matrix.to_parts())
        return import_module("scipy.sparse").csr_array((values, columns, offsets), self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return csr_array, (tuple(self._matrix.to_parts()[::-1]), self.shape)

    def __repr__(self) -> str:
        return f"<cluda.sparse.csr_array {self.shape} of {self.dtype}, with {self.nnz} entries>"


def _is_scalar(value: object) -> bool:
    return isinstance(value, int | float | complex) or getattr(value, "shape", None) == ()


def _integers(indices: ArrayLike, values: ndarray) -> ndarray:
    own = asarray(indices, device=values.queue)
    return own if own.size else astype(own, np.int64)


csr_matrix = csr_array

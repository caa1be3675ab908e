"""Products of vectors, matrices and tensors."""

import operator
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arguments import axes_of
from ._core import ndarray
from ._creation import asarray, astype, promoted
from ._elementwise import conj
from ._joining import stack
from ._reductions import sum
from ._typing import ArrayLike, DTypeLike
from ._ufunc import with_out
from ._views import diagonal, moveaxis, reshape

__all__ = [
    "conv",
    "cross",
    "dot",
    "einsum",
    "inner",
    "kron",
    "matmul",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
]


def _contracted(contract: Callable[..., ndarray], *operands: ArrayLike) -> ndarray:
    """A product of promoted operands. One of `bool` says whether any of its terms is true."""
    factors = promoted(*(x if isinstance(x, ndarray) else np.asarray(x) for x in operands))
    if factors[0].dtype != bool:
        return contract(*factors)
    return contract(*(astype(x, np.float32) for x in factors)) != 0


@with_out
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    """`x1 @ x2`: products of matrices, over batches that broadcast."""
    return _contracted(_core.matmul, x1, x2)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: Any = 2) -> ndarray:
    """Sums products along pairs of axes: two lists of them, or so many of the
    last and the first."""

    def contract(a: ndarray, b: ndarray) -> ndarray:
        own, theirs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
        return _core.tensordot(a, b, (axes_of(own, a.ndim), axes_of(theirs, b.ndim)))

    return _contracted(contract, x1, x2)


def conv(
    x: ArrayLike,
    filters: ArrayLike,
    /,
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> ndarray:
    """A neural network's convolution layer, as PyTorch's `conv1d`, `conv2d` and
    `conv3d`. `x` has any batch, its channels and 1 to 3 more axes. `filters` has
    their number, the channels of a group, and their sizes along those axes."""

    def counts(name: str, value: Any) -> list[int]:
        numbers = [operator.index(number) for number in np.atleast_1d(value)]
        if any(number < 0 for number in numbers):
            raise ValueError(f"the {name} of `conv` cannot be negative: {value}")
        return numbers

    named = {"stride": stride, "padding": padding, "dilation": dilation}
    steps = [counts(name, value) for name, value in named.items()]
    [group_count] = counts("groups", groups)
    return _contracted(lambda a, b: _core.conv(a, b, steps, group_count), x, filters)


@with_out
def dot(a: ArrayLike, b: ArrayLike) -> ndarray:
    """Sums products along the last axis of one array and the last but one of another."""
    a, b = promoted(asarray(a), asarray(b))
    if 0 in (a.ndim, b.ndim):
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


def inner(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    """Sums products along the last axes."""
    a, b = asarray(a), asarray(b)
    return a * b if 0 in (a.ndim, b.ndim) else tensordot(a, b, (-1, -1))


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    """Dot products along an axis, with the first operand conjugated."""
    a, b = (moveaxis(x, axis, -1) for x in promoted(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(
            f"`vecdot` needs vectors of one length, not {a.shape[-1]} and {b.shape[-1]}"
        )
    return sum((conj(a) if a.dtype.kind == "c" else a) * b, -1, a.dtype)


def vdot(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    """The dot product of two flattened arrays, with the first conjugated."""
    return vecdot(reshape(a, -1), reshape(b, -1))


@with_out
def outer(a: ArrayLike, b: ArrayLike) -> ndarray:
    """The product of each element of one flattened array with each of another."""
    return reshape(a, (-1, 1)) * reshape(b, -1)


def kron(a: ArrayLike, b: ArrayLike) -> ndarray:
    """The Kronecker product."""
    a, b = promoted(a, b)
    rank = max(a.ndim, b.ndim)
    first, second = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    blocks = reshape(a, [own for length in first for own in (length, 1)]) * reshape(
        b, [own for length in second for own in (1, length)]
    )
    return reshape(blocks, [outer * inner for outer, inner in zip(first, second, strict=True)])


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    """Cross products of vectors of three components."""
    a, b = (moveaxis(x, axis, -1) for x in promoted(x1, x2))
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise ValueError(
            f"`cross` needs vectors of 3 components, not {a.shape[-1]} and {b.shape[-1]}"
        )
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in [(1, 2), (2, 0), (0, 1)]]
    return stack(parts, axis)


def trace(
    a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None
) -> ndarray:
    """Sums along a diagonal."""
    return sum(diagonal(a, offset, axis1, axis2), -1, dtype)


def _rearranged(subscripts: str, x: ndarray) -> ndarray | None:
    """The view that NumPy's `einsum` gives for one operand, if nothing is summed."""
    given, is_explicit, wanted = subscripts.replace(" ", "").partition("->")
    unnamed = "".join(chr(0x100 + axis) for axis in range(x.ndim - len(given.replace("...", ""))))
    labels = list(given.replace("...", unnamed))
    once = sorted(label for label in given if label.isalpha() and given.count(label) == 1)
    result = list(wanted.replace("...", unnamed) if is_explicit else unnamed + "".join(once))
    if len(labels) != x.ndim or sorted(result) != sorted(set(labels)):
        return None
    for label in result:
        while len(axes := [axis for axis, own in enumerate(labels) if own == label]) > 1:
            if x.shape[axes[0]] != x.shape[axes[1]]:
                return None
            x = moveaxis(x, axes[:2], (0, 1))._diagonal(0)
            labels = [own for axis, own in enumerate(labels) if axis not in axes[:2]] + [label]
    return x._permuted([labels.index(label) for label in result])


@with_out
def einsum(
    subscripts: Any, /, *operands: Any, dtype: DTypeLike = None, optimize: Any = None
) -> ndarray:
    """Sums products by Einstein's convention. It always chooses a cheap order."""
    if not isinstance(subscripts, str):
        # Each operand is followed by a list of numbers for its axes, and the result's may come
        # last.
        given = [subscripts, *operands]
        lists = given[1::2] + given[len(given) // 2 * 2 :]
        letters = string.ascii_uppercase + string.ascii_lowercase
        labels = ["".join("..." if own is ... else letters[own] for own in axes) for axes in lists]
        operands = tuple(given[: len(given) // 2 * 2 : 2])
        subscripts = "->".join([",".join(labels[: len(operands)]), *labels[len(operands) :]])
    if (
        len(operands) == 1
        and dtype is None
        and (view := _rearranged(subscripts, asarray(operands[0]))) is not None
    ):
        return view
    typed = operands if dtype is None else [asarray(x, dtype) for x in operands]
    return _contracted(lambda *factors: _core.einsum(subscripts, factors), *typed)

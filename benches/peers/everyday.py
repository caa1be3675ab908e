"""The work of ../speed/everyday.rs, as NumPy has it.

Large results go into existing arrays wherever NumPy allows it, since new memory costs it page
faults that a pool spares cluda.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from libraries import Library
from task import Task, Tasks

ROWS, COLUMNS = 2400, 2560
LEN = ROWS * COLUMNS
BATCH = (30, 50, 64, 64)
SHORT, VOCABULARY, GROUPS = 150, 50_257, 100_000


def top_k(x: Any, k: int) -> Any:
    """The values and their indices, in order, as cluda gives them."""
    indices = np.argpartition(x, -k)[..., -k:]
    indices = np.take_along_axis(indices, np.argsort(-np.take_along_axis(x, indices, -1)), -1)
    return np.take_along_axis(x, indices, -1), indices


@cache
def out(shape: int | tuple[int, ...], dtype: str = "float32") -> Any:
    """An array to write a result into."""
    return np.empty(shape, dtype)


def copy(x: Any) -> Any:
    """The elements of a view, in row-major order."""
    np.copyto(result := out(x.shape, x.dtype.name), x)
    return result


def softmax(x: Any) -> Any:
    powers = np.subtract(x, x.max(1, keepdims=True), out=out(x.shape))
    np.exp(powers, out=powers)
    return np.divide(powers, powers.sum(1, keepdims=True), out=powers)


def stencil(m: Any) -> Any:
    around = np.add(np.roll(m, 1, 0), np.roll(m, 1, 1), out=out(m.shape))
    return np.subtract(around, m, out=around)


def rows_of(x: Any, length: int) -> Any:
    """As many whole rows of some length as a vector has."""
    return x[: LEN // length * length].reshape(-1, length)


def group_maxima(groups: Any, x: Any) -> Any:
    maxima = out(GROUPS)
    maxima.fill(0)
    np.maximum.at(maxima, groups, x)
    return maxima


@cache
def works() -> dict[str, Callable[[], Any]]:
    rng = np.random.default_rng(0)
    x, y = rng.random((2, LEN), "float32")
    m, batch, points = x.reshape(ROWS, COLUMNS), x.reshape(BATCH), x.reshape(-1, 3)
    z, halves, mask = x + 1j * y, batch.astype("float16"), x < 0.5
    whole = rng.integers(-(1 << 23), 1 << 23, LEN, "int32")
    wide, labels = whole.astype("int64"), rng.integers(0, 1000, LEN)
    rows, columns, anywhere = (rng.integers(0, n, n) for n in (ROWS, COLUMNS, LEN))
    long = [rng.random(LEN // 3, "float32") for _ in range(3)]
    short = [rng.random(1000, "float32") for _ in range(200)]
    table, groups = np.sort(y[:1000]), rng.integers(0, GROUPS, LEN)

    def functions(ty: str, a: Any, b: Any) -> dict[str, Callable[[], Any]]:
        result = out(LEN, a.dtype.name)
        return {
            f"exp_{ty}": lambda: np.exp(a, out=result),
            f"log_{ty}": lambda: np.log(a, out=result),
            f"sin_{ty}": lambda: np.sin(a, out=result),
            f"tanh_{ty}": lambda: np.tanh(a, out=result),
            f"pow_{ty}": lambda: np.power(a, b, out=result),
            f"atan2_{ty}": lambda: np.arctan2(a, b, out=result),
        }

    return {
        **functions("f32", x, y),
        **functions("f64", x.astype("float64"), y.astype("float64")),
        "add": lambda: np.add(x, y, out=out(LEN)),
        "where": lambda: np.where(x > y, x, 0),
        "clip": lambda: x.clip(0.25, 0.75, out=out(LEN)),
        "to_bytes": lambda: np.multiply(x, 256, out=out(LEN, "uint8"), casting="unsafe"),
        "complex_abs": lambda: np.abs(z, out=out(LEN)),
        "complex_product": lambda: np.multiply(z, z, out=out(LEN, "complex64")),
        "floor_div_i32": lambda: np.floor_divide(whole, 7, out=out(LEN, "int32")),
        "modulo_i64": lambda: np.mod(wide, 1000, out=out(LEN, "int64")),
        "channel_bias": lambda: np.add(batch, y[:50, None, None], out=out(BATCH)),
        "shift_points": lambda: np.add(points, y[:3], out=out(points.shape)),
        "outer": lambda: np.outer(x[:ROWS], y[:COLUMNS], out=out(m.shape)),
        "stencil": lambda: stencil(m),
        "sum": x.sum,
        "max": x.max,
        "argmax": x.argmax,
        "var": x.var,
        "dot": lambda: x @ y,
        "row_sums": lambda: m.sum(1),
        "row_argmax": lambda: m.argmax(1),
        "column_sums": lambda: m.sum(0),
        "column_var": lambda: m.var(0),
        "column_argmax": lambda: m.argmax(0),
        "middle_max": lambda: batch.max(1),
        "channel_means": lambda: batch.mean((0, 2, 3)),
        "channel_var": lambda: batch.var((0, 2, 3)),
        "centroid": lambda: points.mean(0),
        "lengths": lambda: np.sqrt(np.einsum("ij,ij->i", points, points), out=out(len(points))),
        "softmax": lambda: softmax(m),
        "row_cumsum": lambda: m.cumsum(1, out=out(m.shape)),
        "column_cumsum": lambda: m.cumsum(0, out=out(m.shape)),
        "vector_times_matrix": lambda: y[:ROWS] @ m,
        "matrix_times_vector": lambda: m @ y[:COLUMNS],
        "argmin_rows_of_150": lambda: rows_of(x, SHORT).argmin(1),
        "rows_of_150_times_vector": lambda: rows_of(x, SHORT) @ y[:SHORT],
        "vector_times_rows_of_150": lambda: y[: LEN // SHORT] @ rows_of(x, SHORT),
        "transpose": lambda: copy(m.T),
        "channels_last": lambda: copy(batch.transpose(0, 2, 3, 1)),
        "channels_last_f16": lambda: copy(halves.transpose(0, 2, 3, 1)),
        "every_other": lambda: copy(x[::2]),
        "flip": lambda: copy(m[:, ::-1]),
        "pad": lambda: np.pad(m, 1, "edge"),
        # In its default mode, `take` writes into a buffer first.
        "take_rows": lambda: m.take(rows, 0, out(m.shape), "clip"),
        "take_columns": lambda: m.take(columns, 1, out(m.shape), "clip"),
        "take": lambda: x.take(anywhere, 0, out(LEN), "clip"),
        "stack_3": lambda: np.stack(long, 1, out=out(points.shape)),
        "join_200": lambda: np.concatenate(short, out=out(200_000)),
        "count_nonzero": lambda: np.count_nonzero(mask),
        "nonzero": lambda: np.flatnonzero(mask),
        "filter": lambda: x[mask],
        "bincount": lambda: np.bincount(labels),
        "weighted_bincount": lambda: np.bincount(labels, x),
        "histogram": lambda: np.histogram(x, 64, (0, 1)),
        "distinct": lambda: np.unique(labels),
        "group_counts": lambda: np.bincount(groups, minlength=GROUPS),
        "group_sums": lambda: np.bincount(groups, x, GROUPS),
        "group_maxima": lambda: group_maxima(groups, x),
        "sort": lambda: copy(x).sort(),
        "median": lambda: np.median(x),
        "top_100": lambda: top_k(x, 100),
        "sort_rows_of_100": lambda: copy(x.reshape(-1, 100)).sort(),
        "sort_rows": lambda: copy(m).sort(),
        "sort_rows_of_150": lambda: copy(rows_of(x, SHORT)).sort(),
        "sort_rows_of_50257": lambda: copy(rows_of(x, VOCABULARY)).sort(),
        "argsort_rows_of_100": lambda: np.argsort(x.reshape(-1, 100)),
        "top_10_of_rows": lambda: top_k(m, 10),
        "row_medians": lambda: np.median(m, 1),
        "searchsorted": lambda: table.searchsorted(x),
        "uniform": lambda: rng.random(LEN, "float32", out(LEN)),
        "normal": lambda: rng.standard_normal(LEN, "float32", out(LEN)),
        "permutation": lambda: rng.permutation(LEN),
    }


def tasks(library: Library, bits: int) -> Tasks:
    if (library.name, bits) != ("NumPy", 24):
        return {}
    return {f"everyday_{name}": partial(Task, [], work) for name, work in works().items()}

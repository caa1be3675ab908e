"""The work of ../speed/everyday.rs, as NumPy has it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from programs import Case

ROWS, COLUMNS = 2400, 2560
LEN = ROWS * COLUMNS
BATCH = (30, 50, 64, 64)


def top_k(x: Any, k: int) -> Any:
    """The values and their indices, in order, as cluda gives them."""
    indices = np.argpartition(x, -k)[..., -k:]
    indices = np.take_along_axis(indices, np.argsort(-np.take_along_axis(x, indices, -1)), -1)
    return np.take_along_axis(x, indices, -1), indices


def softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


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
    table = np.sort(y[:1000])

    def functions(ty: str, a: Any, b: Any) -> dict[str, Callable[[], Any]]:
        return {
            f"exp_{ty}": lambda: np.exp(a),
            f"log_{ty}": lambda: np.log(a),
            f"sin_{ty}": lambda: np.sin(a),
            f"tanh_{ty}": lambda: np.tanh(a),
            f"pow_{ty}": lambda: a**b,
            f"atan2_{ty}": lambda: np.arctan2(a, b),
        }

    return {
        **functions("f32", x, y),
        **functions("f64", x.astype("float64"), y.astype("float64")),
        "add": lambda: x + y,
        "where": lambda: np.where(x > y, x, 0),
        "clip": lambda: x.clip(0.25, 0.75),
        "to_bytes": lambda: (x * 256).astype("uint8"),
        "complex_abs": lambda: abs(z),
        "complex_product": lambda: z * z,
        "floor_div_i32": lambda: whole // 7,
        "modulo_i64": lambda: wide % 1000,
        "channel_bias": lambda: batch + y[:50, None, None],
        "shift_points": lambda: points + y[:3],
        "outer": lambda: x[:ROWS, None] * y[:COLUMNS],
        "stencil": lambda: np.roll(m, 1, 0) + np.roll(m, 1, 1) - m,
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
        "lengths": lambda: np.linalg.norm(points, axis=1),
        "softmax": lambda: softmax(m),
        "row_cumsum": lambda: m.cumsum(1),
        "column_cumsum": lambda: m.cumsum(0),
        "vector_times_matrix": lambda: y[:ROWS] @ m,
        "matrix_times_vector": lambda: m @ y[:COLUMNS],
        "transpose": lambda: m.T.copy(),
        "channels_last_f16": lambda: halves.transpose(0, 2, 3, 1).copy(),
        "every_other": lambda: x[::2].copy(),
        "flip": lambda: m[:, ::-1].copy(),
        "pad": lambda: np.pad(m, 1, "edge"),
        "take_rows": lambda: m.take(rows, 0),
        "take_columns": lambda: m.take(columns, 1),
        "take": lambda: x.take(anywhere),
        "stack_3": lambda: np.stack(long, 1),
        "join_200": lambda: np.concatenate(short),
        "count_nonzero": lambda: np.count_nonzero(mask),
        "nonzero": lambda: np.flatnonzero(mask),
        "filter": lambda: x[mask],
        "bincount": lambda: np.bincount(labels),
        "weighted_bincount": lambda: np.bincount(labels, x),
        "histogram": lambda: np.histogram(x, 64, (0, 1)),
        "distinct": lambda: np.unique(labels),
        "sort": lambda: np.sort(x),
        "median": lambda: np.median(x),
        "top_100": lambda: top_k(x, 100),
        "sort_rows_of_100": lambda: np.sort(x.reshape(-1, 100)),
        "sort_rows": lambda: np.sort(m),
        "argsort_rows_of_100": lambda: np.argsort(x.reshape(-1, 100)),
        "top_10_of_rows": lambda: top_k(m, 10),
        "row_medians": lambda: np.median(m, 1),
        "searchsorted": lambda: table.searchsorted(x),
        "uniform": lambda: rng.random(LEN, "float32"),
        "normal": lambda: rng.standard_normal(LEN, "float32"),
    }


def cases() -> Iterator[Case]:
    for name, work in works().items():
        yield f"everyday_{name}", work, list

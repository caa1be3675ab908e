"""The work of ../speed/selection.rs, as CuPy, PyTorch and JAX have it."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

from programs import Case


def cases(name: str, xp: Any, uniform: Callable[[int], Any], bits: int) -> Iterator[Case]:
    is_torch = name == "PyTorch"
    shrink = 1 << max(28 - bits, 0)
    count = 50_000_000 // shrink

    def matrix(length: int, elements: int = 50_000_000) -> Callable[[], list[Any]]:
        rows = elements // shrink // length
        return lambda: [uniform(rows * length).reshape(rows, length)]

    def ordered(x: Any) -> Any:
        return x.sort()[0] if is_torch else xp.sort(x)

    def rows_and_indices() -> list[Any]:
        [x] = matrix(768, 65536 * 768)()
        indices = uniform(len(x)) * len(x)
        return [x, indices.long() if is_torch else indices.astype("int32")]

    if name != "CuPy":
        top_k = xp.topk if is_torch else importlib.import_module("jax.lax").top_k
        yield "top_50_of_32000_f32", lambda x: top_k(x, 50), matrix(32000, 2048 * 32000)
        yield "top_100_f32", lambda x: top_k(x, 100), lambda: [uniform(count)]
        yield "top_1000000_f32", lambda x: top_k(x, 1_000_000), lambda: [uniform(count)]
    yield "median_f32", xp.median, lambda: [uniform(count)]
    for length in (9, 25, 1001, 32001):
        yield f"median_of_{length}_f32", lambda x: xp.median(x, 1), matrix(length)
    yield "sort_rows_of_100_f32", ordered, matrix(100)
    yield "argsort_rows_of_768_f32", xp.argsort, matrix(768)
    yield "searchsorted_f32", xp.searchsorted, lambda: [ordered(uniform(10**6)), uniform(count)]
    for work in ("take_rows_f32", "take_rows_unchecked_f32"):
        yield work, lambda x, indices: x[indices], rows_and_indices
    if name == "CuPy":
        yield "normal_values_f32", lambda: xp.random.standard_normal(count, "float32"), list
        yield "normal_values_f64", lambda: xp.random.standard_normal(count, "float64"), list
        yield "permutation", lambda: xp.random.permutation(count // 5), list
    elif is_torch:
        yield "normal_values_f32", lambda: xp.randn(count, device="cuda"), list
        yield "normal_values_f64", lambda: xp.randn(count, device="cuda", dtype=xp.float64), list
        yield "permutation", lambda: xp.randperm(count // 5, device="cuda"), list

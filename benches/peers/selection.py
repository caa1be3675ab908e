"""The work of ../speed/selection.rs, as CuPy, PyTorch and JAX have it."""

from functools import partial
from importlib import import_module
from typing import Any

import arrays
from libraries import Jax, Library, NumPy
from task import Task, Tasks, divisor


def searchsorted(library: Library, table: Any, values: Any) -> Task:
    xp = library.xp
    return Task(
        [library.sorted(table), values],
        scipy=[xp.searchsorted],
        torch=[lambda table, values: xp.searchsorted(table, values, out_int32=True)],
        jax=[partial(xp.searchsorted, method=method) for method in ("scan_unrolled", "sort")],
    )


def tasks(library: Library, bits: int) -> Tasks:
    if isinstance(library, NumPy) or bits < 24:
        return {}
    xp, count = library.xp, 50_000_000 // divisor(bits)

    def matrix(length: int, elements: int = 50_000_000) -> Any:
        return library.uniform(1, elements // divisor(bits) // length, length)

    def top_k(x: Any, k: int) -> Task:
        return Task(
            [x], eager=[lambda x: x.topk(k)], jax=[lambda x: import_module("jax.lax").top_k(x, k)]
        )

    def library_call(x: Any, call: Any) -> Task:
        """Work that `torch.compile` would only pass on to PyTorch's own kernel."""
        return Task([x], cupy=[call], eager=[call], jax=[call])

    def row_medians(length: int) -> Task:
        return library_call(matrix(length), lambda x: xp.median(x, 1))

    def take_rows() -> Task:
        x = matrix(768, 65536 * 768)
        return Task(
            [x, library.noise(2, len(x)) % len(x)],
            lambda x, indices: x[indices],
            eager=[lambda x, indices: x.index_select(0, indices)],
        )

    def group_sums(width: int) -> Task:
        """The forms that scatter are told the number of runs. The others count them."""
        x = matrix(width)
        groups = -(-len(x) // 100)

        def by_starts(x: Any, keys: Any) -> Any:
            return xp.add.reduceat(x, xp.flatnonzero(xp.diff(keys, prepend=-1)))

        def by_lengths(x: Any, keys: Any) -> Any:
            lengths = keys.unique_consecutive(return_counts=True)[1]
            return xp.segment_reduce(x, "sum", lengths=lengths, unsafe=True)

        def segment_sum(x: Any, keys: Any) -> Any:
            ops = import_module("jax.ops")
            return ops.segment_sum(x, keys, groups, indices_are_sorted=True)

        return Task(
            [x, library.cast(library.arange(len(x)) // 100, "int32")],
            cupy=[by_starts],
            eager=[by_lengths, lambda x, keys: x.new_zeros(groups, width).index_add_(0, keys, x)],
            jax=[segment_sum],
        )

    def matches() -> Task:
        customers = xp.argsort(library.uniform(2, count // 50))
        orders = library.noise(1, count) % len(customers)

        def join(repeat: Any, orders: Any, customers: Any) -> Any:
            order = xp.argsort(customers)
            keys = customers[order]
            ends = xp.searchsorted(keys, orders, side="right")
            lengths = ends - xp.searchsorted(keys, orders)
            left = repeat(lengths)
            return left, order[(ends - lengths.cumsum(0))[left] + library.arange(len(left))]

        def by_search(lengths: Any) -> Any:
            ends = lengths.cumsum(0)
            return xp.searchsorted(ends, library.arange(int(ends[-1])), side="right")

        # JAX has to be told the number of pairs.
        def of_known_length(lengths: Any) -> Any:
            return xp.repeat(library.arange(count), lengths, total_repeat_length=count)

        return Task(
            [library.cast(keys, "int32") for keys in (orders, customers)],
            cupy=[partial(join, by_search)],
            eager=[partial(join, lambda lengths: xp.repeat_interleave(lengths))],
            jax=[partial(join, of_known_length)],
        )

    def permutation() -> Task:
        if isinstance(library, Jax):
            random = library.jax.random
            return Task([random.key(0)], lambda key: random.permutation(key, count // 5))
        return Task(
            [library.arange(1)],
            cupy=[lambda _: xp.random.permutation(count // 5)],
            eager=[lambda like: xp.randperm(count // 5, device=like.device)],
        )

    found: Tasks = {
        "top_50_of_32000_f32": lambda: top_k(matrix(32000, 2048 * 32000), 50),
        "top_100_f32": lambda: top_k(library.uniform(1, count), 100),
        "top_1000000_f32": lambda: top_k(library.uniform(1, count), 1_000_000),
        "median_f32": lambda: library_call(library.uniform(1, count), xp.median),
        **{
            f"median_of_{length}_f32": partial(row_medians, length)
            for length in (9, 25, 1001, 32001)
        },
        "sort_rows_of_100_f32": lambda: Task([matrix(100)], library.sorted),
        "argsort_rows_of_768_f32": lambda: library_call(matrix(768), xp.argsort),
        "searchsorted_f32": lambda: searchsorted(
            library, library.uniform(2, 10**6), library.uniform(1, count)
        ),
        "take_rows_f32": take_rows,
        "take_rows_unchecked_f32": take_rows,
        **{
            f"group_sums_of_{width}_columns_f32": partial(group_sums, width)
            for width in (2, 32, 1000)
        },
        "matches_i32": matches,
        "normal_values_f32": partial(arrays.random, library, "normal", count, "float32"),
        "permutation": permutation,
    }
    # JAX has doubles only under a setting that would widen its indices in all the other work.
    if not isinstance(library, Jax):
        found["normal_values_f64"] = partial(arrays.random, library, "normal", count, "float64")
    return found

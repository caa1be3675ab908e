"""Python's array libraries, on the work of ../speed/cases.rs.

Takes a library's name, sizes such as 20,24, and a regular expression for the work. Prints a line of
"peer work size microseconds" for each.
"""

import importlib
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import everyday
import products
import programs
import selection
import sparse
import steps
import transforms

Work = Callable[..., Any]


@dataclass
class Library:
    name: str
    xp: Any
    uniform: Callable[[int], Any]
    # Waits for a result.
    finish: Callable[[Any], object]
    dense: Work
    prepare: Callable[[Work], Work] = lambda work: work


def load(name: str) -> Library:
    module = importlib.import_module(name)
    if name == "numpy":
        rng = module.random.default_rng(0)
        return Library(
            "NumPy", module, lambda n: rng.random(n, "float32"), id, module.ascontiguousarray
        )
    if name == "cupy":
        rng = module.random.default_rng(0)
        wait = module.cuda.Device().synchronize
        return Library(
            "CuPy",
            module,
            lambda n: rng.random(n, "float32"),
            lambda _: wait(),
            module.ascontiguousarray,
        )
    if name == "torch":
        wait = module.cuda.synchronize
        return Library(
            "PyTorch",
            module,
            lambda n: module.rand(n, device="cuda"),
            lambda _: wait(),
            module.Tensor.contiguous,
        )
    keys = iter(module.random.split(module.random.key(0), 1024))
    return Library(
        "JAX",
        module.numpy,
        lambda n: module.random.uniform(next(keys), (n,)),
        module.block_until_ready,
        lambda a: a,
        module.jit,
    )


def works(library: Library, side: int) -> dict[str, Work]:
    xp = library.xp

    def square(a: Any) -> Any:
        return a.reshape(side, side)

    cases: dict[str, Work] = {
        "add_f32": lambda x, y, z: x + y,
        "chain_f32": lambda x, y, z: xp.exp(-x * y) + 2 * z,
        "sum_f32": lambda x, y, z: x.sum(),
        "distance_f32": lambda x, y, z: ((x - y) ** 2).sum(),
        "argmax_f32": lambda x, y, z: x.argmax(),
        "scan_f32": lambda x, y, z: x.cumsum(0),
        "transpose_f32": lambda x, y, z: library.dense(square(x).T),
        "add_transposed_f32": lambda x, y, z: square(x) + square(y).T,
        "add_row_f32": lambda x, y, z: square(x) + square(y)[0],
        "sum_axis0_f32": lambda x, y, z: square(x).sum(0),
        "sum_axis1_f32": lambda x, y, z: square(x).sum(1),
        "sum_rows_of_4_f32": lambda x, y, z: x.reshape(-1, 4).sum(1),
        "scan_axis0_f32": lambda x, y, z: square(x).cumsum(0),
        "scan_axis1_f32": lambda x, y, z: square(x).cumsum(1),
    }
    if library.name != "JAX":
        cases["uniform_f32"] = lambda x, y, z: library.uniform(side * side)
    if library.name == "PyTorch":
        cases["normal_f32"] = lambda x, y, z: xp.randn_like(x)
    if library.name in ("NumPy", "CuPy") and side >= 1 << 12:
        cases |= sparse.works(xp, 2 * side.bit_length() - 2)
    if library.name == "NumPy":
        # New memory would cost NumPy page faults, which cluda's pool spares it.
        cases["add_f32"] = lambda x, y, z: xp.add(x, y, out=z)
        keys = xp.random.default_rng(0).integers(0, 1 << 32, side * side, "uint32")
        cases["sort_u32"] = lambda x, y, z: xp.sort(keys)
    return cases


def microseconds(library: Library, work: Work, inputs: list[Any]) -> float:
    """As for cluda: the median of ten batches of 15 ms, each timed until the device is done."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            work(*inputs)
        library.finish(work(*inputs))
        return (time.perf_counter() - start) / calls

    batch(1)
    calls = 1 + int(0.015 / batch(2))
    return 1e6 * statistics.median(batch(calls) for _ in range(10))


def report(library: Library, everything: dict[str, Work], bits: int, only: str) -> None:
    chosen = {name: work for name, work in everything.items() if re.search(only, f"{name}/{bits}")}
    inputs = [library.uniform(1 << bits) for _ in range(3 if chosen else 0)]
    for label, work in chosen.items():
        print(
            library.name,
            label,
            bits,
            microseconds(library, library.prepare(work), inputs),
            flush=True,
        )


def report_cases(library: Library, cases: Iterable[programs.Case], bits: int, only: str) -> None:
    for label, work, inputs in cases:
        if re.search(only, f"{label}/{bits}"):
            took = microseconds(library, library.prepare(work), inputs())
            print(library.name, label, bits, took, flush=True)


def first_scan(library: Library) -> None:
    """Prints the microseconds that this process's first scan takes."""
    x = library.xp.asarray(importlib.import_module("numpy").ones(1 << 20, "float32"))
    start = time.perf_counter()
    library.finish(x.cumsum(0))
    print(1e6 * (time.perf_counter() - start))


def main() -> None:
    library = load(sys.argv[1])
    if sys.argv[2] == "--first-scan":
        return first_scan(library)
    sizes, only = sys.argv[2:]
    for bits in map(int, sizes.split(",")):
        report(library, works(library, 1 << bits // 2), bits, only)
        own = (library.name, library.xp, library.uniform, bits)
        if library.name in ("PyTorch", "JAX") and bits >= 24:
            report_cases(library, programs.cases(*own), bits, only)
        if library.name in ("PyTorch", "JAX") and bits <= 12:
            report_cases(library, steps.cases(*own), bits, only)
        if library.name in ("CuPy", "PyTorch", "JAX") and bits >= 24:
            report_cases(library, selection.cases(*own), bits, only)
        if (library.name, bits) == ("NumPy", 24):
            report_cases(library, everyday.cases(), bits, only)
        if (library.name, bits) in (("PyTorch", 28), ("NumPy", 24)):
            report_cases(library, products.cases(*own), bits, only)
            report_cases(library, transforms.cases(*own), bits, only)


if __name__ == "__main__":
    main()

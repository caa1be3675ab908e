"""cuSPARSE and the solver of CuPy, or SciPy's, on the work of ../speed/sparse.rs."""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any


def noise(xp: Any, seed: int, count: int) -> Any:
    """The same values as `noise` in ../speed/bench.rs."""
    mixed = (xp.arange(count, dtype="uint32") ^ xp.uint32(seed * 0x01234567)) * xp.uint32(
        0x9E3779B1
    )
    return (mixed ^ mixed >> 15) * xp.uint32(0x9E3779B1) >> 8


def works(xp: Any, bits: int) -> dict[str, Callable[..., Any]]:
    """Each builds its matrix at its first call."""
    package = "cupyx.scipy.sparse" if xp.__name__ == "cupy" else "scipy.sparse"
    sparse, linalg = map(importlib.import_module, [package, f"{package}.linalg"])
    entries = 50_000_000 >> max(28 - bits, 0)

    def poisson(count: int = entries) -> Any:
        side = math.isqrt(count // 5)
        line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
        return sparse.kronsum(line, line, format="csr")

    def power_law() -> Any:
        count = entries // 10
        rows = ((noise(xp, 1, entries) / 2**24) ** 4 * count).astype("int64") * 7919 % count
        places = (rows.astype("int32"), (noise(xp, 2, entries) % count).astype("int32"))
        return sparse.coo_matrix((xp.full(entries, 0.5), places), shape=(count, count)).tocsr()

    @functools.lru_cache(maxsize=1)
    def system(build: Callable[[], Any], dtype: str) -> tuple[Any, Any, Any, Any]:
        a = build().astype(dtype)
        x = (noise(xp, 3, a.shape[1]) / 2**24).astype(dtype)
        return a, x, xp.ones_like(x), sparse.diags(1 / (a.diagonal() + (a.diagonal() == 0))).tocsr()

    def product(build: Callable[[], Any], dtype: str, *_inputs: Any) -> Any:
        a, x, _, _ = system(build, dtype)
        return a @ x

    @functools.lru_cache(maxsize=1)
    def operands(width: int, order: str) -> tuple[Any, Any]:
        a = poisson(entries * 2 // 5).astype("float32")
        dense = (noise(xp, 3, a.shape[1] * width) / 2**24).reshape(-1, width)
        return a, dense.astype("float32", order=order)

    def dense_product(width: int, order: str, *_inputs: Any) -> Any:
        a, dense = operands(width, order)
        return a @ dense

    def solve(has_jacobi: bool, *_inputs: Any) -> Any:
        a, _, ones, inverse = system(poisson, "float64")
        return linalg.cg(a, ones, rtol=0.0, maxiter=100, M=inverse if has_jacobi else None)[0]

    cases: dict[str, Callable[..., Any]] = {
        f"{build.__name__}_product_f{width}": functools.partial(product, build, f"float{width}")
        for width in (32, 64)
        for build in (poisson, power_law)
    }
    for name, width, order in [("4", 4, "C"), ("32", 32, "C"), ("32_column_major", 32, "F")]:
        cases[f"poisson_by_{name}_f32"] = functools.partial(dense_product, width, order)
    cases["cg_100_steps_f64"] = functools.partial(solve, False)
    cases["cg_jacobi_100_steps_f64"] = functools.partial(solve, True)
    return cases

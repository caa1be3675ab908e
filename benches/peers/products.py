"""The work of ../speed/products.rs, for cuBLAS through PyTorch and OpenBLAS through NumPy."""

from collections.abc import Callable, Iterator
from typing import Any

from programs import Case, Work

Size = tuple[int, int, int, int]

GPU_SIZES: list[Size] = [
    (1, 4096, 4096, 4096),
    (1, 1024, 1024, 1024),
    (1, 3001, 2003, 1009),
    (1, 16, 8192, 8192),
    (1, 64, 64, 1_000_000),
    (1, 1_000_000, 64, 32),
    (100_000, 16, 16, 16),
    (256, 512, 512, 64),
    (1, 8192, 1, 8192),
    (1, 8192, 8192, 1),
]
CPU_SIZES: list[Size] = [(1, 2048, 2048, 2048), (1, 1001, 703, 509), (10_000, 16, 16, 16)]
TYPES = {"f32": "float32", "f64": "float64", "bf16": "bfloat16", "c32": "complex64"}


def cases(name: str, xp: Any, uniform: Callable[[int], Any], _bits: int) -> Iterator[Case]:
    is_torch = name == "PyTorch"

    def case(size: Size, variant: str, ty: str, work: Work = lambda a, b, _: a @ b) -> Case:
        batch, rows, columns, depth = size
        dtype = getattr(xp, TYPES[ty])

        def operand(down: int, across: int, is_transposed: bool) -> Any:
            values = xp.asarray(uniform(batch * down * across) - 0.5, dtype=dtype)
            if is_transposed:
                return values.reshape(across, down).T
            return values.reshape((batch, down, across) if batch > 1 else (down, across))

        def inputs() -> list[Any]:
            if is_torch:
                xp.backends.cuda.matmul.allow_tf32 = variant == "tf32"
            a = operand(rows, depth, variant[:3] in ("tn_", "tt_"))
            b = operand(depth, columns, variant[:3] in ("nt_", "tt_"))
            return [a, b, xp.asarray(0 * uniform(columns), dtype=dtype)]

        of = f"{batch}_of_" if batch > 1 else ""
        return f"matmul_{of}{rows}x{columns}x{depth}_{variant}", work, inputs

    sizes = GPU_SIZES if is_torch else CPU_SIZES
    for size in sizes:
        for layout in ("", "nt_", "tn_", "tt_") if size == sizes[0] else ("",):
            for ty in ("f32", "f64", "bf16") if is_torch else ("f32", "f64"):
                yield case(size, layout + ty, ty)
    if is_torch:
        yield case(sizes[0], "tf32", "f32")
        yield case(sizes[0], "c32", "c32")
        for ty in ("f32", "bf16"):
            # This is cuBLAS's own fused form.
            fused = xp._addmm_activation
            yield case(sizes[0], f"bias_relu_{ty}", ty, lambda a, b, bias, f=fused: f(bias, a, b))

"""The work of ../speed/transforms.rs, for cuFFT through PyTorch and for SciPy."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

from programs import Case

GPU_SIZES = [
    *([length] for length in (64, 1000, 1024, 4096, 16_384, 1 << 20, 1 << 26, 1009, 10_007)),
    [8192] * 2,
    [400] * 3,
]
CPU_SIZES = [[64], [1000], [4096], [1 << 20], [1009], [2048] * 2]
TYPES = {"c32": "complex64", "c64": "complex128", "f32": "float32"}


def cases(name: str, xp: Any, uniform: Callable[[int], Any], _bits: int) -> Iterator[Case]:
    is_torch = name == "PyTorch"
    fft = xp.fft if is_torch else import_module("scipy.fft")

    def of_size(size: list[int]) -> Iterator[Case]:
        shape = [(1 << 26 if is_torch else 1 << 22) // math.prod(size), *size]
        axes = list(range(1, len(shape)))
        options: dict[str, Any] = {"dim": axes} if is_torch else {"axes": axes, "workers": -1}

        def inputs(ty: str) -> list[Any]:
            signals = xp.asarray(
                uniform(math.prod(shape)) - 0.5, dtype=getattr(xp, TYPES[ty])
            ).reshape(shape)
            return [signals, xp.ones_like(signals[0])]

        def filtered(x: Any, h: Any) -> Any:
            return fft.ifftn(fft.fftn(x, **options) * h, **options)

        stem = f"fft_{'x'.join(map(str, size))}"
        for ty in ("c32", "c64"):
            yield f"{stem}_{ty}", lambda x, _: fft.fftn(x, **options), partial(inputs, ty)
        yield f"{stem}_f32", lambda x, _: fft.rfftn(x, **options), partial(inputs, "f32")
        yield f"{stem}_filter_c32", filtered, partial(inputs, "c32")

    for size in GPU_SIZES if is_torch else CPU_SIZES:
        yield from of_size(size)

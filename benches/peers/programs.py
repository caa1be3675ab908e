"""The work of ../speed/programs.rs, as PyTorch and JAX have it."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

Work = Callable[..., Any]
# A work's name, the work, and how to make its inputs.
Case = tuple[str, Work, Callable[[], list[Any]]]


def cases(name: str, xp: Any, uniform: Callable[[int], Any], bits: int) -> Iterator[Case]:
    is_torch = name == "PyTorch"
    nn = xp.nn.functional if is_torch else importlib.import_module("jax.nn")
    shrink = 1 << max(28 - bits, 0)

    def matrix(elements: int, length: int, is_half: bool = False) -> Any:
        rows = elements // shrink // length
        x = uniform(rows * length).reshape(rows, length)
        if is_half:
            return x.bfloat16() if is_torch else x.astype("bfloat16")
        return x

    def softmax(length: int, elements: int, ty: str) -> Case:
        return (
            f"softmax_{length}_{ty}",
            lambda x: nn.softmax(x, 1),
            lambda: [matrix(elements, length, ty == "bf16")],
        )

    def layer_norm(x: Any, gain: Any, bias: Any) -> Any:
        if is_torch:
            return nn.layer_norm(x, (768,), gain, bias)
        return nn.standardize(x, 1) * gain + bias

    yield from (softmax(n, 50_000_000, "f32") for n in (3, 24, 129, 1000, 1001, 4100, 16384))
    yield from (softmax(n, 2048 * 32000, "bf16") for n in (32000, 131072))
    yield (
        "layer_norm_768_f32",
        layer_norm,
        lambda: [matrix(50_000_000, 768), uniform(768), uniform(768)],
    )
    yield "variance_f32", lambda x: x.var(), lambda: [matrix(50_000_000, 768)]
    yield (
        "normalise_3_f32",
        lambda x: x / xp.sqrt((x * x).sum(1))[:, None],
        lambda: [matrix(60_000_000, 3)],
    )
    yield (
        "nearest_centre_f32",
        lambda points, centres: ((points[:, None] - centres) ** 2).sum(2).argmin(1),
        lambda: [matrix(16_000_000, 16), uniform(64 * 16).reshape(64, 16)],
    )
    yield (
        "stack_3_f32",
        lambda *parts: xp.stack(parts, 1),
        lambda: [uniform(50_000_000 // shrink) for _ in range(3)],
    )
    yield (
        "join_200_f32",
        lambda *parts: xp.concatenate(parts),
        lambda: [uniform(1000) for _ in range(200)],
    )

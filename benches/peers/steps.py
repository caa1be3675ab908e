"""The work of ../speed/steps.rs: PyTorch's plain calls, and a loop that JAX compiles whole."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from programs import Case

SIDE = 128
STEPS = 100


def cases(name: str, xp: Any, uniform: Callable[[int], Any], _bits: int) -> Iterator[Case]:
    def step(u: Any) -> Any:
        around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
        return u + 0.2 * (around - 4.0 * u)

    def calls(u: Any) -> Any:
        for _ in range(STEPS):
            u = step(u)
        return u

    def compiled(u: Any) -> Any:
        return import_module("jax.lax").fori_loop(0, STEPS, lambda _, u: step(u), u)

    def plate() -> list[Any]:
        return [uniform(SIDE * SIDE).reshape(SIDE, SIDE)]

    if name == "JAX":
        yield "heat_100_replayed_f32", compiled, plate
    else:
        yield "heat_100_calls_f32", calls, plate

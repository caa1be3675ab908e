"""Says when work is done: evaluation, eager mode, explanations and replays."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _core
from ._core import ndarray, queue_for
from ._typing import DeviceLike
from .random import Generator

__all__ = ["Replay", "eager", "evaluate", "explain", "fuse", "synchronize"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def evaluate(*arrays: ndarray) -> None:
    """Enqueues the work that computes some arrays, without waiting for it.

    No result depends on this.
    """
    _core.evaluate(arrays)


def synchronize(device: DeviceLike = None) -> None:
    """Computes all pending results, and waits until a device has finished.

    Call it before reading a clock.
    """
    queue_for(device).device.synchronize()


@contextlib.contextmanager
def eager() -> Iterator[None]:
    """Runs each operation when it is called, in every thread, as `CLUDA_EAGER=1` does.

    Nothing fuses.
    """
    was_eager = _core.set_eager(True)
    try:
        yield
    finally:
        _core.set_eager(was_eager)


def fuse(function: _Function | None = None, /, **_: Any) -> Any:
    """CuPy's decorator, which has nothing to do, since all code fuses."""
    return fuse if function is None else function


@dataclass(frozen=True)
class Explanation:
    """What evaluating an array would take. Printing it lists the kernels."""

    launches: int
    temporaries: int
    bytes_moved: int
    peak_bytes: int
    text: str

    def __str__(self) -> str:
        return self.text


def explain(x: ndarray, /) -> Explanation:
    """What computing an array would take. It runs nothing."""
    if not x._is_pending():
        return Explanation(0, 0, 0, 0, "No launches: the array has been computed.")
    return Explanation(*_core.explain(x))


class Replay:
    """A step's device work, recorded once, to be run any number of times without the host.

    `step` is called once, with the `state`: arrays, which it must change in place, and random
    generators. Its scalars, shapes and branches are then the same in every run. It may read other
    arrays, which cannot be written while the replay lasts. It may not wait for the device.
    """

    def __init__(self, step: Callable[..., object], *state: ndarray | Generator) -> None:
        if others := [part for part in state if not isinstance(part, ndarray | Generator)]:
            raise TypeError(f"a replay's state is arrays and generators, not {type(others[0])}")

        # `+=` would not write a scalar, but it writes a view of one.
        lent = [part[...] if isinstance(part, ndarray) else part for part in state]

        def record() -> None:
            result = step(*lent)
            results = result if isinstance(result, tuple | list) else [result]
            if any(
                isinstance(x, ndarray) and all(x is not own for own in (*state, *lent))
                for x in results
            ):
                raise ValueError(
                    "a step's result would be lost: write it to the state, as in `x[...] = result`"
                )

        arrays = [part for part in state if isinstance(part, ndarray)]
        generators = [part._state for part in state if isinstance(part, Generator)]
        self._recorded = _core.Replay(record, arrays, generators)

    def run(self, times: int = 1) -> None:
        """Enqueues the step so many times."""
        self._recorded.run(times)

"""Random programs of views, aliases and writes, which must agree with NumPy both lazily and
eagerly.

Their values are wrapping integers, so every result is exact however it is fused.
"""

import contextlib
import os
import random

import cluda as xp
import numpy as np
import pytest

STEPS = 40
NAMES = "abcdef"
# CLUDA_FUZZ_SEEDS=100 runs more.
SEEDS = range(int(os.environ.get("CLUDA_FUZZ_SEEDS", "8")))


class Author:
    """Writes a program a line at a time, and runs it with NumPy to see which lines are possible."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = {"xp": np}
        self.lines = []

    def name(self):
        return self.random.choice(NAMES)

    def slice(self):
        bounds = [self.random.choice(["", "", "1", "2", "-1"]) for _ in range(2)]
        return self.random.choice(
            [":", ":", "1:", ":-1", "::-1", "::2", ":".join(bounds), "0", "-1", "None"]
        )

    def view(self):
        name = self.name()
        key = ", ".join(self.slice() for _ in range(self.random.randint(1, 2)))
        others = [
            f"{name}.T",
            f"{name}.reshape(-1)",
            f"{name}.reshape(2, -1)",
            f"{name}.view('uint32').view('int32')",
        ]
        return self.random.choice(
            [name, name, f"{name}[{key}, ...]", f"{name}[{key}, ...]", self.random.choice(others)]
        )

    def indices(self):
        return f"({self.view()} % 3 - 1)"

    def value(self, depth=2):
        if depth == 0:
            return self.view()
        a, b, number = self.value(depth - 1), self.value(depth - 1), self.random.randint(2, 9)
        common = [a, f"({a} + {b})", f"({a} * {number} - {b})", f"({a} ^ {number})"]
        rare = [
            f"{a}.sum(-1, 'int32', keepdims=True)",
            f"{a}.cumsum(0, 'int32')",
            f"xp.where({a} > {b}, {a}, {number})",
            f"xp.roll({a}, 1, 0)",
            f"({a} @ {b})",
            f"{a}[{self.indices()}]",
            f"xp.concatenate([{a}, {b}])[::2]",
            f"xp.sort({a})",
            f"xp.zeros_like({a})",
            f"{a}.copy()",
            f"{a}[{self.slice()}, ...]",
        ]
        return self.random.choice(common if self.random.random() < 0.6 else rare)

    def line(self):
        name, view, value = self.name(), self.view(), self.value(self.random.randint(0, 2))
        return self.random.choice(
            [
                f"{name} = {self.view()}",
                # NumPy may give a result another order, which would decide whether its reshapes are
                # views.
                f"{name} = xp.array({value}, order='C')",
                f"{name} = xp.array({value}, order='C')",
                f"{name} += {value}",
                f"{name}[...] = {value}",
                f"{view}[{self.slice()}] = {value}",
                f"{view}[{self.slice()}] -= {value}",
                f"{view}[{self.indices()}] = {self.value(1)}",
                f"{view}[{view}[::-1] % 2 == 0] += 1",
                # NumPy's `at` reads past values that it has to broadcast.
                f"xp.add.at({view}, (i := {self.indices()}), {self.value(1)} + 0 * {view}[i])",
                f"xp.subtract({self.view()}, {value}, out={view})",
                f"seen.append({name}.tolist())",
                f"seen.append(int({value}.sum(dtype='int32')))",
            ]
        )

    def is_possible(self, line):
        """Runs the lines so far and one more, unless that fails, grows too large or leaves an array
        with nothing to do.
        """
        try:
            names = run([*self.lines, line], np)
        except (ValueError, IndexError, TypeError):
            return False
        return all(names[name].ndim > 0 and 2 < names[name].size < 300 for name in NAMES)

    def program(self):
        while len(self.lines) < STEPS:
            if self.is_possible(line := self.line()):
                self.lines.append(line)
        return self.lines


def run(lines, library):
    names = {"xp": library, "seen": []}
    for number, name in enumerate(NAMES):
        start = np.arange(16, dtype="int32").reshape(4, 4) * (number + 1) - 7
        names[name] = library.asarray(start) if number % 2 else library.asarray(start) + 1
    with np.errstate(over="ignore"):
        for line in lines:
            exec(line, names)
    return names


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed > 0)) for seed in SEEDS]
)
@pytest.mark.parametrize("mode", [contextlib.nullcontext, xp.eager], ids=["lazily", "eagerly"])
def test_a_random_program_agrees_with_numpy(seed, mode):
    lines = Author(seed).program()
    expected = run(lines, np)
    with mode():
        got = run(lines, xp)
    program = "\n".join(lines)
    assert got["seen"] == expected["seen"], program
    for name in NAMES:
        assert got[name].tolist() == expected[name].tolist(), f"{name} differs after:\n{program}"

"""Python's array libraries behind one interface.

Each is imported only when it is asked for, so its arrays and functions have no static type.
"""

import math
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

# One way to write some work, as a function of its inputs.
Form = Callable[..., Any]
# A form with its inputs, ready to be timed.
Call = Callable[[], Any]

# These have the bits of the constants of `noise` in ../speed/bench.rs, as an `int32` holds them.
SEED_MULTIPLIER = 0x01234567
MULTIPLIER = 0x9E3779B1 - (1 << 32)


def repeat(step: Form, count: int, state: Any) -> Any:
    """The state after `step(state, number)` for each number below the count."""
    for number in range(count):
        state = step(state, number)
    return state


class Library:
    """What the libraries do alike, which is as NumPy does it."""

    # What its figures are filed under.
    name: str
    # The keywords of `Task` whose forms it runs.
    dialects: tuple[str, ...]
    # Its namespace of NumPy's functions.
    xp: Any
    # The package that has its versions of SciPy's modules.
    scipy_package: str
    is_gpu = True

    def scipy(self, module: str) -> Any:
        return import_module(f"{self.scipy_package}.{module}")

    def arange(self, count: int) -> Any:
        return self.xp.arange(count, dtype="int32")

    def array(self, values: Any) -> Any:
        """A copy of a NumPy array."""
        return self.xp.asarray(values)

    def noise(self, seed: int, count: int) -> Any:
        """The values of `noise` in ../speed/bench.rs: integers of 24 scattered bits."""
        return self.scramble(int(np.uint64(seed * SEED_MULTIPLIER).astype("int32")), count)

    def scramble(self, salt: int, count: int) -> Any:
        mixed = (self.arange(count) ^ salt) * MULTIPLIER
        # The masks make logical shifts of arithmetic ones.
        return ((mixed ^ (mixed >> 15) & 0x1FFFF) * MULTIPLIER >> 8) & 0xFFFFFF

    def uniform(self, seed: int, *shape: int) -> Any:
        """Noise from 0 up to 1, as `float32`."""
        return (self.cast(self.noise(seed, math.prod(shape)), "float32") / 2.0**24).reshape(shape)

    def centred(self, seed: int, *shape: int, reach: float = 1.0, dtype: str = "float32") -> Any:
        """Noise from `-reach` up to `reach`."""
        return self.cast((self.uniform(seed, *shape) - 0.5) * (2 * reach), dtype)

    def cast(self, x: Any, dtype: str) -> Any:
        return x.astype(dtype)

    def dense(self, x: Any) -> Any:
        """The elements of a view, in row-major order in memory."""
        return self.xp.ascontiguousarray(x)

    def sorted(self, x: Any) -> Any:
        return self.xp.sort(x)

    def pad(self, image: Any, width: int, mode: str = "constant") -> Any:
        """A matrix with a border of zeros, or of its nearest elements if the mode is "edge"."""
        return self.xp.pad(image, width, mode)

    def fuse(self, form: Form) -> Form:
        """An element-wise form under `cupy.fuse`. The other libraries have no such decorator."""
        return form

    def compile(self, form: Form) -> Form:
        return form

    def bind(self, form: Form, *inputs: Any) -> Call:
        return partial(self.compile(form), *inputs)

    def bind_loop(self, count: int, step: Form, start: Any) -> Call:
        """`repeat`, with as little of the host between its steps as the library allows."""
        return partial(repeat, self.compile(step), count, start)

    def allow_doubles(self) -> None:
        """Lets arrays be `float64` from now on."""

    def finish(self, result: Any) -> None:
        """Waits for a result."""

    def release(self) -> None:
        """Gives idle memory back to the driver."""


class NumPy(Library):
    name, dialects, scipy_package, is_gpu = "NumPy", ("numpy", "scipy"), "scipy", False
    xp = np


class CuPy(Library):
    name, dialects, scipy_package = "CuPy", ("cupy", "scipy"), "cupyx.scipy"

    def __init__(self) -> None:
        self.xp = import_module("cupy")

    def fuse(self, form: Form) -> Form:
        fused: Form = self.xp.fuse(form)
        return fused

    def bind_loop(self, count: int, step: Form, start: Any) -> Call:
        # The pool keeps each stream's memory apart, so no other work gets the graph's temporaries.
        stream = self.xp.cuda.Stream(non_blocking=True)
        self.finish(start)
        with stream:
            self.finish(repeat(step, count, start))
            stream.begin_capture()
            result = repeat(step, count, start)
            graph = stream.end_capture()

        def replay() -> Any:
            graph.launch(stream)
            return result

        return replay

    def finish(self, result: Any) -> None:
        self.xp.cuda.Device().synchronize()

    def release(self) -> None:
        self.xp.fft.config.get_plan_cache().clear()
        self.xp.get_default_memory_pool().free_all_blocks()


class Cluda(Library):
    """cluda's Python package, on CuPy's forms.

    Its arrays are lazy, so inputs and results are evaluated.
    """

    dialects, scipy_package = CuPy.dialects, "cluda"

    def __init__(self) -> None:
        self.xp = import_module("cluda")
        self.name = f"Python on {os.environ.get('CLUDA_DEVICE', 'auto')}"
        self.is_gpu = not self.xp.default_device().is_cpu

    def bind(self, form: Form, *inputs: Any) -> Call:
        evaluate = self.xp.evaluate
        evaluate(*inputs)

        def call() -> Any:
            evaluate(result := form(*inputs))
            return result

        return call

    def bind_loop(self, count: int, step: Form, start: Any) -> Call:
        result = self.xp.empty_like(start)
        replay = self.xp.Replay(lambda out: out.fill(repeat(step, count, start)), result)

        def run() -> Any:
            replay.run()
            return result

        return run

    def finish(self, result: Any) -> None:
        self.xp.synchronize()

    def release(self) -> None:
        self.xp.default_device().release_idle_memory()


class PyTorch(Library):
    name = "PyTorch"
    dialects: tuple[str, ...] = ("torch", "eager")

    def __init__(self) -> None:
        self.xp = import_module("torch")
        self.is_gpu = self.xp.cuda.is_available()
        self.device = "cuda" if self.is_gpu else "cpu"
        self.xp.backends.cudnn.benchmark = True
        # Work in `float32` keeps all its bits, as cluda's does.
        self.xp.backends.cudnn.allow_tf32 = False

    def arange(self, count: int) -> Any:
        return self.xp.arange(count, dtype=self.xp.int32, device=self.device)

    def array(self, values: Any) -> Any:
        return self.xp.asarray(values, device=self.device)

    def cast(self, x: Any, dtype: str) -> Any:
        return x.to(getattr(self.xp, dtype))

    def dense(self, x: Any) -> Any:
        return x.contiguous()

    def sorted(self, x: Any) -> Any:
        return x.sort().values

    def pad(self, image: Any, width: int, mode: str = "constant") -> Any:
        own_mode = "replicate" if mode == "edge" else mode
        return self.xp.nn.functional.pad(image[None], (width,) * 4, own_mode)[0]

    def bind_loop(self, count: int, step: Form, start: Any) -> Call:
        loop = super().bind_loop(count, step, start)
        if not self.is_gpu:
            return loop
        self.finish(loop())
        graph = self.xp.cuda.CUDAGraph()
        with self.xp.cuda.graph(graph):
            result = loop()

        def replay() -> Any:
            graph.replay()
            return result

        return replay

    def finish(self, result: Any) -> None:
        if self.is_gpu:
            self.xp.cuda.synchronize()

    def release(self) -> None:
        self.xp.cuda.empty_cache()


class CompiledPyTorch(PyTorch):
    name, dialects = "torch.compile", ("torch", "inductor", "compiled")

    def __init__(self) -> None:
        super().__init__()
        dynamo: Any = import_module("torch._dynamo.config")
        # It would otherwise go on without compiling.
        dynamo.fail_on_recompile_limit_hit = True
        inductor: Any = import_module("torch._inductor.config")
        # Kernels are compiled beforehand on a busy machine, so the choice among them is made anew.
        inductor.autotune_local_cache = False
        inductor.compile_threads = 1

    def compile(self, form: Form) -> Form:
        # A function that Dynamo has seen with other shapes would get slower, dynamic kernels.
        self.xp.compiler.reset()
        compiled: Form = self.xp.compile(form)
        return compiled


class Jax(Library):
    name, dialects, scipy_package = "JAX", ("jax", "compiled"), "jax.scipy"

    def __init__(self) -> None:
        self.jax = import_module("jax")
        self.xp = self.jax.numpy
        self.is_gpu = self.jax.default_backend() == "gpu"
        self.compiled_scramble = self.jax.jit(super().scramble, static_argnums=1)

    def scramble(self, salt: int, count: int) -> Any:
        return self.compiled_scramble(salt, count)

    def dense(self, x: Any) -> Any:
        return x

    def compile(self, form: Form) -> Form:
        compiled: Form = self.jax.jit(form)
        return compiled

    def bind(self, form: Form, *inputs: Any) -> Call:
        # Products of `float32` keep all their bits, as cluda's do.
        is_half = any(x.dtype == self.xp.bfloat16 for x in inputs)

        def at_precision(*inputs: Any) -> Any:
            with self.jax.default_matmul_precision("default" if is_half else "highest"):
                return form(*inputs)

        return super().bind(at_precision, *inputs)

    def bind_loop(self, count: int, step: Form, start: Any) -> Call:
        """The loop is unrolled as it is traced."""
        return self.bind(partial(repeat, step, count), start)

    def allow_doubles(self) -> None:
        self.jax.config.update("jax_enable_x64", val=True)

    def finish(self, result: Any) -> None:
        self.jax.block_until_ready(result)

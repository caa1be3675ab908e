"""Users' own kernels, with PyCUDA's and PyOpenCL's arguments. All their text is C.

Such code can break the process, if it leaves its arrays or has a data race. Python's numbers are
converted to the types that the parameters are declared with.
"""

import builtins
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._arguments import shape_of
from ._core import Device, Queue, ndarray, queue_for
from ._typing import DeviceLike, DTypeLike, Integers

__all__ = [
    "ElementwiseKernel",
    "ExclusiveScanKernel",
    "GenericScanKernel",
    "InclusiveScanKernel",
    "LocalMemory",
    "Program",
    "ReductionKernel",
    "SourceModule",
]

# Enough to hide latency on any GPU, and few enough for most kernels' registers.
_USUAL_GROUP_SIZE = 256


def _options(options: str | Sequence[str] | None) -> list[str]:
    return shlex.split(options) if isinstance(options, str) else list(options or [])


class _TakesContext(type):
    """Lets a class be called as PyOpenCL's are, with a device first.

    The arrays say where it runs.
    """

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        has_context = bool(arguments) and isinstance(arguments[0], Device | Queue)
        return super().__call__(*arguments[has_context:], **options)


class _SnippetKernel(metaclass=_TakesContext):
    _kernel: _core.SnippetKernel

    def _run(
        self,
        arguments: Sequence[Any],
        bounds: slice | range | None,
        part: slice | None,
        queue: Queue | None,
    ) -> Any:
        """`bounds` are the values of `i`, and `part` is a slice of those of the first array."""
        if queue is not None:
            arguments = [x.with_queue(queue) if isinstance(x, ndarray) else x for x in arguments]
        first = next((x for x in arguments if isinstance(x, ndarray)), None)
        if part is not None:
            if bounds is not None or first is None:
                raise TypeError("`slice` needs an array, and cannot be given with `range`")
            bounds = range(first.size)[part]
        if bounds is None:
            return self._kernel.run(arguments, None)
        values = range(bounds.start or 0, bounds.stop, bounds.step or 1)
        low, high = (
            (values.start, values.stop) if values.step > 0 else (values.stop + 1, values.start + 1)
        )
        on = queue_for(queue) if first is None else first.queue
        return self._kernel.run(arguments, (low, max(low, high), values.step, on))


class ElementwiseKernel(_SnippetKernel):
    """Statements to run for each index `i` below `n`, the size of the first array.

    An array that is used only as `name[i]` may be any view, and broadcasts to the first one's
    shape.
    """

    def __init__(
        self,
        arguments: str,
        operation: str,
        name: str = "kernel",
        *,
        options: str | Sequence[str] | None = None,
        preamble: str = "",
    ) -> None:
        self.name = name
        self._kernel = _core.SnippetKernel.elementwise(
            (arguments, preamble, _options(options)), operation
        )

    def __call__(
        self,
        *arguments: Any,
        range: slice | builtins.range | None = None,
        slice: slice | None = None,
        queue: Queue | None = None,
        stream: Queue | None = None,
    ) -> None:
        self._run(arguments, range, slice, queue or stream)


class ReductionKernel(_SnippetKernel):
    """Folds `map_expr` of each index `i` with `reduce_expr`, an associative operator on `a` and
    `b`.
    """

    def __init__(
        self,
        dtype_out: DTypeLike,
        neutral: str,
        reduce_expr: str,
        map_expr: str | None = None,
        arguments: str | None = None,
        name: str = "reduce_kernel",
        *,
        options: str | Sequence[str] | None = None,
        preamble: str = "",
    ) -> None:
        if arguments is None:
            raise TypeError("a reduction needs `arguments`, such as 'float *x'")
        self.name = name
        surroundings = arguments, preamble, _options(options)
        self._kernel = _core.SnippetKernel.reduction(
            surroundings, dtype_out, (reduce_expr, neutral), map_expr
        )

    def __call__(
        self,
        *arguments: Any,
        range: slice | builtins.range | None = None,
        slice: slice | None = None,
        queue: Queue | None = None,
        stream: Queue | None = None,
        out: ndarray | None = None,
    ) -> ndarray:
        result: ndarray = self._run(arguments, range, slice, queue or stream)
        if out is None:
            return result
        out[...] = result
        return out


class GenericScanKernel(_SnippetKernel):
    """Folds `input_expr` with `scan_expr`, and runs `output_statement` at each index `i` below `N`.

    That has `item`, the fold up to and including `i`, and `prev_item` and `last_item`.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        arguments: str,
        input_expr: str,
        scan_expr: str,
        neutral: str,
        output_statement: str,
        is_segment_start_expr: str | None = None,
        input_fetch_exprs: Sequence[tuple[str, str, int]] = (),
        *,
        name_prefix: str = "scan",
        options: str | Sequence[str] | None = None,
        preamble: str = "",
    ) -> None:
        self.name = name_prefix
        surroundings, fold = (arguments, preamble, _options(options)), (scan_expr, neutral)
        self._kernel = _core.SnippetKernel.scan(
            surroundings,
            dtype,
            fold,
            input_expr,
            output_statement,
            is_segment_start_expr,
            input_fetch_exprs,
        )

    def __call__(
        self, *arguments: Any, size: int | None = None, queue: Queue | None = None
    ) -> None:
        self._run(arguments, None if size is None else range(size), None, queue)


class InclusiveScanKernel(metaclass=_TakesContext):
    """Running folds with `scan_expr`, an associative operator on `a` and `b`."""

    _output = "item"

    def __init__(
        self, dtype: DTypeLike, scan_expr: str, neutral: str | None = None, **options: Any
    ) -> None:
        if neutral is None and self._output != "item":
            raise TypeError("an exclusive scan needs `neutral`")
        name = _core.c_name(dtype)
        arguments, output = (
            f"const {name} *input_ary, {name} *output_ary",
            f"output_ary[i] = {self._output};",
        )
        self._scan = GenericScanKernel(
            dtype, arguments, "input_ary[i]", scan_expr, neutral or "0", output, **options
        )

    def __call__(
        self, input_ary: ndarray, output_ary: ndarray | None = None, *, queue: Queue | None = None
    ) -> ndarray:
        """Scans in place, unless it is given another array."""
        output = input_ary if output_ary is None else output_ary
        self._scan(input_ary, output, queue=queue)
        return output


class ExclusiveScanKernel(InclusiveScanKernel):
    """Like `InclusiveScanKernel`, but each element is left out of its own result."""

    _output = "prev_item"


@dataclass(frozen=True)
class LocalMemory:
    """The argument for a kernel's pointer to local memory, with its size in bytes."""

    size: int


def _three(extent: Integers) -> tuple[int, int, int]:
    lengths = shape_of(extent)
    if not 1 <= len(lengths) <= 3:
        raise ValueError(f"a launch has one to three dimensions, not {lengths}")
    x, y, z, *_ = (*lengths, 1, 1)
    return x, y, z


class Kernel:
    """An entry point of a `Program`. Arrays must be contiguous. It can be called in three ways:

    - `kernel(*arguments, grid=groups, block=group, shared=bytes)`, as in PyCUDA;
    - `kernel(queue, global_size, local_size, *arguments)`, as in PyOpenCL;
    - `kernel(grid, block, arguments, shared_mem=bytes)`, as in CuPy.
    """

    def __init__(self, kernel: _core.Kernel) -> None:
        self._kernel = kernel

    def __call__(
        self,
        *arguments: Any,
        grid: Integers = 1,
        block: Integers | None = None,
        shared: int = 0,
        shared_mem: int = 0,
        stream: Queue | None = None,
    ) -> None:
        if block is None and len(arguments) >= 3 and isinstance(arguments[0], Queue):
            stream, items, block, arguments = (
                arguments[0],
                _three(arguments[1]),
                arguments[2],
                arguments[3:],
            )
            block = self._dividing(items) if block is None else _three(block)
            if any(count % length for count, length in zip(items, block, strict=True)):
                raise ValueError(f"the local size {block} does not divide the global size {items}")
            grid = [count // length for count, length in zip(items, block, strict=True)]
        elif block is None and len(arguments) == 3 and isinstance(arguments[2], tuple):
            grid, block, arguments = arguments
        if block is None:
            raise TypeError("a launch needs `block`, the shape of a work-group")
        local_sizes = [x.size for x in arguments if isinstance(x, LocalMemory)]
        listed = [x for x in arguments if not isinstance(x, LocalMemory)]
        self._kernel.launch(
            _three(grid), _three(block), local_sizes or shared or shared_mem, stream, listed
        )

    def _dividing(self, items: tuple[int, int, int]) -> tuple[int, int, int]:
        """A work-group that divides the work-items, since OpenCL's kernels need not check their
        index.
        """
        most = min(_USUAL_GROUP_SIZE, self._kernel.max_group_size)
        width = next(width for width in range(most, 0, -1) if items[0] % width == 0)
        height = next(height for height in range(most // width, 0, -1) if items[1] % height == 0)
        return _three(self._kernel.required_group_shape or (width, height))


class Program:
    """A whole program. Its kernels are its attributes.

    The language "cluda" runs on every device, and takes each back end's own words there too. "cuda"
    and "opencl" are the native ones. As in PyOpenCL, a device may come before the source.
    """

    def __init__(
        self,
        *device_and_source: Any,
        language: str = "cluda",
        options: str | Sequence[str] | None = None,
        device: DeviceLike = None,
    ) -> None:
        *context, self._source = device_and_source
        self._device = queue_for(context[0] if context else device).device
        self._language, self._options = language, _options(options)
        self._kernels: dict[str, Kernel] = {}
        self._compiled: _core.Program | None = None

    def build(self, options: str | Sequence[str] | None = None) -> "Program":
        """Compiles it, which the first use of a kernel would otherwise do."""
        self._compiled = _core.Program(
            self._device, self._source, self._language, self._options + _options(options)
        )
        self._kernels.clear()
        return self

    def get_function(self, name: str) -> Kernel:
        """The kernel of some name, which on CUDA may be a C++ name such as `scale<float>`."""
        if name not in self._kernels:
            compiled = self._compiled or self.build()._compiled
            assert compiled is not None
            self._kernels[name] = Kernel(compiled.kernel(name))
        return self._kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self.get_function(name)
        except ValueError as error:
            raise AttributeError(*error.args) from None


def SourceModule(
    source: str,
    *,
    options: Sequence[str] | None = None,
    include_dirs: Sequence[str] = (),
    no_extern_c: bool = False,
) -> Program:
    """PyCUDA's name for a `Program` that has been built. Its kernels need no `extern "C"`."""
    return Program(
        source, options=[*_options(options), *(f"-I{folder}" for folder in include_dirs)]
    ).build()

"""Users' kernels, called as PyCUDA's and PyOpenCL's are."""

import cluda as xp
import numpy as np
import pytest


def test_an_elementwise_kernel_broadcasts_and_keeps_pending_values():
    axpy = xp.ElementwiseKernel("float *y, float a, float *x", "y[i] += a * x[i]")
    y = xp.ones((2, 3), "float32")
    before = y * 10
    axpy(y, 2, xp.arange(3, dtype="float32"))
    assert y.tolist() == [[1, 3, 5]] * 2 and before.tolist() == [[10] * 3] * 2
    flat = y.reshape(-1)
    axpy(flat[1:], 1, flat[:-1])
    assert flat.tolist() == [1, 4, 8, 6, 4, 8]


def test_a_write_that_the_text_hides_still_happens():
    bump = xp.ElementwiseKernel(
        xp.default_device(), "int *x", "BUMP(x[i])", preamble="#define BUMP(a) a += 1"
    )
    x = xp.zeros(5, "int32")
    bump(x)
    bump(x, range=slice(1, 3))
    bump(x, slice=slice(None, None, -2))
    assert x.tolist() == [2, 2, 3, 1, 2]


def test_wrong_arguments_are_errors_that_name_the_parameter():
    fill = xp.ElementwiseKernel("int *x, int value", "x[i] = value")
    x = xp.zeros(2, "int32")
    cases = [
        (TypeError, "takes 2 arguments", (x,)),
        (TypeError, "`x` takes an array on the device", (np.zeros(2, "int32"), 1)),
        (TypeError, "`value` is int32", (x, 1.5)),
        (OverflowError, "int32", (x, 2**40)),
        (ValueError, "`x` is a pointer to int", (xp.zeros(2), 1)),
        (ValueError, "`x`", (xp.broadcast_to(x, (2, 2)), 1)),
    ]
    for kind, message, arguments in cases:
        with pytest.raises(kind, match=message):
            fill(*arguments)
    with pytest.raises(xp.CompileError, match="nonsense"):
        xp.ElementwiseKernel("int *x", "x[i] = nonsense")(x)


def test_reductions_and_scans():
    x = xp.asarray([3, -1, 4, -1, 5], "int32")
    dot = xp.ReductionKernel(
        np.int64,
        neutral="0",
        reduce_expr="a + b",
        map_expr="x[i] * y[i]",
        arguments="int *x, int *y",
    )
    assert int(dot(x, x)) == 52
    assert xp.InclusiveScanKernel(np.int32, "a > b ? a : b")(x.copy()).tolist() == [3, 3, 4, 4, 5]
    assert xp.ExclusiveScanKernel(np.int32, "a + b", "0")(x, xp.empty_like(x)).tolist() == [
        0,
        3,
        2,
        6,
        5,
    ]
    output = "if (item != prev_item) out[item - 1] = x[i];"
    out = xp.zeros(3, "int32")
    xp.GenericScanKernel(np.int32, "int *x, int *out", "x[i] > 0", "a + b", "0", output)(x, out)
    assert out.tolist() == [3, 4, 5]


def test_a_program_takes_each_librarys_form_of_launch():
    program = xp.Program("""
        KERNEL void add(GLOBAL_MEM float *x, float step) { x[get_global_id(0)] += step; }
    """)
    x = xp.zeros(600, "float32")
    program.get_function("add")(x, 1, block=(100, 1, 1), grid=(6, 1))
    program.add(x.queue, (514,), None, x, np.float32(10))
    program.add((1,), (2,), (x, 100.0))
    assert x.tolist() == [111] * 2 + [11] * 512 + [1] * 86
    with pytest.raises(AttributeError, match="no kernel `subtract`"):
        program.subtract(x, block=1)


def test_a_program_may_be_in_its_back_ends_own_language():
    x = xp.arange(4, dtype="int32")
    if x.device.api == "cuda":
        source = """
            __global__ void flip(int *x) {
                extern __shared__ int t[];
                int i = threadIdx.x;
                t[i] = x[i];
                __syncthreads();
                x[i] = t[3 - i];
            }
        """
        xp.SourceModule(source).get_function("flip")(x, block=(4, 1, 1), shared=16)
    else:
        source = """
            __kernel void flip(__global int *x, __local int *t) {
                int i = get_local_id(0);
                t[i] = x[i];
                barrier(CLK_LOCAL_MEM_FENCE);
                x[i] = t[3 - i];
            }
        """
        xp.Program(x.device, source).build().flip(x.queue, (4,), (4,), x, xp.LocalMemory(16))
    assert x.tolist() == [3, 2, 1, 0]

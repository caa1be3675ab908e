"""Runs the same lines with NumPy and with cluda, and compares their results or their errors."""

import itertools
import operator
import warnings
from pathlib import Path

import cluda as xp
import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.special
from comparing import assert_same

random = np.random.default_rng(7)
ARRAYS = {
    "v": random.normal(size=11),
    "w": random.random(11) + 0.5,
    "m": random.normal(size=(5, 7)),
    "t": random.normal(size=(3, 4, 5)).astype("float32"),
    "z": random.normal(size=(4, 6)) + 1j * random.normal(size=(4, 6)),
    "s": random.normal(size=(4, 4)) + 5 * np.eye(4),
    "i": random.integers(0, 5, 11),
    "j": np.array([[2, -1], [0, 2]], "int32"),
    "k": random.integers(-100, 100, (5, 7)).astype("int8"),
    "b": random.random((5, 7)) < 0.5,
    "n": np.array([[1, np.nan, 3], [np.nan, 5, -np.inf]]),
}

LINES = Path(__file__).with_name("numpy_lines.txt").read_text().splitlines()[1:]

ERRORS = """
m + v
b - b
m & 1
k + 300
i ** -1
k += 0.5
v += m
m[5]
m[0, 0, 0]
m[1.5]
m[i + 9]
m[v]
m[b[0]]
m[i, j[0]]
v[i - 20] = 0
v[:] = w[:2]
k[0] = 1000
k[0] = float("nan")
v[0] = 1j
xp.broadcast_to(v, (2, 11))[0] = 1
m.reshape(4, -1)
m.T.reshape(-1, copy=False)
m.sum(2)
m.sum((0, 0))
m[:0].max()
xp.nanargmax(n[:1, 1:2])
m @ m
xp.zeros(-1)
xp.zeros(2**50)[0] = 1
xp.concatenate([m, v])
xp.stack([])
xp.bincount(i - 3)
xp.linalg.inv(xp.ones((2, 2)))
xp.linalg.cholesky(-s)
xp.linalg.solve(m, v)
xp.add(v, 0.5, out=i)
xp.multiply(i, 0.5, dtype=int)
xp.concatenate([v, v], dtype=int)
k[0, :2] = [300, 1]
m.sum(where=xp.ones((2, 5, 7), bool))
xp.put_along_axis(m, i[:5], 9, 1)
xp.partition(v, 99)
hash(v)
bool(v)
float(v)
range(v[0])
len(v[0, ...])
iter(v[0, ...])
"""


def outcome(line, library):
    names = {name: library.array(values) for name, values in ARRAYS.items()} | {
        "xp": library,
        "np": np,
    }
    statements, _, last = line.rpartition("; ")
    with warnings.catch_warnings(action="ignore"):
        exec(statements, names)
        return eval(last, names)


def case(line):
    marks = [] if line.startswith("*") else [pytest.mark.full]
    return pytest.param(line.removeprefix("* "), marks=marks)


@pytest.mark.parametrize("line", [case(line) for line in LINES])
def test_a_line_gives_numpys_result(line):
    assert_same(outcome(line, xp), outcome(line, np))


@pytest.mark.parametrize("line", ERRORS.strip().splitlines())
def test_a_bad_line_raises_numpys_exception(line):
    with pytest.raises(Exception) as expected:
        outcome(line + "; 0", np)
    public = next(
        kind
        for kind in expected.type.__mro__
        if not kind.__qualname__.startswith("_")
        and "._" not in kind.__module__
        and "UFunc" not in kind.__name__
    )
    with pytest.raises(public):
        outcome(line + "; 0", xp)


def test_types_promote_as_numpys_do():
    names = [*xp.__array_namespace_info__().dtypes(), "float16"]
    pairs = [(xp.ones(1, name), np.ones(1, name)) for name in names]
    numbers = [
        (number, number) for number in (True, 3, 3.0, 3j, np.float32(3), np.uint8(3), np.array(3))
    ]
    operators = [
        operator.add,
        operator.truediv,
        operator.floordiv,
        operator.pow,
        operator.or_,
        operator.eq,
        np.arctan2,
    ]
    for (a, host_a), (b, host_b), apply in itertools.product(pairs, pairs + numbers, operators):
        try:
            expected = apply(host_b, host_a).dtype
        except TypeError:
            with pytest.raises(TypeError):
                apply(b, a)
        else:
            assert apply(b, a).dtype == expected, (b, a.dtype, apply)


@pytest.mark.full
@pytest.mark.parametrize("mode", ["reflect", "mirror", "nearest", "wrap", "constant"])
def test_filters_agree_with_scipys(mode):
    image, taps = ARRAYS["m"], ARRAYS["s"][:2, :3]
    calls = [
        ("correlate1d", taps[0], 0),
        ("convolve1d", taps[:, 0]),
        ("correlate", taps),
        ("convolve", taps),
        ("gaussian_filter", 0.7),
        ("sobel", 0),
        ("uniform_filter", (2, 3)),
        ("maximum_filter", 2),
        ("median_filter", 3),
    ]
    for name, *arguments in calls:
        expected = getattr(scipy.ndimage, name)(image, *arguments, mode=mode)
        assert_same(
            getattr(xp.ndimage, name)(xp.asarray(image), *arguments, mode=mode), expected, name
        )


@pytest.mark.full
def test_other_functions_agree_with_scipys():
    share, m, s = ARRAYS["w"] - 0.5, ARRAYS["m"], ARRAYS["s"]
    for name in xp.special.__all__:
        arguments = [share] * (2 if name == "xlogy" else 1)
        assert_same(
            getattr(xp.special, name)(*arguments), getattr(scipy.special, name)(*arguments), name
        )
    for mode in ("full", "same", "valid"):
        assert_same(xp.signal.convolve(m, s, mode), scipy.signal.convolve(m, s, mode))
    assert_same(
        xp.linalg.solve_triangular(s, m[:4], lower=True),
        scipy.linalg.solve_triangular(s, m[:4], lower=True),
    )
    whole = ARRAYS["k"]
    assert_same(
        xp.signal.fftconvolve(whole, whole, "full", 1),
        scipy.signal.fftconvolve(whole, whole, "full", 1),
    )
    banded = np.triu(np.tril(s, 1), -1)
    solution = xp.linalg.solve_tridiagonal(*(np.diag(s, k) for k in (-1, 0, 1)), m[0, :4])
    assert_same(solution, np.linalg.solve(banded, m[0, :4]))


def test_numpys_own_functions_run_on_the_device_or_raise():
    host = ARRAYS["m"]
    x = xp.asarray(host)
    assert_same(np.sum(np.exp(x) + host, axis=0), np.sum(np.exp(host) + host, axis=0))
    assert_same(
        np.linalg.norm(np.concatenate([x, x])), np.linalg.norm(np.concatenate([host, host]))
    )
    assert_same(scipy.special.erf(x), scipy.special.erf(host))
    with pytest.raises(TypeError, match=r"`numpy\.unwrap` has no form on a device"):
        np.unwrap(x)
    with pytest.raises(TypeError, match="`out` must be an array on the device"):
        host += x
    with pytest.raises(TypeError, match="must write an array on the device"):
        np.add.at(host, xp.arange(2), 1)
    with pytest.raises(NotImplementedError, match="eigh"):
        xp.linalg.eig(x)
    with pytest.raises(TypeError, match="masked"):
        xp.asarray(np.ma.masked_less(host, 0))


def test_files_keep_their_values(tmp_path):
    host = ARRAYS["z"]
    xp.save(tmp_path / "one.npy", xp.asarray(host).T)
    xp.savez(tmp_path / "two.npz", xp.arange(3), z=host)
    assert_same(xp.load(tmp_path / "one.npy"), host.T)
    assert_same(list(xp.load(tmp_path / "two.npz").values()), [host, np.arange(3)])


def test_bfloat16_is_ml_dtypes():
    x = xp.asarray([1.0, 257.0]).astype(xp.bfloat16)
    assert ((x * 2).dtype, (x + xp.ones(2, "float16")).dtype) == (xp.bfloat16, xp.float32)
    assert x.get().astype(float).tolist() == [1, 256] and float(x.mean()) == 128
